//! Groups with their accumulators' states.

use aggrow_document::Column;

use super::Grouping;
use super::accumulators::{self, Accumulator, Groups, read_words, words_column};
use super::index::Index;

/// Takes rows in the order of their ordinals, and then other tables' states in any order.
pub struct Table<'a> {
    grouping: &'a Grouping,
    index: Index,
    accumulators: Vec<Box<dyn Accumulator>>,
}

impl<'a> Table<'a> {
    /// A table with room for `capacity` groups before it has to grow.
    pub fn new(grouping: &'a Grouping, capacity: usize) -> Self {
        let accumulators =
            grouping.aggregates.iter().map(|aggregate| accumulators::create(aggregate, grouping.order.as_ref()));
        Self { grouping, index: Index::new(grouping.key_count(), capacity), accumulators: accumulators.collect() }
    }

    pub fn group_count(&self) -> usize {
        self.index.len()
    }

    /// Adds rows from [`Grouping::evaluate`] that have consecutive ordinals.
    pub fn update(&mut self, columns: &[Column], first_ordinal: u64) {
        let (keys, rest) = columns.split_at(self.grouping.key_count());
        let (arguments, sort_keys) = rest.split_at(self.accumulators.len());
        let groups = Groups { of_rows: &self.index.assign(keys, first_ordinal), count: self.index.len() };
        for (accumulator, argument) in self.accumulators.iter_mut().zip(arguments) {
            accumulator.update(groups, argument, sort_keys, first_ordinal);
        }
    }

    /// Adds rows from [`Table::into_states`].
    pub fn merge(&mut self, states: &[Column]) {
        let (keys, rest) = states.split_at(self.grouping.key_count());
        let groups = Groups { of_rows: &self.index.merge(keys, &read_words(&rest[0])), count: self.index.len() };
        let mut states = rest[1..].iter();
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.merge(groups, &mut states));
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
        columns.extend(self.accumulators.into_iter().flat_map(|accumulator| accumulator.into_states()));
        columns
    }

    /// A document for each group.
    pub fn finish(self) -> Column {
        if self.group_count() == 0 {
            return Column::missing(0);
        }
        let results = self.accumulators.into_iter().map(|accumulator| accumulator.finish()).collect();
        self.grouping.assemble(self.index.finish().0, results)
    }

    pub fn memory_size(&self) -> usize {
        self.index.memory_size() + self.accumulators.iter().map(|accumulator| accumulator.memory_size()).sum::<usize>()
    }
}
