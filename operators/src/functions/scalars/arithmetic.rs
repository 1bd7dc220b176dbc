//! Arithmetic. A result has its operands' widest type; an int overflows to a long, and a long to a double.

use aggrow_document::Value::{Date, Double, Int, Long, Null};
use aggrow_document::{Column, Decimal, Kind, Result, Rounding, Value, code, ensure, error, fail};

use super::constants::fold_leading;
use super::units;
use crate::expression::drivers::{self, run_binary, unary_kernel};
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$add", Signature::ANY, Kernel::Columns(|terms| fold(terms, 0, plus)))
        .rewriting(|operands, context| fold_leading("$add", operands, context))
        .stopping_at_null(),
    Operator::new("$multiply", Signature::ANY, Kernel::Columns(product))
        .rewriting(|operands, context| fold_leading("$multiply", operands, context))
        .stopping_at_null(),
    Operator::new("$subtract", Signature::exactly(2), Kernel::Columns(|pair| minus(&pair[0], &pair[1]))),
    Operator::new("$divide", Signature::exactly(2), Kernel::Columns(|pair| run_binary!(&pair[0], &pair[1], divide)))
        .inexact(),
    Operator::new("$mod", Signature::exactly(2), Kernel::Columns(|pair| run_binary!(&pair[0], &pair[1], modulo))),
    Operator::new("$abs", Signature::exactly(1), unary_kernel!(abs)),
];

/// Two numbers in their wider type.
enum Operands {
    Ints(i64, i64),
    Longs(i64, i64),
    Doubles(f64, f64),
    Decimals(Decimal, Decimal),
}

#[inline(always)]
fn widen(a: Value, b: Value) -> Option<Operands> {
    Some(match (a, b) {
        (Int(a), Int(b)) => Operands::Ints(a.into(), b.into()),
        (Int(_) | Long(_), Int(_) | Long(_)) => Operands::Longs(a.as_integer()?, b.as_integer()?),
        (Value::Decimal(_), _) | (_, Value::Decimal(_)) => Operands::Decimals(a.as_decimal()?, b.as_decimal()?),
        _ => Operands::Doubles(a.as_f64()?, b.as_f64()?),
    })
}

/// Combines any number of operands from the left.
pub fn fold(operands: &[Column], identity: i32, combine: fn(&Column, &Column) -> Result<Column>) -> Result<Column> {
    let identity = |len| Column::constant(Int(identity), len);
    match operands {
        [] => Ok(identity(1)),
        [only] => combine(&identity(only.len()), only),
        [a, b] => combine(a, b),
        [first, rest @ ..] => {
            let total = rest.iter().try_fold(first.clone(), |total, operand| combine(&total, operand))?;
            // Ints that overflowed on the way give an int again if the total fits one.
            let is_int = |all, operand: &Column| &all & &operand.has_kind(|kind| kind == Kind::Int);
            let fits = total.test(|total| matches!(total, Long(total) if i32::try_from(total).is_ok()));
            let widened = operands.iter().fold(fits, is_int);
            if !widened.has_true() {
                return Ok(total);
            }
            let narrowed = drivers::unary(&total, |total| Ok(total.as_integer().map_or(total, Value::integer)))?;
            Ok(Column::choose(&widened, &narrowed, &total))
        }
    }
}

fn plus(a: &Column, b: &Column) -> Result<Column> {
    drivers::on_units([a, b], &units::sum::<1>, &add).unwrap_or_else(|| run_binary!(a, b, add))
}

fn minus(a: &Column, b: &Column) -> Result<Column> {
    drivers::on_units([a, b], &units::sum::<-1>, &subtract).unwrap_or_else(|| run_binary!(a, b, subtract))
}

fn times(a: &Column, b: &Column) -> Result<Column> {
    drivers::on_units([a, b], &units::product, &multiply).unwrap_or_else(|| run_binary!(a, b, multiply))
}

