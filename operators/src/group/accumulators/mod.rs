//! Accumulators, each holding the state of every group in flat buffers.

mod best;
mod champions;
mod count;
mod deviation;
mod extreme;
mod leaders;
mod merge;
mod percentiles;
mod push;
mod ranking;
mod set;
mod sum;
mod total;

use aggrow_document::column::{Data, Lists, Mask, ScalarBuffer, rows_of};
use aggrow_document::{Column, Kind, Value};
pub use best::Best;
pub use count::Count;
pub use deviation::{Deviation, Moments};
pub use extreme::Extreme;
pub use leaders::Leaders;
pub use merge::Merge;
pub use percentiles::Percentiles;
pub use push::Push;
pub use ranking::Ranking;
pub use set::Set;
pub use sum::Sum;
pub use total::{Doubles, Total};

#[derive(Clone, Copy)]
pub struct Groups<'a> {
    pub of_rows: &'a [u32],
    /// How many groups there are so far.
    pub count: usize,
}

/// The columns of a table's states, from which each accumulator takes its own.
pub type States<'a> = std::slice::Iter<'a, Column>;

pub trait Accumulator: Send {
    /// Adds rows with consecutive ordinals.
    fn update(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64);

    fn merge(&mut self, groups: Groups, states: &mut States);

    fn into_states(self: Box<Self>) -> Vec<Column>;

    /// A column for each field that it computes.
    fn finish(self: Box<Self>) -> Vec<Column>;

    fn memory_size(&self) -> usize;
}

fn next_state<'a>(states: &mut States<'a>) -> &'a Column {
    states.next().expect("states come from a table of the same grouping")
}

/// The elements of a state that has a list for each group, with the group of each.
fn next_elements(groups: Groups, states: &mut States) -> (Vec<u32>, Column) {
    let lists = lists_of(next_state(states));
    let mut owners = Vec::with_capacity(lists.elements().len());
    lists.offsets()[1..].iter().zip(groups.of_rows).for_each(|(&end, &group)| owners.resize(end as usize, group));
    (owners, lists.elements().clone())
}

pub(super) fn words_column(words: Vec<u64>) -> Column {
    Column::longs(ScalarBuffer::from(words).into_inner())
}

/// Zero where a row has no integer.
pub(crate) fn read_words(column: &Column) -> ScalarBuffer<u64> {
    match (column.data(), column.gaps()) {
        (Data::Long(numbers), None) => numbers.inner().clone().into(),
        _ => column.map_to_words(|value| value.as_integer().unwrap_or_default() as u64).into(),
    }
}

/// Each number as a double, and anything else as zero.
pub fn read_doubles(column: &Column) -> ScalarBuffer<f64> {
    match (column.data(), column.gaps()) {
        (Data::Double(numbers), None) => numbers.clone(),
        _ => {
            let bits = column.outline().map_to_words(|value| value.as_f64().unwrap_or_default().to_bits());
            ScalarBuffer::from(bits).into_inner().into()
        }
    }
}

/// Gives `take` the groups of the rows that hold numbers, and those numbers.
fn with_doubles(groups: Groups, column: &Column, take: impl FnOnce(&[u32], &[f64])) {
    let numeric = column.has_kind(Kind::is_number);
    if numeric.has_false() {
        take(&owners_of(&rows_of(&numeric), groups), &read_doubles(&column.filter(&numeric)));
    } else {
        take(groups.of_rows, &read_doubles(column));
    }
}

/// Collects values that are most often all doubles or all ints, without encoding them if they are.
#[inline]
pub fn collect_numbers<'a>(mut values: impl Iterator<Item = Value<'a>>) -> Column {
    #[inline(always)]
    fn collect<'a, T: Copy>(
        mut values: impl Iterator<Item = Value<'a>>,
        first: T,
        read: impl Fn(Value) -> Option<T>,
        wrap: fn(T) -> Value<'a>,
        column: fn(Vec<T>) -> Column,
    ) -> Column {
        let mut numbers = Vec::with_capacity(values.size_hint().0 + 1);
        numbers.push(first);
        while let Some(value) = values.next() {
            match read(value) {
                Some(number) => numbers.push(number),
                None => return numbers.into_iter().map(wrap).chain([value]).chain(values).collect(),
            }
        }
        column(numbers)
    }
    let double = |value: Value| if let Value::Double(number) = value { Some(number) } else { None };
    let int = |value: Value| if let Value::Int(number) = value { Some(number) } else { None };
    match values.next() {
        Some(Value::Double(first)) => collect(values, first, double, Value::Double, Column::doubles),
        Some(Value::Int(first)) => collect(values, first, int, Value::Int, Column::ints),
        first => first.into_iter().chain(values).collect(),
    }
}

fn owners_of(rows: &[u32], groups: Groups) -> Vec<u32> {
    rows.iter().map(|&row| groups.of_rows[row as usize]).collect()
}

/// The values that a collecting accumulator takes from a batch.
struct Intake {
    values: Column,
    /// The row that each came from, unless there is one value for each row.
    rows: Option<Vec<u32>>,
}

impl Intake {
    /// The elements of the arrays, or else the values that are not missing.
    fn new(column: &Column, takes_elements: bool) -> Self {
        if takes_elements {
            let lists = lists_of(column);
            return Self { values: lists.elements().clone(), rows: Some(lists.parents()) };
        }
        let present: Mask = column.has_kind(|kind| kind != Kind::Missing);
        Self { values: column.filter(&present), rows: present.has_false().then(|| rows_of(&present)) }
    }

    fn append_owners(&self, groups: Groups, owners: &mut Vec<u32>) {
        match &self.rows {
            Some(rows) => owners.extend(rows.iter().map(|&row| groups.of_rows[row as usize])),
            None => owners.extend_from_slice(groups.of_rows),
        }
    }

    fn append_ordinals(&self, first: u64, ordinals: &mut Vec<u64>) {
        match &self.rows {
            Some(rows) => ordinals.extend(rows.iter().map(|&row| first + u64::from(row))),
            None => ordinals.extend(first..first + self.values.len() as u64),
        }
    }
}

/// The arrays of the column, with an empty list for any other value.
pub fn lists_of(column: &Column) -> Lists {
    column.arrays().unwrap_or_else(|| Lists::new(vec![0; column.len() + 1], Column::missing(0)))
}

/// Values with the ordinal of each, as a pair of states.
fn lists_with_ordinals(values: Lists, ordinals: Vec<u64>) -> Vec<Column> {
    let ordinals = values.with_elements(words_column(ordinals));
    vec![values.into(), ordinals.into()]
}
