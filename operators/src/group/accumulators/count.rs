//! `$sum` of a constant int, which only has to count.

use aggrow_document::Column;

use super::total::integer_total;
use super::{Accumulator, Groups, States, collect_numbers, next_state, read_words, words_column};
use crate::group::ordering::count_each;

pub struct Count {
    step: i32,
    counts: Vec<u64>,
}

impl Count {
    pub fn new(step: i32) -> Self {
        Self { step, counts: Vec::new() }
    }
}

impl Accumulator for Count {
    fn update(&mut self, groups: Groups, _: &[Column], _: u64) {
        self.counts.resize(groups.count, 0);
        count_each(groups.of_rows, &mut self.counts);
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        self.counts.resize(groups.count, 0);
        let counts = read_words(next_state(states));
        groups.of_rows.iter().zip(&counts).for_each(|(&group, count)| self.counts[group as usize] += count);
    }

    fn into_states(self: Box<Self>) -> Vec<Column> {
        vec![words_column(self.counts)]
    }

    fn finish(self: Box<Self>) -> Vec<Column> {
        let totals = self.counts.iter().map(|&count| integer_total(i128::from(count) * i128::from(self.step), false));
        vec![collect_numbers(totals)]
    }

    fn memory_size(&self) -> usize {
        8 * self.counts.capacity()
    }
}
