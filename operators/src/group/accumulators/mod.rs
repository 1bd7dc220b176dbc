//! Accumulators, each holding the state of every group in flat buffers.

mod best;
mod count;
mod push;
mod set;
mod sum;

use aggrow_document::column::{Data, Lists, Mask, ScalarBuffer, rows_of};
use aggrow_document::{Column, Need, Value};

use super::Aggregate;
use crate::sort::SortOrder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
    Push,
    AddToSet,
}

impl Function {
    pub const ALL: [Self; 8] =
        [Self::Sum, Self::Avg, Self::Min, Self::Max, Self::First, Self::Last, Self::Push, Self::AddToSet];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "$sum",
            Self::Avg => "$avg",
            Self::Min => "$min",
            Self::Max => "$max",
            Self::First => "$first",
            Self::Last => "$last",
            Self::Push => "$push",
            Self::AddToSet => "$addToSet",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Groups<'a> {
    pub of_rows: &'a [u32],
    /// How many groups there are so far.
    pub count: usize,
}

/// The columns of a table's states, from which each accumulator takes its own.
pub type States<'a> = std::slice::Iter<'a, Column>;

pub trait Accumulator: Send {
    /// Adds rows with consecutive ordinals. There are sort keys if the grouping has absorbed a sort.
    fn update(&mut self, groups: Groups, argument: &Column, sort_keys: &[Column], first_ordinal: u64);

    fn merge(&mut self, groups: Groups, states: &mut States);

    fn into_states(self: Box<Self>) -> Vec<Column>;

    fn finish(self: Box<Self>) -> Column;

    fn memory_size(&self) -> usize;
}

pub(super) fn create(aggregate: &Aggregate, order: Option<&SortOrder>) -> Box<dyn Accumulator> {
    match (aggregate.function, aggregate.argument.as_constant()) {
        (Function::Sum, Some(Value::Int(step))) => Box::new(count::Count::new(step)),
        (Function::Sum, _) => Box::new(sum::Sum::total()),
        (Function::Avg, _) => Box::new(sum::Sum::mean()),
        (Function::Min, _) => Box::new(best::Best::extreme(false)),
        (Function::Max, _) => Box::new(best::Best::extreme(true)),
        (Function::First, _) => Box::new(best::Best::end(order, false)),
        (Function::Last, _) => Box::new(best::Best::end(order, true)),
        (Function::Push, _) => Box::new(push::Push::default()),
        (Function::AddToSet, _) => Box::new(set::Set::new(aggregate.need != Need::Length)),
    }
}

fn next_state<'a>(states: &mut States<'a>) -> &'a Column {
    states.next().expect("states come from a table of the same grouping")
}

/// The elements of a state that has a list for each group, with the group of each.
fn next_elements(groups: Groups, states: &mut States) -> (Vec<u32>, Column) {
    let lists = next_state(states).arrays().expect("this state is a list for each group");
    let mut owners = Vec::with_capacity(lists.elements().len());
    lists.offsets()[1..].iter().zip(groups.of_rows).for_each(|(&end, &group)| owners.resize(end as usize, group));
    (owners, lists.elements().clone())
}

pub(super) fn words_column(words: Vec<u64>) -> Column {
    Column::longs(ScalarBuffer::from(words).into_inner())
}

pub(super) fn read_words(column: &Column) -> ScalarBuffer<u64> {
    match column.data() {
        Data::Long(numbers) => numbers.inner().clone().into(),
        _ => column.map_to_words(|value| value.as_integer().unwrap_or_default() as u64).into(),
    }
}

/// Drops the unmarked rows, and gives the groups and the ordinals of the others.
fn keep(marked: &Mask, groups: Groups, first_ordinal: u64) -> (Vec<u32>, impl Iterator<Item = u64> + use<>) {
    let rows = rows_of(marked);
    (
        rows.iter().map(|&row| groups.of_rows[row as usize]).collect(),
        rows.into_iter().map(move |row| first_ordinal + u64::from(row)),
    )
}

/// Where each group's items start once they are sorted by group, and then the number of items.
fn group_offsets(owners: &[u32], group_count: usize) -> Vec<u32> {
    let mut offsets = vec![0u32; group_count + 1];
    owners.iter().for_each(|&group| offsets[group as usize + 1] += 1);
    (0..group_count).for_each(|group| offsets[group + 1] += offsets[group]);
    offsets
}

/// A stable counting sort.
fn sort_by_group<T: Copy + Default>(items: impl Iterator<Item = T>, owners: &[u32], offsets: &[u32]) -> Vec<T> {
    let (mut sorted, mut next) = (vec![T::default(); owners.len()], offsets.to_vec());
    for (item, &group) in items.zip(owners) {
        sorted[next[group as usize] as usize] = item;
        next[group as usize] += 1;
    }
    sorted
}

/// Values with the ordinal of each, as a pair of states.
fn lists_with_ordinals(values: Lists, ordinals: Vec<u64>) -> Vec<Column> {
    let ordinals = values.with_elements(words_column(ordinals));
    vec![values.into(), ordinals.into()]
}
