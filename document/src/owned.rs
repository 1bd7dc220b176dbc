//! A value that owns its bytes.

use std::fmt;
use std::sync::Arc;

use crate::{Kind, Value};

/// A value that outlives its source. It is cheap to clone, and fixed-size types need no allocation.
///
/// Two that are equal have the same type and bytes, which is stricter than MongoDB's equality.
#[derive(Clone, PartialEq, Eq)]
pub struct OwnedValue {
    kind: Kind,
    payload: Payload,
}

#[derive(Clone, PartialEq, Eq)]
enum Payload {
    Inline([u8; 16]),
    Shared(Arc<[u8]>),
}

impl OwnedValue {
    pub const MISSING: Self = Self { kind: Kind::Missing, payload: Payload::Inline([0; 16]) };

    /// Takes a copy of a well-formed BSON payload.
    pub fn from_payload(kind: Kind, payload: &[u8]) -> Self {
        Self { kind, payload: Payload::Shared(payload.into()) }
    }

    #[inline]
    pub fn get(&self) -> Value<'_> {
        match &self.payload {
            Payload::Inline(bytes) => Value::decode(self.kind, bytes),
            Payload::Shared(bytes) => Value::decode(self.kind, bytes),
        }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn heap_size(&self) -> usize {
        match &self.payload {
            Payload::Inline(_) => 0,
            Payload::Shared(bytes) => 2 * size_of::<usize>() + bytes.len(),
        }
    }
}

impl Default for OwnedValue {
    fn default() -> Self {
        Self::MISSING
    }
}

impl From<Value<'_>> for OwnedValue {
    #[inline]
    fn from(value: Value<'_>) -> Self {
        let bits = match value {
            Value::Missing | Value::Null | Value::Undefined | Value::MinKey | Value::MaxKey => 0,
            Value::Bool(flag) => flag.into(),
            Value::Int(number) => number as u128,
            Value::Long(number) | Value::Date(number) => number as u128,
            Value::Double(number) => number.to_bits().into(),
            Value::Decimal(number) => u128::from_le_bytes(number.to_bytes()),
            _ => {
                let mut payload = Vec::new();
                value.encode(&mut payload);
                return Self::from_payload(value.kind(), &payload);
            }
        };
        Self { kind: value.kind(), payload: Payload::Inline(bits.to_le_bytes()) }
    }
}

impl fmt::Display for OwnedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl fmt::Debug for OwnedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
