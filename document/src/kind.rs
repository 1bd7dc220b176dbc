//! BSON's types.

use std::fmt;

/// A BSON type, numbered as on the wire. `Missing` stands for a field that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Kind {
    Missing = 0,
    Double = 1,
    String = 2,
    Document = 3,
    Array = 4,
    Binary = 5,
    Undefined = 6,
    ObjectId = 7,
    Bool = 8,
    Date = 9,
    Null = 10,
    Regex = 11,
    DbPointer = 12,
    Code = 13,
    Symbol = 14,
    CodeWithScope = 15,
    Int = 16,
    Timestamp = 17,
    Long = 18,
    Decimal = 19,
    MaxKey = 127,
    MinKey = 255,
}

impl Kind {
    #[rustfmt::skip]
    pub const ALL: [Self; 22] = [
        Self::Missing, Self::Double, Self::String, Self::Document, Self::Array, Self::Binary, Self::Undefined,
        Self::ObjectId, Self::Bool, Self::Date, Self::Null, Self::Regex, Self::DbPointer, Self::Code, Self::Symbol,
        Self::CodeWithScope, Self::Int, Self::Timestamp, Self::Long, Self::Decimal, Self::MaxKey, Self::MinKey,
    ];

    /// The type that a byte of well-formed BSON names.
    #[inline]
    pub fn from_byte(byte: u8) -> Self {
        static BY_BYTE: [Kind; 256] = {
            let (mut kinds, mut index) = ([Kind::MinKey; 256], 0);
            while index < Kind::ALL.len() {
                kinds[Kind::ALL[index] as usize] = Kind::ALL[index];
                index += 1;
            }
            kinds
        };
        BY_BYTE[usize::from(byte)]
    }

    /// The name that `$type` uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Double => "double",
            Self::String => "string",
            Self::Document => "object",
            Self::Array => "array",
            Self::Binary => "binData",
            Self::Undefined => "undefined",
            Self::ObjectId => "objectId",
            Self::Bool => "bool",
            Self::Date => "date",
            Self::Null => "null",
            Self::Regex => "regex",
            Self::DbPointer => "dbPointer",
            Self::Code => "javascript",
            Self::Symbol => "symbol",
            Self::CodeWithScope => "javascriptWithScope",
            Self::Int => "int",
            Self::Timestamp => "timestamp",
            Self::Long => "long",
            Self::Decimal => "decimal",
            Self::MaxKey => "maxKey",
            Self::MinKey => "minKey",
        }
    }

    /// The type's place in the sort order. Types of one rank compare by value.
    #[inline(always)]
    pub fn rank(self) -> u8 {
        match self {
            Self::MinKey => 1,
            Self::Missing | Self::Undefined => 2,
            Self::Null => 3,
            Self::Int | Self::Long | Self::Double | Self::Decimal => 4,
            Self::String | Self::Symbol => 5,
            Self::Document => 6,
            Self::Array => 7,
            Self::Binary => 8,
            Self::ObjectId => 9,
            Self::Bool => 10,
            Self::Date => 11,
            Self::Timestamp => 12,
            Self::Regex => 13,
            Self::DbPointer => 14,
            Self::Code => 15,
            Self::CodeWithScope => 16,
            Self::MaxKey => 17,
        }
    }

    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Long | Self::Double | Self::Decimal)
    }

    #[inline]
    pub fn is_nullish(self) -> bool {
        matches!(self, Self::Missing | Self::Null | Self::Undefined)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
