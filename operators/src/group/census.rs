//! Finishes groups whose sets are only counted, without ever holding all of a set.

use aggrow_document::column::Lists;
use aggrow_document::{Column, Need, Result, Value};

use super::accumulation::Function;
use super::accumulators::{Accumulator, Groups, Set, lists_of, read_words};
use super::{Aggregate, Grouping, Table, canonical};

/// A table that hands the members of counted sets back, and takes them again one share at a time.
pub struct Census<'a> {
    grouping: &'a Grouping,
    table: Table<'a>,
    /// The positions of the counted sets among the aggregates.
    sets: Vec<usize>,
    /// The size of each set of each group.
    counts: Vec<u32>,
}

impl Aggregate {
    pub(super) fn is_counted_set(&self) -> bool {
        matches!(self.call.function, Function::AddToSet | Function::SetUnion) && self.need == Need::Length
    }
}

impl Grouping {
    pub fn counts_sets(&self) -> bool {
        !self.suspends && self.aggregates.iter().any(Aggregate::is_counted_set)
    }
}

impl<'a> Census<'a> {
    pub fn new(grouping: &'a Grouping) -> Self {
        let sets = (0..grouping.aggregates.len()).filter(|&set| grouping.aggregates[set].is_counted_set()).collect();
        Self { grouping, table: Table::new(grouping, 0), sets, counts: Vec::new() }
    }

    /// Adds a table's states. Returns batches of members with their owners, and which of 256 shares each belongs to.
    pub fn merge(&mut self, states: &[Column]) -> Vec<([Column; 2], Vec<u8>)> {
        let (groups, sets) = self.table.merge_without_counted(states);
        let batch = |(set, members): (usize, &Column)| {
            let lists = lists_of(members);
            let owner = |&row: &u32| (groups[row as usize] as usize * self.sets.len() + set) as i32;
            let owners = Column::ints(lists.parents().iter().map(owner).collect::<Vec<_>>());
            let shares = canonical::partition(&[self.grouping.collation.keys(lists.elements())], 0);
            ([owners, lists.elements().clone()], shares)
        };
        sets.into_iter().enumerate().map(batch).collect()
    }

    /// Takes all the batches of one share, after the last states.
    pub fn count(&mut self, batches: impl Iterator<Item = Result<Vec<Column>>>) -> Result<()> {
        self.counts.resize(self.table.group_count() * self.sets.len(), 0);
        let mut set = Box::new(Set::new(false, false, &self.grouping.collation));
        for batch in batches {
            let batch = batch?;
            let owners: Vec<u32> = read_words(&batch[0]).iter().map(|&owner| owner as u32).collect();
            set.update(Groups { of_rows: &owners, count: self.counts.len() }, &batch[1..], 0);
        }
        let distinct = lists_of(&set.finish()[0]);
        self.counts.iter_mut().zip(distinct.ranges()).for_each(|(count, members)| *count += members.len() as u32);
        Ok(())
    }

    /// A document for each group.
    pub fn finish(mut self) -> Result<Column> {
        self.counts.resize(self.table.group_count() * self.sets.len(), 0);
        let (keys, mut results) = self.table.finish_apart()?;
        for (set, &position) in self.sets.iter().enumerate() {
            let mut offsets = vec![0];
            self.counts[set..]
                .iter()
                .step_by(self.sets.len())
                .for_each(|count| offsets.push(offsets[offsets.len() - 1] + count));
            let members = Column::constant(Value::Null, offsets[offsets.len() - 1] as usize);
            results[position] = Lists::new(offsets, members).into();
        }
        Ok(self.grouping.assemble(&keys, results))
    }

    pub fn memory_size(&self) -> usize {
        self.table.memory_size()
    }
}
