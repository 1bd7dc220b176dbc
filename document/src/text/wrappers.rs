//! Extended JSON's type wrappers, such as `{"$date": …}`, in their current and legacy spellings.

use super::Purpose;
use super::scalars::{self, Read, emit, integer, string};
use crate::{Document, Kind, Value};

/// Appends the value that `wrapper` stands for, or returns `None` if it is an ordinary document.
pub fn unwrap(wrapper: Document, purpose: Purpose, out: &mut Vec<u8>) -> Read<Option<Kind>> {
    let mut entries = wrapper.entries();
    match (entries.next(), entries.next(), entries.next()) {
        (Some((name, inner)), None, _) => unwrap_single(name, inner, purpose, out),
        (Some(a), Some(b), None) if a.0 < b.0 => unwrap_pair([a, b], purpose, out),
        (Some(a), Some(b), None) => unwrap_pair([b, a], purpose, out),
        _ => Ok(None),
    }
}

/// Like [`unwrap`] for a wrapper of one field, which a columnar file may have given its proper type already.
pub fn unwrap_member(name: &str, inner: Value, out: &mut Vec<u8>) -> Read<Option<Kind>> {
    match (name, inner) {
        ("$date", Value::Date(_)) | ("$numberDecimal", Value::Decimal(_)) => Ok(Some(emit(inner, out))),
        ("$numberDouble", _) if let Some(number) = inner.as_f64() => Ok(Some(emit(Value::Double(number), out))),
        ("$numberDecimal", _) if let Some(number) = inner.as_f64() => {
            Ok(Some(emit(scalars::decimal(&number.to_string())?, out)))
        }
        _ => unwrap_single(name, inner, Purpose::Data, out),
    }
}

pub(super) fn unwrap_single(name: &str, inner: Value, purpose: Purpose, out: &mut Vec<u8>) -> Read<Option<Kind>> {
    let part = |part: &str| match inner {
        Value::Document(parts) if !parts.get(part).is_missing() => Ok(parts.get(part)),
        _ => Err(format!("{name} needs a document with the field '{part}'")),
    };
    let value = match name {
        "$oid" => scalars::object_id(string(inner)?)?,
        "$date" => scalars::date(inner)?,
        "$numberInt" => Value::Int(integer(inner)?),
        "$numberLong" => Value::Long(integer(inner)?),
        "$numberDouble" => Value::Double(scalars::double(string(inner)?)?),
        "$numberDecimal" => scalars::decimal(string(inner)?)?,
        "$timestamp" => scalars::timestamp(part("t")?, part("i")?)?,
        "$symbol" => Value::Symbol(string(inner)?.as_bytes()),
        "$code" => Value::Code(string(inner)?.as_bytes()),
        "$minKey" => Value::MinKey,
        "$maxKey" => Value::MaxKey,
        "$undefined" => Value::Undefined,
        "$uuid" => return scalars::uuid(string(inner)?, out).map(Some),
        "$binary" => return binary(part("base64")?, part("subType")?, out).map(Some),
        "$regularExpression" => {
            return scalars::regex(string(part("pattern")?)?, string(part("options")?)?, out).map(Some);
        }
        "$regex" if purpose == Purpose::Data => {
            return inner.as_str().map(|text| scalars::regex(text, "", out)).transpose();
        }
        "$dbPointer" => {
            let id @ Value::ObjectId(_) = part("$id")? else { return Err("$dbPointer needs an ObjectId".into()) };
            Value::text(string(part("$ref")?)?).encode(out);
            id.encode(out);
            return Ok(Some(Kind::DbPointer));
        }
        _ => return Ok(None),
    };
    Ok(Some(emit(value, out)))
}

fn unwrap_pair(by_name: [(&str, Value); 2], purpose: Purpose, out: &mut Vec<u8>) -> Read<Option<Kind>> {
    Ok(Some(match by_name {
        [("$binary", base64), ("$type", subtype)] => binary(base64, subtype, out)?,
        [("$code", Value::String(code)), ("$scope", Value::Document(scope))] => {
            scalars::code_with_scope(code, scope, out)
        }
        [("$options", options), ("$regex", pattern @ Value::String(_))] if purpose == Purpose::Data => {
            scalars::regex(string(pattern)?, string(options)?, out)?
        }
        _ => return Ok(None),
    }))
}

fn binary(base64: Value, subtype: Value, out: &mut Vec<u8>) -> Read<Kind> {
    let subtype = u8::from_str_radix(string(subtype)?, 16).map_err(|_| format!("{subtype} is not a binary subtype"))?;
    Ok(scalars::binary(subtype, scalars::base64(string(base64)?)?, out))
}
