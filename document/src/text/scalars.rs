//! Reads the spellings of scalars that Extended JSON and mongosh share. A failure is its message.

use base64::Engine;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::calendar::{MILLIS_PER_DAY, days_from_civil, days_in_month};
use crate::{Decimal, Kind, Value};

pub type Read<T> = Result<T, String>;

/// The deprecated binary subtype whose bytes repeat their length.
pub const OLD_BINARY: u8 = 2;
pub const UUID: u8 = 4;

#[inline(always)]
pub fn emit(value: Value, out: &mut Vec<u8>) -> Kind {
    value.encode(out);
    value.kind()
}

fn invalid(text: impl std::fmt::Debug, what: &str) -> String {
    format!("{text:?} is not {what}")
}

pub fn string(value: Value<'_>) -> Read<&str> {
    value.as_str().ok_or_else(|| format!("expected a string, found {value}"))
}

/// A whole number in the range of `T`, written as a number or as a string.
pub fn integer<T: TryFrom<i64>>(value: Value) -> Read<T> {
    let whole = value.as_str().map_or_else(|| value.as_whole(), |text| text.parse().ok());
    let bits = 8 * size_of::<T>();
    whole.and_then(|whole| whole.try_into().ok()).ok_or_else(|| format!("{value} is not a {bits}-bit integer"))
}

pub fn double(text: &str) -> Read<f64> {
    let overflowed = |number: &f64| number.is_infinite() && text.contains(|letter: char| letter.is_ascii_digit());
    text.parse().ok().filter(|number| !overflowed(number)).ok_or_else(|| invalid(text, "a number"))
}

pub fn decimal(text: &str) -> Read<Value<'static>> {
    Decimal::parse(text).map(Value::Decimal).ok_or_else(|| invalid(text, "a decimal of at most 34 digits"))
}

/// Milliseconds since 1970, or an ISO 8601 date with or without a time. No zone means UTC.
pub fn date(value: Value) -> Read<Value<'static>> {
    if let Value::String(text) = value
        && let Some(millis) = exported_date(text)
    {
        return Ok(Value::Date(millis));
    }
    let Some(text) = value.as_str() else { return integer(value).map(Value::Date) };
    let pieces = jiff::fmt::temporal::Pieces::parse(text).map_err(|_| invalid(text, "an ISO 8601 date"))?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    let since_1970 = civil.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_nanos();
    Ok(Value::Date(since_1970.div_euclid(1_000_000) as i64 - i64::from(offset.seconds()) * 1000))
}

/// The one spelling that exports have by the million: `2024-03-01T09:15:00.250Z`, or that without its fraction.
#[inline]
fn exported_date(text: &[u8]) -> Option<i64> {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |number, digit| Some(10 * number + char::from(*digit).to_digit(10).map(i64::from)?))
    };
    let &[
        y0,
        y1,
        y2,
        y3,
        b'-',
        m0,
        m1,
        b'-',
        d0,
        d1,
        b'T',
        h0,
        h1,
        b':',
        n0,
        n1,
        b':',
        s0,
        s1,
        ref fraction @ ..,
        b'Z',
    ] = text
    else {
        return None;
    };
    let millis = match *fraction {
        [] => 0,
        [b'.', a, b, c] => number(&[a, b, c])?,
        _ => return None,
    };

    let (year, month, day) = (number(&[y0, y1, y2, y3])?, number(&[m0, m1])?, number(&[d0, d1])?);
    let (hour, minute, second) = (number(&[h0, h1])?, number(&[n0, n1])?, number(&[s0, s1])?);
    let is_valid = (1..=12).contains(&month)
        && ((1..=28).contains(&day) || (1..=days_in_month(year, month)).contains(&day))
        && hour < 24
        && minute.max(second) < 60;
    is_valid.then(|| {
        days_from_civil(year, month, day) * MILLIS_PER_DAY + ((hour * 60 + minute) * 60 + second) * 1000 + millis
    })
}

pub fn hex(text: &str) -> Read<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let pair = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
    text.as_bytes().chunks(2).map(pair).collect::<Option<_>>().ok_or_else(|| invalid(text, "hexadecimal"))
}

pub fn base64(text: &str) -> Read<Vec<u8>> {
    base64::prelude::BASE64_STANDARD.decode(text).map_err(|_| invalid(text, "base64"))
}

pub fn object_id(text: &str) -> Read<Value<'static>> {
    let id = bson::oid::ObjectId::parse_str(text).map_err(|_| invalid(text, "an ObjectId of 24 hexadecimal digits"))?;
    Ok(Value::ObjectId(id.bytes()))
}

pub fn timestamp(seconds: Value, counter: Value) -> Read<Value<'static>> {
    Ok(Value::Timestamp(u64::from(integer::<u32>(seconds)?) << 32 | u64::from(integer::<u32>(counter)?)))
}

pub fn binary(subtype: u8, mut bytes: Vec<u8>, out: &mut Vec<u8>) -> Kind {
    if subtype == OLD_BINARY {
        bytes.splice(..0, (bytes.len() as u32).to_le_bytes());
    }
    emit(Value::Binary(subtype, &bytes), out)
}

pub fn uuid(text: &str, out: &mut Vec<u8>) -> Read<Kind> {
    let bytes = hex(&text.replace('-', "")).ok().filter(|bytes| bytes.len() == 16);
    Ok(binary(UUID, bytes.ok_or_else(|| invalid(text, "a UUID"))?, out))
}

pub fn regex(pattern: &str, options: &str, out: &mut Vec<u8>) -> Read<Kind> {
    if pattern.contains('\0') || options.contains('\0') {
        return Err("a regular expression cannot contain a zero byte".into());
    }
    let mut options: Vec<char> = options.chars().collect();
    options.sort_unstable();
    out.extend_from_slice(format!("{pattern}\0{}\0", String::from_iter(options)).as_bytes());
    Ok(Kind::Regex)
}

pub fn code_with_scope(code: &[u8], scope: crate::Document, out: &mut Vec<u8>) -> Kind {
    out.extend_from_slice(&((code.len() + scope.as_bytes().len() + 9) as u32).to_le_bytes());
    Value::Code(code).encode(out);
    out.extend_from_slice(scope.as_bytes());
    Kind::CodeWithScope
}
