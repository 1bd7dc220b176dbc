//! Conversions to numbers and dates, and numerals. `None` is a failure.

use aggrow_document::{Decimal, Kind, Value};

use crate::functions::as_int;
use crate::functions::dates::parse_date;

#[inline(always)]
pub fn convert(value: Value, kind: Kind) -> Option<Value<'static>> {
    match kind {
        Kind::Int => to_int(value).map(Value::Int),
        Kind::Long => to_long(value).map(Value::Long),
        Kind::Double => to_double(value).map(Value::Double),
        Kind::Decimal => to_decimal(value).map(Value::Decimal),
        Kind::Date => to_date(value).map(Value::Date),
        _ => None,
    }
}

#[inline(always)]
fn to_int(value: Value) -> Option<i32> {
    match value {
        Value::Date(_) => None,
        Value::Double(number) => (i32::MIN.into()..=i32::MAX.into()).contains(&number).then_some(number as i32),
        _ => to_long(value)?.try_into().ok(),
    }
}

#[inline(always)]
fn to_long(value: Value) -> Option<i64> {
    match value {
        Value::Bool(flag) => Some(flag.into()),
        Value::Date(millis) => Some(millis),
        Value::String(_) => value.as_str()?.parse().ok(),
        _ => value.truncated(),
    }
}

#[inline(always)]
fn to_double(value: Value) -> Option<f64> {
    match value {
        Value::Bool(flag) => Some(flag.into()),
        Value::Date(millis) => Some(millis as f64),
        Value::String([b'0', b'x' | b'X', ..]) => None,
        Value::String(_) => parse_double(value.as_str()?),
        Value::Decimal(decimal) => {
            value.as_f64().filter(|number| number.is_normal() || decimal.is_zero() || !decimal.is_finite())
        }
        _ => value.as_f64(),
    }
}

fn to_decimal(value: Value) -> Option<Decimal> {
    match value {
        Value::Bool(_) | Value::Date(_) => to_long(value).map(Decimal::from),
        Value::String(_) => Decimal::parse_truncating(value.as_str()?),
        _ => value.as_decimal(),
    }
}

#[inline(always)]
fn to_date(value: Value) -> Option<i64> {
    match value {
        Value::Date(millis) => Some(millis),
        Value::Int(_) => None,
        Value::String(text) => parse_date(text).ok(),
        Value::Timestamp(stamp) => Some((stamp >> 32) as i64 * 1000),
        Value::ObjectId([a, b, c, d, ..]) => Some(i64::from(i32::from_be_bytes([a, b, c, d])) * 1000),
        _ => value.truncated(),
    }
}

/// Reads what C's `strtod` does, but refuses a numeral that overflows or that underflows to zero.
pub fn parse_double(text: &str) -> Option<f64> {
    let Ok(number) = text.parse::<f64>() else { return parse_unusual_double(text) };
    let is_nonzero =
        || text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E')).any(|byte| matches!(byte, b'1'..=b'9'));
    let is_out_of_range = (number == 0.0 || number.is_infinite()) && is_nonzero();
    (!is_out_of_range).then_some(number)
}

/// A hexadecimal numeral such as `-0x1.8p3`, or NaN with a payload.
#[cold]
fn parse_unusual_double(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    if let Some(payload) = unsigned.strip_prefix("nan(") {
        return payload.strip_suffix(')')?.bytes().all(|byte| byte.is_ascii_alphanumeric()).then_some(f64::NAN);
    }
    let numeral = unsigned.strip_prefix("0x")?;
    let (mantissa, exponent) = numeral.split_once('p').unwrap_or((numeral, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&[whole, fraction].concat(), 16).ok().filter(|_| !mantissa.contains('+'))?;
    let magnitude = digits as f64 * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2();
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    (magnitude.is_finite() && (magnitude != 0.0 || digits == 0)).then_some(sign * magnitude)
}

/// Spells a long, or any other number that fits an int, in base 2, 8, 10 or 16.
pub fn in_base(number: Value, base: u32) -> Option<Vec<u8>> {
    let whole = number.as_integer().or_else(|| as_int(number).map(i64::from))?;
    let (sign, magnitude) = (if whole < 0 { "-" } else { "" }, whole.unsigned_abs());
    let numeral = match base {
        2 => format!("{sign}{magnitude:b}"),
        8 => format!("{sign}{magnitude:o}"),
        16 => format!("{sign}{magnitude:X}"),
        _ => whole.to_string(),
    };
    Some(numeral.into())
}
