//! The operator table. Each family's file holds its rows and their meanings.

pub mod dates;
pub mod scalars;
pub mod structure;
pub mod summaries;

use aggrow_document::{Document, Value, write};
use bumpalo::Bump;

use crate::expression::Operator;

pub fn operators() -> impl Iterator<Item = &'static Operator> {
    [dates::FAMILIES, scalars::FAMILIES, structure::FAMILIES, summaries::FAMILIES]
        .into_iter()
        .flatten()
        .copied()
        .flatten()
}

fn new_string<'a>(text: impl AsRef<[u8]>, arena: &'a Bump) -> Value<'a> {
    Value::String(arena.alloc_slice_copy(text.as_ref()))
}

pub(crate) fn new_array<'a, 'b>(items: impl IntoIterator<Item = Value<'b>>, arena: &'a Bump) -> Value<'a> {
    let mut bytes = Vec::new();
    write::array(&mut bytes, items);
    Value::Array(Document::new(arena.alloc_slice_copy(&bytes)))
}

/// A number of any type, if it is whole and fits an int.
fn as_int(value: Value) -> Option<i32> {
    value.as_whole()?.try_into().ok()
}
