//! Strings. MongoDB changes the case of ASCII letters only.

use aggrow_document::{Result, Value, ensure, error, fail};
use bumpalo::Bump;
use memchr::memmem;

use super::stringify::coerce;
use crate::expression::operator::{Absent, Kernel, Named, Operator, RowFunction, Signature};
use crate::functions::{as_int, new_array};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$concat", Signature::ANY, Kernel::Rows(concat)).stopping_at_null(),
    function("$toLower", 1, |row, arena| change_case(row[0], <[u8]>::make_ascii_lowercase, arena)),
    function("$toUpper", 1, |row, arena| change_case(row[0], <[u8]>::make_ascii_uppercase, arena)),
    function("$strcasecmp", 2, strcasecmp),
    function("$strLenBytes", 1, |row, _| Ok(Value::Int(string(row[0], 34473, "$strLenBytes")?.len() as i32))),
    function("$strLenCP", 1, |row, _| Ok(Value::Int(code_points(string(row[0], 34471, "$strLenCP")?).count() as i32))),
    function("$substr", 3, substr_bytes),
    function("$substrBytes", 3, substr_bytes),
    function("$substrCP", 3, substr_cp),
    function("$split", 2, split),
    Operator::new("$indexOfCP", Signature::Positional(2, 4), Kernel::Rows(index_of_cp)),
    Operator::new("$trim", TRIM, Kernel::Rows(|row, _| trim(row, true, true))),
    Operator::new("$ltrim", TRIM, Kernel::Rows(|row, _| trim(row, true, false))),
    Operator::new("$rtrim", TRIM, Kernel::Rows(|row, _| trim(row, false, true))),
];

const WHITESPACE: &str = "\0\t\n\u{b}\u{c}\r \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\u{200a}";
const TRIM: Signature = Signature::Named(&Named {
    parameters: &[("input", Absent::Fails(50695)), ("chars", Absent::Means(Value::text(WHITESPACE)))],
    not_a_document: 50696,
    unknown: 50694,
});

const fn function(name: &'static str, arity: usize, function: RowFunction) -> Operator {
    Operator::new(name, Signature::exactly(arity), Kernel::Rows(function))
}

fn string<'a>(value: Value<'a>, code: i32, user: &str) -> Result<&'a [u8]> {
    let Value::String(text) = value else { fail!(code, "{user} takes a string, not {}", value.kind()) };
    Ok(text)
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The bytes of each code point.
fn code_points(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    text.chunk_by(|_, &next| is_continuation(next))
}

fn byte_length<'a>(code_points: impl Iterator<Item = &'a [u8]>) -> usize {
    code_points.map(<[u8]>::len).sum()
}

fn concat<'a>(pieces: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let mut size = 0;
    for &piece in pieces {
        if piece.is_nullish() {
            return Ok(Value::Null);
        }
        size += string(piece, 16702, "$concat")?.len();
    }
    let (joined, mut at) = (arena.alloc_slice_fill_copy(size, 0), 0);
    for &piece in pieces {
        let piece = string(piece, 16702, "$concat")?;
        joined[at..at + piece.len()].copy_from_slice(piece);
        at += piece.len();
    }
    Ok(Value::String(joined))
}

fn change_case<'a>(value: Value<'a>, change: fn(&mut [u8]), arena: &'a Bump) -> Result<Value<'a>> {
    let text = arena.alloc_slice_copy(coerce(value, arena)?);
    change(text);
    Ok(Value::String(text))
}

fn strcasecmp<'a>(pair: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let upper = |value| coerce(value, arena).map(|text| text.iter().map(u8::to_ascii_uppercase));
    Ok(Value::Int(upper(pair[0])?.cmp(upper(pair[1])?) as i32))
}

