//! The first few documents in a sort order, found without sorting the rest.

use std::cell::LazyCell;
use std::collections::BinaryHeap;

use aggrow_document::column::{Mask, gather, rows_of, uniform};
use aggrow_document::{Bounds, Column, Kind, OwnedValue, Value, sort_key};

use crate::comparison::{Comparison, compare_each};
use crate::group::ordering::RowOrder;
use crate::sort::{SortOrder, abbreviate};

pub struct TopK<'a> {
    order: &'a SortOrder,
    limit: usize,
    /// The last of the leaders is on top.
    leaders: BinaryHeap<Leader>,
    bytes: usize,
}

struct Leader {
    key: Vec<u8>,
    abbreviation: u64,
    /// What the key is made of.
    values: Vec<OwnedValue>,
    ordinal: u64,
    payload: OwnedValue,
    /// The places that missing fields keep in the payload.
    holes: OwnedValue,
}

impl<'a> TopK<'a> {
    pub fn new(order: &'a SortOrder, limit: usize) -> Self {
        Self { order, limit, leaders: BinaryHeap::new(), bytes: 0 }
    }

    /// No row whose first key abbreviates to more than this can still get in.
    pub fn cutoff(&self) -> u64 {
        self.last().map_or(u64::MAX, |last| last.abbreviation)
    }

    /// The lowest abbreviation that the first key can have within `bounds`.
    pub fn best_case(order: &SortOrder, bounds: &Bounds) -> u64 {
        let null = sort_key::abbreviate(Value::Null);
        match &bounds.range {
            _ if bounds.has_arrays => 0,
            Some((low, high)) if order.collation().affects(low.kind()) || order.collation().affects(high.kind()) => 0,
            Some((_, high)) if order.keys[0].descending => !sort_key::abbreviate(high.get()),
            None if order.keys[0].descending => !null,
            Some((low, _)) if !bounds.has_gaps && low.kind() != Kind::Double => sort_key::abbreviate(low.get()),
            // Null and NaN sort below whatever the bounds cover.
            _ => null,
        }
    }

    fn last(&self) -> Option<&Leader> {
        self.leaders.peek().filter(|_| self.leaders.len() == self.limit)
    }

    /// Offers rows with their `keys` and consecutive ordinals. Only the payloads of those that get in are assembled.
    pub fn offer(&mut self, keys: &[Column], payloads: &Column, first_ordinal: u64, cutoff: u64) {
        let abbreviations = abbreviate(&keys[0], self.order.keys[0].descending);
        let cutoff = cutoff.min(self.cutoff());
        let mut candidates = Column::pack(&abbreviations, |abbreviation| abbreviation <= cutoff);
        if let Some(last) = self.last().filter(|_| candidates.count_set_bits() > candidates.len() / 32) {
            candidates = &candidates & &self.may_precede(last, keys, first_ordinal);
        }
        let mut rows = rows_of(&candidates);
        if rows.len() > self.limit {
            let (_, &mut last, _) = rows.select_nth_unstable_by_key(self.limit - 1, |&row| abbreviations[row as usize]);
            rows.retain(|&row| abbreviations[row as usize] <= abbreviations[last as usize]);
        }
        if rows.len() > 2 * self.limit {
            rows = self.best_among(keys, &rows);
        }
        let keys: Vec<_> = keys.iter().map(|column| column.take(&rows).values()).collect();
        let (mut key, split) = (Vec::new(), LazyCell::new(|| payloads.split_holes()));
        for (candidate, row) in rows.into_iter().enumerate() {
            key.clear();
            let ordinal = first_ordinal + u64::from(row);
            self.order.append_key(&mut key, &keys, candidate, ordinal);
            if self.last().is_none_or(|last| key < last.key) {
                let [payload, holes] = split.each_ref().map(|column| column.owned(row as usize));
                let values = keys.iter().map(|values| values.get(candidate).into()).collect();
                let abbreviation = abbreviations[row as usize];
                self.admit(Leader { key: key.clone(), abbreviation, values, ordinal, payload, holes });
            }
        }
    }

    /// As many of the rows as there are places.
    fn best_among(&self, keys: &[Column], rows: &[u32]) -> Vec<u32> {
        let order = RowOrder::new(&Vec::from_iter(keys.iter().map(|key| key.take(rows))), &self.order.directions());
        let mut places = Vec::from_iter(0..rows.len() as u32);
        let compare = |&a: &u32, &b: &u32| order.compare_by(.., a, b).then(rows[a as usize].cmp(&rows[b as usize]));
        gather(rows, places.select_nth_unstable_by(self.limit, compare).0)
    }

    /// Compares by all the keys, for when the first one leaves many rows tied with a leader.
    fn may_precede(&self, leader: &Leader, keys: &[Column], first_ordinal: u64) -> Mask {
        let wins_ties = uniform(first_ordinal < leader.ordinal, keys[0].len());
        keys.iter().zip(&leader.values).zip(&self.order.keys).rfold(wins_ties, |later, ((column, value), key)| {
            let ahead = if key.descending { Comparison::GT } else { Comparison::LT };
            let [is_ahead, ties] = [ahead, Comparison::EQ].map(|test| compare_each(column, test, value.get()));
            &is_ahead | &(&ties & &later)
        })
    }

    fn admit(&mut self, leader: Leader) {
        self.bytes += leader.memory_size();
        self.leaders.push(leader);
        if self.leaders.len() > self.limit {
            self.bytes -= self.leaders.pop().map_or(0, |last| last.memory_size());
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.leaders.into_iter().for_each(|leader| self.admit(leader));
    }

    pub fn memory_size(&self) -> usize {
        self.bytes
    }

    /// Gives up the leaders, as keys that tell all rows apart and payloads.
    pub fn drain(&mut self) -> (Column, Column) {
        let Self { leaders, .. } = std::mem::replace(self, Self::new(self.order, self.limit));
        let keys = Column::strings(leaders.iter().map(|leader| &leader.key[..]).collect());
        (keys, payloads(leaders.as_slice()))
    }

    /// The payloads, in order.
    pub fn finish(self) -> Column {
        payloads(&self.leaders.into_sorted_vec())
    }
}

fn payloads(leaders: &[Leader]) -> Column {
    let holes = leaders.iter().map(|leader| leader.holes.get()).collect();
    Column::from_iter(leaders.iter().map(|leader| leader.payload.get())).with_holes(&holes)
}

impl Leader {
    fn memory_size(&self) -> usize {
        let values: usize = self.values.iter().map(|value| size_of_val(value) + value.heap_size()).sum();
        size_of::<Self>() + self.key.len() + values + self.payload.heap_size() + self.holes.heap_size()
    }
}

impl Ord for Leader {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for Leader {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Leader {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Leader {}
