//! A batch of values in the cheapest layout that holds them exactly.

mod builder;
mod combine;
mod copy;
mod decimals;
mod dictionary;
mod documents;
mod encode;
mod exceptions;
mod extent;
mod gaps;
mod image;
mod lists;
mod places;
mod runs;
mod select;
mod spans;
mod values;
mod weight;

use std::sync::Arc;

pub use arrow_buffer::{BooleanBuffer as Mask, ScalarBuffer};
pub use builder::Builder;
pub use dictionary::{Dictionary, Entries, MemoKey};
pub use documents::{Documents, Field};
pub use exceptions::Blender;
pub use gaps::{Gap, Gaps};
pub use lists::Lists;
pub use runs::{has_long_runs, runs, spread};
pub use select::{filter_bits, gather, ranks, rows_of, take_bits};
pub use spans::Spans;
pub use values::Values;

use crate::{Kind, OwnedValue, Scale, Value};

/// One value for each row of a batch. Cloning shares the buffers.
#[derive(Clone, Debug)]
pub struct Column {
    len: usize,
    data: Data,
    /// Only layouts of one type have gaps; the others hold null and missing as values.
    gaps: Option<Gaps>,
}

#[derive(Clone, Debug)]
pub enum Data {
    Constant(OwnedValue),
    Dictionary(Dictionary),
    /// A type byte and a BSON payload for each row.
    Dynamic(ScalarBuffer<u8>, Spans),
    Bool(Mask),
    Int(ScalarBuffer<i32>),
    Long(ScalarBuffer<i64>),
    Double(ScalarBuffer<f64>),
    Decimal(ScalarBuffer<i64>, Scale),
    Date(ScalarBuffer<i64>),
    String(Spans),
    Documents(Arc<Documents>),
    Lists(Lists),
}

impl Column {
    fn new(len: usize, data: Data) -> Self {
        Self { len, data, gaps: None }
    }

    pub fn constant(value: impl Into<OwnedValue>, len: usize) -> Self {
        Self::new(len, Data::Constant(value.into()))
    }

    pub fn missing(len: usize) -> Self {
        Self::constant(Value::Missing, len)
    }

    pub fn bools(flags: Mask) -> Self {
        Self::new(flags.len(), Data::Bool(flags))
    }

    pub fn ints(numbers: impl Into<ScalarBuffer<i32>>) -> Self {
        let numbers = numbers.into();
        Self::new(numbers.len(), Data::Int(numbers))
    }

    pub fn longs(numbers: impl Into<ScalarBuffer<i64>>) -> Self {
        let numbers = numbers.into();
        Self::new(numbers.len(), Data::Long(numbers))
    }

    pub fn doubles(numbers: impl Into<ScalarBuffer<f64>>) -> Self {
        let numbers = numbers.into();
        Self::new(numbers.len(), Data::Double(numbers))
    }

    pub fn dates(millis: impl Into<ScalarBuffer<i64>>) -> Self {
        let millis = millis.into();
        Self::new(millis.len(), Data::Date(millis))
    }

    pub fn strings(strings: Spans) -> Self {
        Self::new(strings.len(), Data::String(strings))
    }

    /// Documents held as well-formed BSON.
    pub fn bson(documents: Spans) -> Self {
        Self::payloads(Kind::Document, documents)
    }

    /// Well-formed BSON payloads of a type that has no layout of its own.
    pub fn payloads(kind: Kind, payloads: Spans) -> Self {
        Self::new(payloads.len(), Data::Dynamic(vec![kind as u8; payloads.len()].into(), payloads))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn data(&self) -> &Data {
        &self.data
    }

    #[inline]
    pub fn gaps(&self) -> Option<&Gaps> {
        self.gaps.as_ref()
    }

    pub fn as_constant(&self) -> Option<Value<'_>> {
        match &self.data {
            Data::Constant(value) => Some(value.get()),
            _ => None,
        }
    }

    /// The type of every row that is not null or missing, if the layout fixes it.
    pub fn kind(&self) -> Option<Kind> {
        self.filled_kind().filter(|_| self.gaps.as_ref().is_none_or(|gaps| gaps.exceptions.is_none()))
    }

    fn filled_kind(&self) -> Option<Kind> {
        Some(match &self.data {
            Data::Dictionary(_) | Data::Dynamic(..) => return None,
            Data::Constant(value) => value.kind(),
            Data::Bool(_) => Kind::Bool,
            Data::Int(_) => Kind::Int,
            Data::Long(_) => Kind::Long,
            Data::Double(_) => Kind::Double,
            Data::Decimal(..) => Kind::Decimal,
            Data::Date(_) => Kind::Date,
            Data::String(_) => Kind::String,
            Data::Documents(_) => Kind::Document,
            Data::Lists(_) => Kind::Array,
        })
    }

    /// The bytes that the column keeps alive, counting shared buffers in full.
    pub fn memory_size(&self) -> usize {
        let data = match &self.data {
            Data::Constant(value) => value.heap_size(),
            Data::Dictionary(dictionary) => 4 * self.len + dictionary.entries().column().memory_size(),
            Data::Dynamic(_, payloads) => self.len + payloads.memory_size(),
            Data::Bool(_) => self.len / 8,
            Data::Int(_) => 4 * self.len,
            Data::Long(_) | Data::Double(_) | Data::Decimal(..) | Data::Date(_) => 8 * self.len,
            Data::String(strings) => strings.memory_size(),
            Data::Documents(documents) => documents.columns().map(Self::memory_size).sum(),
            Data::Lists(lists) => 4 * self.len + lists.elements().memory_size(),
        };
        let gaps = |gaps: &Gaps| self.len / 4 + gaps.exceptions().map_or(0, |(_, values)| values.memory_size());
        size_of::<Self>() + data + self.gaps.as_ref().map_or(0, gaps)
    }
}

/// A mask that is the same for every row.
pub fn uniform(flag: bool, len: usize) -> Mask {
    if flag { Mask::new_set(len) } else { Mask::new_unset(len) }
}
