//! What an updated document must satisfy.

use aggrow_document::{Document, Kind, Result, Value, code, ensure, fail};

use super::path::show;

pub const ID: &[u8] = b"_id";
pub const IMMUTABLE_FIELD: i32 = 66;
pub const NOT_SINGLE_VALUE: i32 = 54;
const DOLLAR_PREFIXED: i32 = 52;
const INVALID_REFERENCE: i32 = 55;
pub const MAX_DEPTH: usize = 180;

/// The most levels of documents and arrays in any of the values.
pub fn depth<'a>(values: impl IntoIterator<Item = Value<'a>>) -> usize {
    fn of(value: Value) -> usize {
        match value {
            Value::Document(inner) | Value::Array(inner) => 1 + inner.values().map(of).max().unwrap_or_default(),
            _ => 0,
        }
    }
    values.into_iter().map(of).max().unwrap_or_default()
}

pub fn check_depth(levels: usize) -> Result<()> {
    ensure!(levels <= MAX_DEPTH, code::OVERFLOW, "the updated document would be over {MAX_DEPTH} levels deep");
    Ok(())
}

pub fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= Document::MAX_BYTES, code::DOCUMENT_TOO_LARGE, "the updated document would be over 16 MiB");
    Ok(())
}

/// Checks a name that is set at the top level of a stored document, where it could be a misplaced operator.
pub fn check_name(name: &[u8]) -> Result<()> {
    match name {
        b"$ref" | b"$id" | b"$db" => fail!(INVALID_REFERENCE, "'{}' is not part of a valid DBRef", show(name)),
        [b'$', ..] => fail!(DOLLAR_PREFIXED, "the field '{}' cannot be set, as it starts with '$'", show(name)),
        _ => Ok(()),
    }
}

/// Applies [`check_name`] to each field that is not part of a DBRef.
pub fn check_names(document: Document) -> Result<()> {
    let fields: Vec<_> = document.fields().skip_while(|(name, _)| !name.starts_with(b"$")).collect();
    let mut rest = &fields[..];
    loop {
        rest = match rest {
            [] => return Ok(()),
            [(b"$ref", Value::String(_)), (b"$id", _), (b"$db", Value::String(_)), rest @ ..]
            | [(b"$ref", Value::String(_)), (b"$id", _), rest @ ..] => rest,
            [(name, _), rest @ ..] => check_name(name).map(|()| rest)?,
        };
    }
}

pub fn check_id(id: Value) -> Result<()> {
    fn check_within(value: Value) -> Result<()> {
        let (Value::Document(inner) | Value::Array(inner)) = value else { return Ok(()) };
        check_names(inner).and_then(|()| inner.values().try_for_each(check_within))
    }
    let kind = id.kind();
    ensure!(!matches!(kind, Kind::Array | Kind::Regex | Kind::Undefined), 53, "an _id cannot be of type {kind}");
    check_within(id).map_err(|error| error.in_field("_id"))
}

/// MongoDB has a code of its own for some of the ways in which an upsert comes by such an `_id`.
pub fn check_upserted_id(is_array: bool) -> Result<()> {
    ensure!(!is_array, NOT_SINGLE_VALUE, "an _id cannot be of type array");
    Ok(())
}
