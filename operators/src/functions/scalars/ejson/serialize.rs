//! Replaces each value that JSON has no form for with its wrapper, such as `{$oid: "…"}`.

use aggrow_document::{Kind, Result, Value, code, fail};
use base64::Engine;

use super::{emit, nest};
use crate::functions::scalars::convert::binary::{BASE64, Format};
use crate::functions::scalars::stringify::{self, code_and_scope, split_string};

/// From 1970 to the last second of the year 3000.
const READABLE_DATES: std::ops::Range<i64> = 0..32_535_215_999_000;

pub fn value(input: Value, relaxed: bool, depth: usize, out: &mut Vec<u8>) -> Result<Kind> {
    let wrap = |name: &str, inner: Value, out: &mut Vec<u8>| document(&[(name, inner)], depth, out);
    let wrap_text = |name: &str, out: &mut Vec<u8>| wrap(name, Value::String(&spell(input)?), out);
    let wrap_fields = |name: &str, fields: &[(&str, Value)], out: &mut Vec<u8>| {
        nest(Kind::Document, [(name, fields)], depth, out, |fields, out| document(fields, depth + 1, out))
    };
    match input {
        Value::Document(fields) | Value::Array(fields) => {
            nest(input.kind(), fields.fields(), depth, out, |field, out| value(field, relaxed, depth + 1, out))
        }
        Value::Missing => fail!(code::BAD_VALUE, "Extended JSON has no form for a missing default of $zip"),
        Value::Null | Value::Bool(_) | Value::String(_) => Ok(emit(input, out)),
        Value::Int(_) | Value::Long(_) if relaxed => Ok(emit(input, out)),
        Value::Double(number) if relaxed && number.is_finite() => Ok(emit(input, out)),
        Value::Int(_) => wrap_text("$numberInt", out),
        Value::Long(_) => wrap_text("$numberLong", out),
        Value::Double(_) => wrap_text("$numberDouble", out),
        Value::Decimal(_) => wrap_text("$numberDecimal", out),
        Value::ObjectId(_) => wrap_text("$oid", out),
        Value::Symbol(_) => wrap_text("$symbol", out),
        Value::Code(_) => wrap_text("$code", out),
        Value::Date(millis) if relaxed && READABLE_DATES.contains(&millis) => wrap_text("$date", out),
        Value::Date(millis) => wrap_fields("$date", &[("$numberLong", Value::text(&millis.to_string()))], out),
        Value::Timestamp(stamp) => {
            let (seconds, counter) = (Value::Long((stamp >> 32) as i64), Value::Long((stamp as u32).into()));
            wrap_fields("$timestamp", &[("t", seconds), ("i", counter)], out)
        }
        Value::Binary(subtype, bytes) => match Format::Uuid.encode(subtype, bytes) {
            Some(uuid) => wrap("$uuid", Value::String(&uuid), out),
            None => {
                let (base64, subtype) = (BASE64.encode(bytes), format!("{subtype:x}"));
                wrap_fields("$binary", &[("base64", Value::text(&base64)), ("subType", Value::text(&subtype))], out)
            }
        },
        Value::Regex(regex) => {
            let parts = [("pattern", Value::String(regex.pattern())), ("options", Value::String(regex.options()))];
            wrap_fields("$regularExpression", &parts, out)
        }
        Value::DbPointer(payload) => {
            let (namespace, id) = split_string(payload);
            let id = spell(Value::decode(Kind::ObjectId, id))?;
            wrap_fields("$dbPointer", &[("$ref", Value::String(namespace)), ("$id", Value::String(&id))], out)
        }
        Value::CodeWithScope(payload) => {
            let (code, scope) = code_and_scope(payload);
            let parts = [("$code", Value::String(code)), ("$scope", Value::Document(scope))];
            nest(Kind::Document, parts, depth, out, |part, out| value(part, false, depth + 1, out))
        }
        Value::MinKey => wrap("$minKey", Value::Int(1), out),
        Value::MaxKey => wrap("$maxKey", Value::Int(1), out),
        Value::Undefined => wrap("$undefined", Value::Bool(true), out),
    }
}

fn document(fields: &[(&str, Value)], depth: usize, out: &mut Vec<u8>) -> Result<Kind> {
    nest(Kind::Document, fields.iter().copied(), depth, out, |field, out| Ok(emit(field, out)))
}

fn spell(value: Value) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    stringify::write(value, &mut text).map(|()| text)
}
