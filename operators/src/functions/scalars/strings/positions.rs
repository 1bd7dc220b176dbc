//! Substrings and their positions, counted in bytes or in code points.

use aggrow_document::{Column, Result, Value, ensure, error};

use super::{code_points, count_code_points, find, function, is_continuation, string, string_or_null};
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::functions::as_int;
use crate::functions::scalars::arithmetic::coerce_to_long;
use crate::functions::scalars::rows::{self, Row, Wrote};
use crate::functions::scalars::stringify::coerce;

pub const OPERATORS: &[Operator] = &[
    function("$substr", 3, |all| substrings(all, substr_bytes)),
    function("$substrBytes", 3, |all| substrings(all, substr_bytes)),
    function("$substrCP", 3, |all| substrings(all, substr_cp)),
    Operator::new("$indexOfBytes", Signature::Positional(2, 4), Kernel::Columns(|all| rows::ints(all, index_of_bytes)))
        .guarded_by(1),
    Operator::new("$indexOfCP", Signature::Positional(2, 4), Kernel::Columns(|all| rows::ints(all, index_of_cp)))
        .guarded_by(1),
];

/// The size of the first `count` code points.
#[inline]
fn prefix_size(text: &[u8], count: usize) -> usize {
    let size = count.min(text.len());
    if text[..size].is_ascii() { size } else { code_points(text).take(count).map(<[u8]>::len).sum() }
}

fn substrings(columns: &[Column], cut: impl for<'a> Fn(&'a [u8], Value, Value) -> Result<&'a [u8]>) -> Result<Column> {
    rows::strings(columns, |row, out| {
        out.extend_from_slice(cut(&coerce(row.get(0))?, row.get(1), row.get(2))?);
        Ok(Wrote::String)
    })
}

#[inline(always)]
fn substr_bytes<'a>(text: &'a [u8], start: Value, len: Value) -> Result<&'a [u8]> {
    ensure!(start.is_number(), 16034, "the start of $substrBytes must be a number, not {}", start.kind());
    ensure!(len.is_number(), 16035, "the length of $substrBytes must be a number, not {}", len.kind());

    let start = usize::try_from(coerce_to_long(start)?)
        .map_err(|_| error!(50752, "the start of $substrBytes cannot be negative"))?;
    let end = usize::try_from(coerce_to_long(len)?).map_or(usize::MAX, |len| start.saturating_add(len));
    let splits_character = |at: usize| text.get(at).is_some_and(|&byte| is_continuation(byte));
    ensure!(!splits_character(start), 28656, "$substrBytes starts in the middle of a UTF-8 character");
    ensure!(!splits_character(end), 28657, "$substrBytes ends in the middle of a UTF-8 character");
    Ok(&text[start.min(text.len())..end.min(text.len())])
}

#[inline(always)]
fn substr_cp<'a>(text: &'a [u8], start: Value, len: Value) -> Result<&'a [u8]> {
    let int = |value: Value, what, code| {
        ensure!(value.is_number(), code, "the {what} of $substrCP must be a number, not {}", value.kind());
        as_int(value).ok_or_else(|| error!(code + 1, "the {what} of $substrCP must fit an int: {value}"))
    };
    let (start, len) = (int(start, "start", 34450)?, int(len, "length", 34452)?);
    ensure!(len >= 0, 34454, "the length of $substrCP cannot be negative");
    ensure!(start >= 0, 34455, "the start of $substrCP cannot be negative");
    let rest = &text[prefix_size(text, start as usize)..];
    Ok(&rest[..prefix_size(rest, len as usize)])
}

/// The optional start and end of a search.
#[inline(always)]
fn bounds(row: Row, operator: &str) -> Result<(usize, usize)> {
    let bound = |position: usize, default| {
        if position >= row.arity() {
            return Ok(default);
        }
        let value = row.get(position);
        let index = as_int(value).ok_or_else(|| error!(40096, "an index of {operator} must be whole, not {value}"))?;
        usize::try_from(index).map_err(|_| error!(40097, "an index of {operator} cannot be negative"))
    };
    Ok((bound(2, 0)?, bound(3, usize::MAX)?))
}

#[inline(always)]
fn index_of_bytes(row: Row) -> Result<Option<i32>> {
    let Some(text) = string_or_null(row.get(0), 40091, "$indexOfBytes")? else { return Ok(None) };
    let wanted = string(row.get(1), 40092, "$indexOfBytes")?;
    let (start, end) = bounds(row, "$indexOfBytes")?;
    let found = text.get(start..end.min(text.len())).and_then(|searched| find(searched, wanted));
    Ok(Some(found.map_or(-1, |found| (start + found) as i32)))
}

#[inline(always)]
fn index_of_cp(row: Row) -> Result<Option<i32>> {
    let Some(text) = string_or_null(row.get(0), 40093, "$indexOfCP")? else { return Ok(None) };
    let wanted = string(row.get(1), 40094, "$indexOfCP")?;
    let (start, end) = bounds(row, "$indexOfCP")?;
    if start == 0 && text.is_empty() && wanted.is_empty() {
        return Ok(Some(0));
    }
    let rest = &text[prefix_size(text, start)..];
    let found = find(rest, wanted).filter(|_| !rest.is_empty());
    let index = found.map(|found| start + count_code_points(&rest[..found])).filter(|&index| index < end);
    Ok(Some(index.map_or(-1, |index| index as i32)))
}
