//! `$first`, `$min`, `$top` and their kin: each keeps, for each group, the row that leads.

use aggrow_document::order::compare;
use aggrow_document::{Column, Kind, OwnedValue, Value};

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
    rows: Vec<OwnedValue>,
    heap_bytes: usize,
}

impl Best {
    pub fn new(ranking: Ranking, width: usize) -> Self {
        Self { ranking, width, bounds: Vec::new(), ordinals: Vec::new(), rows: Vec::new(), heap_bytes: 0 }
    }

    fn offer(&mut self, groups: Groups, columns: &[Column], ordinal: impl Fn(usize) -> u64) {
        let width = self.width;
        self.bounds.resize(groups.count, u64::MAX);
        self.ordinals.resize(groups.count, NO_ROW);
        self.rows.resize(groups.count * width, Value::Null.into());
        let contenders = self.contenders(groups, columns, &ordinal);
        let values: Vec<_> = columns.iter().map(|column| column.take(&contenders).values()).collect();
        for (contender, &row) in contenders.iter().enumerate() {
            let (group, ordinal) = (groups.of_rows[row as usize] as usize, ordinal(row as usize));
            let (best, offered) =
                (&mut self.rows[group * width..][..width], values.iter().map(|values| values.get(contender)));
            let by_ordinal = if self.ranking.later_row_wins_tie() {
                self.ordinals[group].cmp(&ordinal)
            } else {
                ordinal.cmp(&self.ordinals[group])
            };
            let by_keys = || match self.ranking.descending[..] {
                [false] => compare(values[0].get(contender), best[0].get()),
                [true] => compare(best[0].get(), values[0].get(contender)),
                ref descending => compare_keys(offered.clone(), best.iter().map(OwnedValue::get), descending),
            };
            if self.ordinals[group] == NO_ROW || by_keys().then(by_ordinal).is_lt() {
                self.ordinals[group] = ordinal;
                for (best, offered) in best.iter_mut().zip(offered) {
                    self.heap_bytes -= best.heap_size();
                    *best = offered.into();
                    self.heap_bytes += best.heap_size();
                }
            }
        }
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

    fn column(&self, index: usize) -> Column {
        self.rows.iter().skip(index).step_by(self.width).map(OwnedValue::get).collect()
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

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let ordinals = words_column(std::mem::take(&mut self.ordinals));
        std::iter::once(ordinals).chain((0..self.width).map(|index| self.column(index))).collect()
    }

    fn finish(self: Box<Self>) -> Vec<Column> {
        let keys = self.ranking.descending.len();
        (if keys == self.width { 0..1 } else { keys..self.width }).map(|index| self.column(index)).collect()
    }

    fn memory_size(&self) -> usize {
        8 * (self.bounds.capacity() + self.ordinals.capacity())
            + size_of::<OwnedValue>() * self.rows.capacity()
            + self.heap_bytes
    }
}
