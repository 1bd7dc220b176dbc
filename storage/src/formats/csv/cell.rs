//! Reads a cell as whatever mongoexport writes that way.

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Kind, OwnedValue, Result, Value, code, ensure};

/// A header has no numbers, dates or the like in it.
pub fn could_be_name(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    typed(text.trim(), false).is_ok_and(|value| value.is_none()) || (text.len() == 4 && text.parse::<u16>().is_ok())
}

/// Where semicolons separate the cells, a comma may stand for the decimal point.
pub fn write(cell: &str, stays_text: bool, has_decimal_commas: bool, out: &mut Vec<u8>) -> Result<Kind> {
    let typed =
        if stays_text && !cell.starts_with("ObjectId(") { None } else { typed(cell.trim_ascii(), has_decimal_commas)? };
    let value = typed.as_ref().map_or(Value::text(cell), OwnedValue::get);
    value.encode(out);
    Ok(value.kind())
}

fn typed(cell: &str, has_decimal_commas: bool) -> Result<Option<OwnedValue>> {
    let value = match cell.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..] => text::date(Value::text(cell)).ok(),
        [b'0'..=b'9' | b'-' | b'+' | b'.', ..] if has_decimal_commas && cell.contains(',') => {
            let value = number(&cell.replacen(',', ".", 1));
            let could_group = cell.split_once(',').is_some_and(|(whole, fraction)| {
                let whole = whole.trim_start_matches('-');
                fraction.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0"
            });
            ensure!(
                value.is_none() || !could_group,
                code::FAILED_TO_PARSE,
                "the comma in {cell} may mark decimals or thousands; save numbers with a point and no grouping"
            );
            value
        }
        [b'0'..=b'9' | b'-' | b'+' | b'.', ..] | b"NaN" | b"Infinity" => number(cell),
        [b'[', .., b']'] => return Ok(text::parse(cell, Purpose::Data).ok()),
        _ if cell.eq_ignore_ascii_case("true") => Some(Value::Bool(true)),
        _ if cell.eq_ignore_ascii_case("false") => Some(Value::Bool(false)),
        _ => cell
            .strip_prefix("ObjectId(")
            .and_then(|rest| text::object_id(rest.strip_suffix(')')?.trim_matches(['"', '\''])).ok()),
    };
    Ok(value.map(OwnedValue::from))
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
