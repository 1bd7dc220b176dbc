//! Columns of codes into a list of values, and work that is done once for each of those values.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use arrow_buffer::ScalarBuffer;

use super::{Column, Data, Gap, Mask, spread};
use crate::Kind;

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
    light_weight: OnceLock<Option<usize>>,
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
        Arc::new(Self { column, has_missing, light_weight: OnceLock::new(), memos: Mutex::default() })
    }

    #[inline]
    pub fn column(&self) -> &Column {
        &self.column
    }

    pub(super) fn has_missing(&self) -> bool {
        self.has_missing
    }

    fn memo(&self, key: MemoKey) -> Option<Option<Arc<Self>>> {
        self.memos().iter().find(|(known, _)| *known == key).map(|(_, entries)| entries.clone())
    }

    fn memos(&self) -> MutexGuard<'_, Vec<(MemoKey, Option<Arc<Self>>)>> {
        self.memos.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Deals the codes out to the marked rows, and a gap to the others, as one more entry that batches share.
    pub fn spread(self: &Arc<Self>, codes: impl Into<ScalarBuffer<u32>>, marked: &Mask, gap: Gap) -> Column {
        let (codes, last) = (codes.into(), self.column.len);
        if codes.len() == marked.len() {
            return Column::dictionary(codes, self.clone());
        }
        let key = if gap == Gap::Null { MemoKey::WITH_NULL } else { MemoKey::WITH_MISSING };
        let extended = self.memo(key).flatten().unwrap_or_else(|| {
            let is_value = Mask::collect_bool(last + 1, |code| code != last);
            let extended = Self::new(&Column::merge(&is_value, &self.column, &Column::constant(gap.value(), 1)));
            self.memos().push((key, Some(extended.clone())));
            extended
        });
        Column::dictionary(spread(&codes, marked, last as u32), extended)
    }

    /// The mean weight of an entry, if none is so heavy that it matters which ones the rows use.
    pub(super) fn light_weight(&self) -> Option<usize> {
        *self.light_weight.get_or_init(|| self.column.light_weight())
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
        let entries = match self.entries.memo(key) {
            Some(entries) => entries,
            None if !self.is_worth_a_pass() => None,
            None => {
                let entries = function(&self.entries.column).map(|column| Entries::new(&column));
                self.entries.memos().push((key, entries.clone()));
                entries
            }
        };
        Some(Column::dictionary(self.codes.clone(), entries?))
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
