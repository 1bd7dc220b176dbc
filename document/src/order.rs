//! MongoDB's total order over values.

use std::cmp::Ordering;

use crate::raw::split_string;
use crate::{Decimal, Document, Value};

/// Compares by type rank and then by value. Numbers compare exactly across types, and NaN is the lowest.
#[inline(always)]
pub fn compare(a: Value, b: Value) -> Ordering {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(&b),
        (Value::Int(a), Value::Long(b)) => i64::from(a).cmp(&b),
        (Value::Long(a), Value::Int(b)) => a.cmp(&b.into()),
        (Value::Long(a), Value::Long(b)) | (Value::Date(a), Value::Date(b)) => a.cmp(&b),
        (Value::Double(a), Value::Double(b)) => compare_floats(a, b),
        (Value::Double(a), Value::Int(b)) => compare_floats(a, b.into()),
        (Value::Int(a), Value::Double(b)) => compare_floats(a.into(), b),
        (Value::Long(a), Value::Double(b)) => compare_long_to_double(a, b),
        (Value::Double(a), Value::Long(b)) => compare_long_to_double(b, a).reverse(),
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::ObjectId(a), Value::ObjectId(b)) => a.cmp(&b),
        _ => a.kind().rank().cmp(&b.kind().rank()).then_with(|| compare_uncommon(a, b)),
    }
}

#[inline(always)]
pub fn equal(a: Value, b: Value) -> bool {
    if let (Value::String(a), Value::String(b)) = (a, b) { a == b } else { compare(a, b).is_eq() }
}

/// How many of `len` items come before the first that is past, by plain bisection.
pub fn count_until(len: usize, is_past: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if is_past(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

#[inline(always)]
fn compare_floats(a: f64, b: f64) -> Ordering {
    // Written without branches, so that loops over it vectorise.
    let (a_is_nan, b_is_nan) = (a.is_nan(), b.is_nan());
    ((a > b) | (b_is_nan & !a_is_nan)).cmp(&((a < b) | (a_is_nan & !b_is_nan)))
}

#[inline]
fn compare_long_to_double(long: i64, double: f64) -> Ordering {
    // If the long rounds to the double, the double is whole and an i128 holds both exactly.
    compare_floats(long as f64, double).then_with(|| i128::from(long).cmp(&(double as i128)))
}

#[inline]
fn compare_decimals(a: Decimal, b: Decimal) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| b.is_nan().cmp(&a.is_nan()))
}

fn compare_decimal_to_double(decimal: Decimal, double: f64) -> Ordering {
    // Widening a double is slow, and moves it too little to pass a decimal that is nearer to another double.
    compare_floats(decimal.to_f64(), double).then_with(|| decimal.compare_to_nearest(double).unwrap_or(Ordering::Equal))
}

/// The values have the same rank.
fn compare_uncommon(a: Value, b: Value) -> Ordering {
    match (a, b) {
        (Value::Decimal(a), Value::Double(b)) => compare_decimal_to_double(a, b),
        (Value::Double(a), Value::Decimal(b)) => compare_decimal_to_double(b, a).reverse(),
        (Value::Decimal(_), _) | (_, Value::Decimal(_)) => compare_decimals(widen(a), widen(b)),
        (Value::String(a) | Value::Symbol(a), Value::String(b) | Value::Symbol(b)) => a.cmp(b),
        (Value::Code(a), Value::Code(b)) => a.cmp(b),
        (Value::Document(a), Value::Document(b)) | (Value::Array(a), Value::Array(b)) => compare_documents(a, b),
        (Value::Binary(s, a), Value::Binary(t, b)) => (a.len(), s, a).cmp(&(b.len(), t, b)),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(&b),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(&b),
        (Value::Regex(a), Value::Regex(b)) => a.0.cmp(b.0),
        (Value::DbPointer(a), Value::DbPointer(b)) => (a.len(), a).cmp(&(b.len(), b)),
        (Value::CodeWithScope(a), Value::CodeWithScope(b)) => {
            let ((a, a_scope), (b, b_scope)) = (split_string(&a[4..]), split_string(&b[4..]));
            a.cmp(b).then_with(|| compare_documents(Document::new(a_scope), Document::new(b_scope)))
        }
        _ => Ordering::Equal,
    }
}

/// A number as the decimal that it is compared as.
pub(crate) fn widen(number: Value) -> Decimal {
    match number {
        Value::Double(number) => Decimal::from_f64(number),
        _ => number.as_decimal().unwrap_or_default(),
    }
}

fn compare_documents(a: Document, b: Document) -> Ordering {
    if a.as_bytes() == b.as_bytes() {
        return Ordering::Equal;
    }
    let (mut a, mut b) = (a.fields(), b.fields());
    loop {
        let order = match (a.next(), b.next()) {
            (Some((a_name, a)), Some((b_name, b))) => {
                (a.kind().rank(), a_name).cmp(&(b.kind().rank(), b_name)).then_with(|| compare(a, b))
            }
            (a, b) => return a.is_some().cmp(&b.is_some()),
        };
        if order.is_ne() {
            return order;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_compares_with_a_decimal_as_it_does_once_widened() {
        let mut random = fastrand::Rng::with_seed(5);
        let edges = [0.0, -0.0, 0.1, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let extremes = ["1E-400", "-1E-400", "1E+400", "-1E+400", "NaN", "Infinity", "0"].map(Decimal::from_digits);
        let cents = (-300..300).map(|cents| f64::from(cents) / 100.0);
        for double in edges.into_iter().chain(cents).chain((0..500).map(|_| f64::from_bits(random.u64(..)))) {
            let near = [double.next_down(), double, double.next_up()].map(Decimal::from_f64);
            let between = [(near[0] + near[1]) / Decimal::from(2), Decimal::from_f64_to_15_digits(double)];
            for decimal in near.into_iter().chain(between).chain(extremes).map(Value::Decimal) {
                let expected = compare(Value::Decimal(near[1]), decimal);
                assert_eq!(compare(Value::Double(double), decimal), expected, "{double} and {decimal}");
                assert_eq!(compare(decimal, Value::Double(double)), expected.reverse(), "{decimal} and {double}");
            }
        }
    }
}