fn substr_bytes<'a>(arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let text = coerce(arguments[0], arena)?;
    let number = |value: Value<'a>, code| {
        ensure!(value.is_number(), code, "the start and length of $substrBytes must be numbers, not {}", value.kind());
        Ok(value)
    };
    let (start, len) = (number(arguments[1], 16034)?, number(arguments[2], 16035)?);
    let whole =
        |value: Value| value.truncated().ok_or_else(|| error!(31109, "{value} is out of range for $substrBytes"));
    let start =
        usize::try_from(whole(start)?).map_err(|_| error!(50752, "the start of $substrBytes cannot be negative"))?;
    let end = usize::try_from(whole(len)?).map_or(usize::MAX, |len| start.saturating_add(len));
    let splits_character = |at: usize| text.get(at).is_some_and(|&byte| is_continuation(byte));
    ensure!(!splits_character(start), 28656, "$substrBytes starts in the middle of a UTF-8 character");
    ensure!(!splits_character(end), 28657, "$substrBytes ends in the middle of a UTF-8 character");
    Ok(Value::String(&text[start.min(text.len())..end.min(text.len())]))
}

fn substr_cp<'a>(arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let text = coerce(arguments[0], arena)?;
    let int = |value: Value, what, code| {
        ensure!(value.is_number(), code, "the {what} of $substrCP must be a number, not {}", value.kind());
        as_int(value).ok_or_else(|| error!(code + 1, "the {what} of $substrCP must fit an int: {value}"))
    };
    let (start, len) = (int(arguments[1], "start", 34450)?, int(arguments[2], "length", 34452)?);
    ensure!(len >= 0, 34454, "the length of $substrCP cannot be negative");
    ensure!(start >= 0, 34455, "the start of $substrCP cannot be negative");
    let rest = &text[byte_length(code_points(text).take(start as usize))..];
    Ok(Value::String(&rest[..byte_length(code_points(rest).take(len as usize))]))
}

fn split<'a>(arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    if arguments.iter().any(|argument| argument.is_nullish()) {
        return Ok(Value::Null);
    }
    let (text, separator) = (string(arguments[0], 40085, "$split")?, string(arguments[1], 40086, "$split")?);
    ensure!(!separator.is_empty(), 40087, "the separator of $split cannot be empty");
    let mut start = 0;
    let piece = |end: usize| Value::String(&text[std::mem::replace(&mut start, end + separator.len())..end]);
    Ok(new_array(memmem::find_iter(text, separator).chain([text.len()]).map(piece), arena))
}

fn index_of_cp<'a>(arguments: &[Value<'a>], _: &'a Bump) -> Result<Value<'a>> {
    if arguments[0].is_nullish() {
        return Ok(Value::Null);
    }
    let (text, wanted) = (string(arguments[0], 40093, "$indexOfCP")?, string(arguments[1], 40094, "$indexOfCP")?);
    let bound = |position: usize, default| {
        let Some(&value) = arguments.get(position) else { return Ok(default) };
        let index = as_int(value).ok_or_else(|| error!(40096, "an index of $indexOfCP must be whole, not {value}"))?;
        usize::try_from(index).map_err(|_| error!(40097, "an index of $indexOfCP cannot be negative"))
    };
    let (start, end) = (bound(2, 0)?, bound(3, usize::MAX)?);
    if start == 0 && text.is_empty() && wanted.is_empty() {
        return Ok(Value::Int(0));
    }
    let from = byte_length(code_points(text).take(start));
    let found = memmem::find(&text[from..], wanted).filter(|_| from < text.len());
    let index = found.map(|found| start + code_points(&text[from..from + found]).count()).filter(|&index| index < end);
    Ok(Value::Int(index.map_or(-1, |index| index as i32)))
}

fn trim<'a>(arguments: &[Value<'a>], from_start: bool, from_end: bool) -> Result<Value<'a>> {
    if arguments[0].is_nullish() {
        return Ok(Value::Null);
    }
    let mut text = string(arguments[0], 50699, "the input of $trim")?;
    if arguments[1].is_nullish() {
        return Ok(Value::Null);
    }
    let unwanted = string(arguments[1], 50700, "the chars of $trim")?;
    let is_unwanted = |character: &&[u8]| code_points(unwanted).any(|other| other == *character);
    if from_start {
        text = &text[byte_length(code_points(text).take_while(is_unwanted))..];
    }
    if from_end {
        text = &text[..text.len() - byte_length(code_points(text).rev().take_while(is_unwanted))];
    }
    Ok(Value::String(text))
}
