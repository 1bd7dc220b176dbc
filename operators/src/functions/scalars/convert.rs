//! Conversions between types.

use aggrow_document::{Error, Kind, Result, Value, code, error};
use bumpalo::Bump;

use super::stringify;
use crate::expression::drivers::unary_kernel;
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::functions::new_string;

pub const OPERATORS: &[Operator] = &[
    Operator::new("$toInt", Signature::exactly(1), unary_kernel!(to_int)),
    Operator::new("$toLong", Signature::exactly(1), unary_kernel!(to_long)),
    Operator::new("$toDouble", Signature::exactly(1), unary_kernel!(to_double)),
    Operator::new("$toString", Signature::exactly(1), Kernel::Rows(to_string)),
];

#[cold]
fn failure(value: Value, target: Kind) -> Error {
    match value {
        Value::String(_) | Value::Long(_) | Value::Double(_) | Value::Decimal(_) => {
            error!(code::CONVERSION_FAILURE, "cannot convert {value} to {target}")
        }
        _ => error!(code::CONVERSION_FAILURE, "cannot convert {} to {target}", value.kind()),
    }
}

#[inline(always)]
fn whole(value: Value) -> Option<i64> {
    match value {
        Value::Bool(flag) => Some(flag.into()),
        Value::String(_) => value.as_str()?.parse().ok(),
        _ => value.truncated(),
    }
}

#[inline(always)]
fn to_int(value: Value) -> Result<Value> {
    if value.is_nullish() {
        return Ok(Value::Null);
    }
    whole(value).and_then(|whole| whole.try_into().ok()).map(Value::Int).ok_or_else(|| failure(value, Kind::Int))
}

#[inline(always)]
fn to_long(value: Value) -> Result<Value> {
    match value {
        _ if value.is_nullish() => Ok(Value::Null),
        Value::Date(millis) => Ok(Value::Long(millis)),
        _ => whole(value).map(Value::Long).ok_or_else(|| failure(value, Kind::Long)),
    }
}

#[inline(always)]
fn to_double(value: Value) -> Result<Value> {
    let number = match value {
        _ if value.is_nullish() => return Ok(Value::Null),
        Value::Bool(flag) => Some(flag.into()),
        Value::Date(millis) => Some(millis as f64),
        Value::String(_) => value.as_str().and_then(parse_double),
        Value::Decimal(decimal) => {
            value.as_f64().filter(|number| number.is_normal() || decimal.is_zero() || !decimal.is_finite())
        }
        _ => value.as_f64(),
    };
    number.map(Value::Double).ok_or_else(|| failure(value, Kind::Double))
}

/// Refuses a numeral that is too large or too small for a double to hold in full.
fn parse_double(text: &str) -> Option<f64> {
    let mantissa = text.split(['e', 'E']).next()?;
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_normal() || !mantissa.contains(|digit| matches!(digit, '1'..='9')))
}

fn to_string<'a>(only: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    match only[0] {
        value if value.is_nullish() => Ok(Value::Null),
        Value::String(text) => Ok(Value::String(text)),
        value => Ok(new_string(stringify::convert(value)?, arena)),
    }
}
