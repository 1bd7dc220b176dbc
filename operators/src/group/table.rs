//! Groups with their accumulators' states.

use aggrow_document::{Column, Result};

use super::accumulation::Function;
use super::accumulators::{Accumulator, Groups, read_words, words_column};
use super::index::Index;
use super::team::{Member, Team};
use super::{Aggregate, Grouping};
use crate::expression::Scope;

/// Takes rows in the order of their ordinals, and then other tables' states in any order.
pub struct Table<'a> {
    grouping: &'a Grouping,
    key_count: usize,
    index: Index,
    /// Each with its function, and the number of columns that it takes.
    accumulators: Vec<(Box<dyn Accumulator>, Function, usize)>,
    only_counts: bool,
}

impl<'a> Table<'a> {
    /// A table with room for `capacity` groups before it has to grow.
    pub fn new(grouping: &'a Grouping, capacity: usize) -> Self {
        Self::with_key_count(grouping, grouping.keys.len(), capacity)
    }

    /// A table that may have more keys than `_id` has.
    pub(super) fn with_key_count(grouping: &'a Grouping, key_count: usize, capacity: usize) -> Self {
        let teams = Team::all(grouping);
        let accumulators = teams.iter().map(|team| (team.accumulator(), team.function, team.width())).collect();
        let only_counts = teams.iter().all(|team| team.step().is_some());
        Self {
            grouping,
            key_count,
            index: Index::new(key_count, capacity, &grouping.collation),
            accumulators,
            only_counts,
        }
    }

    pub fn group_count(&self) -> usize {
        self.index.len()
    }

    /// Adds rows from [`Grouping::evaluate`] that have consecutive ordinals.
    pub fn update(&mut self, columns: &[Column], first_ordinal: u64) {
        if self.grouping.resumes {
            self.merge(columns);
        } else if self.only_counts
            && let Some((of_rows, counts)) = self.index.tally(&columns[..self.key_count])
        {
            let (groups, counts) = (Groups { of_rows: &of_rows, count: self.index.len() }, [words_column(counts)]);
            self.accumulators.iter_mut().for_each(|(count, ..)| count.merge(groups, &mut counts.iter()));
        } else {
            self.update_some(columns, first_ordinal, |_| true);
        }
    }

    /// Like [`Table::update`] for the chosen functions alone.
    pub(crate) fn update_some(&mut self, columns: &[Column], first_ordinal: u64, is_chosen: fn(Function) -> bool) {
        let (keys, mut rest) = columns.split_at(self.key_count);
        let groups = Groups { of_rows: &self.index.assign(keys, first_ordinal), count: self.index.len() };
        for (accumulator, function, width) in &mut self.accumulators {
            if is_chosen(*function) {
                accumulator.update(groups, &rest[..*width], first_ordinal);
            }
            rest = &rest[*width..];
        }
    }

    /// Adds rows from [`Table::into_states`].
    pub fn merge(&mut self, states: &[Column]) {
        self.merge_some(states, |_| false);
    }

    /// Like [`Table::merge`], but gives back each row's group and the states of the sets that are only counted.
    pub(super) fn merge_without_counted<'s>(&mut self, states: &'s [Column]) -> (Vec<u32>, Vec<&'s Column>) {
        let teams = Team::all(self.grouping);
        self.merge_some(states, |team| teams[team].lead().is_some_and(Aggregate::is_counted_set))
    }

    /// An accumulator that is left out must have a state of one column.
    fn merge_some<'s>(
        &mut self,
        states: &'s [Column],
        is_left_out: impl Fn(usize) -> bool,
    ) -> (Vec<u32>, Vec<&'s Column>) {
        let (keys, rest) = states.split_at(self.key_count);
        let (of_rows, mut left_out) = (self.index.merge(keys, &read_words(&rest[0])), Vec::new());
        let (groups, mut states) = (Groups { of_rows: &of_rows, count: self.index.len() }, rest[1..].iter());
        for (team, (accumulator, ..)) in self.accumulators.iter_mut().enumerate() {
            if is_left_out(team) { left_out.extend(states.next()) } else { accumulator.merge(groups, &mut states) }
        }
        (of_rows, left_out)
    }

    #[must_use]
    pub fn absorb(mut self, other: Self) -> Self {
        self.merge(&other.into_states());
        self
    }

    /// A row for each group: its keys, and then what another table needs to carry on.
    pub fn into_states(self) -> Vec<Column> {
        let (mut columns, first_ordinals) = self.index.finish();
        columns.push(words_column(first_ordinals));
        columns.extend(self.accumulators.into_iter().flat_map(|(accumulator, ..)| accumulator.into_states()));
        columns
    }

    /// A document for each group.
    pub fn finish(self) -> Result<Column> {
        let grouping = self.grouping;
        if self.group_count() == 0 {
            return Ok(Column::missing(0));
        }
        if grouping.suspends {
            return Ok(super::rollup::pack(self.into_states()));
        }
        let (keys, results) = self.finish_apart()?;
        Ok(grouping.assemble(&keys, results))
    }

    /// A column for each key, and one for each accumulator.
    pub(super) fn finish_apart(self) -> Result<(Vec<Column>, Vec<Column>)> {
        let mut keys = self.index.finish().0;
        let mut results = vec![Column::missing(0); self.grouping.aggregates.len()];
        for (team, (accumulator, ..)) in Team::all(self.grouping).into_iter().zip(self.accumulators) {
            for (member, column) in team.members.into_iter().zip(accumulator.finish()) {
                match member {
                    Member::Key(position) => keys[position] = column,
                    Member::Aggregate(position) => results[position] = column,
                }
            }
        }
        for (Aggregate { name, call, .. }, result) in self.grouping.aggregates.iter().zip(&mut results) {
            if self.grouping.defers && call.is_lazy() {
                let evaluate =
                    |documents: &Column| call.values(&Scope::new(documents)).map_err(|error| error.in_field(name));
                *result = match result.arrays() {
                    Some(lists) => lists.with_elements(evaluate(lists.elements())?).into(),
                    None => evaluate(result)?,
                };
            }
        }
        Ok((keys, results))
    }

    /// Like [`Table::finish`] for groups whose one key is an int, with each key standing for a row of `ids`.
    pub(crate) fn finish_numbered(self, ids: &Column) -> Result<Column> {
        let grouping = self.grouping;
        let (keys, results) = self.finish_apart()?;
        let mut groups = vec![0; ids.len()];
        read_words(&keys[0]).iter().zip(0..).for_each(|(&number, group)| groups[number as usize] = group);
        Ok(grouping.assemble(std::slice::from_ref(ids), results.iter().map(|result| result.take(&groups)).collect()))
    }

    pub fn memory_size(&self) -> usize {
        let states = self.accumulators.iter().map(|(accumulator, ..)| accumulator.memory_size());
        self.index.memory_size() + states.sum::<usize>()
    }
}
