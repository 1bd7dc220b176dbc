//! The first few documents in a sort order, found without sorting the rest.

use std::cell::LazyCell;
use std::collections::BinaryHeap;

use aggrow_document::column::rows_of;
use aggrow_document::{Bounds, Column, Kind, OwnedValue, Value, sort_key};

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
        let mut rows = rows_of(&Column::pack(&abbreviations, |abbreviation| abbreviation <= cutoff));
        if rows.len() > self.limit {
            let (_, &mut last, _) = rows.select_nth_unstable_by_key(self.limit - 1, |&row| abbreviations[row as usize]);
            rows.retain(|&row| abbreviations[row as usize] <= abbreviations[last as usize]);
        }
        let keys: Vec<_> = keys.iter().map(|column| column.take(&rows).values()).collect();
        let (mut key, split) = (Vec::new(), LazyCell::new(|| payloads.split_holes()));
        for (candidate, row) in rows.into_iter().enumerate() {
            key.clear();
            self.order.append_key(&mut key, &keys, candidate, first_ordinal + u64::from(row));
            if self.last().is_none_or(|last| key < last.key) {
                let [payload, holes] = split.each_ref().map(|column| column.owned(row as usize));
                self.admit(Leader { key: key.clone(), abbreviation: abbreviations[row as usize], payload, holes });
            }
        }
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
        size_of::<Self>() + self.key.len() + self.payload.heap_size() + self.holes.heap_size()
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
