//! `$derivative`, `$integral` and `$minMaxScaler`.

use std::ops::Range;

use aggrow_document::column::Values;
use aggrow_document::order::equal;
use aggrow_document::{Column, Kind, Result, Value, ensure, fail};

use super::frame::Frame;
use super::frames::Frames;
use super::{Run, selections, sums};
use crate::functions::dates::Unit;
use crate::functions::scalars::arithmetic::{add, divide, multiply, subtract};
use crate::group::accumulators::collect_numbers;

fn in_units(millis: Value, unit: Option<Unit>) -> Result<Value> {
    unit.and_then(Unit::millis).map_or(Ok(millis), |unit| divide(millis, Value::Long(unit)))
}

fn try_collect<'a>(results: impl Iterator<Item = Result<Value<'a>>>) -> Result<Column> {
    let mut failure = None;
    let column = collect_numbers(results.map_while(|result| result.map_err(|error| failure = Some(error)).ok()));
    failure.map_or(Ok(column), Err)
}

/// The slope from the first document of each frame to the last.
pub(super) fn derivative(run: &Run, values: &Column, frames: &Frames, unit: Option<Unit>) -> Result<Column> {
    let (xs, ys) = (run.axis()?.values(), values.values());
    let slope = |range: Range<usize>| {
        let (Some(first), Some(last)) = (range.clone().next(), range.last()) else { return Ok(Value::Null) };
        match ([xs.get(first), xs.get(last)].map(Value::kind), unit) {
            ([Kind::Date, Kind::Date], Some(_)) => {}
            (_, Some(_)) => fail!(5624900, "$derivative with a unit needs dates to sort by"),
            (kinds, None) if kinds.contains(&Kind::Date) => fail!(5624901, "$derivative over dates needs a unit"),
            (kinds, None) if kinds.iter().all(|kind| kind.is_number()) => {}
            _ => fail!(5624902, "$derivative needs numbers or dates to sort by"),
        }
        let (width, rise) = (subtract(xs.get(last), xs.get(first))?, subtract(ys.get(last), ys.get(first))?);
        ensure!(!rise.is_nullish(), 5624903, "the input of $derivative cannot be null or missing");
        if equal(width, Value::Int(0)) { Ok(Value::Null) } else { divide(rise, in_units(width, unit)?) }
    };
    try_collect(frames.ranges().map(slope))
}

/// The area of the trapezoids between the documents of each frame.
pub(super) fn integral(run: &Run, values: &Column, frames: &Frames, unit: Option<Unit>) -> Result<Column> {
    let (xs, ys) = (run.axis()?.values(), values.values());
    let mut checked = 0;
    for range in frames.ranges() {
        (checked.max(range.start)..range.end).try_for_each(|row| check_point(xs.get(row), ys.get(row), unit))?;
        checked = range.end;
    }
    let is_nan = |row: usize| xs.get(row).is_nan() || ys.get(row).is_nan();
    let areas = (0..run.len()).map(|row| area(&xs, &ys, row).filter(|area| area.is_number()).unwrap_or(Value::Int(0)));
    let totals = sums::sums(&collect_numbers(areas), &frames.between_rows(), false).values();
    let results = frames.ranges().zip(frames.fold(false, is_nan, |a, b| a | b)).zip(totals.iter());
    try_collect(results.map(|((range, has_nan), total)| match range.is_empty() {
        true => Ok(Value::Null),
        false if has_nan => Ok(Value::Double(f64::NAN)),
        false => in_units(total, unit),
    }))
}

fn check_point(x: Value, y: Value, unit: Option<Unit>) -> Result<()> {
    let is_date = x.kind() == Kind::Date;
    ensure!(y.is_number() && (x.is_number() || is_date), 5423900, "$integral needs numbers, but found {y} at {x}");
    ensure!(is_date || unit.is_none(), 5423901, "$integral with a unit needs dates to sort by");
    ensure!(!is_date || unit.is_some(), 5423902, "$integral over dates needs a unit");
    Ok(())
}

/// The area from a row to the next. There may be none if no frame holds both.
fn area<'a>(xs: &'a Values, ys: &'a Values, row: usize) -> Option<Value<'a>> {
    let next = Some(row + 1).filter(|&next| next < xs.iter().len())?;
    let (width, heights) = (subtract(xs.get(next), xs.get(row)).ok()?, add(ys.get(row), ys.get(next)).ok()?);
    divide(multiply(heights, width).ok()?, Value::Double(2.0)).ok()
}

/// Maps each value from the extremes of its frame to `low` and `high`.
pub fn scale(values: &Column, frame: &Frame, frames: &Frames, low: Value, high: Value) -> Result<Column> {
    let code = if frame.slides() {
        10487000
    } else if frame.is_range() {
        10487004
    } else {
        10487001
    };
    ensure!(!values.has_kind(Kind::is_number).has_false(), code, "the input of $minMaxScaler must be a number");
    let [least, most] =
        [false, true].map(|is_max| frames.spread(selections::extremes(values, frames, is_max)).values());
    let (values, width) = (values.values(), subtract(high, low)?);
    try_collect(values.iter().zip(least.iter().zip(most.iter())).map(|(value, (least, most))| {
        match equal(least, most) {
            true => Ok(low),
            false => add(multiply(divide(subtract(value, least)?, subtract(most, least)?)?, width)?, low),
        }
    }))
}
