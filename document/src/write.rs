//! Writes BSON documents onto the end of a buffer.

use crate::{Kind, Value};

/// Starts a document or array. Pass the result to [`end`] after its fields.
#[inline]
pub fn begin(out: &mut Vec<u8>) -> usize {
    out.extend_from_slice(&[0; 4]);
    out.len() - 4
}

#[inline]
pub fn end(out: &mut Vec<u8>, start: usize) {
    out.push(0);
    let size = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&size.to_le_bytes());
}

/// Writes an element's key, after a byte for its type.
#[inline(always)]
pub(crate) fn element_header(out: &mut Vec<u8>, index: usize) {
    match index {
        ..10 => out.extend_from_slice(&[0, b'0' + index as u8, 0]),
        _ => out.extend([0].iter().chain(itoa::Buffer::new().format(index).as_bytes()).chain(&[0])),
    }
}

/// Writes an element whose payload is whatever `payload` appends, even if that reports missing.
#[inline(always)]
pub fn element_with(out: &mut Vec<u8>, index: usize, payload: impl FnOnce(&mut Vec<u8>) -> Kind) {
    let header = out.len();
    element_header(out, index);
    out[header] = payload(out) as u8;
}

/// Writes a field whose payload is whatever `payload` appends. One that reports missing leaves no trace.
#[inline(always)]
pub fn field_with(out: &mut Vec<u8>, name: &[u8], payload: impl FnOnce(&mut Vec<u8>) -> Kind) {
    let start = out.len();
    out.push(0);
    out.extend_from_slice(name);
    out.push(0);
    match payload(out) {
        Kind::Missing => out.truncate(start),
        kind => out[start] = kind as u8,
    }
}

/// Writes a field, unless its value is missing.
#[inline]
pub fn field(out: &mut Vec<u8>, name: &[u8], value: Value) {
    field_with(out, name, |out| {
        value.encode(out);
        value.kind()
    });
}

pub fn document<'a>(out: &mut Vec<u8>, fields: impl IntoIterator<Item = (&'a [u8], Value<'a>)>) {
    let start = begin(out);
    for (name, value) in fields {
        field(out, name, value);
    }
    end(out, start);
}

/// Writes an array, in which a missing value becomes null.
pub fn array<'a>(out: &mut Vec<u8>, values: impl IntoIterator<Item = Value<'a>>) {
    let start = begin(out);
    for (index, value) in values.into_iter().enumerate() {
        element_with(out, index, |out| {
            value.or_null().encode(out);
            value.or_null().kind()
        });
    }
    end(out, start);
}
