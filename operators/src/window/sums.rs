//! Sums and means of frames. Where rows are taken back, the operations are MongoDB's, and so are the rounding errors.

use std::ops::Range;

use aggrow_document::column::Data;
use aggrow_document::{Column, Value};

use super::frames::{Frames, Slider};
use crate::functions::summaries::RunningTotal;
use crate::group::accumulators::{Total, collect_numbers};

/// The sum or the mean of the numbers in each frame.
pub fn sums(numbers: &Column, frames: &Frames, is_mean: bool) -> Column {
    let of_ints = |total: i64, range: Range<usize>| Total::of_ints(total, range.len()).result(is_mean);
    match (numbers.data(), numbers.gaps(), numbers.as_constant()) {
        (.., Some(Value::Int(step))) => {
            collect_numbers(frames.ranges().map(|range| of_ints(i64::from(step) * range.len() as i64, range)))
        }
        (Data::Int(numbers), None, _) => {
            let totals = frames.fold(0, |row| i64::from(numbers[row]), |a, b| a + b);
            collect_numbers(totals.zip(frames.ranges()).map(|(total, range)| of_ints(total, range)))
        }
        (Data::Double(numbers), None, _) => running(|row| Value::Double(numbers[row]), frames, is_mean),
        _ => {
            let values = numbers.values();
            running(|row| values.get(row), frames, is_mean)
        }
    }
}

fn running<'a>(number: impl Fn(usize) -> Value<'a>, frames: &Frames, is_mean: bool) -> Column {
    let slider = Running { number, total: RunningTotal::default() };
    collect_numbers(frames.slide(slider, |slider, _| slider.total.result(frames.slides, is_mean)))
}

struct Running<F> {
    number: F,
    total: RunningTotal,
}

impl<'a, F: Fn(usize) -> Value<'a>> Slider for Running<F> {
    #[inline(always)]
    fn add(&mut self, row: usize) {
        self.total.change((self.number)(row), 1);
    }

    #[inline(always)]
    fn remove(&mut self, row: usize) {
        self.total.change((self.number)(row), -1);
    }

    fn clear(&mut self, _: Range<usize>) {
        self.total = RunningTotal::default();
    }
}
