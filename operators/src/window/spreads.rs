//! Deviations and covariances of frames.
//!
//! Taking a row back leaves rounding errors, which are the whole result where it should be zero. So these do the same
//! operations as MongoDB in the same order.

use std::ops::Range;

use aggrow_document::column::{Mask, Values};
use aggrow_document::{Column, Decimal, Kind, Result, Value};

use super::frames::{Frames, Slider};

use crate::functions::scalars::arithmetic::{add, divide, multiply, subtract};
use crate::functions::summaries::{Carried, RunningTotal, is_finite};
use crate::group::accumulators::{Moments, collect_numbers, lists_of, read_doubles};

pub fn deviations(values: &Column, frames: &Frames, is_sample: bool) -> Column {
    let numbers = &read_doubles(values);
    if !frames.slides {
        let moments = frames.fold(Moments::default(), |row| Moments::of(numbers[row]), Moments::join);
        return collect_numbers(moments.map(|moments| moments.deviation(is_sample)));
    }
    let slider =
        Deviation { values: values.values(), numbers, are_finite: values.test(is_finite), held: Held::default() };
    collect_numbers(frames.slide(slider, |slider, _| slider.held.result(is_sample)))
}

struct Deviation<'a> {
    values: Values,
    numbers: &'a [f64],
    /// A decimal counts as finite even if it is beyond the range of a double.
    are_finite: Mask,
    held: Held,
}

#[derive(Default)]
struct Held {
    /// How many of the numbers are finite. When the last of those leaves, MongoDB forgets the others too.
    count: f64,
    non_finite: f64,
    total: Carried,
    /// The first number, if it was a decimal. It counts towards the total.
    first: Option<Decimal>,
    /// The sum of the squares of the numbers' distances from the mean.
    spread: Carried,
}

impl Held {
    /// Only the first number enters the total without being rounded to a double.
    fn start(&mut self, value: Value, rounded: f64) {
        self.count = 1.0;
        match value {
            Value::Decimal(number) => self.first = Some(number),
            Value::Long(number) => self.total.add_long(number.into()),
            _ => self.total.add(rounded),
        }
    }

    /// The update of Youngs and Cramer.
    #[inline]
    fn change(&mut self, number: f64, is_finite: bool, sign: f64) {
        if !is_finite {
            self.non_finite += sign;
        } else if self.count + sign == 0.0 {
            *self = Self::default();
        } else {
            let with_first = |first| self.total.plus(first).to_f64();
            let distance = self.count * number - self.first.map_or(self.total.total, with_first);
            self.spread.add(distance * distance * sign / ((self.count + sign) * self.count));
            self.count += sign;
            self.total.add(number * sign);
        }
    }

    fn result(&mut self, is_sample: bool) -> Value<'static> {
        let freedom = self.count - f64::from(is_sample);
        if self.non_finite > 0.0 || freedom <= 0.0 {
            Value::Null
        } else if self.spread.total < 0.0 || self.count == 1.0 {
            self.spread = Carried::default();
            Value::Int(0)
        } else {
            Value::Double((self.spread.total / freedom).sqrt())
        }
    }
}

impl Slider for Deviation<'_> {
    fn add(&mut self, row: usize) {
        if self.held.count == 0.0 && self.are_finite.value(row) {
            self.held.start(self.values.get(row), self.numbers[row]);
        } else {
            self.held.change(self.numbers[row], self.are_finite.value(row), 1.0);
        }
    }

    fn remove(&mut self, row: usize) {
        self.held.change(self.numbers[row], self.are_finite.value(row), -1.0);
    }

    fn clear(&mut self, _: Range<usize>) {
        self.held = Held::default();
    }
}

/// Only arrays of two numbers count.
pub fn covariances(pairs: &Column, frames: &Frames, is_sample: bool) -> Column {
    let lists = lists_of(pairs);
    let [xs, ys] = [0, 1].map(|position| lists.pick(|_, len| (len == 2).then_some(position)));
    let counted = &xs.has_kind(Kind::is_number) & &ys.has_kind(Kind::is_number);
    let slider = Covariance { pairs: [xs, ys].map(|numbers| numbers.filter(&counted).values()), sums: Sums::default() };
    collect_numbers(frames.among(&counted).slide(slider, |Covariance { sums, .. }, _| {
        match (sums.count, sums.count - i64::from(is_sample)) {
            (_, ..=0) => Value::Null,
            (1, _) => Value::Double(0.0),
            (_, freedom) => number(divide(sums.spread.result(true, false), Value::Double(freedom as f64))),
        }
    }))
}

struct Covariance {
    pairs: [Values; 2],
    sums: Sums,
}

#[derive(Default)]
struct Sums {
    /// How many of the pairs are finite.
    count: i64,
    xs: RunningTotal,
    ys: RunningTotal,
    /// The sum of the products of each pair's distances from the means.
    spread: RunningTotal,
}

impl Covariance {
    /// The distances are those of x from the mean without the pair, and of y from the mean with it.
    fn change(&mut self, row: usize, sign: i64) {
        let (x, y, sums) = (self.pairs[0].get(row), self.pairs[1].get(row), &mut self.sums);
        if !(is_finite(x) && is_finite(y)) {
            let [x, y] = [x, y].map(|term| if term.is_nan() { Value::Double(f64::NAN) } else { term });
            return sums.spread.change(number(add(x, y)), sign);
        }
        sums.count += sign;
        if sums.count == 0 {
            return *sums = Sums::default();
        }
        if sums.count == 1 && sign > 0 {
            sums.xs.change(x, sign);
            return sums.ys.change(y, sign);
        }
        let (dx, dy) = if sign > 0 {
            let dx = distance(x, &sums.xs);
            sums.xs.change(x, sign);
            sums.ys.change(y, sign);
            (dx, distance(y, &sums.ys))
        } else {
            let dy = distance(y, &sums.ys);
            sums.xs.change(x, sign);
            sums.ys.change(y, sign);
            (distance(x, &sums.xs), dy)
        };
        sums.spread.change(number(multiply(dx, dy)), sign);
    }
}

fn distance<'a>(value: Value<'a>, from: &RunningTotal) -> Value<'a> {
    number(subtract(value, from.result(true, true)))
}

fn number(arithmetic: Result<Value>) -> Value {
    arithmetic.expect("the operands are numbers, and no divisor is zero")
}

impl Slider for Covariance {
    fn add(&mut self, row: usize) {
        self.change(row, 1);
    }

    fn remove(&mut self, row: usize) {
        self.change(row, -1);
    }

    fn clear(&mut self, _: Range<usize>) {
        self.sums = Sums::default();
    }
}
