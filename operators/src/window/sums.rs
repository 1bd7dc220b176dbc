//! Sums and means of frames. Where rows are taken back, the operations are MongoDB's, and so are the rounding errors.

use std::ops::Range;

use aggrow_document::column::Data;
use aggrow_document::{Column, Kind, Value};

use super::frames::{Frames, Slider};
use crate::group::accumulators::{Doubles, Total, collect_numbers};

/// A total whose rounding error is carried into the next addition.
#[derive(Clone, Copy, Default)]
pub struct Carried {
    pub total: f64,
    error: f64,
}

impl Carried {
    #[inline]
    pub fn add(&mut self, number: f64) {
        let term = number + self.error;
        let total = self.total + term;
        let taken = total - self.total;
        self.error = (self.error - (term - number)) + ((self.total - (total - taken)) + (term - taken));
        self.total = total;
    }
}

/// How often NaN and each infinity occur. They are kept out of totals, from which they could not be taken back.
#[derive(Clone, Copy, Default)]
pub struct NonFinite([i64; 3]);

impl NonFinite {
    pub fn change(&mut self, number: f64, sign: i64) {
        self.0[if number.is_nan() { 0 } else { 1 + usize::from(number < 0.0) }] += sign;
    }

    /// Their sum, if there are any.
    #[inline]
    pub fn total(self) -> Option<f64> {
        let all = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().zip(self.0);
        all.filter(|&(_, count)| count > 0).map(|(number, _)| number).reduce(|a, b| a + b)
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
        (Data::Double(numbers), None, _) => running(|row| Value::Double(numbers[row]), frames, is_mean),
        _ => {
            let values = numbers.values();
            running(|row| values.get(row), frames, is_mean)
        }
    }
}

fn running<'a>(number: impl Fn(usize) -> Value<'a>, frames: &Frames, is_mean: bool) -> Column {
    let slider = Running { number, state: State::default() };
    collect_numbers(frames.slide(slider, |slider, _| slider.state.result(frames.slides, is_mean)))
}

struct Running<F> {
    number: F,
    state: State,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Of the doubles, this has only the count.
    total: Total,
    /// The sum of all but the decimals.
    binary: Carried,
    non_finite: NonFinite,
}

impl State {
    #[inline(always)]
    fn change(&mut self, value: Value, sign: i64) {
        let Total { integers, doubles, decimals } = &mut self.total;
        let count = match value {
            Value::Double(number) if number.is_finite() => {
                self.binary.add(number * sign as f64);
                &mut doubles.count
            }
            Value::Decimal(number) if number.is_finite() => {
                decimals.total = if sign > 0 { decimals.total + number } else { decimals.total - number };
                &mut decimals.count
            }
            Value::Double(_) | Value::Decimal(_) => {
                self.non_finite.change(value.as_f64().unwrap_or_default(), sign);
                if value.kind() == Kind::Double { &mut doubles.count } else { &mut decimals.count }
            }
            _ => {
                let number = i128::from(value.as_integer().unwrap_or_default()) * i128::from(sign);
                integers.total += number;
                if value.kind() == Kind::Long {
                    // A long is added in two halves, each of which a double holds exactly.
                    let low = number % (1 << 32);
                    self.binary.add(low as f64);
                    self.binary.add((number - low) as f64);
                    &mut integers.longs
                } else {
                    self.binary.add(number as f64);
                    &mut integers.ints
                }
            }
        };
        *count = count.wrapping_add_signed(sign);
    }

    #[inline(always)]
    fn result(&self, slides: bool, is_mean: bool) -> Value<'static> {
        let mut total = self.total;
        if total.doubles.count > 0 || self.non_finite.total().is_some() {
            let error = if slides && total.decimals.count == 0 { 0.0 } else { self.binary.error };
            let sum = self.non_finite.total().unwrap_or(self.binary.total);
            (total.doubles, total.integers.total) = (Doubles { total: sum, error, ..total.doubles }, 0);
        }
        match total.result(is_mean) {
            Value::Long(total) if slides => Value::integer(total),
            result => result,
        }
    }
}

impl<'a, F: Fn(usize) -> Value<'a>> Slider for Running<F> {
    #[inline(always)]
    fn add(&mut self, row: usize) {
        self.state.change((self.number)(row), 1);
    }

    #[inline(always)]
    fn remove(&mut self, row: usize) {
        self.state.change((self.number)(row), -1);
    }

    fn clear(&mut self, _: Range<usize>) {
        self.state = State::default();
    }
}