/// A product that comes out as a double is computed in doubles from its first factor on.
fn product(factors: &[Column]) -> Result<Column> {
    let product = fold(factors, 1, times)?;
    let [a, b, _, ..] = factors else { return Ok(product) };
    let is_integer = |factor: &Column| factor.has_kind(|kind| matches!(kind, Kind::Int | Kind::Long));
    let began_exact = &(&is_integer(a) & &is_integer(b)) & &product.has_kind(|kind| kind == Kind::Double);
    if !began_exact.has_true() {
        return Ok(product);
    }
    let one = Column::constant(Double(1.0), began_exact.count_set_bits());
    let in_doubles = factors.iter().try_fold(one, |total, factor| times(&total, &factor.filter(&began_exact)))?;
    Ok(Column::merge(&began_exact, &in_doubles, &product.filter(&!&began_exact)))
}

#[inline(always)]
pub fn add<'a>(a: Value<'a>, b: Value<'a>) -> Result<Value<'a>> {
    Ok(match (widen(a, b), a, b) {
        (Some(Operands::Ints(a, b)), ..) => Value::integer(a + b),
        (Some(Operands::Longs(a, b)), ..) => a.checked_add(b).map_or(Double(a as f64 + b as f64), Long),
        (Some(Operands::Doubles(a, b)), ..) => Double(0.0 + a + b),
        (Some(Operands::Decimals(a, b)), Double(_), _) if !a.is_zero() => Value::Decimal(a + b),
        (Some(Operands::Decimals(a, b)), ..) => Value::Decimal(Decimal::ZERO + a + b),
        (_, Date(_), Date(_)) => fail!(16612, "only one date is allowed in $add"),
        (_, Date(date), millis) | (_, millis, Date(date)) if millis.is_number() => {
            shift(date, millis, i64::checked_add)?
        }
        _ => null_or_mismatch("$add takes numbers and a date", a, b, |value| {
            value.is_number() || matches!(value, Date(_))
        })?,
    })
}

#[inline(always)]
pub fn multiply<'a>(a: Value<'a>, b: Value<'a>) -> Result<Value<'a>> {
    Ok(match widen(a, b) {
        Some(Operands::Ints(a, b)) => Value::integer(a * b),
        Some(Operands::Longs(a, b)) => a.checked_mul(b).map_or(Double(a as f64 * b as f64), Long),
        Some(Operands::Doubles(a, b)) => Double(a * b),
        Some(Operands::Decimals(a, b)) => Value::Decimal(a * b),
        None => null_or_mismatch("$multiply takes numbers", a, b, |value| value.is_number())?,
    })
}

/// The outcome of the first operand that is not valid.
pub fn null_or_mismatch(rule: &str, a: Value, b: Value, is_valid: fn(Value) -> bool) -> Result<Value<'static>> {
    let invalid = if is_valid(a) { b } else { a };
    ensure!(invalid.is_nullish(), code::TYPE_MISMATCH, "{rule}, not {}", invalid.kind());
    Ok(Null)
}

#[inline(always)]
pub fn subtract<'a>(a: Value<'a>, b: Value<'a>) -> Result<Value<'a>> {
    Ok(match (widen(a, b), a, b) {
        (Some(Operands::Ints(a, b)), ..) => Value::integer(a - b),
        (Some(Operands::Longs(a, b)), ..) => a.checked_sub(b).map_or(Double(a as f64 - b as f64), Long),
        (Some(Operands::Doubles(a, b)), ..) => Double(a - b),
        (Some(Operands::Decimals(a, b)), ..) => Value::Decimal(a - b),
        (_, Date(a), Date(b)) => Long(a.wrapping_sub(b)),
        (_, Date(date), millis) if millis.is_number() => shift(date, millis, i64::checked_sub)?,
        _ if a.is_nullish() || b.is_nullish() => Null,
        _ => fail!(code::TYPE_MISMATCH, "cannot $subtract {} from {}", b.kind(), a.kind()),
    })
}

