//! Roots, powers, logarithms and trigonometry, with the same last digit as in MongoDB.

use arrow_buffer::i256;
use dfp_number_sys::{self as dfp, bid128_000 as bid};

use super::{Decimal, EXPONENT_BIAS, Rounding};

macro_rules! functions {
    ($($method:ident $function:ident),*) => {
        impl Decimal {$(
            #[must_use]
            pub fn $method(self) -> Self {
                bid::$function(self.into(), dfp::RND_NEAREST_EVEN, &mut 0).into()
            }
        )*}
    };
}
functions!(sqrt bid128_sqrt, exp bid128_exp, exp2 bid128_exp2, exp10 bid128_exp10);
functions!(ln bid128_log, log10 bid128_log10);
functions!(sin bid128_sin, cos bid128_cos, tan bid128_tan, asin bid128_asin, acos bid128_acos, atan bid128_atan);
functions!(sinh bid128_sinh, cosh bid128_cosh, tanh bid128_tanh);
functions!(asinh bid128_asinh, acosh bid128_acosh, atanh bid128_atanh);

impl Decimal {
    #[must_use]
    pub fn atan2(self, x: Self) -> Self {
        bid::bid128_atan2(self.into(), x.into(), dfp::RND_NEAREST_EVEN, &mut 0).into()
    }

    /// The power, with all 34 digits shown.
    #[must_use]
    pub fn pow(self, exponent: Self) -> Self {
        let whole = exponent.to_i64(Rounding::TowardZero).filter(|&whole| Self::from(whole) == exponent);
        let is_ordinary = self.is_finite() && !self.is_zero() && self.abs() != Self::from(1);
        let power = match whole.and_then(|whole| i32::try_from(whole).ok()) {
            // Wrong, but it is MongoDB's answer.
            Some(0) if self == Self::from(10) => Self::ZERO,
            _ if self == Self::from(10) => exponent.exp10(),
            _ if self == Self::from(2) => exponent.exp2(),
            Some(whole) if whole != 0 && is_ordinary => {
                let magnitude = self.abs().pow_by_logarithm(exponent);
                let keeps_sign = whole % 2 != 0 && magnitude.is_finite() && !magnitude.is_zero();
                if self.is_negative() && keeps_sign { magnitude * Self::from(-1) } else { magnitude }
            }
            _ => bid::bid128_pow(self.into(), exponent.into(), dfp::RND_NEAREST_EVEN, &mut 0).into(),
        };
        power + Self::from_parts(false, 0, -EXPONENT_BIAS)
    }

    /// The library multiplies out a whole exponent, but the older release in MongoDB treats it like any other:
    /// it takes `exp` of the logarithm's first 28 places, and corrects for the rest. The last digit shows which.
    fn pow_by_logarithm(self, exponent: Self) -> Self {
        let (logarithm, cut) = (self.long_ln(), i256::from_i128(10i128.pow(PLACES - 28)));
        let high = Self::from_scaled((logarithm / cut).as_i128(), 28);
        let low = Self::from_scaled((logarithm % cut).as_i128(), PLACES as i32);
        let product = exponent * high;
        let rest = exponent.mul_add(low, exponent.mul_add(high, product * Self::from(-1)));
        let power = product.exp();
        if power.is_finite() { power.mul_add(rest, power) } else { power }
    }

    /// The natural logarithm of a positive number, in units of the last of [`PLACES`].
    fn long_ln(self) -> i256 {
        let (wide, (coefficient, exponent)) = (i256::from_i128, self.parts());
        // The coefficient is a power of two times a factor near 1, for which the series of atanh converges quickly.
        let twos = (coefficient + coefficient / 2).ilog2();
        let (difference, sum) = (wide(coefficient as i128 - (1 << twos)), wide(coefficient as i128 + (1 << twos)));
        let times_ratio = |term: i256| term * difference / sum;
        let next = |&term: &i256| Some(times_ratio(times_ratio(term))).filter(|&next| next != i256::ZERO);
        let powers = std::iter::successors(Some(times_ratio(wide(10).wrapping_pow(PLACES))), next);
        let atanh = powers.zip((1..).step_by(2)).fold(i256::ZERO, |total, (term, odd)| total + term / wide(odd));
        atanh + atanh + wide(twos.into()) * LN_2 + wide(exponent.into()) * LN_10
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        bid::bid128_fma(self.into(), factor.into(), term.into(), dfp::RND_NEAREST_EVEN, &mut 0).into()
    }
}

const PLACES: u32 = 42;
/// 0.693147180559945309417232121458176568075500
const LN_2: i256 = i256::from_parts(0xf9fb173e91b556c9a726e3923fa824ec, 0x7f4);
/// 2.302585092994045684017991454684364207601101
const LN_10: i256 = i256::from_parts(0xb07e027b0c656f1c36580bf16640b5cd, 0x1a6e);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_powers_end_in_the_digits_mongodb_gives_them() {
        for (base, exponent, power) in [
            ("3", 2, "9.000000000000000000000000000000001"),
            ("0.1", 2, "0.009999999999999999999999999999999996"),
            ("-5", 3, "-125.0000000000000000000000000000000"),
            ("1.05", 10, "1.628894626777441406250000000000000"),
            ("1E-400", -1, "9.999999999999999999999999999999999E+399"),
        ] {
            assert_eq!(Decimal::from_digits(base).pow(Decimal::from(exponent)).to_string(), power);
        }
    }
}
