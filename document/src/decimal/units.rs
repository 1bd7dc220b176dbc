//! Decimals as counts of a unit such as the cent. Integers give the library's results for those, many times sooner.

use std::cmp::Ordering;

use super::{COEFFICIENT_BITS, COEFFICIENT_LIMIT, Decimal, EXPONENT_BIAS, Rounding};

/// How many digits follow the point. The unit is ten to minus that power.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scale(u8);

const POWERS: [i64; 19] = {
    let (mut powers, mut digits) = ([1; 19], 1);
    while digits < powers.len() {
        powers[digits] = 10 * powers[digits - 1];
        digits += 1;
    }
    powers
};

impl Scale {
    /// `None` unless the units in one fit a long.
    #[inline]
    pub fn new(digits: i32) -> Option<Self> {
        (0..POWERS.len() as i32).contains(&digits).then_some(Self(digits as u8))
    }

    #[inline]
    pub fn digits(self) -> i32 {
        self.0.into()
    }

    /// How many of its units make one of a scale that is no finer.
    #[inline]
    pub fn per(self, coarser: Self) -> i64 {
        POWERS[usize::from(self.0 - coarser.0)]
    }

    #[inline]
    pub fn of(self, units: i64) -> Decimal {
        Decimal::from_parts(units < 0, units.unsigned_abs().into(), -self.digits())
    }

    /// The nearest count of a coarser scale's units.
    #[inline]
    pub fn round(self, units: i64, coarser: Self, rounding: Rounding) -> i64 {
        let divisor = self.per(coarser);
        let (floor, rest) = (units.div_euclid(divisor), units.rem_euclid(divisor));
        floor
            + i64::from(match rounding {
                Rounding::HalfEven => 2 * rest + (floor & 1) > divisor,
                Rounding::Down => false,
                Rounding::Up => rest > 0,
                Rounding::TowardZero => rest > 0 && units < 0,
            })
    }
}

impl Decimal {
    /// The count from which [`Scale::of`] gives the very same number.
    #[inline(always)]
    pub fn to_units(self) -> Option<(i64, Scale)> {
        let (units, scale) = self.to_wide_units()?;
        Some((units.try_into().ok()?, scale))
    }

    /// Infinities and NaN read as having exponents that are no scale. Negative zero is no count.
    #[inline(always)]
    fn to_wide_units(self) -> Option<(i128, Scale)> {
        let bits = u128::from_le_bytes(self.0);
        let scale = Scale::new(EXPONENT_BIAS - (bits >> COEFFICIENT_BITS & 0x3fff) as i32)?;
        let coefficient = bits & ((1 << COEFFICIENT_BITS) - 1);
        let is_count = coefficient < COEFFICIENT_LIMIT && (coefficient != 0 || !self.is_negative());
        is_count.then(|| (if self.is_negative() { -(coefficient as i128) } else { coefficient as i128 }, scale))
    }

    #[inline(always)]
    fn from_wide_units(units: i128, digits: i32) -> Option<Self> {
        (units.unsigned_abs() < COEFFICIENT_LIMIT).then(|| Self::from_parts(units < 0, units.unsigned_abs(), -digits))
    }

    /// Both numbers as counts of the finer one's unit.
    #[inline(always)]
    fn aligned(self, other: Self) -> Option<(i128, i128, Scale)> {
        let ((a, first), (b, second)) = (self.to_wide_units()?, other.to_wide_units()?);
        let times = |units: i128, factor: i64| Some(i128::from(i64::try_from(units).ok()?) * i128::from(factor));
        Some(match first.cmp(&second) {
            Ordering::Equal => (a, b, first),
            Ordering::Less => (times(a, second.per(first))?, b, second),
            Ordering::Greater => (a, times(b, first.per(second))?, first),
        })
    }

    #[inline(always)]
    pub(super) fn add_units(self, other: Self) -> Option<Self> {
        let (a, b, scale) = self.aligned(other)?;
        Self::from_wide_units(a + b, scale.digits())
    }

