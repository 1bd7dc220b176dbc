//! The accumulators that compute on the numbers of frames, and percentiles among them.

use std::ops::Range;

use aggrow_document::Column;

use super::frames::{Frames, Slider};
use super::spreads::deviations;
use super::sums::sums;
use crate::group::accumulation::{Accumulation, Function};
use crate::group::accumulators::{Percentiles, collect_numbers, read_doubles};
use crate::group::ordering::RowOrder;

pub fn evaluate(call: &Accumulation, values: &Column, frames: &Frames) -> Column {
    // Only in a sliding frame does MongoDB give NaN a place among percentiles.
    let skips_nan = !frames.slides && matches!(call.function, Function::Median | Function::Percentile);
    let counted = values.test(|value| value.is_number() && !(skips_nan && value.is_nan()));
    let (numbers, frames) = (values.filter(&counted).flatten(), &frames.among(&counted));
    match call.function {
        Function::Sum | Function::Avg => sums(&numbers, frames, call.function == Function::Avg),
        Function::Median => percentiles(&numbers, frames, &call.fractions),
        Function::Percentile => {
            Percentiles::arrays(percentiles(&numbers, frames, &call.fractions), call.fractions.len())
        }
        function => deviations(&numbers, frames, function == Function::StdDevSamp),
    }
}

/// A result for each fraction, frame after frame.
fn percentiles(numbers: &Column, frames: &Frames, fractions: &[f64]) -> Column {
    let numbers = read_doubles(numbers);
    let sorted = RowOrder::new(&[Column::doubles(numbers.clone())], &[false]).sorted(numbers.len());
    let mut places = vec![0; sorted.len()];
    sorted.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
    let mut results = Vec::with_capacity(frames.ranges().len() * fractions.len());
    let read = |occupied: &mut Occupied, range: Range<usize>| {
        let nth = |rank| numbers[sorted[occupied.nth(rank)] as usize];
        results.extend(fractions.iter().map(|&fraction| Percentiles::pick(fraction, range.len(), !frames.slides, nth)));
    };
    frames.slide(Occupied { counts: vec![0; places.len() + 1], places }, read).for_each(drop);
    collect_numbers(results.into_iter())
}

/// Which places in the sorted order a frame's rows have, as a Fenwick tree.
struct Occupied {
    places: Vec<u32>,
    counts: Vec<u32>,
}

impl Occupied {
    fn change(&mut self, row: usize, by: i32) {
        let mut node = self.places[row] as usize + 1;
        while let Some(count) = self.counts.get_mut(node) {
            *count = count.wrapping_add_signed(by);
            node += 1 << node.trailing_zeros();
        }
    }

    /// The occupied place that has `rank` others before it.
    fn nth(&self, rank: usize) -> usize {
        let (mut place, mut left) = (0, rank as u32);
        for level in (0..=self.counts.len().ilog2()).rev() {
            if let Some(&count) = self.counts.get(place + (1 << level)).filter(|&&count| count <= left) {
                (place, left) = (place + (1 << level), left - count);
            }
        }
        place
    }
}

impl Slider for Occupied {
    fn add(&mut self, row: usize) {
        self.change(row, 1);
    }

    fn remove(&mut self, row: usize) {
        self.change(row, -1);
    }
}
