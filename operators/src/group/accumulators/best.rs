//! `$min`, `$max`, `$first` and `$last`: each keeps, for each group, the row that comes first in some order.

use aggrow_document::{Column, Kind, OwnedValue, Value};

use super::{Accumulator, Groups, States, next_state, read_words, words_column};
use crate::sort::{SortOrder, abbreviate, compare_keys};

const NO_ROW: u64 = u64::MAX;

pub struct Best {
    /// A direction for each key.
    descending: Vec<bool>,
    /// The argument is itself the only key, and rows in which it is null do not count.
    is_extreme: bool,
    later_row_wins_tie: bool,
    /// For each group, the lowest abbreviation so far. Only the few rows that reach it need a closer look.
    bounds: Vec<u64>,
    ordinals: Vec<u64>,
    /// The best row of each group: its keys and then, unless it is the key, the argument.
    rows: Vec<OwnedValue>,
    heap_bytes: usize,
}

impl Best {
    fn new(descending: Vec<bool>, is_extreme: bool, later_row_wins_tie: bool) -> Self {
        Self {
            descending,
            is_extreme,
            later_row_wins_tie,
            bounds: Vec::new(),
            ordinals: Vec::new(),
            rows: Vec::new(),
            heap_bytes: 0,
        }
    }

    pub fn extreme(is_max: bool) -> Self {
        Self::new(vec![is_max], true, false)
    }

    /// The first or last row, by `order` and then by ordinal.
    pub fn end(order: Option<&SortOrder>, is_last: bool) -> Self {
        let directions = order.map(SortOrder::directions).unwrap_or_default();
        Self::new(directions.into_iter().map(|descending| descending != is_last).collect(), false, is_last)
    }

    fn width(&self) -> usize {
        self.descending.len() + usize::from(!self.is_extreme)
    }

    fn offer(&mut self, groups: Groups, columns: &[Column], ordinal: impl Fn(usize) -> u64) {
        let width = self.width();
        self.bounds.resize(groups.count, u64::MAX);
        self.ordinals.resize(groups.count, NO_ROW);
        self.rows.resize(groups.count * width, Value::Null.into());
        let contenders = self.contenders(groups, columns, &ordinal);
        let values: Vec<_> = columns.iter().map(|column| column.take(&contenders).values()).collect();
        for (contender, &row) in contenders.iter().enumerate() {
            let (group, ordinal) = (groups.of_rows[row as usize] as usize, ordinal(row as usize));
            let (best, offered) =
                (&mut self.rows[group * width..][..width], values.iter().map(|values| values.get(contender)));
            let by_ordinal = if self.later_row_wins_tie {
                self.ordinals[group].cmp(&ordinal)
            } else {
                ordinal.cmp(&self.ordinals[group])
            };
            let order =
                || compare_keys(offered.clone(), best.iter().map(OwnedValue::get), &self.descending).then(by_ordinal);
            if self.ordinals[group] == NO_ROW || order().is_lt() {
                self.ordinals[group] = ordinal;
                for (best, offered) in best.iter_mut().zip(offered) {
                    self.heap_bytes -= best.heap_size();
                    *best = offered.or_null().into();
                    self.heap_bytes += best.heap_size();
                }
            }
        }
    }

    /// Lowers the bounds, and gives the rows that reach theirs.
    fn contenders(&mut self, groups: Groups, columns: &[Column], ordinal: impl Fn(usize) -> u64) -> Vec<u32> {
        let flip = if self.later_row_wins_tie { u64::MAX } else { 0 };
        let mut abbreviations = match self.descending.first() {
            Some(&descending) => abbreviate(&columns[0], descending),
            None => (0..groups.of_rows.len()).map(|row| ordinal(row) ^ flip).collect(),
        };
        let ignored = self.is_extreme.then(|| columns[0].has_kind(Kind::is_nullish));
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
        self.rows.iter().skip(index).step_by(self.width()).map(OwnedValue::get).collect()
    }
}

impl Accumulator for Best {
    fn update(&mut self, groups: Groups, argument: &Column, sort_keys: &[Column], first_ordinal: u64) {
        let keys = if self.is_extreme { &[] } else { sort_keys };
        let columns: Vec<Column> = keys.iter().chain([argument]).cloned().collect();
        self.offer(groups, &columns, |row| first_ordinal + row as u64);
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let ordinals = read_words(next_state(states));
        let columns: Vec<Column> = states.take(self.width()).cloned().collect();
        self.offer(groups, &columns, |row| ordinals[row]);
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let ordinals = words_column(std::mem::take(&mut self.ordinals));
        std::iter::once(ordinals).chain((0..self.width()).map(|index| self.column(index))).collect()
    }

    fn finish(self: Box<Self>) -> Column {
        self.column(self.width() - 1)
    }

    fn memory_size(&self) -> usize {
        8 * (self.bounds.capacity() + self.ordinals.capacity())
            + size_of::<OwnedValue>() * self.rows.capacity()
            + self.heap_bytes
    }
}
