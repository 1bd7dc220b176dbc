//! Columns of codes into a list of values, and work that is done once for each of those values.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_buffer::ScalarBuffer;

use super::{Column, Data, Mask, spread};
use crate::{Kind, Value};

/// A dictionary is worth a pass if it has at most this many entries for each row, since later batches share it.
const ENTRIES_PER_ROW: usize = 16;

#[derive(Clone, Debug)]
pub struct Dictionary {
    codes: ScalarBuffer<u32>,
    entries: Arc<Entries>,
}

/// The values of a dictionary, which need not be distinct or in use, and what has been computed from them.
#[derive(Debug)]
pub struct Entries {
    column: Column,
    has_missing: bool,
    memos: Mutex<Vec<(MemoKey, Option<Arc<Entries>>)>>,
}

/// Identifies one function of a dictionary's entries. Each default key is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoKey(u64);

impl MemoKey {
    pub(super) const OR_NULL: Self = Self(0);
    const WITH_NULL: Self = Self(1);
    const WITH_MISSING: Self = Self(2);
}

impl Default for MemoKey {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(3);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Entries {
    pub fn new(column: &Column) -> Arc<Self> {
        let column = column.flatten();
        let has_missing = column.has_kind(|kind| kind == Kind::Missing).has_true();
        Arc::new(Self { column, has_missing, memos: Mutex::default() })
    }

    #[inline]
    pub fn column(&self) -> &Column {
        &self.column
    }

    pub(super) fn has_missing(&self) -> bool {
        self.has_missing
    }
}

impl Dictionary {
    #[inline]
    pub fn codes(&self) -> &ScalarBuffer<u32> {
        &self.codes
    }

    #[inline]
    pub fn entries(&self) -> &Arc<Entries> {
        &self.entries
    }

    pub fn is_worth_a_pass(&self) -> bool {
        self.entries.column.len <= ENTRIES_PER_ROW * self.codes.len()
    }

    /// Applies `function` to the entries, once for all the batches that share them.
    ///
    /// Returns `None` if the function does, or if the rows are too few to repay the work.
    pub fn map(&self, key: MemoKey, function: impl FnOnce(&Column) -> Option<Column>) -> Option<Column> {
        let memos = || self.entries.memos.lock().unwrap_or_else(PoisonError::into_inner);
        let known = memos().iter().find(|(known, _)| *known == key).map(|(_, entries)| entries.clone());
        let entries = match known {
            Some(entries) => entries,
            None if !self.is_worth_a_pass() => None,
            None => {
                let entries = function(&self.entries.column).map(|column| Entries::new(&column));
                memos().push((key, entries.clone()));
                entries
            }
        };
        Some(Column::dictionary(self.codes.clone(), entries?))
    }

    /// Deals the codes out to the marked rows, and null or missing to the others, as one more entry that batches share.
    pub(super) fn spread(&self, marked: &Mask, gap: Value) -> Option<Column> {
        let key = match gap {
            Value::Null => MemoKey::WITH_NULL,
            Value::Missing => MemoKey::WITH_MISSING,
            _ => return None,
        };
        let extended = self.map(key, |entries| Some(Column::concat(&[entries.clone(), Column::constant(gap, 1)])))?;
        let Data::Dictionary(extended) = extended.data else { return None };
        Some(Column::dictionary(spread(&self.codes, marked, self.entries.column.len as u32), extended.entries))
    }

    /// Applies a cheap function to the entries or to the rows, whichever are fewer.
    pub(super) fn map_fewer(&self, function: impl FnOnce(&Column) -> Column) -> Column {
        if self.entries.column.len > self.codes.len() {
            return function(&self.entries.column.take(&self.codes));
        }
        Column::dictionary(self.codes.clone(), Entries::new(&function(&self.entries.column)))
    }
}

impl Column {
    pub fn dictionary(codes: impl Into<ScalarBuffer<u32>>, entries: Arc<Entries>) -> Self {
        let codes = codes.into();
        match &entries.column.data {
            Data::Constant(value) => Self::constant(value.clone(), codes.len()),
            _ => Self::new(codes.len(), Data::Dictionary(Dictionary { codes, entries })),
        }
    }

    /// The same values with any dictionary looked up.
    #[must_use]
    pub fn flatten(&self) -> Self {
        match &self.data {
            Data::Dictionary(dictionary) => dictionary.entries.column.take(&dictionary.codes),
            _ => self.clone(),
        }
    }
}
