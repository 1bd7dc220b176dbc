//! `$first`, `$min`, `$top` and their kin: each keeps, for each group, the row that leads.

use aggrow_document::{Column, Kind};

use super::champions::Champions;
use super::{Accumulator, Groups, Ranking, States, next_state, read_words, words_column};
use crate::sort::compare_keys;

const NO_ROW: u64 = u64::MAX;

pub struct Best {
    ranking: Ranking,
    width: usize,
    /// For each group, the lowest abbreviation so far. Only the few rows that reach it need a closer look.
    bounds: Vec<u64>,
    ordinals: Vec<u64>,
    /// The best row of each group: its keys, and then the values unless the first key is the only one.
    rows: Champions,
}

impl Best {
    pub fn new(ranking: Ranking, width: usize) -> Self {
        let rows = Champions::new(width, ranking.descending.len());
        Self { ranking, width, bounds: Vec::new(), ordinals: Vec::new(), rows }
    }

    fn offer(&mut self, groups: Groups, columns: &[Column], ordinal: impl Fn(usize) -> u64) {
        self.bounds.resize(groups.count, u64::MAX);
        self.ordinals.resize(groups.count, NO_ROW);
        let contenders = self.contenders(groups, columns, &ordinal);
        self.rows.offer(groups, columns, &contenders, |row, offered, best| {
            let (held, ordinal) = (&mut self.ordinals[groups.of_rows[row as usize] as usize], ordinal(row as usize));
            let by_ordinal = if self.ranking.later_row_wins_tie() { (*held).cmp(&ordinal) } else { ordinal.cmp(held) };
            let wins = best.is_none_or(|best| {
                compare_keys(offered.iter(), best.iter(), &self.ranking.descending).then(by_ordinal).is_lt()
            });
            if wins {
                *held = ordinal;
            }
            wins
        });
    }

    /// Lowers the bounds, and gives the rows that reach theirs.
    fn contenders(&mut self, groups: Groups, columns: &[Column], ordinal: impl Fn(usize) -> u64) -> Vec<u32> {
        let mut abbreviations = self.ranking.abbreviations(columns, groups.of_rows.len(), ordinal);
        let ignored = self.ranking.criterion.is_extreme().then(|| columns[0].has_kind(Kind::is_nullish));
        ignored.iter().flat_map(|ignored| ignored.set_indices()).for_each(|row| abbreviations[row] = u64::MAX);
        let mut rows = Vec::new();
        for (row, (&group, &abbreviation)) in groups.of_rows.iter().zip(&abbreviations).enumerate() {
            let bound = &mut self.bounds[group as usize];
            if abbreviation <= *bound {
                *bound = abbreviation;
                rows.push(row as u32);
            }
        }
        let still_leads = |row: usize| abbreviations[row] == self.bounds[groups.of_rows[row] as usize];
        rows.retain(|&row| {
            still_leads(row as usize) && !ignored.as_ref().is_some_and(|ignored| ignored.value(row as usize))
        });
        rows
    }
}

impl Accumulator for Best {
    fn update(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64) {
        self.offer(groups, inputs, |row| first_ordinal + row as u64);
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let ordinals = read_words(next_state(states));
        let columns: Vec<Column> = states.take(self.width).cloned().collect();
        self.offer(groups, &columns, |row| ordinals[row]);
    }

    fn into_states(self: Box<Self>) -> Vec<Column> {
        std::iter::once(words_column(self.ordinals)).chain(self.rows.columns()).collect()
    }

    fn finish(self: Box<Self>) -> Vec<Column> {
        let keys = self.ranking.descending.len();
        self.rows.columns().split_off(if keys == self.width { 0 } else { keys })
    }

    fn memory_size(&self) -> usize {
        8 * (self.bounds.capacity() + self.ordinals.capacity()) + self.rows.memory_size()
    }
}
