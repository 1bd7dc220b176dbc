//! Decimal128, computed by Intel's library as it is in MongoDB.

mod doubles;
mod functions;
mod units;

use std::cmp::Ordering;
use std::fmt;

use dfp_number_sys::{self as dfp, BID128, bid128_000 as bid};
pub use units::Scale;

/// An IEEE 754 decimal of 34 digits. It compares by value, so `2.50` equals `2.5`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal([u8; 16]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Rounding {
    HalfEven = dfp::RND_NEAREST_EVEN,
    Down = dfp::RND_DOWNWARD,
    Up = dfp::RND_UPWARD,
    TowardZero = dfp::RND_TOWARD_ZERO,
}

const EXPONENT_BIAS: i32 = 6176;
const MAX_EXPONENT: i32 = 6111;
const COEFFICIENT_BITS: u32 = 113;
const COEFFICIENT_LIMIT: u128 = 10u128.pow(34);

impl Decimal {
    pub const ZERO: Self = Self::from_parts(false, 0, 0);

    #[inline]
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub const fn to_bytes(self) -> [u8; 16] {
        self.0
    }

    /// `coefficient` times ten to the `exponent`. Both must be in the type's range.
    #[inline]
    pub const fn from_parts(negative: bool, coefficient: u128, exponent: i32) -> Self {
        let exponent = (exponent + EXPONENT_BIAS) as u128;
        Self(((negative as u128) << 127 | exponent << COEFFICIENT_BITS | coefficient).to_le_bytes())
    }

    /// The coefficient and exponent of a finite number.
    pub fn parts(self) -> (u128, i32) {
        let bits = u128::from_le_bytes(self.0);
        let exponent = (bits >> COEFFICIENT_BITS & 0x3fff) as i32 - EXPONENT_BIAS;
        (if self.is_zero() { 0 } else { bits & ((1 << COEFFICIENT_BITS) - 1) }, exponent)
    }

    /// `units` times ten to the `-scale`, rounded half to even if it has more than 34 digits.
    pub fn from_scaled(units: i128, scale: i32) -> Self {
        if units.unsigned_abs() < COEFFICIENT_LIMIT && scale.abs() < 6000 {
            return Self::from_parts(units < 0, units.unsigned_abs(), -scale);
        }
        Self::from_digits(&format!("{units}E{}", -scale))
    }

    /// Reads a well-formed numeral, rounding half to even if it has more than 34 digits.
    pub fn from_digits(numeral: &str) -> Self {
        bid::bid128_from_string(numeral, dfp::RND_NEAREST_EVEN, &mut 0).into()
    }

    /// Reads text that spells a decimal exactly.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<bson::Decimal128>().ok().map(|number| Self(number.bytes()))
    }

    /// Reads any numeral in the type's range, and drops its digits after the 34th.
    pub fn parse_truncating(text: &str) -> Option<Self> {
        // The library reads past faults, and a double's numerals have the same form.
        text.parse::<f64>().ok()?;
        let mut flags = 0;
        let number = bid::bid128_from_string(text, dfp::RND_TOWARD_ZERO, &mut flags);
        (flags & (dfp::EXE_OVERFLOW | dfp::EXE_UNDERFLOW) == 0).then(|| number.into())
    }

    /// The whole number it rounds to, if that fits a long.
    pub fn to_i64(self, rounding: Rounding) -> Option<i64> {
        if let Some((units, scale)) = self.to_units() {
            return Some(scale.round(units, Scale::default(), rounding));
        }
        let mut flags = 0;
        let whole = bid::bid128_round_integral_exact(self.into(), rounding as u32, &mut 0);
        let whole = bid::bid128_to_int64_int(whole, &mut flags);
        (flags & dfp::EXE_INVALID == 0).then_some(whole)
    }

    /// The same number with the given exponent, or NaN if that takes more than 34 digits.
    #[must_use]
    pub fn quantize(self, exponent: i32, rounding: Rounding) -> Self {
        self.quantize_units(exponent, rounding).unwrap_or_else(|| {
            let unit = Self::from_parts(false, 1, exponent);
            bid::bid128_quantize(self.into(), unit.into(), rounding as u32, &mut 0).into()
        })
    }

    /// The form without trailing zeros, which equal numbers share. The number must be finite and not zero.
    #[must_use]
    pub fn trimmed(self) -> Self {
        let (mut coefficient, mut exponent) = self.parts();
        while exponent < MAX_EXPONENT && coefficient.is_multiple_of(10) {
            (coefficient, exponent) = (coefficient / 10, exponent + 1);
        }
        Self::from_parts(self.is_negative(), coefficient, exponent)
    }

    #[must_use]
    pub fn abs(mut self) -> Self {
        self.0[15] &= 0x7f;
        self
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.0[15] & 0x80 != 0
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.to_units().map_or_else(|| bid::bid128_is_zero(self.into()), |(units, _)| units == 0)
    }

    #[inline]
    pub fn is_nan(self) -> bool {
        self.0[15] & 0x7c == 0x7c
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self.0[15] & 0x78 != 0x78
    }
}

