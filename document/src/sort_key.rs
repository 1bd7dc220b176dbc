//! Byte strings that compare as their values do, so that equal values have equal keys.

use crate::order::{compare, widen};
use crate::raw::split_string;
use crate::{Document, Value};

/// Appends the value's key. No key is a prefix of another, so keys can be joined and inverted.
#[inline]
pub fn append(out: &mut Vec<u8>, value: Value, descending: bool) {
    let start = out.len();
    out.push(value.kind().rank());
    append_body(out, value);
    if descending {
        invert(&mut out[start..]);
    }
}

/// A lossy key that fits a register: a lower value never has a higher one, but different values may share one.
#[inline(always)]
pub fn abbreviate(value: Value) -> u64 {
    let leading = |bytes: &[u8]| match bytes.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => bytes.iter().rev().fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56),
    };
    let within_type = match value {
        Value::Date(millis) => of_long(millis),
        Value::Timestamp(stamp) => stamp,
        Value::Bool(flag) => u64::from(flag) << 63,
        Value::ObjectId(id) => leading(&id),
        Value::String(text) | Value::Symbol(text) => leading(text),
        _ => value.as_f64().map_or(0, of_double),
    };
    u64::from(value.kind().rank()) << 59 | within_type >> 5
}

/// An integer that orders doubles as MongoDB does: one NaN below all others, and one zero.
#[inline]
fn of_double(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if number.is_nan() { 0 } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

#[inline]
fn of_long(number: i64) -> u64 {
    number as u64 ^ 1 << 63
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

fn append_body(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Missing | Value::Null | Value::Undefined | Value::MinKey | Value::MaxKey => {}
        Value::Int(_) | Value::Long(_) | Value::Double(_) | Value::Decimal(_) => append_number(out, value),
        Value::Bool(flag) => out.push(flag.into()),
        Value::Date(millis) => out.extend_from_slice(&of_long(millis).to_be_bytes()),
        Value::Timestamp(stamp) => out.extend_from_slice(&stamp.to_be_bytes()),
        Value::ObjectId(id) => out.extend_from_slice(&id),
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => append_string(out, text),
        Value::Document(document) | Value::Array(document) => append_document(out, document),
        Value::Binary(subtype, bytes) => append_sized(out, &[subtype], bytes),
        Value::DbPointer(payload) => append_sized(out, &[], payload),
        Value::Regex(regex) => out.extend_from_slice(regex.0),
        Value::CodeWithScope(payload) => {
            let (code, scope) = split_string(&payload[4..]);
            append_string(out, code);
            append_document(out, Document::new(scope));
        }
    }
}

/// The greatest double that is not above the number, followed by the number's digits if it is not that double.
fn append_number(out: &mut Vec<u8>, number: Value) {
    let nearest = number.as_f64().unwrap_or_default();
    let order = compare(number, Value::Double(nearest));
    let floor = if order.is_lt() { nearest.next_down() } else { nearest };
    out.extend_from_slice(&of_double(floor).to_be_bytes());
    out.push(order.is_ne().into());
    if order.is_ne() {
        // Numbers that share a floor share a sign, and none of them is zero.
        let (number, start) = (widen(number), out.len());
        let (coefficient, exponent) = number.parts();
        let padding = 33 - coefficient.ilog10();
        out.extend_from_slice(&((exponent - padding as i32 + (1 << 15)) as u16).to_be_bytes());
        out.extend_from_slice(&(coefficient * 10u128.pow(padding)).to_be_bytes());
        if number.is_negative() {
            invert(&mut out[start..]);
        }
    }
}

fn append_string(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(zero) = memchr::memchr(0, text) {
        out.extend_from_slice(&text[..=zero]);
        out.push(1);
        text = &text[zero + 1..];
    }
    out.extend_from_slice(text);
    out.extend_from_slice(&[0, 0]);
}

fn append_sized(out: &mut Vec<u8>, tag: &[u8], bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(tag);
    out.extend_from_slice(bytes);
}

fn append_document(out: &mut Vec<u8>, document: Document) {
    for (name, value) in document.fields() {
        out.push(value.kind().rank());
        out.extend_from_slice(name);
        out.push(0);
        append_body(out, value);
    }
    out.push(0);
}
