//! Operators that take elements by their positions.

use std::ops::Range;

use aggrow_document::{Column, Kind, Need, Result, Value, ensure, error};

use super::lists::{Arrays, or_null, pick_arrays, pick_elements};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Needs};
use crate::functions::as_int;

pub const OPERATORS: &[Operator] = &[
    Operator::new("$size", Signature::exactly(1), Kernel::Columns(|only| size(&only[0]))).reading_length(),
    picking("$arrayElemAt", Signature::exactly(2), |pair| element_at("$arrayElemAt", &pair[0], &pair[1])),
    picking("$first", Signature::exactly(1), |only| element_at_end("$first", &only[0], 0)),
    picking("$last", Signature::exactly(1), |only| element_at_end("$last", &only[0], -1)),
    picking("$slice", Signature::Positional(2, 3), slice).guarded_by(2),
    picking("$reverseArray", Signature::exactly(1), |only| reverse(&only[0])),
    picking("$firstN", Signature::Written(&with_count(5787801), parse_input_first), |pair| end("$firstN", pair, 1))
        .unoptimized(),
    picking("$lastN", Signature::Written(&with_count(5787801), parse_input_first), |pair| end("$lastN", pair, -1))
        .unoptimized(),
    Operator::new("$concatArrays", Signature::ANY, Kernel::Columns(concatenate))
        .stopping_at_null()
        .needing(|arrays, result, needs| arrays.iter().for_each(|array| needs.add_elements(array, result))),
];

/// An operator whose result is made of the elements of its first argument.
const fn picking(name: &'static str, signature: Signature, kernel: fn(&[Column]) -> Result<Column>) -> Operator {
    fn needs(arguments: &[Expr], result: &Need, needs: &mut Needs) {
        needs.add_elements(&arguments[0], result);
        needs.add_all(&arguments[1..], &Need::Whole);
    }
    Operator::new(name, signature, Kernel::Columns(kernel)).needing(needs)
}

/// The arguments of an operator that takes `n` elements of its `input`.
pub(super) const fn with_count(not_a_document: i32) -> Named {
    const PARAMETERS: &[(&str, Absent)] = &[("n", Absent::Fails(5787906)), ("input", Absent::Fails(5787907))];
    Named { parameters: PARAMETERS, not_a_document, unknown: 5787901 }
}

/// MongoDB looks for `n` first, while the kernels all start with the array.
pub(super) fn parse_input_first(given: &[Value], context: &Context) -> Result<Vec<Expr>> {
    given.iter().rev().map(|&source| Expr::parse_operand(source, context)).collect()
}

pub(super) fn count(operator: &str, n: Value) -> Result<i64> {
    ensure!(n.is_number(), 5787902, "the n of {operator} must be a number, not {}", n.kind());
    ensure!(n.kind() != Kind::Double || n.truncated().is_some(), 31109, "the n of {operator} must fit a long: {n}");
    let count = n.as_whole().ok_or_else(|| error!(5787903, "the n of {operator} must be whole: {n}"))?;
    ensure!(count > 0, 5787908, "the n of {operator} must be positive: {n}");
    Ok(count)
}

/// A number that fits an int. MongoDB has consecutive codes for one that is no number and one that does not fit.
#[inline]
pub(super) fn int(value: Value, what: &str, code: i32) -> Result<i64> {
    ensure!(value.is_number(), code, "{what} must be a number, not {}", value.kind());
    as_int(value)
        .map(i64::from)
        .ok_or_else(|| error!(code + 1, "{what} must be a whole number that fits an int: {value}"))
}

fn size(column: &Column) -> Result<Column> {
    let arrays = Arrays::new(column);
    arrays.check("$size", 17124, |_| false)?;
    Ok(Column::ints((0..arrays.rows()).map(|row| arrays.range(row).len() as i32).collect::<Vec<_>>()))
}

fn element_at_end(operator: &str, arrays: &Column, index: i32) -> Result<Column> {
    element_at(operator, arrays, &Column::constant(Value::Int(index), arrays.len()))
}

fn element_at(operator: &str, column: &Column, indexes: &Column) -> Result<Column> {
    let is_null = &column.has_kind(Kind::is_nullish) | &indexes.has_kind(Kind::is_nullish);
    let (arrays, indexes) = (Arrays::new(column), indexes.outline().values());
    let elements = pick_elements(arrays.elements(), &Column::missing(column.len()), |row| {
        if is_null.value(row) {
            return Ok(None);
        }
        let range = arrays.required(row, operator, 28689)?;
        let index = int(indexes.get(row), "the index of $arrayElemAt", 28690)?;
        let element = index + i64::from(if index < 0 { range.end } else { range.start });
        Ok(u32::try_from(element).ok().filter(|element| range.contains(element)))
    })?;
    Ok(or_null(&!&is_null, &elements))
}

/// Splits off the first `count` elements, or all but the last of them if it is negative.
#[inline]
fn split(range: Range<u32>, count: i64) -> (Range<u32>, Range<u32>) {
    let taken = count.unsigned_abs().min(range.len() as u64) as u32;
    let middle = if count < 0 { range.end - taken } else { range.start + taken };
    (range.start..middle, middle..range.end)
}

/// The first `count` elements, or the last if it is negative.
#[inline]
fn at_end(range: Range<u32>, count: i64) -> Range<u32> {
    let (front, back) = split(range, count);
    if count < 0 { back } else { front }
}

fn slice(arguments: &[Column]) -> Result<Column> {
    let (arrays, positions) = (Arrays::new(&arguments[0]), arguments[1].outline().values());
    let counts = arguments.get(2).map(|counts| counts.outline().values());
    pick_arrays(arrays.elements(), arrays.rows(), |row, picked| {
        let position = positions.get(row);
        if position.is_nullish() || arrays.is_nullish(row) {
            return Ok(false);
        }
        let range = arrays.required(row, "$slice", 28724)?;
        let position = int(position, "the second argument of $slice", 28725)?;
        picked.extend(match counts.as_ref().map(|counts| counts.get(row)) {
            None => at_end(range, position),
            Some(count) if count.is_nullish() => return Ok(false),
            Some(count) => {
                let count = int(count, "the third argument of $slice", 28727)?;
                ensure!(count > 0, 28729, "the third argument of $slice must be positive: {count}");
                at_end(split(range, position).1, count)
            }
        });
        Ok(true)
    })
}

fn end(operator: &str, arguments: &[Column], sign: i64) -> Result<Column> {
    let (arrays, counts) = (Arrays::new(&arguments[0]), arguments[1].outline().values());
    pick_arrays(arrays.elements(), arrays.rows(), |row, picked| {
        let count = count(operator, counts.get(row))?;
        picked.extend(at_end(arrays.required(row, operator, 5788200)?, sign * count));
        Ok(true)
    })
}

fn reverse(column: &Column) -> Result<Column> {
    let arrays = Arrays::new(column);
    pick_arrays(arrays.elements(), arrays.rows(), |row, picked| {
        Ok(arrays.nullable(row, "$reverseArray", 34435)?.map(|range| picked.extend(range.rev())).is_some())
    })
}

fn concatenate(columns: &[Column]) -> Result<Column> {
    let (all, elements) = Arrays::pooled(columns);
    pick_arrays(&elements, columns.first().map_or(1, Column::len), |row, picked| {
        let start = picked.len();
        for arrays in &all {
            let Some(range) = arrays.nullable(row, "$concatArrays", 28664)? else {
                picked.truncate(start);
                return Ok(false);
            };
            picked.extend(range);
        }
        Ok(true)
    })
}
