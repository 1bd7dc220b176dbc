//! Bounds what a pipeline builds out of shared columns, which can double or deepen with every stage at no cost.

use super::{Column, Data};
use crate::{Document, Kind, Result, Value, code, ensure};

/// No file has a tenth as many columns.
const MAX_PARTS: usize = 1 << 18;
/// What each level adds to BSON at the least: a type, an empty name, a size and an end.
const BYTES_PER_LEVEL: usize = 7;

impl Column {
    /// Fails if it is made of too many columns, counting each wherever it is used.
    pub fn check_parts(&self) -> Result<()> {
        ensure!(self.parts_left(MAX_PARTS).is_some(), code::DOCUMENT_TOO_LARGE, "a value has over {MAX_PARTS} fields");
        Ok(())
    }

    fn parts_left(&self, parts: usize) -> Option<usize> {
        let parts = parts.checked_sub(1)?;
        match &self.data {
            Data::Documents(documents) => documents.columns().try_fold(parts, |parts, column| column.parts_left(parts)),
            Data::Lists(lists) => lists.elements().parts_left(parts),
            Data::Dictionary(dictionary) => dictionary.entries().column().parts_left(parts),
            _ => Some(parts),
        }
    }

    /// Fails if it is made of too many columns, or if its documents and arrays are nested over so many levels deep.
    pub fn check_extent(&self, levels: usize) -> Result<()> {
        self.check_parts()?;
        // A column may hold more than its rows use, so the rows themselves have the last word.
        let is_too_deep = self.may_be_deeper(levels) && self.values().iter().any(|value| is_deeper(value, levels));
        ensure!(!is_too_deep, code::OVERFLOW, "a document is nested over {levels} levels deep");
        Ok(())
    }

    fn may_be_deeper(&self, levels: usize) -> bool {
        let inner = |column: &Self| levels == 0 || column.may_be_deeper(levels - 1);
        let exceptions = self.gaps.as_ref().and_then(|gaps| gaps.exceptions());
        exceptions.is_some_and(|(_, values)| values.may_be_deeper(levels))
            || match &self.data {
                Data::Constant(value) => is_deeper(value.get(), levels),
                Data::Dictionary(dictionary) => dictionary.entries().column().may_be_deeper(levels),
                Data::Dynamic(kinds, payloads) => payloads.iter().zip(kinds).any(|(payload, &kind)| {
                    payload.len() > BYTES_PER_LEVEL * levels
                        && is_deeper(Value::decode(Kind::from_byte(kind), payload), levels)
                }),
                Data::Documents(documents) => {
                    documents.fields.iter().any(|field| inner(&field.column))
                        || documents.base.as_ref().is_some_and(|base| base.column.may_be_deeper(levels))
                }
                Data::Lists(lists) => inner(lists.elements()),
                _ => false,
            }
    }
}

fn is_deeper(value: Value, levels: usize) -> bool {
    let (Value::Document(inner) | Value::Array(inner)) = value else { return false };
    let may_be = |inner: Document| inner.as_bytes().len() > BYTES_PER_LEVEL * levels;
    levels == 0 || (may_be(inner) && inner.values().any(|value| is_deeper(value, levels - 1)))
}
