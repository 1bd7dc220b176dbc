//! Reads BSON documents in place.

use std::ops::Range;

use crate::{Kind, Value};

/// A well-formed BSON document or array.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a>(&'a [u8]);

/// Where a field lies in its document's bytes.
pub(crate) struct Element<'a> {
    pub kind: Kind,
    pub name: &'a [u8],
    pub payload: Range<usize>,
}

impl<'a> Document<'a> {
    pub const EMPTY: Self = Self(&[5, 0, 0, 0, 0]);
    /// MongoDB's limit on the size of a stored or returned document.
    pub const MAX_BYTES: usize = 16 << 20;

    /// Wraps bytes that are known to be well formed. Reading any others may panic.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.len() == Self::EMPTY.0.len()
    }

    /// The number of fields, found by walking them.
    pub fn len(self) -> usize {
        self.elements().count()
    }

    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], Value<'a>)> + Clone {
        self.elements().map(move |field| (field.name, Value::decode(field.kind, &self.0[field.payload])))
    }

    #[inline]
    pub fn values(self) -> impl Iterator<Item = Value<'a>> + Clone {
        self.fields().map(|(_, value)| value)
    }

    /// The fields of a document that came from text, such as a pipeline, whose names are therefore UTF-8.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Value<'a>)> + Clone {
        self.fields().map(|(name, value)| (str::from_utf8(name).unwrap_or("\u{fffd}"), value))
    }

    /// The first field of that name.
    #[inline]
    pub fn get(self, name: &str) -> Value<'a> {
        self.find(name).map_or(Value::Missing, |field| Value::decode(field.kind, &self.0[field.payload]))
    }

    #[inline]
    pub(crate) fn find(self, name: &str) -> Option<Element<'a>> {
        self.elements().find(|field| field.name == name.as_bytes())
    }

    #[inline]
    pub(crate) fn elements(self) -> impl Iterator<Item = Element<'a>> + Clone {
        let mut at = 4;
        std::iter::from_fn(move || {
            // Only the last byte ends it, since a tuple of `$zip` may hold a missing value, whose type is zero too.
            let (&byte, rest) = self.0[at..].split_first().filter(|(_, rest)| !rest.is_empty())?;
            let kind = Kind::from_byte(byte);
            let name = &rest[..rest.iter().position(|&byte| byte == 0)?];
            let start = at + name.len() + 2;
            at = start + payload_size(kind, &self.0[start..]);
            Some(Element { kind, name, payload: start..at })
        })
    }
}

/// The size of the well-formed payload at the start of `bytes`.
#[inline(always)]
pub fn payload_size(kind: Kind, bytes: &[u8]) -> usize {
    let prefix = || bytes.first_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
    match kind {
        Kind::Missing | Kind::Null | Kind::Undefined | Kind::MinKey | Kind::MaxKey => 0,
        Kind::Bool => 1,
        Kind::Int => 4,
        Kind::Long | Kind::Double | Kind::Date | Kind::Timestamp => 8,
        Kind::ObjectId => 12,
        Kind::Decimal => 16,
        Kind::Document | Kind::Array | Kind::CodeWithScope => prefix(),
        Kind::String | Kind::Symbol | Kind::Code => 4 + prefix(),
        Kind::Binary => 5 + prefix(),
        Kind::DbPointer => 4 + prefix() + 12,
        Kind::Regex => memchr::memchr_iter(0, bytes).nth(1).map_or(0, |end| end + 1),
    }
}

/// Splits the payload of a DBPointer or of code with scope, less any size before it, into its string and the rest.
pub(crate) fn split_string(payload: &[u8]) -> (&[u8], &[u8]) {
    let (string, rest) = payload.split_at(payload_size(Kind::String, payload));
    (&string[4..string.len() - 1], rest)
}
