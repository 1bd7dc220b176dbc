//! The arguments of `$convert` that say what to convert to, and how.

use aggrow_document::{Kind, Result, Value, code, error, fail};

use super::binary::{ByteOrder, Format};
use crate::functions::as_int;

#[derive(Clone, Copy)]
pub struct Target {
    pub kind: Kind,
    /// Of binary data, or the code of an error that is raised only when the subtype is needed.
    pub subtype: Result<u8, i32>,
}

impl Target {
    /// Reads a type's name or number, or `{type, subtype}`. Null stands for no type.
    pub fn parse(to: Value) -> Result<Option<Self>> {
        let (kind, subtype) = match to {
            _ if to.is_nullish() => return Ok(None),
            Value::Document(parts) => (parse_kind(parts.get("type"))?, parts.get("subtype")),
            _ => (parse_kind(to)?, Value::Missing),
        };
        Ok(Some(Self { kind, subtype: parse_subtype(subtype) }))
    }

    pub fn subtype(self) -> Result<u8> {
        self.subtype.map_err(|code| error!(code, "the subtype of $convert must be 0 to 6, 8, 9 or 128 to 255"))
    }
}

fn parse_kind(to: Value) -> Result<Kind> {
    let mut kinds = Kind::ALL.into_iter();
    match to {
        Value::String(name) => kinds
            .find(|kind| kind.name().as_bytes() == name)
            .ok_or_else(|| error!(code::BAD_VALUE, "there is no type named {to}")),
        _ => kinds
            .find(|&kind| as_int(to) == Some((kind as u8 as i8).into()))
            .ok_or_else(|| error!(code::FAILED_TO_PARSE, "$convert needs the name or number of a type, not {to}")),
    }
}

fn parse_subtype(subtype: Value) -> Result<u8, i32> {
    match as_int(subtype) {
        _ if subtype.is_missing() => Ok(0),
        _ if !subtype.is_number() => Err(4341108),
        // Only the server may make a compressed column.
        Some(7) => Err(12910300),
        Some(number @ (0..=9 | 128..=255)) => Ok(number as u8),
        Some(_) => Err(4341107),
        None => Err(4341106),
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub base: Option<u32>,
    pub format: Option<Format>,
    pub byte_order: ByteOrder,
}

impl Options {
    pub fn parse(base: Value, format: Value, byte_order: Value) -> Result<Self> {
        let base = match as_int(base) {
            _ if base.is_nullish() => None,
            Some(base @ (2 | 8 | 10 | 16)) => Some(base as u32),
            Some(base) => fail!(3501301, "the base of $convert is 2, 8, 10 or 16, not {base}"),
            None => fail!(3501300, "the base of $convert must be an int, not {base}"),
        };
        let format = match format {
            _ if format.is_nullish() => None,
            Value::String(b"auto") => Some(Format::Auto),
            Value::String(b"base64") => Some(Format::Base64),
            Value::String(b"base64url") => Some(Format::Base64Url),
            Value::String(b"hex") => Some(Format::Hex),
            Value::String(b"utf8") => Some(Format::Utf8),
            Value::String(b"uuid") => Some(Format::Uuid),
            Value::String(_) => {
                fail!(4341125, "the format of $convert is auto, base64, base64url, hex, utf8 or uuid, not {format}")
            }
            _ => fail!(4341114, "the format of $convert must be a string, not {}", format.kind()),
        };
        let byte_order = match byte_order {
            _ if byte_order.is_nullish() => ByteOrder::default(),
            Value::String(b"little") => ByteOrder::Little,
            Value::String(b"big") => ByteOrder::Big,
            Value::String(_) => fail!(9130002, "the byteOrder of $convert is little or big, not {byte_order}"),
            _ => fail!(9130001, "the byteOrder of $convert must be a string, not {}", byte_order.kind()),
        };
        Ok(Self { base, format, byte_order })
    }
}
