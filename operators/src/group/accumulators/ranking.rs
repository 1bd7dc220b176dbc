//! The order in which rows compete for a place in `$first`, `$min`, `$topN` and their kin.

use aggrow_document::column::rows_of;
use aggrow_document::{Column, Kind};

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

    /// A number for each of `len` rows that is never higher for a row that leads its group.
    pub fn abbreviations(&self, keys: &[Column], len: usize, ordinal: impl Fn(usize) -> u64) -> Vec<u64> {
        self.abbreviations_from(0, keys, len, &ordinal)
    }

    /// A key that is missing is so in the whole group, which the next one then orders.
    fn abbreviations_from(
        &self,
        first: usize,
        keys: &[Column],
        len: usize,
        ordinal: &impl Fn(usize) -> u64,
    ) -> Vec<u64> {
        let Some(&descending) = self.descending.get(first) else {
            let flip = if self.later_row_wins_tie() { u64::MAX } else { 0 };
            return (0..len).map(|row| ordinal(row) ^ flip).collect();
        };
        let is_present = keys[first].has_kind(|kind| kind != Kind::Missing);
        if !is_present.has_false() {
            return abbreviate(&keys[first], descending);
        }
        let (mut abbreviations, rows) = (self.abbreviations_from(first + 1, keys, len, ordinal), rows_of(&is_present));
        let own = abbreviate(&keys[first].take(&rows), descending);
        rows.into_iter().zip(own).for_each(|(row, own)| abbreviations[row as usize] = own);
        abbreviations
    }
}
