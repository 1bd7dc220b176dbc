//! The window functions that go by a document's place in its partition, and have no frame.

use aggrow_document::column::Values;
use aggrow_document::order::equal;
use aggrow_document::{Column, Decimal, Kind, Result, Value, code, ensure};

use super::function::Numbering;
use super::{Run, take_or};
use crate::expression::Expr;
use crate::functions::scalars::arithmetic::{add, divide, multiply, subtract};
use crate::group::accumulators::collect_numbers;
use crate::group::ordering::RowOrder;

pub(super) fn number(run: &Run, numbering: Numbering) -> Result<Column> {
    let keys = if numbering == Numbering::DocumentNumber { Vec::new() } else { run.order.evaluate(&run.documents)? };
    let order = RowOrder::new(&keys, &[false]);
    let mut numbers = vec![1; run.len()];
    for rows in run.partitions() {
        for row in rows.start + 1..rows.end {
            let (ties, place) = (order.ties(row as u32 - 1, row as u32), (row - rows.start) as i32 + 1);
            numbers[row] = match numbering {
                Numbering::Rank if ties => numbers[row - 1],
                Numbering::DenseRank => numbers[row - 1] + i32::from(!ties),
                _ => place,
            };
        }
    }
    Ok(Column::ints(numbers))
}

pub(super) fn shift(run: &Run, input: &Expr, by: i32, default: Value) -> Result<Column> {
    let read = run.partitions().map(|rows| {
        let moved = |edge: usize| edge.saturating_add_signed(by as isize).clamp(rows.start, rows.end);
        moved(rows.start)..moved(rows.end)
    });
    let values = run.evaluate_within(read, |scope| input.evaluate(scope))?;
    let present = values.has_kind(|kind| kind != Kind::Missing);
    let mut sources = Vec::with_capacity(run.len());
    for rows in run.partitions() {
        let source =
            |row: usize| row.checked_add_signed(by as isize).filter(|row| rows.contains(row) && present.value(*row));
        sources.extend(rows.clone().map(|row| source(row).map(|row| row as u32)));
    }
    Ok(take_or(&values, &sources, default))
}

pub(super) fn carry_forward(run: &Run, values: &Column) -> Column {
    let known = values.has_kind(|kind| !kind.is_nullish());
    let mut sources = Vec::with_capacity(run.len());
    for rows in run.partitions() {
        sources.extend(rows.scan(None, |latest, row| {
            *latest = if known.value(row) { Some(row as u32) } else { *latest };
            Some(*latest)
        }));
    }
    take_or(values, &sources, Value::Null)
}

/// Puts each null value on the line between the numbers around it.
pub(super) fn interpolate(run: &Run, values: &Column) -> Result<Column> {
    let (xs, ys) = (run.axis()?.values(), values.values());
    let mut results = vec![Value::Null; run.len()];
    for rows in run.partitions() {
        let mut latest = None;
        for row in rows.clone() {
            check_point(&xs, ys.get(row), row, row > rows.start)?;
            if ys.get(row).is_nullish() {
                continue;
            }
            results[row] = ys.get(row);
            let Some(start) = latest.replace(row).filter(|start| start + 1 < row) else { continue };
            let slope = divide(subtract(ys.get(row), ys.get(start))?, subtract(xs.get(row), xs.get(start))?)?;
            for (result, row) in results[start + 1..row].iter_mut().zip(start + 1..) {
                *result = add(ys.get(start), multiply(slope, subtract(xs.get(row), xs.get(start))?)?)?;
            }
        }
    }
    Ok(collect_numbers(results.into_iter()))
}

fn check_point(xs: &Values, y: Value, row: usize, has_previous: bool) -> Result<()> {
    let (x, previous) = (xs.get(row), has_previous.then(|| xs.get(row - 1)));
    ensure!(y.is_number() || y.is_nullish(), code::TYPE_MISMATCH, "only numbers are filled linearly, not {}", y.kind());
    let is_on_axis =
        (x.is_number() || x.kind() == Kind::Date) && previous.is_none_or(|other| other.is_number() == x.is_number());
    ensure!(
        is_on_axis,
        code::TYPE_MISMATCH,
        "filling linearly needs all numbers or all dates to sort by, but found {x}"
    );
    ensure!(
        previous.is_none_or(|other| !equal(other, x)),
        6050106,
        "cannot fill linearly, as two documents sort at {x}"
    );
    Ok(())
}

/// The exponential moving average, which MongoDB computes in decimal whatever the numbers' types.
pub(super) fn smooth(run: &Run, values: &Column, alpha: Decimal) -> Column {
    let (values, rest) = (&values.outline().values(), Decimal::from(1) - alpha);
    collect_numbers(run.partitions().flat_map(|rows| {
        rows.scan((None, false), move |(average, is_decimal), row| {
            let value = values.get(row);
            if let Some(number) = value.as_decimal() {
                *average = Some(average.map_or(number, |average| number * alpha + average * rest));
                *is_decimal |= value.kind() == Kind::Decimal;
            }
            let typed = |average: Decimal| match is_decimal {
                true => Value::Decimal(average),
                false => Value::Double(average.to_f64()),
            };
            Some(average.map_or(Value::Null, typed))
        })
    }))
}
