//! Sums, means and percentiles of frames.

use std::ops::Range;

use aggrow_document::column::{Data, Values};
use aggrow_document::{Column, Decimal, Kind, Value};

use super::frames::{Frames, Slider};
use super::spreads::deviations;
use crate::group::accumulation::{Accumulation, Function};
use crate::group::accumulators::{Doubles,  Percentiles, Total, collect_numbers,  read_doubles};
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
        function => deviations(&read_doubles(&numbers), frames, function == Function::StdDevSamp),
    }
}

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
        (Data::Double(numbers), None, _) => {
            let of_row = |row| Doubles { total: numbers[row], error: 0.0, count: 1 };
            let totals = frames.fold(Doubles::default(), of_row, Doubles::join);
            collect_numbers(totals.map(|doubles| Total { doubles, ..Total::default() }.result(is_mean)))
        }
        _ => {
            let slider = RunningTotal { values: numbers.values(), total: Total::default(), non_finite: [0; 3] };
            collect_numbers(frames.slide(slider, |slider, _| slider.result(frames.slides, is_mean)))
        }
    }
}

/// A total of numbers of any types. Decimals are taken back by subtraction, which leaves the digits that MongoDB has.
struct RunningTotal {
    values: Values,
    total: Total,
    /// How often each of [`NON_FINITE`] occurs, as they could not be taken back from a total.
    non_finite: [u64; 3],
}

const NON_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

impl RunningTotal {
    fn change(&mut self, row: usize, sign: i64) {
        let Total { integers, doubles, decimals } = &mut self.total;
        let value = self.values.get(row);
        let is_finite = is_finite(value);
        let count = match value {
            Value::Double(number) => {
                doubles.add(if is_finite { number * sign as f64 } else { 0.0 }, 0);
                &mut doubles.count
            }
            Value::Decimal(number) => {
                let term = if is_finite { number } else { Decimal::ZERO };
                decimals.total = if sign > 0 { decimals.total + term } else { decimals.total - term };
                &mut decimals.count
            }
            _ => {
                integers.total += i128::from(value.as_integer().unwrap_or_default()) * i128::from(sign);
                if value.kind() == Kind::Int { &mut integers.ints } else { &mut integers.longs }
            }
        };
        *count = count.wrapping_add_signed(sign);
        if let Some(number) = value.as_f64().filter(|_| !is_finite) {
            let count = &mut self.non_finite[if number.is_nan() { 0 } else { 1 + usize::from(number < 0.0) }];
            *count = count.wrapping_add_signed(sign);
        }
    }

    fn result(&self, slides: bool, is_mean: bool) -> Value<'static> {
        let mut total = self.total;
        if total.doubles.count == 0 {
            total.doubles = Doubles::default();
        }
        let present = NON_FINITE.into_iter().zip(self.non_finite).filter(|&(_, count)| count > 0);
        present.for_each(|(number, _)| total.doubles.add(number, 0));
        match total.result(is_mean) {
            Value::Long(total) if slides => Value::integer(total),
            result => result,
        }
    }
}

impl Slider for RunningTotal {
    fn add(&mut self, row: usize) {
        self.change(row, 1);
    }

    fn remove(&mut self, row: usize) {
        self.change(row, -1);
    }

    fn clear(&mut self, _: Range<usize>) {
        (self.total, self.non_finite) = Default::default();
    }
}

fn is_finite(value: Value) -> bool {
    match value {
        Value::Double(number) => number.is_finite(),
        Value::Decimal(number) => number.is_finite(),
        _ => value.is_number(),
    }
}

/// A result for each fraction, frame after frame.
fn percentiles(numbers: &Column, frames: &Frames, fractions: &[f64]) -> Column {
    let numbers = read_doubles(numbers);
    let sorted = RowOrder::new(&[Column::doubles(numbers.clone())], &[false]).sorted(numbers.len());
    let mut places = vec![0; sorted.len()];
    sorted.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
    let mut results = Vec::with_capacity(frames.ranges().len() * fractions.len());
    let read = |occupied: &Occupied, range: Range<usize>| {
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
