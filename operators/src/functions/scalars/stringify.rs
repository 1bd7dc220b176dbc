//! The ways in which MongoDB turns a value into a string.

use std::borrow::Cow;
use std::fmt;
use std::io::Write;

use aggrow_document::calendar::{Date, Moment};
use aggrow_document::{Document, Kind, Result, Value, ensure, fail};

use super::convert::binary::{Format, LOWER_HEX, UPPER_HEX, write_hex};

/// What string operators make of an argument.
#[inline(always)]
pub fn coerce(value: Value<'_>) -> Result<Cow<'_, [u8]>> {
    match value {
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => Ok(text.into()),
        _ => coerce_other(value).map(Cow::Owned),
    }
}

fn coerce_other(value: Value) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    match value {
        Value::Missing | Value::Null | Value::Undefined => {}
        Value::Double(number) => write_general(number, 6, &mut out),
        Value::Timestamp(stamp) => {
            let time = jiff::Timestamp::from_second((stamp >> 32) as i64).unwrap_or_default();
            put(&mut out, format_args!("{}:{}", time.strftime("%b %e %H:%M:%S"), stamp as u32));
        }
        Value::Int(_) | Value::Long(_) | Value::Decimal(_) | Value::Date(_) => {
            write(value, &mut out)?;
        }
        _ => fail!(16007, "cannot convert {} to a string", value.kind()),
    }
    Ok(out)
}

fn put(out: &mut Vec<u8>, text: impl fmt::Display) {
    write!(out, "{text}").expect("a vector takes any write");
}

fn put_all<const N: usize>(out: &mut Vec<u8>, pieces: [&[u8]; N]) {
    pieces.into_iter().for_each(|piece| out.extend_from_slice(piece));
}

/// Appends what `$toString` makes of a value.
#[inline]
pub fn write(value: Value, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => out.extend_from_slice(text),
        Value::Double(number) if number.is_finite() && number != 0.0 && !(1e-4..1e16).contains(&number.abs()) => {
            write_scientific(&format!("{number:e}"), out);
        }
        Value::Int(_) | Value::Long(_) | Value::Double(_) => value.write_numeral(out),
        Value::Decimal(number) => put(out, number),
        Value::Bool(_) | Value::Timestamp(_) => put(out, value),
        Value::ObjectId(id) => write_hex(&id, LOWER_HEX, out),
        Value::Date(millis) => write_date(Moment(millis), out)?,
        Value::Regex(regex) => put_all(out, [b"/", regex.pattern(), b"/", regex.options()]),
        Value::Binary(subtype, bytes) => out.extend(Format::Auto.encode(subtype, bytes).unwrap_or_default()),
        Value::Array(items) => write_json(items, true, out)?,
        Value::Document(fields) => write_json(fields, false, out)?,
        Value::CodeWithScope(payload) => {
            let (code, scope) = code_and_scope(payload);
            put_all(out, [b"CodeWScope(\"", code, b"\", "]);
            write_logged(Value::Document(scope), out)?;
            out.push(b')');
        }
        Value::DbPointer(payload) => {
            let (namespace, id) = split_string(payload);
            put_all(out, [b"DBRef(\"", namespace, b"\", "]);
            write_hex(id, LOWER_HEX, out);
            out.push(b')');
        }
        Value::MinKey => put(out, "MinKey"),
        Value::MaxKey => put(out, "MaxKey"),
        Value::Missing | Value::Null | Value::Undefined => put(out, "null"),
    }
    Ok(())
}

fn write_date(moment: Moment, out: &mut Vec<u8>) -> Result<()> {
    let Date { year, month, day, .. } = moment.date();
    check_printable_year(year)?;
    let mut text = *b"0000-00-00T00:00:00.000Z";
    let numbers = [year, month, day, moment.hour(), moment.minute(), moment.second(), moment.millisecond()];
    for (mut number, digits) in numbers.into_iter().zip([0..4, 5..7, 8..10, 11..13, 14..16, 17..19, 20..23]) {
        for digit in text[digits].iter_mut().rev() {
            *digit += (number % 10) as u8;
            number /= 10;
        }
    }
    out.extend_from_slice(&text);
    Ok(())
}

/// As C's `%g` does with a precision of `digits`.
fn write_general(number: f64, digits: i32, out: &mut Vec<u8>) {
    let scientific = format!("{number:.*e}", digits as usize - 1);
    match scientific.split_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok()) {
        Some(exponent) if (-4..digits).contains(&exponent) => {
            put(out, without_trailing_zeros(&format!("{number:.*}", (digits - 1 - exponent) as usize)));
        }
        Some(_) => write_scientific(&scientific, out),
        None => put(out, scientific.to_lowercase()),
    }
}

