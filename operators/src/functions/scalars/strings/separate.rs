//! Splitting and replacing, at a string or at the matches of a regular expression.

use std::ops::Range;

use aggrow_document::column::Lists;
use aggrow_document::{Column, Result, Value, ensure, fail};

use super::{find, string, string_or_null};
use crate::expression::Expr;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Prepared, Signature};
use crate::functions::scalars::rows::{self, Nulls, Texts, Wrote, check_string_size};
use crate::pattern::{Pattern, Searchers};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$split", Signature::exactly(2), Kernel::Prepared(|arguments, _| prepare(arguments, split))),
    Operator::new(
        "$replaceOne",
        REPLACE,
        Kernel::Prepared(|arguments, _| prepare(arguments, |all, searchers| replace(all, searchers, 1))),
    )
    .unfolded(),
    Operator::new(
        "$replaceAll",
        REPLACE,
        Kernel::Prepared(|arguments, _| prepare(arguments, |all, searchers| replace(all, searchers, usize::MAX))),
    )
    .unfolded(),
];

const REPLACE: Signature = Signature::Named(&Named {
    parameters: &[
        ("input", Absent::Fails(51749)),
        ("find", Absent::Fails(51748)),
        ("replacement", Absent::Fails(51747)),
    ],
    not_a_document: 51751,
    unknown: 51750,
});

/// A constant pattern that is not valid is left for the first row that needs it.
fn prepare(arguments: &[Expr], kernel: fn(&[Column], &mut Searchers) -> Result<Column>) -> Result<Prepared> {
    let pattern = match arguments[1].as_constant() {
        Some(Value::Regex(regex)) => Pattern::new(regex.pattern(), regex.options()).ok(),
        _ => None,
    };
    Ok(Prepared::columns(move |columns, _| kernel(columns, &mut Searchers::new(pattern.as_ref()))))
}

/// The places where `wanted` occurs without overlap. An empty string occurs around every byte.
#[inline]
fn occurrences(text: &[u8], wanted: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + find(text.get(from..)?, wanted)?;
        from = start + wanted.len().max(1);
        Some(start..start + wanted.len())
    })
}

fn split(columns: &[Column], searchers: &mut Searchers) -> Result<Column> {
    let (mut pieces, mut offsets, mut nulls) = (Texts::default(), vec![0], Nulls::default());
    rows::each(columns, |row| {
        let (text, separator) = (row.get(0), row.get(1));
        let is_null = text.is_nullish() || separator.is_nullish();
        if !is_null {
            split_text(string(text, 40085, "$split")?, separator, searchers, &mut pieces)?;
        }
        nulls.record(row, is_null);
        offsets.push(pieces.count());
        Ok(())
    })?;
    Ok(nulls.apply(Lists::new(offsets, pieces.into()).into()))
}

/// What a regular expression captures goes between the pieces.
#[inline]
fn split_text(text: &[u8], separator: Value, searchers: &mut Searchers, pieces: &mut Texts) -> Result<()> {
    let mut start = 0;
    match separator {
        Value::String([]) => fail!(40087, "the separator of $split cannot be empty"),
        Value::String(separator) => {
            for found in occurrences(text, separator) {
                pieces.push(&text[std::mem::replace(&mut start, found.end)..found.start]);
            }
        }
        Value::Regex(regex) => {
            let size_before = pieces.size();
            let mut search = searchers.get(regex.pattern(), regex.options())?.search(text);
            while let Some(found) = search.next_separator()? {
                pieces.push(&text[std::mem::replace(&mut start, found.end)..found.start]);
                search.captures().for_each(|capture| pieces.push(capture.unwrap_or_default()));
                super::regex::check_result_size(pieces.size() - size_before)?;
            }
        }
        _ => fail!(40086, "the separator of $split must be a string or a regex, not {}", separator.kind()),
    }
    pieces.push(&text[start..]);
    Ok(())
}

fn replace(columns: &[Column], searchers: &mut Searchers, limit: usize) -> Result<Column> {
    rows::strings(columns, |row, out| {
        let (text, wanted) = (string_or_null(row.get(0), 10503904, "the input of a replacement")?, row.get(1));
        let is_valid = matches!(wanted, Value::String(_) | Value::Regex(_)) || wanted.is_nullish();
        ensure!(is_valid, 10503903, "a replacement finds a string or a regex, not {}", wanted.kind());
        let (Some(text), Some(replacement)) = (text, string_or_null(row.get(2), 10503902, "a replacement")?) else {
            return Ok(Wrote::Null);
        };
        let (mut start, size_before) = (0, out.len());
        let mut put = |found: Range<usize>| {
            out.extend_from_slice(&text[std::mem::replace(&mut start, found.end)..found.start]);
            out.extend_from_slice(replacement);
            check_string_size(out.len() - size_before)
        };
        match wanted {
            Value::String(wanted) => occurrences(text, wanted).take(limit).try_for_each(put)?,
            Value::Regex(regex) => {
                let mut search = searchers.get(regex.pattern(), regex.options())?.search(text);
                std::iter::from_fn(|| search.next_separator().transpose())
                    .take(limit)
                    .try_for_each(|found| put(found?))?;
            }
            _ => return Ok(Wrote::Null),
        }
        out.extend_from_slice(&text[start..]);
        Ok(Wrote::String)
    })
}
