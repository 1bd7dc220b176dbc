//! Checks BSON that comes from outside, so that everything else may trust it.

use crate::{Document, Kind, Result, Value, code, ensure, error};

impl<'a> Document<'a> {
    /// MongoDB's limit on the nesting of a document that it computes.
    pub const MAX_DEPTH: usize = 200;

    /// Checks that the bytes are exactly one well-formed document.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Value::parse(Kind::Document as u8, bytes).map(|_| Self::new(bytes))
    }
}

impl<'a> Value<'a> {
    /// Checks that the bytes are exactly one well-formed payload of the type that `kind` names.
    pub fn parse(kind: u8, payload: &'a [u8]) -> Result<Self> {
        let size =
            checked_size(kind, payload, 0).map_err(|fault| error!(code::INVALID_BSON, "invalid BSON: {fault}"))?;
        ensure!(size == payload.len(), code::INVALID_BSON, "invalid BSON: bytes follow the end of a value");
        Ok(Self::decode(Kind::from_byte(kind), payload))
    }
}

type Checked<T> = Result<T, &'static str>;

const CUT_SHORT: &str = "a value is longer than what holds it";

/// The size of the payload at the start of `bytes`.
fn checked_size(kind: u8, bytes: &[u8], depth: usize) -> Checked<usize> {
    let prefix = || bytes.first_chunk().map(|size| u32::from_le_bytes(*size) as usize).ok_or(CUT_SHORT);
    let first = |size: usize| bytes.get(..size).ok_or(CUT_SHORT);
    let size = match Kind::from_byte(kind) {
        known if known as u8 != kind || kind == 0 => return Err("a value has an unknown type"),
        Kind::Bool if first(1)?[0] > 1 => return Err("a boolean is neither 0 nor 1"),
        Kind::String | Kind::Symbol | Kind::Code => match first(4 + prefix()?)? {
            [_, _, _, _, .., 0] => 4 + prefix()?,
            _ => return Err("a string does not end in a zero byte"),
        },
        Kind::DbPointer => checked_size(Kind::String as u8, bytes, depth)? + 12,
        Kind::Regex => 1 + memchr::memchr_iter(0, bytes).nth(1).ok_or(CUT_SHORT)?,
        Kind::Binary => 5 + prefix()?,
        Kind::Document | Kind::Array => check_fields(first(prefix()?)?, depth + 1)?,
        Kind::CodeWithScope => {
            let inner = first(prefix()?)?.get(4..).ok_or(CUT_SHORT)?;
            let code = checked_size(Kind::String as u8, inner, depth)?;
            let scope = checked_size(Kind::Document as u8, &inner[code..], depth)?;
            (code + scope == inner.len()).then_some(4 + inner.len()).ok_or("code with scope has the wrong length")?
        }
        fixed => crate::raw::payload_size(fixed, bytes),
    };
    first(size).map(<[u8]>::len)
}

fn check_fields(document: &[u8], depth: usize) -> Checked<usize> {
    let [_, _, _, _, fields @ .., 0] = document else { return Err("a document does not end in a zero byte") };
    if depth > Document::MAX_DEPTH {
        return Err("values are nested more than 200 levels deep");
    }
    let mut rest = fields;
    while let [kind, field @ ..] = rest {
        let payload = &field[1 + field.iter().position(|&byte| byte == 0).ok_or(CUT_SHORT)?..];
        rest = &payload[checked_size(*kind, payload, depth)?..];
    }
    Ok(document.len())
}