/// Respells Rust's scientific notation as C's, with no zeros at the end of the fraction.
fn write_scientific(scientific: &str, out: &mut Vec<u8>) {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    put(out, format_args!("{}e{:+03}", without_trailing_zeros(mantissa), exponent.parse::<i32>().unwrap_or_default()));
}

fn without_trailing_zeros(numeral: &str) -> &str {
    if numeral.contains('.') { numeral.trim_end_matches('0').trim_end_matches('.') } else { numeral }
}

/// Whatever JSON has no form for is quoted. Names are not escaped.
fn write_json(items: Document, is_array: bool, out: &mut Vec<u8>) -> Result<()> {
    out.push(if is_array { b'[' } else { b'{' });
    for (index, (name, value)) in items.fields().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if !is_array {
            put_all(out, [b"\"", name, b"\":"]);
        }
        let is_bare = match value {
            Value::Double(number) => number.is_finite(),
            Value::Decimal(number) => number.is_finite(),
            Value::Int(_) | Value::Long(_) | Value::Bool(_) | Value::Array(_) | Value::Document(_) => true,
            _ => value.is_nullish(),
        };
        let start = out.len();
        write(value, out)?;
        if !is_bare {
            quote(out, start);
        }
    }
    out.push(if is_array { b']' } else { b'}' });
    Ok(())
}

/// Makes a JSON string of the bytes from `start` on.
fn quote(out: &mut Vec<u8>, start: usize) {
    if out[start..].iter().any(|byte| matches!(byte, ..0x20 | b'"' | b'\\' | 0x7f)) {
        let quoted = Value::String(&out[start..]).to_string().replace('\u{7f}', "\\u007f");
        out.splice(start.., quoted.bytes());
    } else {
        out.insert(start, b'"');
        out.push(b'"');
    }
}

/// The notation of MongoDB's logs, in which it shows the scope of code.
fn write_logged(value: Value, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::Document(items) | Value::Array(items) => {
            let is_array = value.kind() == Kind::Array;
            out.push(if is_array { b'[' } else { b'{' });
            for (index, (name, item)) in items.fields().enumerate() {
                put(out, if index == 0 { " " } else { ", " });
                if !is_array {
                    put_all(out, [name, b": "]);
                }
                write_logged(item, out)?;
            }
            put_all(out, [if items.is_empty() { b"" } else { b" " }, if is_array { b"]" } else { b"}" }]);
        }
        Value::String(text) | Value::Symbol(text) => put_all(out, [b"\"", text, b"\""]),
        Value::Double(number) => {
            let start = out.len();
            write_general(number, 16, out);
            if out[start..].iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9')) {
                put(out, ".0");
            }
        }
        Value::Date(millis) => put(out, format_args!("new Date({millis})")),
        Value::ObjectId(id) => put(out, format_args!("ObjectId('{}')", bson::oid::ObjectId::from_bytes(id))),
        Value::Binary(subtype, bytes) => match Format::Uuid.encode(subtype, bytes) {
            Some(uuid) => put_all(out, [b"UUID(\"", &uuid, b"\")"]),
            None => {
                put(out, format_args!("BinData({subtype}, "));
                write_hex(bytes, UPPER_HEX, out);
                out.push(b')');
            }
        },
        Value::CodeWithScope(payload) => {
            let (code, scope) = code_and_scope(payload);
            put_all(out, [b"CodeWScope( ", code, b", "]);
            write_logged(Value::Document(scope), out)?;
            out.push(b')');
        }
        Value::Undefined => put(out, "undefined"),
        _ => write(value, out)?,
    }
    Ok(())
}

/// The BSON string at the start of a payload, and what follows it.
pub fn split_string(payload: &[u8]) -> (&[u8], &[u8]) {
    let size = payload.first_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
    (&payload[4..3 + size], &payload[4 + size..])
}

pub fn code_and_scope(payload: &[u8]) -> (&[u8], Document<'_>) {
    let (code, scope) = split_string(&payload[4..]);
    (code, Document::new(scope))
}

pub fn check_printable_year(year: i32) -> Result<()> {
    ensure!((0..=9999).contains(&year), 18537, "the year {year} cannot be printed; it must be from 0 to 9999");
    Ok(())
}
