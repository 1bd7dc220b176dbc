//! Deviations and covariances of frames.
//!
//! Taking a row back leaves rounding errors, which are the whole result where it should be zero. So these do the same
//! operations as MongoDB in the same order.

use std::ops::Range;

use aggrow_document::{Column, Kind, Value};

use super::frames::{Frames, Slider};
use super::sums::{Carried, NonFinite};
use crate::group::accumulators::{Moments, collect_numbers, lists_of, read_doubles};

/// The totals of a frame's finite rows.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: f64,
    xs: Carried,
    ys: Carried,
    /// The sum of the products of each pair's distances from the means.
    spread: Carried,
    /// MongoDB forgets these whenever the last finite row leaves.
    non_finite: NonFinite,
}

impl Sums {
    fn covariance(self, is_sample: bool) -> Option<f64> {
        let freedom = self.count - f64::from(is_sample);
        (freedom > 0.0).then(|| self.spread.total / freedom)
    }
}

pub fn deviations(numbers: &[f64], frames: &Frames, is_sample: bool) -> Column {
    if !frames.slides {
        let moments = frames.fold(Moments::default(), |row| Moments::of(numbers[row]), Moments::join);
        return collect_numbers(moments.map(|moments| moments.deviation(is_sample)));
    }
    let slider = Deviation { numbers, sums: Sums::default(), non_finite: 0 };
    collect_numbers(frames.slide(slider, |Deviation { sums, non_finite, .. }, _| match sums.covariance(is_sample) {
        Some(variance) if *non_finite <= 0 && (variance < 0.0 || sums.count == 1.0) => {
            sums.spread = Carried::default();
            Value::Int(0)
        }
        Some(variance) if *non_finite <= 0 => Value::Double(variance.sqrt()),
        _ => Value::Null,
    }))
}

struct Deviation<'a> {
    numbers: &'a [f64],
    sums: Sums,
    non_finite: i64,
}

impl Deviation<'_> {
    /// The update of Youngs and Cramer.
    #[inline]
    fn change(&mut self, row: usize, sign: f64) {
        let (number, Sums { count, xs, spread, .. }) = (self.numbers[row], &mut self.sums);
        if !number.is_finite() {
            self.non_finite += sign as i64;
        } else if *count + sign == 0.0 {
            self.clear(row..row + 1);
        } else {
            let distance = *count * number - xs.total;
            if *count > 0.0 {
                spread.add(distance * distance * sign / ((*count + sign) * *count));
            }
            *count += sign;
            xs.add(number * sign);
        }
    }
}

impl Slider for Deviation<'_> {
    fn add(&mut self, row: usize) {
        self.change(row, 1.0);
    }

    fn remove(&mut self, row: usize) {
        self.change(row, -1.0);
    }

    fn clear(&mut self, _: Range<usize>) {
        (self.sums, self.non_finite) = Default::default();
    }
}

/// Only arrays of two numbers count.
pub fn covariances(pairs: &Column, frames: &Frames, is_sample: bool) -> Column {
    let lists = lists_of(pairs);
    let [xs, ys] = [0, 1].map(|position| lists.pick(|_, len| (len == 2).then_some(position)));
    let counted = &xs.has_kind(Kind::is_number) & &ys.has_kind(Kind::is_number);
    let [xs, ys] = [xs, ys].map(|numbers| read_doubles(&numbers.filter(&counted)));
    let slider = Covariance { xs: &xs, ys: &ys, sums: Sums::default() };
    collect_numbers(frames.among(&counted).slide(
        slider,
        |Covariance { sums, .. }, _| match sums.covariance(is_sample) {
            Some(_) if sums.count == 1.0 => Value::Double(0.0),
            Some(covariance) => Value::Double(sums.non_finite.total().unwrap_or(covariance)),
            None => Value::Null,
        },
    ))
}

struct Covariance<'a> {
    xs: &'a [f64],
    ys: &'a [f64],
    sums: Sums,
}

impl Slider for Covariance<'_> {
    fn add(&mut self, row: usize) {
        let (x, y, Sums { count, xs, ys, spread, non_finite }) = (self.xs[row], self.ys[row], &mut self.sums);
        if !(x.is_finite() && y.is_finite()) {
            return non_finite.change(x + y, 1);
        }
        let distance = x - xs.total / count.max(1.0);
        *count += 1.0;
        xs.add(x);
        ys.add(y);
        spread.add(distance * (y - ys.total / *count));
    }

    fn remove(&mut self, row: usize) {
        let (x, y, Sums { count, xs, ys, spread, non_finite }) = (self.xs[row], self.ys[row], &mut self.sums);
        if !(x.is_finite() && y.is_finite()) {
            return non_finite.change(x + y, -1);
        }
        if *count == 1.0 {
            return self.clear(row..row + 1);
        }
        let distance = y - ys.total / *count;
        *count -= 1.0;
        xs.add(-x);
        ys.add(-y);
        spread.add(-(x - xs.total / *count) * distance);
    }

    fn clear(&mut self, _: Range<usize>) {
        self.sums = Sums::default();
    }
}
