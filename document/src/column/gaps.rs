//! The rows of a typed column that are missing or null.

use super::{Column, Data, Mask, uniform};
use crate::Value;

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
    /// Of the others, those that are null. The rest are missing.
    pub(super) null: Mask,
}

impl Gaps {
    pub fn new(filled: Mask, gap: Gap) -> Self {
        let null = if gap == Gap::Null { !&filled } else { Mask::new_unset(filled.len()) };
        Self { filled, null }
    }

    #[inline]
    pub fn filled(&self) -> &Mask {
        &self.filled
    }

    /// What stands in the row, if it is a gap.
    #[inline]
    pub fn at(&self, row: usize) -> Option<Value<'static>> {
        (!self.filled.value(row)).then(|| if self.null.value(row) { Value::Null } else { Value::Missing })
    }

    pub(super) fn map(&self, change: impl Fn(&Mask) -> Mask) -> Self {
        let filled = change(&self.filled);
        let null = if self.null.has_true() { change(&self.null) } else { Mask::new_unset(filled.len()) };
        Self { filled, null }
    }

    /// Overrides a test's results in the gaps with its result for null and for missing.
    pub(super) fn patch(&self, results: &Mask, when_null: bool, when_missing: bool) -> Mask {
        let filled = results & &self.filled;
        match (when_null, when_missing) {
            (false, false) => filled,
            (true, false) => &filled | &self.null,
            (false, true) => &filled | &!&(&self.filled | &self.null),
            (true, true) => &filled | &!&self.filled,
        }
    }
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
        self.gaps.clone().unwrap_or_else(|| Gaps { filled: uniform(true, self.len), null: uniform(false, self.len) })
    }

    /// The column with null in place of missing.
    #[must_use]
    pub fn or_null(&self) -> Self {
        match (&self.data, &self.gaps) {
            (_, Some(gaps)) => self.clone().with_gaps(Some(Gaps::new(gaps.filled.clone(), Gap::Null))),
            (Data::Constant(value), _) => Self::constant(value.get().or_null(), self.len),
            (Data::Dictionary(dictionary), _) if dictionary.entries().has_missing() => {
                let mapped = dictionary.map(super::MemoKey::OR_NULL, |entries| Some(entries.or_null()));
                mapped.unwrap_or_else(|| self.flatten().or_null())
            }
            (Data::Dynamic(kinds, payloads), _) if kinds.contains(&0) => {
                let kinds = kinds.iter().map(|&kind| if kind == 0 { crate::Kind::Null as u8 } else { kind });
                Self::new(self.len, Data::Dynamic(kinds.collect(), payloads.clone()))
            }
            _ => self.clone(),
        }
    }
}
