//! One BSON value, borrowed from wherever it is stored.

use crate::{Decimal, Document, Kind};

/// A BSON value, or the absence of one.
///
/// Strings are bytes, as they are to MongoDB: they compare bytewise and are checked as UTF-8 only when printed.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Missing,
    Null,
    Undefined,
    MinKey,
    MaxKey,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Decimal(Decimal),
    /// Milliseconds since 1970.
    Date(i64),
    /// Seconds in the high half, a counter in the low half.
    Timestamp(u64),
    ObjectId([u8; 12]),
    String(&'a [u8]),
    Symbol(&'a [u8]),
    Code(&'a [u8]),
    Document(Document<'a>),
    Array(Document<'a>),
    /// The subtype and the bytes.
    Binary(u8, &'a [u8]),
    Regex(Regex<'a>),
    /// The whole BSON payload.
    DbPointer(&'a [u8]),
    /// The whole BSON payload.
    CodeWithScope(&'a [u8]),
}

/// The BSON payload of a regular expression: the pattern and the options, each ending in a zero byte.
#[derive(Clone, Copy, Debug)]
pub struct Regex<'a>(pub(crate) &'a [u8]);

impl<'a> Regex<'a> {
    pub fn pattern(self) -> &'a [u8] {
        &self.0[..memchr::memchr(0, self.0).unwrap_or_default()]
    }

    pub fn options(self) -> &'a [u8] {
        &self.0[self.pattern().len() + 1..self.0.len() - 1]
    }
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self {
            Self::Missing => Kind::Missing,
            Self::Null => Kind::Null,
            Self::Undefined => Kind::Undefined,
            Self::MinKey => Kind::MinKey,
            Self::MaxKey => Kind::MaxKey,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Long(_) => Kind::Long,
            Self::Double(_) => Kind::Double,
            Self::Decimal(_) => Kind::Decimal,
            Self::Date(_) => Kind::Date,
            Self::Timestamp(_) => Kind::Timestamp,
            Self::ObjectId(_) => Kind::ObjectId,
            Self::String(_) => Kind::String,
            Self::Symbol(_) => Kind::Symbol,
            Self::Code(_) => Kind::Code,
            Self::Document(_) => Kind::Document,
            Self::Array(_) => Kind::Array,
            Self::Binary(..) => Kind::Binary,
            Self::Regex(_) => Kind::Regex,
            Self::DbPointer(_) => Kind::DbPointer,
            Self::CodeWithScope(_) => Kind::CodeWithScope,
        }
    }

    /// Reads a value from exactly its well-formed BSON payload.
    #[inline]
    pub fn decode(kind: Kind, payload: &'a [u8]) -> Self {
        #[inline]
        fn fixed<const N: usize>(payload: &[u8]) -> [u8; N] {
            *payload.first_chunk().expect("a payload has its type's size")
        }
        let text = || &payload[4..payload.len() - 1];
        match kind {
            Kind::Missing => Self::Missing,
            Kind::Null => Self::Null,
            Kind::Undefined => Self::Undefined,
            Kind::MinKey => Self::MinKey,
            Kind::MaxKey => Self::MaxKey,
            Kind::Bool => Self::Bool(payload[0] != 0),
            Kind::Int => Self::Int(i32::from_le_bytes(fixed(payload))),
            Kind::Long => Self::Long(i64::from_le_bytes(fixed(payload))),
            Kind::Double => Self::Double(f64::from_le_bytes(fixed(payload))),
            Kind::Decimal => Self::Decimal(Decimal::from_bytes(fixed(payload))),
            Kind::Date => Self::Date(i64::from_le_bytes(fixed(payload))),
            Kind::Timestamp => Self::Timestamp(u64::from_le_bytes(fixed(payload))),
            Kind::ObjectId => Self::ObjectId(fixed(payload)),
            Kind::String => Self::String(text()),
            Kind::Symbol => Self::Symbol(text()),
            Kind::Code => Self::Code(text()),
            Kind::Document => Self::Document(Document::new(payload)),
            Kind::Array => Self::Array(Document::new(payload)),
            Kind::Binary => Self::Binary(payload[4], &payload[5..]),
            Kind::Regex => Self::Regex(Regex(payload)),
            Kind::DbPointer => Self::DbPointer(payload),
            Kind::CodeWithScope => Self::CodeWithScope(payload),
        }
    }

    /// Appends the value's BSON payload.
    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Missing | Self::Null | Self::Undefined | Self::MinKey | Self::MaxKey => {}
            Self::Bool(flag) => out.push(flag.into()),
            Self::Int(number) => out.extend_from_slice(&number.to_le_bytes()),
            Self::Long(number) | Self::Date(number) => out.extend_from_slice(&number.to_le_bytes()),
            Self::Double(number) => out.extend_from_slice(&number.to_le_bytes()),
            Self::Decimal(number) => out.extend_from_slice(&number.to_bytes()),
            Self::Timestamp(stamp) => out.extend_from_slice(&stamp.to_le_bytes()),
            Self::ObjectId(id) => out.extend_from_slice(&id),
            Self::String(text) | Self::Symbol(text) | Self::Code(text) => {
                out.extend_from_slice(&(text.len() as u32 + 1).to_le_bytes());
                out.extend_from_slice(text);
                out.push(0);
            }
            Self::Document(document) | Self::Array(document) => out.extend_from_slice(document.as_bytes()),
            Self::Binary(subtype, bytes) => {
                out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                out.push(subtype);
                out.extend_from_slice(bytes);
            }
            Self::Regex(Regex(payload)) | Self::DbPointer(payload) | Self::CodeWithScope(payload) => {
                out.extend_from_slice(payload);
            }
        }
    }

    pub const fn text(text: &'a str) -> Self {
        Self::String(text.as_bytes())
    }

    /// An int if the number fits one, and otherwise a long.
    #[inline]
    pub fn integer(number: i64) -> Self {
        i32::try_from(number).map_or(Self::Long(number), Self::Int)
    }

    #[inline]
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Missing)
    }

    #[inline]
    pub fn is_nullish(self) -> bool {
        self.kind().is_nullish()
    }

    #[inline]
    pub fn is_number(self) -> bool {
        self.kind().is_number()
    }

    #[inline]
    pub fn is_nan(self) -> bool {
        match self {
            Self::Double(number) => number.is_nan(),
            Self::Decimal(number) => number.is_nan(),
            _ => false,
        }
    }

    /// Everything is true but false, zero, null, undefined and missing.
    #[inline]
    pub fn is_truthy(self) -> bool {
        match self {
            Self::Missing | Self::Null | Self::Undefined => false,
            Self::Bool(flag) => flag,
            Self::Int(number) => number != 0,
            Self::Long(number) => number != 0,
            Self::Double(number) => number != 0.0,
            Self::Decimal(number) => !number.is_zero(),
            _ => true,
        }
    }

    /// The value, with null in place of missing.
    #[inline]
    #[must_use]
    pub fn or_null(self) -> Self {
        if self.is_missing() { Self::Null } else { self }
    }

    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Self::String(text) => str::from_utf8(text).ok(),
            _ => None,
        }
    }

    /// The value of an int or a long.
    #[inline]
    pub fn as_integer(self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            _ => None,
        }
    }

    /// A number of any type, if it is whole and fits a long.
    #[inline]
    pub fn as_whole(self) -> Option<i64> {
        match self {
            Self::Double(number) => self.truncated().filter(|&whole| whole as f64 == number),
            Self::Decimal(number) => self.truncated().filter(|&whole| Decimal::from(whole) == number),
            _ => self.as_integer(),
        }
    }

    /// A number of any type without its fraction, if that fits a long.
    #[inline]
    pub fn truncated(self) -> Option<i64> {
        match self {
            Self::Double(number) => (i64::MIN as f64..-(i64::MIN as f64)).contains(&number).then_some(number as i64),
            Self::Decimal(number) => number.to_i64(crate::Rounding::TowardZero),
            _ => self.as_integer(),
        }
    }

    /// The double nearest to a number of any type.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Double(number) => Some(number),
            Self::Decimal(number) => Some(number.to_f64()),
            _ => self.as_integer().map(|number| number as f64),
        }
    }

    /// A number of any type as an operand of decimal arithmetic, for which a double keeps 15 digits.
    pub fn as_decimal(self) -> Option<Decimal> {
        match self {
            Self::Double(number) => Some(Decimal::from_f64_to_15_digits(number)),
            Self::Decimal(number) => Some(number),
            _ => self.as_integer().map(Decimal::from),
        }
    }
}
