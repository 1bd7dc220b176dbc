//! The rows of a typed column that are missing, null, or exceptions of another type.

use std::sync::Arc;

use super::{Column, Data, Mask, take_bits, uniform};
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
    /// Always in the dynamic layout.
    pub values: Column,
}

impl Exceptions {
    pub fn collect<'a>(exceptions: impl Iterator<Item = (u32, Value<'a>)>) -> Option<Arc<Self>> {
        let (mut rows, mut values) = (Vec::new(), super::Builder::default());
        for (row, value) in exceptions {
            rows.push(row);
            values.push(value);
        }
        (!rows.is_empty()).then(|| Arc::new(Self { rows, values: values.finish_dynamic() }))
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
        let exceptions = self.exceptions.as_ref().and_then(|exceptions| {
            let exception = |row: usize| Some((row as u32, exceptions.get(rows[row])?));
            Exceptions::collect((!&filled).set_indices().filter_map(exception))
        });
        let null = if self.null.has_true() { take_bits(&self.null, rows) } else { Mask::new_unset(rows.len()) };
        Self { filled, null, exceptions }
    }

    pub(super) fn slice(&self, start: usize, len: usize) -> Self {
        let exceptions = self.exceptions.as_ref().and_then(|exceptions| {
            let before = |row: usize| exceptions.rows.partition_point(|&other| (other as usize) < row);
            let exception = |index: usize| (exceptions.rows[index] - start as u32, exceptions.values.scalar(index));
            Exceptions::collect((before(start)..before(start + len)).map(exception))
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
            (_, Some(gaps)) => self.clone().with_gaps(Some(Gaps { null: !&gaps.filled, ..gaps.clone() })),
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