    #[inline(always)]
    pub(super) fn subtract_units(self, other: Self) -> Option<Self> {
        let (a, b, scale) = self.aligned(other)?;
        Self::from_wide_units(a - b, scale.digits())
    }

    #[inline(always)]
    pub(super) fn multiply_units(self, other: Self) -> Option<Self> {
        let ((a, first), (b, second)) = (self.to_units()?, other.to_units()?);
        let size = u128::from(a.unsigned_abs()) * u128::from(b.unsigned_abs());
        (size < COEFFICIENT_LIMIT)
            .then(|| Self::from_parts((a < 0) != (b < 0), size, -first.digits() - second.digits()))
    }

    #[inline(always)]
    pub(super) fn compare_units(self, other: Self) -> Option<Ordering> {
        self.aligned(other).map(|(a, b, _)| a.cmp(&b))
    }

    #[inline]
    pub(super) fn quantize_units(self, exponent: i32, rounding: Rounding) -> Option<Self> {
        let (units, scale) = self.to_units()?;
        let coarser = Scale::new(-exponent).filter(|&coarser| coarser <= scale)?;
        Some(Self::from_parts(units < 0, scale.round(units, coarser, rounding).unsigned_abs().into(), exponent))
    }

    /// A numerator and a denominator that doubles hold exactly.
    #[inline(always)]
    pub(super) fn to_ratio(self) -> Option<(f64, f64)> {
        let (units, scale) = self.to_units().filter(|(units, _)| units.unsigned_abs() < 1 << f64::MANTISSA_DIGITS)?;
        Some((units as f64, scale.per(Scale::default()) as f64))
    }
}

#[cfg(test)]
mod tests {
    use dfp_number_sys::bid128_000 as bid;

    use super::*;

    fn random_decimal(random: &mut fastrand::Rng) -> Decimal {
        if random.u8(..50) == 0 {
            return Decimal::from_digits(["NaN", "Infinity", "-Infinity", "1E+6000"][random.usize(..4)]);
        }
        let limit = 10u128.pow(if random.bool() { random.u32(..3) } else { random.u32(..=34) });
        let coefficient = if random.u8(..8) == 0 { limit - 1 } else { random.u128(..limit) };
        Decimal::from_parts(
            random.bool(),
            coefficient,
            if random.bool() { random.i32(-2..1) } else { random.i32(-21..3) },
        )
    }

    #[test]
    fn integers_give_the_bits_that_the_library_does() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..30_000 {
            let [a, b] = [(); 2].map(|()| random_decimal(&mut random));
            let check = |ours: Decimal, theirs| assert_eq!(ours.0, Decimal::from(theirs).0, "{a} and {b}");
            let (x, y, nearest) = (a.into(), b.into(), Rounding::HalfEven as u32);
            check(a + b, bid::bid128_add(x, y, nearest, &mut 0));
            check(a - b, bid::bid128_sub(x, y, nearest, &mut 0));
            check(a * b, bid::bid128_mul(x, y, nearest, &mut 0));
            assert_eq!(a < b, bid::bid128_quiet_less(x, y, &mut 0), "{a} and {b}");
            assert_eq!(a == b, bid::bid128_quiet_equal(x, y, &mut 0), "{a} and {b}");
            assert_eq!(a.to_f64().to_bits(), bid::bid128_to_binary64(x, nearest, &mut 0).to_bits(), "{a}");
            assert!(a.to_units().is_none_or(|(units, scale)| scale.of(units).0 == a.0), "{a}");
            for rounding in [Rounding::HalfEven, Rounding::Down, Rounding::Up, Rounding::TowardZero] {
                let exponent = random.i32(-3..2);
                let unit = Decimal::from_parts(false, 1, exponent).into();
                check(a.quantize(exponent, rounding), bid::bid128_quantize(x, unit, rounding as u32, &mut 0));
                let whole = Decimal::from(bid::bid128_round_integral_exact(x, rounding as u32, &mut 0));
                assert!(a.to_i64(rounding).is_none_or(|ours| Decimal::from(ours) == whole), "{a}");
            }
        }
    }
}
