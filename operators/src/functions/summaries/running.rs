//! Totals that do MongoDB's operations in its order, and so have its rounding errors.

use aggrow_document::{Decimal, Kind, Rounding, Value};

use crate::functions::scalars::arithmetic::divide;
use crate::group::accumulators::{Doubles, Total};

/// A total whose rounding error is carried into the next addition.
#[derive(Clone, Copy, Default)]
pub struct Carried {
    pub total: f64,
    error: f64,
}

impl Carried {
    #[inline]
    pub fn add(&mut self, number: f64) {
        let term = number + self.error;
        let total = self.total + term;
        let taken = total - self.total;
        let error = (self.error - (term - number)) + ((self.total - (total - taken)) + (term - taken));
        // The error means nothing once the total has overflowed.
        *self = Self { total, error: if total.is_finite() { error } else { 0.0 } };
    }

    /// A double holds each half of a long exactly.
    #[inline]
    pub fn add_long(&mut self, number: i128) {
        self.add((number % (1 << 32)) as i64 as f64);
        self.add((number / (1 << 32)) as i64 as f64 * (1u64 << 32) as f64);
    }

    pub fn plus(self, decimal: Decimal) -> Decimal {
        decimal + (Decimal::from_f64(self.total) + Decimal::from_f64(self.error))
    }
}

/// A total of numbers of any types, from which numbers can be taken back.
#[derive(Clone, Copy, Default)]
pub struct RunningTotal {
    integers: i128,
    /// The sum of all but the decimals.
    binary: Carried,
    /// Whether a finite double has been among them, after which `integers` is not what MongoDB gives.
    is_rounded: bool,
    /// The sum of the decimals, if there have been any.
    decimal: Option<Decimal>,
    /// How many ints, longs, doubles and decimals it holds.
    counts: [i64; 4],
    /// How often each of [`NON_FINITE`] occurs. They are kept out of the sums, as they could not be taken back.
    non_finite: [i64; 3],
}

const NON_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

impl RunningTotal {
    /// Adds the number if `sign` is 1, and takes it back if that is -1.
    #[inline(always)]
    pub fn change(&mut self, value: Value, sign: i64) {
        match value {
            _ if !is_finite(value) => {
                let is_negative = value.as_f64().is_some_and(|number| number < 0.0);
                self.non_finite[if value.is_nan() { 0 } else { 1 + usize::from(is_negative) }] += sign;
            }
            Value::Double(number) => {
                self.binary.add(number * sign as f64);
                self.is_rounded = true;
            }
            Value::Decimal(number) => {
                let total = self.decimal.unwrap_or_default();
                self.decimal = Some(if sign > 0 { total + number } else { total - number });
            }
            Value::Int(number) => {
                self.integers += i128::from(i64::from(number) * sign);
                self.binary.add((i64::from(number) * sign) as f64);
            }
            _ => {
                let number = i128::from(value.as_integer().unwrap_or_default()) * i128::from(sign);
                self.integers += number;
                // MongoDB takes the lowest long back in two steps, as it has no opposite.
                let fitting = number.min(i64::MAX.into());
                self.binary.add_long(fitting);
                if fitting < number {
                    self.binary.add(1.0);
                }
            }
        }
        let kinds = [Kind::Int, Kind::Long, Kind::Double, Kind::Decimal];
        self.counts.iter_mut().zip(kinds).for_each(|(count, kind)| *count += sign * i64::from(value.kind() == kind));
    }

    #[inline(always)]
    pub fn result(&self, slides: bool, is_mean: bool) -> Value<'static> {
        let [ints, longs, doubles, decimals] = self.counts.map(|count| count.max(0) as u64);
        let present = NON_FINITE.into_iter().zip(self.non_finite).filter(|&(_, count)| count > 0);
        let non_finite = present.map(|(number, _)| number).reduce(|a, b| a + b);
        if let (Some(decimal), None) = (self.decimal, non_finite) {
            return self.result_with(decimal, is_mean);
        }
        let mut total = Total::default();
        (total.integers.ints, total.integers.longs) = (ints, longs);
        total.decimals.count = decimals;
        if doubles > 0 || non_finite.is_some() || (is_mean && !slides) {
            total.doubles = Doubles { total: non_finite.unwrap_or(self.binary.total), error: 0.0, count: doubles };
        } else if self.is_rounded {
            let Some(whole) = Value::Double(self.binary.total.round()).truncated() else {
                return self.sum_or_mean(Value::Double(self.binary.total), is_mean);
            };
            total.integers.total = whole.into();
        } else {
            total.integers.total = self.integers;
        }
        match total.result(is_mean) {
            Value::Long(total) if slides => Value::integer(total),
            // A total just below the lowest long rounds to it.
            Value::Double(rounded) if slides && !is_mean && doubles == 0 && rounded == i64::MIN as f64 => {
                Value::Long(i64::MIN)
            }
            result => result,
        }
    }

    /// A term of a covariance may leave as another type than it entered as, so both sums count whatever types are held.
    fn result_with(&self, decimal: Decimal, is_mean: bool) -> Value<'static> {
        let total = self.binary.plus(decimal);
        let double = || Value::Double(total.to_f64());
        let sum = match self.counts {
            [.., 0, 0] => total.to_i64(Rounding::HalfEven).map_or_else(double, Value::integer),
            [.., 0] => double(),
            _ => Value::Decimal(total),
        };
        self.sum_or_mean(sum, is_mean)
    }

    fn sum_or_mean(&self, sum: Value<'static>, is_mean: bool) -> Value<'static> {
        if is_mean { divide(sum, Value::Long(self.counts.iter().sum())).unwrap_or(Value::Null) } else { sum }
    }
}

#[inline(always)]
pub fn is_finite(number: Value) -> bool {
    match number {
        Value::Double(number) => number.is_finite(),
        Value::Decimal(number) => number.is_finite(),
        _ => true,
    }
}
