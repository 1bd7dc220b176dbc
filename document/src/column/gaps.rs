//! The rows of a typed column that are missing, null, or exceptions of another type.

use std::sync::Arc;

use super::{Column, Data, Mask, rows_of, take_bits, uniform};
use crate::{Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Missing,
    Null,
}

impl Gap {
    pub fn value(self) -> Value<'static> {
        match self {
            Self::Missing => Value::Missing,
            Self::Null => Value::Null,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Gaps {
    /// The rows that hold a value of the column's type.
    pub(super) filled: Mask,
    /// Of the others, those that are null. The rest are missing, unless they are exceptions.
    pub(super) null: Mask,
    pub(super) exceptions: Option<Arc<Exceptions>>,
}

/// A few rows that hold anything at all, except that no document is among documents and no array among lists.
#[derive(Debug)]
pub(super) struct Exceptions {
    pub rows: Vec<u32>,
    /// They have no exceptions of their own, and are neither a dictionary nor nested.
    pub values: Column,
}

impl Exceptions {
    pub fn collect<'a>(exceptions: impl Iterator<Item = (u32, Value<'a>)>) -> Option<Arc<Self>> {
        let (mut rows, mut values) = (Vec::new(), super::Builder::default());
        for (row, value) in exceptions {
            rows.push(row);
            values.push(value);
        }
        Self::new(rows, || values.finish_dynamic())
    }

    pub fn new(rows: Vec<u32>, values: impl FnOnce() -> Column) -> Option<Arc<Self>> {
        (!rows.is_empty()).then(|| Arc::new(Self { rows, values: values() }))
    }

    fn get(&self, row: u32) -> Option<Value<'_>> {
        self.rows.binary_search(&row).ok().map(|index| self.values.scalar(index))
    }
}

impl Gaps {
    pub fn new(filled: Mask, gap: Gap) -> Self {
        let null = if gap == Gap::Null { !&filled } else { Mask::new_unset(filled.len()) };
        Self { filled, null, exceptions: None }
    }

    #[inline]
    pub fn filled(&self) -> &Mask {
        &self.filled
    }

    /// The rows that are neither filled, null nor missing, and their values.
    pub fn exceptions(&self) -> Option<(&[u32], &Column)> {
        self.exceptions.as_ref().map(|exceptions| (&exceptions.rows[..], &exceptions.values))
    }

    pub(super) fn each_exception(&self) -> impl Iterator<Item = (u32, Value<'_>)> {
        let each =
            |(rows, values)| std::iter::zip(rows, 0..).map(move |(&row, index)| (row, Column::scalar(values, index)));
        self.exceptions().into_iter().flat_map(each)
    }

    /// What stands in the row, if it is a gap.
    #[inline]
    pub fn at(&self, row: usize) -> Option<Value<'_>> {
        (!self.filled.value(row)).then(|| {
            let exception = self.exceptions.as_ref().and_then(|exceptions| exceptions.get(row as u32));
            exception.unwrap_or_else(|| if self.null.value(row) { Value::Null } else { Value::Missing })
        })
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        let filled = take_bits(&self.filled, rows);
        let Some(Exceptions { rows: known, values }) = self.exceptions.as_deref() else {
            let null = if self.null.has_true() { take_bits(&self.null, rows) } else { Mask::new_unset(rows.len()) };
            return Self { filled, null, exceptions: None };
        };
        let (mut null, mut found, mut indexes) = (vec![0u64; rows.len().div_ceil(64)], Vec::new(), Vec::new());
        for row in rows_of(&!&filled) {
            let source = rows[row as usize];
            if self.null.value(source as usize) {
                null[row as usize / 64] |= 1 << (row % 64);
            } else if let Ok(index) = known.binary_search(&source) {
                found.push(row);
                indexes.push(index as u32);
            }
        }
        Self {
            filled,
            null: Mask::new(null.into(), 0, rows.len()),
            exceptions: Exceptions::new(found, || values.take(&indexes)),
        }
    }

    pub(super) fn slice(&self, start: usize, len: usize) -> Self {
        let exceptions = self.exceptions.as_ref().and_then(|exceptions| {
            let before = |row: usize| exceptions.rows.partition_point(|&other| (other as usize) < row);
            let (first, end) = (before(start), before(start + len));
            let rows = exceptions.rows[first..end].iter().map(|row| row - start as u32).collect();
            Exceptions::new(rows, || exceptions.values.slice(first, end - first))
        });
        Self { filled: self.filled.slice(start, len), null: self.null.slice(start, len), exceptions }
    }

    /// Overrides a test's results in the gaps with its result for what stands there.
    pub(super) fn patch(&self, results: &Mask, test: &dyn Fn(Value) -> bool) -> Mask {
        let filled = results & &self.filled;
        let results = match (test(Value::Null), test(Value::Missing)) {
            (false, false) => filled,
            (true, false) => &filled | &self.null,
            (false, true) => &filled | &!&(&self.filled | &self.null),
            (true, true) => &filled | &!&self.filled,
        };
        if self.exceptions.is_none() {
            return results;
        }
        with_bits(&results, self.each_exception().map(|(row, value)| (row, test(value))))
    }
}

pub(super) fn with_bits(mask: &Mask, bits: impl Iterator<Item = (u32, bool)>) -> Mask {
    let mut words: Vec<u64> = mask.bit_chunks().iter_padded().collect();
    for (row, bit) in bits {
        let word = &mut words[row as usize / 64];
        *word = *word & !(1 << (row % 64)) | u64::from(bit) << (row % 64);
    }
    Mask::new(words.into(), 0, mask.len())
}

impl Column {
    /// Replaces the gaps of a typed column. A gap's fields must be missing and its list empty.
    #[must_use]
    pub fn with_gaps(mut self, gaps: Option<Gaps>) -> Self {
        self.gaps = gaps.filter(|gaps| gaps.filled.has_false());
        debug_assert!(self.gaps.is_none() || self.is_typed());
        self
    }

    /// Whether the layout holds one type, and so may have gaps.
    pub fn is_typed(&self) -> bool {
        !matches!(self.data, Data::Constant(_) | Data::Dictionary(_) | Data::Dynamic(..))
    }

    pub(super) fn gaps_or_none(&self) -> Gaps {
        self.gaps.clone().unwrap_or_else(|| Gaps::new(uniform(true, self.len), Gap::Missing))
    }

    /// The column with null in place of missing.
    #[must_use]
    pub fn or_null(&self) -> Self {
        match (&self.data, &self.gaps) {
            (_, Some(gaps)) => {
                let null = with_bits(&!&gaps.filled, gaps.each_exception().map(|(row, _)| (row, false)));
                self.clone().with_gaps(Some(Gaps { null, ..gaps.clone() }))
            }
            (Data::Constant(value), _) => Self::constant(value.get().or_null(), self.len),
            (Data::Dictionary(dictionary), _) if dictionary.entries().has_missing() => {
                let mapped = dictionary.map(super::MemoKey::OR_NULL, |entries| Some(entries.or_null()));
                mapped.unwrap_or_else(|| self.flatten().or_null())
            }
            (Data::Dynamic(kinds, payloads), _) if kinds.contains(&0) => {
                let kinds = kinds.iter().map(|&kind| if kind == 0 { Kind::Null as u8 } else { kind });
                Self::new(self.len, Data::Dynamic(kinds.collect(), payloads.clone()))
            }
            _ => self.clone(),
        }
    }
}
