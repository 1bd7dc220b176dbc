//! Rules out, as they arrive, most of the rows that cannot be among the first few of their group.

use aggrow_document::Column;
use aggrow_document::column::{Mask, rows_of};

use super::accumulators::Groups;

/// The lowest abbreviations of each group so far, in order.
pub struct Cutoffs {
    places: usize,
    /// Whether equal abbreviations take only one place.
    is_dense: bool,
    lowest: Vec<u64>,
}

impl Cutoffs {
    /// More places would cost more to keep in order than they save.
    pub const MAX_PLACES: usize = 32;

    pub fn new(places: usize, is_dense: bool) -> Self {
        Self { places, is_dense, lowest: Vec::new() }
    }

    pub fn places(&self) -> usize {
        self.places
    }

    /// Takes in the rows' abbreviations, and gives the rows that may still have one of the places.
    pub fn admit(&mut self, groups: Groups, abbreviations: &[u64]) -> Vec<u32> {
        self.lowest.resize(groups.count * self.places, u64::MAX);
        // Most rows fail against the cutoffs as they were, in a loop that has no branch.
        let mut rows = rows_of(&self.reach(groups.of_rows, abbreviations));
        for &row in &rows {
            let lowest = &mut self.lowest[groups.of_rows[row as usize] as usize * self.places..][..self.places];
            let mut carried = abbreviations[row as usize];
            if !(self.is_dense && lowest.contains(&carried)) {
                lowest.iter_mut().for_each(|kept| (*kept, carried) = (carried.min(*kept), carried.max(*kept)));
            }
        }
        rows.retain(|&row| abbreviations[row as usize] <= self.cutoff(groups.of_rows[row as usize]));
        rows
    }

    #[inline]
    pub fn cutoff(&self, group: u32) -> u64 {
        self.lowest[(group as usize + 1) * self.places - 1]
    }

    fn reach(&self, groups: &[u32], abbreviations: &[u64]) -> Mask {
        let reached: Vec<bool> = groups
            .iter()
            .zip(abbreviations)
            .map(|(&group, &abbreviation)| abbreviation <= self.cutoff(group))
            .collect();
        Column::pack(&reached, |reached| reached)
    }

    pub fn memory_size(&self) -> usize {
        8 * self.lowest.capacity()
    }
}
