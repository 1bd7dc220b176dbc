//! The two ways in which MongoDB turns a value into a string.

use aggrow_document::calendar::Moment;
use aggrow_document::{Result, Value, code, ensure, fail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bumpalo::Bump;

/// What string operators make of an argument that is not a string.
pub fn coerce<'a>(value: Value<'a>, arena: &'a Bump) -> Result<&'a [u8]> {
    let text = match value {
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => return Ok(text),
        Value::Missing | Value::Null | Value::Undefined => return Ok(b""),
        Value::Double(number) if number.is_nan() => "nan".into(),
        Value::Double(number) if number.is_infinite() => number.to_string(),
        Value::Double(number) => general_notation(&format!("{number:.5e}"), 6),
        Value::Timestamp(_) | Value::Int(_) | Value::Long(_) | Value::Decimal(_) | Value::Date(_) => convert(value)?,
        _ => fail!(16007, "cannot convert {} to a string", value.kind()),
    };
    Ok(arena.alloc_slice_copy(text.as_bytes()))
}

/// What `$toString` makes of a value that is not a string or null.
pub fn convert(value: Value) -> Result<String> {
    Ok(match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Long(number) => number.to_string(),
        Value::Decimal(number) => number.to_string(),
        Value::Double(number) if number.is_finite() => general_notation(&format!("{number:e}"), 16),
        Value::Double(_) => value.to_string(),
        Value::ObjectId(id) => id.iter().map(|byte| format!("{byte:02x}")).collect(),
        Value::Date(millis) => {
            check_printable_year(Moment(millis).date().year)?;
            format!("{}Z", Moment(millis))
        }
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => String::from_utf8_lossy(text).into(),
        Value::Timestamp(_) => value.to_string(),
        Value::Regex(regex) => {
            format!("/{}/{}", String::from_utf8_lossy(regex.pattern()), String::from_utf8_lossy(regex.options()))
        }
        Value::Binary(4, bytes) if bytes.len() == 16 => {
            bson::Uuid::from_bytes(std::array::from_fn(|at| bytes[at])).to_string()
        }
        Value::Binary(_, bytes) => BASE64_STANDARD.encode(bytes),
        Value::MinKey => "MinKey".into(),
        Value::MaxKey => "MaxKey".into(),
        Value::Array(items) => format!("[{}]", items.values().map(json).collect::<Result<Vec<_>>>()?.join(",")),
        Value::Document(fields) => {
            let field = |(name, value)| Ok(format!("\"{name}\":{}", json(value)?));
            format!("{{{}}}", fields.entries().map(field).collect::<Result<Vec<_>>>()?.join(","))
        }
        _ => fail!(code::CONVERSION_FAILURE, "cannot convert {} to string", value.kind()),
    })
}

/// A member of a document or array. Whatever JSON has no form for is quoted.
fn json(value: Value) -> Result<String> {
    let is_bare = match value {
        _ if value.is_nullish() => return Ok("null".into()),
        Value::Double(number) => number.is_finite(),
        Value::Decimal(number) => number.is_finite(),
        _ => matches!(value, Value::Int(_) | Value::Long(_) | Value::Bool(_) | Value::Array(_) | Value::Document(_)),
    };
    let text = convert(value)?;
    Ok(if is_bare { text } else { Value::text(&text).to_string().replace('\u{7f}', "\\u007f") })
}

pub fn check_printable_year(year: i32) -> Result<()> {
    ensure!((0..=9999).contains(&year), 18537, "the year {year} cannot be printed; it must be from 0 to 9999");
    Ok(())
}

/// Rewrites Rust's scientific notation as C's `%g` does: plain for exponents from -4 to below `limit`.
fn general_notation(scientific: &str, limit: i32) -> String {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if (-4..limit).contains(&exponent) {
        return scientific.parse::<f64>().unwrap_or_default().to_string();
    }
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    format!("{mantissa}e{exponent:+03}")
}
