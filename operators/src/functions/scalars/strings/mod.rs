//! Strings. MongoDB changes the case of ASCII letters only.

pub mod positions;
pub mod regex;
pub mod separate;

use aggrow_document::{Column, Result, Value, ensure, fail};
use memchr::memmem;

use super::constants::fold_adjacent;
use super::rows::{self, Wrote};
use super::stringify::coerce;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$concat", Signature::ANY, Kernel::Columns(concat))
        .rewriting(|pieces, context| fold_adjacent("$concat", pieces, context))
        .stopping_at_null(),
    function("$toLower", 1, |only| change_case(only, <[u8]>::make_ascii_lowercase)),
    function("$toUpper", 1, |only| change_case(only, <[u8]>::make_ascii_uppercase)),
    function("$strcasecmp", 2, strcasecmp),
    function("$strLenBytes", 1, |only| length(only, 34473, "$strLenBytes", <[u8]>::len)),
    function("$strLenCP", 1, |only| length(only, 34471, "$strLenCP", count_code_points)),
    Operator::new("$trim", TRIM, Kernel::Columns(|pair| trim(pair, true, true))).guarded_by(1),
    Operator::new("$ltrim", TRIM, Kernel::Columns(|pair| trim(pair, true, false))).guarded_by(1),
    Operator::new("$rtrim", TRIM, Kernel::Columns(|pair| trim(pair, false, true))).guarded_by(1),
];

const WHITESPACE: &str = " \0\t\n\u{b}\u{c}\r\u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\u{200a}";
const MAX_TRIMMED_CHARS: usize = 4096;
const TRIM: Signature = Signature::Named(&Named {
    parameters: &[("input", Absent::Fails(50695)), ("chars", Absent::Means(Value::text(WHITESPACE)))],
    not_a_document: 50696,
    unknown: 50694,
});

const fn function(name: &'static str, arity: usize, kernel: fn(&[Column]) -> Result<Column>) -> Operator {
    Operator::new(name, Signature::exactly(arity), Kernel::Columns(kernel))
}

#[inline(always)]
fn string<'a>(value: Value<'a>, code: i32, user: &str) -> Result<&'a [u8]> {
    let Value::String(text) = value else { fail!(code, "{user} takes a string, not {}", value.kind()) };
    Ok(text)
}

#[inline(always)]
fn string_or_null<'a>(value: Value<'a>, code: i32, user: &str) -> Result<Option<&'a [u8]>> {
    if value.is_nullish() { Ok(None) } else { string(value, code, user).map(Some) }
}

#[inline]
fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The bytes of each code point.
fn code_points(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.chunk_by(|_, &next| is_continuation(next))
}

#[inline]
fn count_code_points(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { text.iter().filter(|&&byte| !is_continuation(byte)).count() }
}

/// Where `wanted` first occurs. A short text does not repay the set-up of a clever search.
#[inline]
fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    match wanted {
        [byte] => memchr::memchr(*byte, text),
        [first, ..] if text.len() < 64 => memchr::memchr_iter(*first, text).find(|&at| text[at..].starts_with(wanted)),
        _ => memmem::find(text, wanted),
    }
}

fn concat(columns: &[Column]) -> Result<Column> {
    rows::strings(columns, |row, out| {
        let start = out.len();
        for position in 0..row.arity() {
            let Some(piece) = string_or_null(row.get(position), 16702, "$concat")? else {
                out.truncate(start);
                return Ok(Wrote::Null);
            };
            out.extend_from_slice(piece);
        }
        Ok(Wrote::String)
    })
}

fn change_case(columns: &[Column], change: fn(&mut [u8])) -> Result<Column> {
    rows::strings_then(
        columns,
        |row, out| {
            out.extend_from_slice(&coerce(row.get(0))?);
            Ok(Wrote::String)
        },
        change,
    )
}

fn strcasecmp(columns: &[Column]) -> Result<Column> {
    rows::ints(columns, |row| {
        let (a, b) = (coerce(row.get(0))?, coerce(row.get(1))?);
        Ok(Some(a.iter().map(u8::to_ascii_uppercase).cmp(b.iter().map(u8::to_ascii_uppercase)) as i32))
    })
}

fn length(columns: &[Column], code: i32, operator: &str, measure: impl Fn(&[u8]) -> usize) -> Result<Column> {
    rows::ints(columns, |row| Ok(Some(measure(string(row.get(0), code, operator)?) as i32)))
}

fn trim(columns: &[Column], from_start: bool, from_end: bool) -> Result<Column> {
    rows::strings(columns, |row, out| {
        let Some(mut text) = string_or_null(row.get(0), 50699, "the input of $trim")? else { return Ok(Wrote::Null) };
        let Some(chars) = string_or_null(row.get(1), 50700, "the chars of $trim")? else { return Ok(Wrote::Null) };
        ensure!(chars.len() <= MAX_TRIMMED_CHARS, 12066800, "the chars of $trim exceed {MAX_TRIMMED_CHARS} bytes");
        let unwanted_size = |character: &[u8]| find(chars, character).map(|_| character.len());
        if from_start {
            text = &text[code_points(text).map_while(unwanted_size).sum()..];
        }
        if from_end {
            text = &text[..text.len() - code_points(text).rev().map_while(unwanted_size).sum::<usize>()];
        }
        out.extend_from_slice(text);
        Ok(Wrote::String)
    })
}