impl Default for Decimal {
    fn default() -> Self {
        Self::ZERO
    }
}

impl From<i64> for Decimal {
    fn from(number: i64) -> Self {
        Self::from_parts(number < 0, number.unsigned_abs().into(), 0)
    }
}

impl From<Decimal> for BID128 {
    fn from(number: Decimal) -> Self {
        let bits = u128::from_le_bytes(number.0);
        Self::new(bits as u64, (bits >> 64) as u64)
    }
}

impl From<BID128> for Decimal {
    fn from(number: BID128) -> Self {
        // SAFETY: `BID128` is `repr(C)` around the two words that `BID128::new` takes, and any bits are valid words.
        // The bindings show those words only as text.
        let [low, high] = unsafe { std::mem::transmute::<BID128, [u64; 2]>(number) };
        Self((u128::from(high) << 64 | u128::from(low)).to_le_bytes())
    }
}

macro_rules! arithmetic {
    ($($operation:ident $method:ident $function:ident $shortcut:expr),*) => {$(
        impl std::ops::$operation for Decimal {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                $shortcut(self, other)
                    .unwrap_or_else(|| bid::$function(self.into(), other.into(), dfp::RND_NEAREST_EVEN, &mut 0).into())
            }
        }
    )*};
}
arithmetic!(
    Add add bid128_add Self::add_units,
    Sub sub bid128_sub Self::subtract_units,
    Mul mul bid128_mul Self::multiply_units
);

impl std::ops::Div for Decimal {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        bid::bid128_div(self.into(), other.into(), dfp::RND_NEAREST_EVEN, &mut 0).into()
    }
}

impl std::ops::Rem for Decimal {
    type Output = Self;

    fn rem(self, other: Self) -> Self {
        bid::bid128_fmod(self.into(), other.into(), &mut 0).into()
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Decimal {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.compare_units(*other).or_else(|| {
            let less = |a: &Self, b: &Self| bid::bid128_quiet_less((*a).into(), (*b).into(), &mut 0);
            (!self.is_nan() && !other.is_nan()).then(|| less(other, self).cmp(&less(self, other)))
        })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((coefficient, exponent), mut buffer) = (self.parts(), itoa::Buffer::new());
        let digits = buffer.format(coefficient);
        // The library is slow, so the commonest form is spared it: a point among the digits.
        match digits.len().checked_sub(exponent.unsigned_abs() as usize) {
            _ if self.is_nan() => f.write_str("NaN"),
            Some(point @ 1..) if exponent < 0 && self.is_finite() && !self.is_zero() => {
                let sign = if self.is_negative() { "-" } else { "" };
                [sign, &digits[..point], ".", &digits[point..]].into_iter().try_for_each(|piece| f.write_str(piece))
            }
            _ => bson::Decimal128::from_bytes(self.0).fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaled_integers_round_half_to_even_past_34_digits() {
        assert_eq!(Decimal::from_scaled(-250, 2).to_string(), "-2.50");
        assert_eq!(Decimal::from_scaled(10i128.pow(34) + 25, 1).to_string(), "1000000000000000000000000000000002");
    }

    #[test]
    fn prints_as_the_bson_library_does() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..5000 {
            let limit = 10u128.pow(random.u32(..=34));
            let number = Decimal::from_parts(random.bool(), random.u128(..limit), random.i32(-45..5));
            assert_eq!(number.to_string(), bson::Decimal128::from_bytes(number.0).to_string());
        }
    }
}
