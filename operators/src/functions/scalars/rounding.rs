//! Rounding to whole numbers and to decimal places.

use aggrow_document::{Column, Decimal, Result, Rounding, Value, ensure, error};

use super::arithmetic::{coerce_to_long, not_a_number};
use super::units;
use crate::expression::drivers::{self, run_binary, unary_kernel};
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$ceil",
        Signature::exactly(1),
        unary_kernel!(|number| whole("$ceil", number, f64::ceil, Rounding::Up)),
    ),
    Operator::new(
        "$floor",
        Signature::exactly(1),
        unary_kernel!(|number| whole("$floor", number, f64::floor, Rounding::Down)),
    ),
    Operator::new(
        "$round",
        Signature::Positional(1, 2),
        Kernel::Columns(|columns| to_places(columns, Rounding::HalfEven)),
    )
    .guarded_by(1),
    Operator::new(
        "$trunc",
        Signature::Positional(1, 2),
        Kernel::Columns(|columns| to_places(columns, Rounding::TowardZero)),
    )
    .guarded_by(1),
];

#[inline(always)]
fn whole<'a>(operator: &str, number: Value<'a>, round: fn(f64) -> f64, rounding: Rounding) -> Result<Value<'a>> {
    Ok(match number {
        Value::Int(_) | Value::Long(_) => number,
        Value::Double(number) => Value::Double(round(number)),
        Value::Decimal(number) => Value::Decimal(number.quantize(0, rounding)),
        _ => not_a_number(operator, number)?,
    })
}

fn to_places(columns: &[Column], rounding: Rounding) -> Result<Column> {
    let none = Column::constant(Value::Int(0), columns[0].len());
    let (numbers, places) = (&columns[0], columns.get(1).unwrap_or(&none));
    drivers::on_units([numbers, places], &|pair| units::rounded(pair, rounding), &|a, b| round(a, b, rounding))
        .unwrap_or_else(|| run_binary!(numbers, places, |number, places| round(number, places, rounding)))
}

#[inline(always)]
fn round<'a>(number: Value<'a>, places: Value<'a>, rounding: Rounding) -> Result<Value<'a>> {
    let operator = if rounding == Rounding::HalfEven { "$round" } else { "$trunc" };
    if number.is_nullish() {
        return Ok(Value::Null);
    }
    ensure!(number.is_number(), 51081, "{operator} takes a number, not {}", number.kind());
    if places.is_nullish() {
        return Ok(Value::Null);
    }
    let places = match places {
        Value::Int(places @ -20..=100) => places,
        _ => check_places(operator, places)?,
    };
    match number {
        Value::Int(_) | Value::Long(_) if places >= 0 => Ok(number),
        Value::Double(double) => match round_clear_of_ties(double, places, rounding) {
            Some(rounded) => Ok(Value::Double(rounded)),
            None => round_as_decimal(number, places, rounding),
        },
        _ => round_as_decimal(number, places, rounding),
    }
}

fn check_places(operator: &str, places: Value) -> Result<i32> {
    ensure!(places.is_number(), 16004, "the places of {operator} must be a number, not {}", places.kind());
    let whole = coerce_to_long(places)?;
    ensure!(crate::functions::as_int(places).is_some(), 51082, "the places of {operator} must be whole, not {places}");
    ensure!((-20..=100).contains(&whole), 51083, "the places of {operator} must be from -20 to 100, not {places}");
    Ok(whole as i32)
}

/// Rounds in binary, which gives the decimal answer unless the error of scaling could have crossed a boundary.
#[inline(always)]
fn round_clear_of_ties(number: f64, places: i32, rounding: Rounding) -> Option<f64> {
    const SCALES: [f64; 10] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
    let scale = *SCALES.get(usize::try_from(places).ok()?)?;
    let scaled = number * scale;
    let (rounded, boundary) = match rounding {
        Rounding::HalfEven => (scaled.round_ties_even(), scaled.floor() + 0.5),
        _ => (scaled.trunc(), scaled.round_ties_even()),
    };
    let is_exact = || number.mul_add(scale, -scaled) == 0.0;
    (scaled.abs() < 1e15 && (scaled != boundary || is_exact())).then_some(rounded / scale)
}

fn round_as_decimal(number: Value, places: i32, rounding: Rounding) -> Result<Value> {
    let decimal = match number {
        Value::Double(number) => Decimal::from_f64(number),
        _ => number.as_decimal().unwrap_or_default(),
    };
    let rounded = decimal.quantize(-places, rounding);
    let whole = || rounded.to_i64(rounding).ok_or_else(|| error!(51080, "rounding {number} overflows a long"));
    Ok(match number {
        Value::Decimal(_) if rounded.is_nan() => Value::Decimal(decimal + Decimal::from_parts(false, 0, -places)),
        _ if rounded.is_nan() => number,
        // MongoDB widens an int that overflows upwards, and lets one wrap around downwards.
        Value::Int(_) if whole()? <= i32::MAX.into() => Value::Int(whole()? as i32),
        Value::Int(_) | Value::Long(_) => Value::Long(whole()?),
        Value::Double(_) => Value::Double(rounded.to_f64()),
        _ => Value::Decimal(rounded),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binary_rounding_agrees_with_decimal_rounding() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let number = f64::from(random.i32(-100_000..100_000)) / [8.0, 100.0, 1000.0, 7.0][random.usize(..4)];
            let (places, rounding) = (random.i32(0..5), [Rounding::HalfEven, Rounding::TowardZero][random.usize(..2)]);
            let exact = round_as_decimal(Value::Double(number), places, rounding).unwrap().as_f64();
            assert!(round_clear_of_ties(number, places, rounding).is_none_or(|quick| Some(quick) == exact), "{number}");
        }
    }
}
