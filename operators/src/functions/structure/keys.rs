//! Compares the elements of arrays, and finds the distinct ones.

use std::cmp::Ordering;

use aggrow_document::Column;
use aggrow_document::column::Values;
use aggrow_document::order::compare;

use super::lists::Arrays;
use crate::collation::Collation;
use crate::sort::abbreviate;

/// Values that are compared by their positions.
pub struct Keys {
    abbreviations: Vec<u64>,
    values: Values,
}

impl Keys {
    pub fn new(column: &Column, collation: &Collation) -> Self {
        let keys = collation.keys(column);
        Self { abbreviations: abbreviate(&keys, false), values: keys.values() }
    }

    #[inline]
    pub fn compare(&self, a: u32, b: u32) -> Ordering {
        self.compare_to(a, self, b)
    }

    #[inline]
    pub fn compare_to(&self, a: u32, others: &Self, b: u32) -> Ordering {
        let (a, b) = (a as usize, b as usize);
        self.abbreviations[a]
            .cmp(&others.abbreviations[b])
            .then_with(|| compare(self.values.get(a), others.values.get(b)))
    }
}

/// Each array's distinct elements in ascending order. Of equal elements, the first stands for all.
pub struct Sets<'a> {
    arrays: &'a Arrays,
    keys: &'a Keys,
    offsets: Vec<usize>,
    members: Vec<u32>,
}

impl<'a> Sets<'a> {
    pub fn new(arrays: &'a Arrays, keys: &'a Keys) -> Self {
        let (mut offsets, mut members, mut set) = (vec![0], Vec::with_capacity(arrays.elements().len()), Vec::new());
        for list in arrays.lists() {
            set.extend(list);
            sort_distinct(&mut set, keys);
            members.append(&mut set);
            offsets.push(members.len());
        }
        Self { arrays, keys, offsets, members }
    }

    #[inline]
    pub fn members(&self, row: usize) -> &[u32] {
        let list = self.arrays.list_of(row);
        &self.members[self.offsets[list]..self.offsets[list + 1]]
    }

    /// The member of the row's set that equals one of the `others`.
    #[inline]
    pub fn find(&self, row: usize, others: &Keys, wanted: u32) -> Option<u32> {
        let members = self.members(row);
        members.binary_search_by(|&member| self.keys.compare_to(member, others, wanted)).ok().map(|at| members[at])
    }
}

pub fn sort_distinct(elements: &mut Vec<u32>, keys: &Keys) {
    elements.sort_by(|&a, &b| keys.compare(a, b));
    elements.dedup_by(|a, b| keys.compare(*a, *b).is_eq());
}
