//! `$median` and `$percentile`, which keep every number and so are exact.

use aggrow_document::column::Lists;
use aggrow_document::{Column, Value};

use super::{Accumulator, Groups, States, collect_numbers, next_elements, with_doubles};
use crate::group::ordering::{group_offsets, sort_by_group};

pub struct Percentiles {
    fractions: Vec<f64>,
    /// Whether each result is an array, and not the one number of a median.
    is_array: bool,
    /// Whether MongoDB would use a t-digest, as it does in all but an expression.
    is_digest: bool,
    group_count: usize,
    owners: Vec<u32>,
    numbers: Vec<f64>,
}

impl Percentiles {
    pub fn new(fractions: Vec<f64>, is_array: bool, is_digest: bool) -> Self {
        Self { fractions, is_array, is_digest, group_count: 0, owners: Vec::new(), numbers: Vec::new() }
    }

    /// The percentile of `len` numbers, of which `nth` gives the one that has so many below it.
    #[inline]
    pub fn pick(fraction: f64, len: usize, is_digest: bool, nth: impl FnOnce(usize) -> f64) -> Value<'static> {
        match len {
            0 => Value::Null,
            _ if fraction.is_nan() => Value::Double(f64::NAN),
            // The maximum of MongoDB's digest starts at the least positive double.
            _ if fraction == 1.0 && is_digest => Value::Double(nth(len - 1).max(f64::MIN_POSITIVE)),
            _ => Value::Double(nth(((fraction * len as f64).ceil() as usize).clamp(1, len) - 1)),
        }
    }

    /// Cuts the results of one row after another into arrays.
    pub fn arrays(results: Column, width: usize) -> Column {
        Lists::new((0..=results.len() as u32).step_by(width).collect::<Vec<_>>(), results).into()
    }

    fn sorted_by_group(&self) -> (Vec<u32>, Vec<f64>) {
        let offsets = group_offsets(&self.owners, self.group_count);
        let numbers = sort_by_group(self.numbers.iter().copied(), &self.owners, &offsets);
        (offsets, numbers)
    }

    fn append(&mut self, groups: Groups, values: &Column) {
        self.group_count = groups.count;
        with_doubles(groups, values, |owners, numbers| {
            for (&owner, &number) in owners.iter().zip(numbers).filter(|(_, number)| !number.is_nan()) {
                self.owners.push(owner);
                self.numbers.push(number);
            }
        });
    }
}

impl Accumulator for Percentiles {
    fn update(&mut self, groups: Groups, inputs: &[Column], _: u64) {
        self.append(groups, &inputs[0]);
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let (owners, numbers) = next_elements(groups, states);
        self.append(Groups { of_rows: &owners, ..groups }, &numbers);
    }

    fn into_states(self: Box<Self>) -> Vec<Column> {
        let (offsets, numbers) = self.sorted_by_group();
        vec![Lists::new(offsets, Column::doubles(numbers)).into()]
    }

    fn finish(self: Box<Self>) -> Vec<Column> {
        let (offsets, mut numbers) = self.sorted_by_group();
        let mut results = Vec::with_capacity(self.group_count * self.fractions.len());
        for pair in offsets.windows(2) {
            let numbers = &mut numbers[pair[0] as usize..pair[1] as usize];
            // A selection takes a pass or two, so a sort is cheaper than many.
            let is_sorted = self.fractions.len() > numbers.len().max(1).ilog2() as usize;
            if is_sorted {
                numbers.sort_unstable_by(f64::total_cmp);
            }
            results.extend(self.fractions.iter().map(|&fraction| {
                Self::pick(fraction, numbers.len(), self.is_digest, |rank| {
                    if is_sorted { numbers[rank] } else { *numbers.select_nth_unstable_by(rank, f64::total_cmp).1 }
                })
            }));
        }
        let results = collect_numbers(results.into_iter());
        vec![if self.is_array { Self::arrays(results, self.fractions.len()) } else { results }]
    }

    fn memory_size(&self) -> usize {
        4 * self.owners.capacity() + 8 * self.numbers.capacity()
    }
}
