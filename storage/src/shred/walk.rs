//! Steps through a document's BSON by offsets, which lets a caller that expects a name pass over it unread.

use aggrow_document::prefix::Prefix;
use aggrow_document::{Kind, Value, payload_size};

/// A value somewhere in a document.
#[derive(Clone, Copy)]
pub struct At<'a> {
    /// The outermost document.
    pub bytes: &'a [u8],
    /// Where its type byte is.
    start: usize,
    pub payload: usize,
}

/// A field or an element, whose name has not been looked at.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    bytes: &'a [u8],
    start: usize,
}

/// A name as it stands in BSON.
pub fn key(name: &[u8]) -> Prefix {
    Prefix::new(&[name, &[0]].concat())
}

impl<'a> At<'a> {
    pub fn root(bytes: &'a [u8]) -> Self {
        Self { bytes, start: 0, payload: 0 }
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        if self.payload == 0 { Kind::Document } else { Kind::from_byte(self.bytes[self.start]) }
    }

    #[inline(always)]
    pub fn fixed<const N: usize>(self) -> [u8; N] {
        *self.bytes[self.payload..].first_chunk().expect("a payload has its type's size")
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.payload + payload_size(self.kind(), &self.bytes[self.payload..])
    }

    pub fn value(self) -> Value<'a> {
        Value::decode(self.kind(), &self.bytes[self.payload..self.end()])
    }

    /// The first member of a document or array.
    #[inline(always)]
    pub fn first(self) -> Option<Member<'a>> {
        self.member_at(self.payload + 4)
    }

    /// The member after a value that ends at `start`.
    #[inline(always)]
    pub fn member_at(self, start: usize) -> Option<Member<'a>> {
        (self.bytes[start] != 0).then_some(Member { bytes: self.bytes, start })
    }
}

impl<'a> Member<'a> {
    /// Its value, given where its name ends.
    #[inline(always)]
    pub fn at(self, payload: usize) -> At<'a> {
        At { bytes: self.bytes, start: self.start, payload }
    }

    /// Where its name ends, if it is that one.
    #[inline(always)]
    pub fn name_end(self, key: &Prefix) -> Option<usize> {
        key.end(self.bytes, self.start + 1)
    }

    #[inline(always)]
    pub fn read(self) -> (&'a [u8], At<'a>) {
        let rest = &self.bytes[self.start + 1..];
        let name = &rest[..rest.iter().position(|&byte| byte == 0).unwrap_or_default()];
        (name, self.at(self.start + name.len() + 2))
    }
}
