//! Conversions between doubles and decimals.

use std::cmp::Ordering;

use dfp_number_sys::bid128_000 as bid;

use super::{Decimal, Rounding};

impl Decimal {
    pub fn from_f64_to_15_digits(number: f64) -> Self {
        if number == 0.0 {
            return Self::from_f64(number);
        }
        Self::from_moderate_f64(number).unwrap_or_else(|| Self::from_digits(&format!("{number:.14e}")))
    }

    /// Rounds to 15 digits in whole numbers, which hold the exact product for all but the largest and smallest.
    fn from_moderate_f64(number: f64) -> Option<Self> {
        let magnitude = Some(number.abs()).filter(|magnitude| (1e-7..1e14).contains(magnitude))?;
        let (bits, places) = (magnitude.to_bits(), 14 - magnitude.log10().floor() as i32);
        let scaled = u128::from(bits & ((1 << 52) - 1) | 1 << 52) * 10u128.pow(places as u32);
        let shift = 1075 - (bits >> 52);
        let whole = scaled >> shift;
        let coefficient = (scaled + (1 << (shift - 1)) - 1 + (whole & 1)) >> shift;
        // Next to a power of ten, the logarithm or the rounding may cross it.
        (whole >= 10u128.pow(14) && coefficient < 10u128.pow(15))
            .then(|| Self::from_parts(number < 0.0, coefficient, -places))
    }

    /// The nearest decimal, with no more fraction digits than it needs.
    pub fn from_f64(number: f64) -> Self {
        if number == 0.0 {
            return Self::from_parts(number.is_sign_negative(), 0, 0);
        }
        if !number.is_finite() {
            return Self::from_digits(&number.to_string());
        }
        let (mut coefficient, mut exponent) = Self::from_digits(&format!("{number:.33e}")).parts();
        // A double with n binary places has exactly n decimal places.
        let places = (0..).find(|&places| (number * 2f64.powi(places)).fract() == 0.0 || places > 60);
        if places.is_some_and(|places| places <= 60 && places <= -exponent) {
            while exponent < 0 && coefficient.is_multiple_of(10) {
                (coefficient, exponent) = (coefficient / 10, exponent + 1);
            }
        }
        Self::from_parts(number < 0.0, coefficient, exponent)
    }

    /// The nearest double.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self.to_ratio() {
            Some((numerator, denominator)) => numerator / denominator,
            None => bid::bid128_to_binary64(self.into(), Rounding::HalfEven as u32, &mut 0),
        }
    }

    /// How it compares with the double that is nearest to it, once that is widened to a decimal.
    pub(crate) fn compare_to_nearest(self, nearest: f64) -> Option<Ordering> {
        match self.to_ratio() {
            // So short a number differs from a double, if at all, well within the 34 digits of widening.
            Some((numerator, denominator)) => nearest.mul_add(-denominator, numerator).partial_cmp(&0.0),
            None => self.partial_cmp(&Self::from_f64(nearest)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_convert_with_the_digits_mongodb_gives_them() {
        for (number, exact, short) in [
            (2.5, "2.5", "2.50000000000000"),
            (100.0, "100", "100.000000000000"),
            (0.1, "0.1000000000000000055511151231257827", "0.100000000000000"),
            (-0.0, "-0", "-0"),
            (f64::NEG_INFINITY, "-Infinity", "-Infinity"),
            (f64::NAN, "NaN", "NaN"),
        ] {
            assert_eq!(Decimal::from_f64(number).to_string(), exact);
            assert_eq!(Decimal::from_f64_to_15_digits(number).to_string(), short);
        }
    }

    #[test]
    fn rounding_a_double_in_whole_numbers_agrees_with_printing_it() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let digits =
                [random.f64(), 1.0 - f64::EPSILON * f64::from(random.u8(..9)), f64::from(random.u32(..)) / 65536.0];
            let number = digits[random.usize(..3)] * 10f64.powi(random.i32(-8..16));
            let printed = Decimal::from_digits(&format!("{number:.14e}"));
            assert_eq!(Decimal::from_f64_to_15_digits(number).to_bytes(), printed.to_bytes(), "{number}");
        }
    }
}
