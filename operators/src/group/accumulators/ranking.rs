//! The order in which rows compete for a place in `$first`, `$min`, `$topN` and their kin.

use aggrow_document::Column;

use crate::group::accumulation::Criterion;
use crate::sort::abbreviate;

/// Rows go by their keys, and then by their ordinals.
pub struct Ranking {
    pub criterion: Criterion,
    /// A direction for each key.
    pub descending: Vec<bool>,
    /// How many of the keys are the accumulator's own.
    pub own_keys: usize,
    /// The directions of the keys and of the ordinal in which the winners are listed, if those differ.
    pub listing: Option<Vec<bool>>,
}

impl Ranking {
    /// The keys are those of the accumulator's `own` sort, and then those of one that the grouping has `absorbed`.
    pub fn new(criterion: Criterion, own: Vec<bool>, absorbed: Vec<bool>) -> Self {
        let reversed = |directions: &[bool]| directions.iter().map(|descending| !descending).collect::<Vec<_>>();
        let own = if criterion.is_extreme() { vec![false] } else { own };
        let forward = [&own[..], &absorbed, &[false]].concat();
        let (descending, listing) = match criterion {
            Criterion::First | Criterion::Top | Criterion::Min => ([&own[..], &absorbed].concat(), None),
            Criterion::Last => (reversed(&absorbed), Some(forward)),
            Criterion::Max => ([reversed(&own), absorbed].concat(), Some(reversed(&forward))),
            Criterion::Bottom => ([reversed(&own), absorbed].concat(), Some(forward)),
        };
        Self { criterion, descending, own_keys: own.len(), listing }
    }

    pub fn later_row_wins_tie(&self) -> bool {
        self.criterion == Criterion::Last
    }

    /// A number for each of `len` rows that is never higher for a row that leads.
    pub fn abbreviations(&self, keys: &[Column], len: usize, ordinal: impl Fn(usize) -> u64) -> Vec<u64> {
        let flip = if self.later_row_wins_tie() { u64::MAX } else { 0 };
        match self.descending.first() {
            Some(&descending) => abbreviate(&keys[0], descending),
            None => (0..len).map(|row| ordinal(row) ^ flip).collect(),
        }
    }
}