#[inline(always)]
fn shift(date: i64, millis: Value, operation: fn(i64, i64) -> Option<i64>) -> Result<Value<'static>> {
    let millis = match millis {
        Double(millis) => Double(millis.round()).truncated(),
        Value::Decimal(millis) => millis.to_i64(Rounding::HalfEven),
        _ => millis.as_integer(),
    };
    millis.and_then(|millis| operation(date, millis)).map(Date).ok_or_else(|| error!(code::OVERFLOW, "date overflow"))
}

#[inline(always)]
pub fn divide<'a>(a: Value<'a>, b: Value<'a>) -> Result<Value<'a>> {
    Ok(match widen(a, b) {
        Some(_) if !b.is_truthy() => fail!(code::BAD_VALUE, "cannot $divide by zero"),
        Some(Operands::Ints(a, b) | Operands::Longs(a, b)) => Double(a as f64 / b as f64),
        Some(Operands::Doubles(a, b)) => Double(a / b),
        Some(Operands::Decimals(a, b)) => Value::Decimal(a / b),
        None if a.is_nullish() || b.is_nullish() => Null,
        None => fail!(code::TYPE_MISMATCH, "$divide takes numbers, not {} and {}", a.kind(), b.kind()),
    })
}

#[inline(always)]
fn modulo<'a>(a: Value<'a>, b: Value<'a>) -> Result<Value<'a>> {
    Ok(match widen(a, b) {
        Some(Operands::Decimals(..)) if !b.is_truthy() => fail!(5733415, "cannot $mod by zero"),
        Some(_) if !b.is_truthy() => fail!(16610, "cannot $mod by zero"),
        Some(Operands::Ints(a, b)) => Int((a as i32).wrapping_rem(b as i32)),
        Some(Operands::Longs(a, b)) => Long(a.wrapping_rem(b)),
        Some(Operands::Doubles(a, b)) => Double(a % b),
        Some(Operands::Decimals(a, b)) => Value::Decimal(a % b),
        None if a.is_nullish() || b.is_nullish() => Null,
        None => fail!(16611, "$mod takes numbers, not {} and {}", a.kind(), b.kind()),
    })
}

#[inline(always)]
fn abs(number: Value) -> Result<Value> {
    Ok(match number {
        Int(number) => Value::integer(i64::from(number).abs()),
        Long(number) => Long(number.checked_abs().ok_or_else(|| error!(28680, "cannot take $abs of the lowest long"))?),
        Double(number) => Double(number.abs()),
        Value::Decimal(number) => Value::Decimal(number.abs()),
        _ => not_a_number("$abs", number)?,
    })
}

/// A function of one number that gives a double, or a decimal for a decimal.
#[inline(always)]
pub fn real<'a>(
    operator: &str,
    number: Value<'a>,
    binary: fn(f64) -> f64,
    decimal: fn(Decimal) -> Decimal,
) -> Result<Value<'a>> {
    match number {
        Value::Decimal(number) => Ok(Value::Decimal(decimal(number))),
        _ => number.as_f64().map_or_else(|| not_a_number(operator, number), |number| Ok(Double(binary(number)))),
    }
}

/// What a function of one number gives for anything else.
pub fn not_a_number(operator: &str, value: Value) -> Result<Value<'static>> {
    ensure!(value.is_nullish(), 28765, "{operator} takes a number, not {}", value.kind());
    Ok(Null)
}

/// A number as a count. A decimal is rounded, and is the lowest long if it is out of range.
#[inline(always)]
pub fn coerce_to_long(number: Value) -> Result<i64> {
    match number {
        Value::Decimal(number) => Ok(number.to_i64(Rounding::HalfEven).unwrap_or(i64::MIN)),
        _ => number.truncated().ok_or_else(|| error!(31109, "{number} is out of the range of a long")),
    }
}
