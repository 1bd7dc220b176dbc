//! Reads a cell as whatever mongoexport writes that way.

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Kind, OwnedValue, Result, Value};

use super::spellings;

/// Who wrote the file, which decides whether text that looks like a date or a number is one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    Mongoexport,
    /// A comma may mark decimals where semicolons separate the cells, and does if the first rows show one that can only.
    Other {
        has_decimal_commas: bool,
        shows_decimal_commas: bool,
    },
}

/// A header has no numbers, dates or the like in it.
pub fn could_be_name(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    exported(text.trim()).is_none() || (text.len() == 4 && text.parse::<u16>().is_ok())
}

pub fn write(cell: &str, stays_text: bool, writer: Writer, out: &mut Vec<u8>) -> Result<Kind> {
    let trimmed = cell.trim_ascii();
    let typed = match (exported(trimmed), writer) {
        (typed, _) if stays_text => typed.filter(|value| value.kind() == Kind::ObjectId),
        (typed, Writer::Other { has_decimal_commas, shows_decimal_commas })
            if typed
                .as_ref()
                .is_none_or(|typed| shows_decimal_commas && typed.kind() == Kind::Double && is_grouped(trimmed)) =>
        {
            match spellings::plain_numeral(trimmed, has_decimal_commas)? {
                Some(numeral) => number(&numeral),
                None => spellings::date(trimmed)?,
            }
            .map(OwnedValue::from)
        }
        (typed, _) => typed,
    };
    let value = typed.as_ref().map_or(Value::text(cell), OwnedValue::get);
    value.encode(out);
    Ok(value.kind())
}

/// Whether the point of a numeral could stand between thousands.
fn is_grouped(numeral: &str) -> bool {
    numeral
        .split_once('.')
        .is_some_and(|(_, fraction)| fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit()))
}

pub fn has_decimal_comma(cell: &[u8]) -> bool {
    let cell = String::from_utf8_lossy(cell);
    cell.contains(',') && spellings::plain_numeral(cell.trim(), true).is_ok_and(|numeral| numeral.is_some())
}

fn exported(cell: &str) -> Option<OwnedValue> {
    let value = match cell.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..] => text::date(Value::text(cell)).ok(),
        [b'0'..=b'9' | b'-' | b'+' | b'.', ..] | b"NaN" | b"Infinity" => number(cell),
        [b'[', .., b']'] => return text::parse(cell, Purpose::Data).ok(),
        _ if cell.eq_ignore_ascii_case("true") => Some(Value::Bool(true)),
        _ if cell.eq_ignore_ascii_case("false") => Some(Value::Bool(false)),
        _ => cell
            .strip_prefix("ObjectId(")
            .and_then(|rest| text::object_id(rest.strip_suffix(')')?.trim_matches(['"', '\''])).ok()),
    };
    value.map(OwnedValue::from)
}

/// Digits with a leading zero or plus, or too many for a long, are a code or a phone number and stay text.
fn number(cell: &str) -> Option<Value<'static>> {
    match cell.strip_prefix('-').unwrap_or(cell).as_bytes() {
        b"Inf" | b"+Inf" | b"Infinity" | b"NaN" => cell.parse().ok().map(Value::Double),
        [b'0', b'0'..=b'9', ..] => None,
        digits if digits.iter().all(u8::is_ascii_digit) => cell.parse().ok().map(Value::integer),
        [b'0'..=b'9' | b'.', ..] => cell.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Double),
        _ => None,
    }
}
