//! Percentiles of frames.

use std::cmp::Ordering;
use std::ops::Range;

use aggrow_document::order::count_until;
use aggrow_document::{Column, Result, ensure};

use super::frames::{Frames, Slider};
use crate::group::accumulators::{Percentiles, collect_numbers, read_doubles};
use crate::group::ordering::RowOrder;

/// A result for each fraction, frame after frame.
pub fn percentiles(numbers: &Column, frames: &Frames, fractions: &[f64]) -> Result<Column> {
    let numbers = read_doubles(numbers);
    let mut results = Vec::with_capacity(frames.ranges().len() * fractions.len());
    let mut pick = |len: usize, nth: &dyn Fn(usize) -> f64| {
        results.extend(fractions.iter().map(|&fraction| Percentiles::pick(fraction, len, !frames.slides, nth)));
    };
    if numbers.iter().any(|number| number.is_nan()) {
        let read = |list: &mut Bisected, _| {
            ensure!(!list.has_lost_one, 7455904, "a NaN has left the numbers of a sliding percentile out of order");
            pick(list.held.len(), &|rank| list.held[rank]);
            Ok(())
        };
        frames
            .slide(Bisected { numbers: &numbers, held: Vec::new(), has_lost_one: false }, read)
            .collect::<Result<()>>()?;
    } else {
        let sorted = RowOrder::new(&[Column::doubles(numbers.clone())], &[false]).sorted(numbers.len());
        let mut places = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
        let read = |occupied: &mut Occupied, range: Range<usize>| {
            pick(range.len(), &|rank| numbers[sorted[occupied.nth(rank)] as usize]);
        };
        frames.slide(Occupied { counts: vec![0; places.len() + 1], places }, read).for_each(drop);
    }
    Ok(collect_numbers(results.into_iter()))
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

/// A list that is kept in order by bisection. NaN is neither less nor greater than a number, and so misleads the
/// searches. MongoDB's answers are those of such a list.
struct Bisected<'a> {
    numbers: &'a [f64],
    held: Vec<f64>,
    /// Whether a number that was to leave was not found.
    has_lost_one: bool,
}

impl Bisected<'_> {
    /// The standard `partition_point` would look at other places.
    fn search(&self, is_past: impl Fn(f64) -> bool) -> usize {
        count_until(self.held.len(), |place| is_past(self.held[place]))
    }
}

impl Slider for Bisected<'_> {
    fn add(&mut self, row: usize) {
        let number = self.numbers[row];
        self.held.insert(self.search(|other| number < other), number);
    }

    fn remove(&mut self, row: usize) {
        let number = self.numbers[row];
        let place = self.search(|other| other.partial_cmp(&number).is_none_or(Ordering::is_ge));
        if self.held.get(place).is_none_or(|&found| number < found) {
            self.has_lost_one = true;
        } else {
            self.held.remove(place);
        }
    }

    fn clear(&mut self, _: Range<usize>) {
        self.held.clear();
    }
}
