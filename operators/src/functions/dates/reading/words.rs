//! The numbers, names and zones that date strings are made of. Each is read from the start of a text.

use crate::functions::dates::{MONTHS, WEEKDAYS};

/// How many bytes at the start pass the test.
#[inline]
pub fn run(text: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    text.iter().position(|byte| !test(byte)).unwrap_or(text.len())
}

#[inline]
pub fn number(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |number: i64, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
}

/// The microseconds in the digits after a decimal point.
#[inline]
pub fn microseconds(digits: &[u8]) -> i64 {
    let digits = &digits[..digits.len().min(6)];
    number(digits) * 10i64.pow(6 - digits.len() as u32)
}

fn is(word: &[u8], name: &str) -> bool {
    word.eq_ignore_ascii_case(name.as_bytes())
}

/// From 1 for January, which may be shortened or written in Roman numerals.
pub fn month(word: &[u8]) -> Option<i64> {
    const ROMAN: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];
    let names = |month: usize| [MONTHS[month], &MONTHS[month][..3], ROMAN[month]];
    let index = (0..12).position(|month| names(month).iter().any(|name| is(word, name)));
    index.map(|index| index as i64 + 1).or(is(word, "sept").then_some(9))
}

/// From 0 for Monday.
pub fn weekday(word: &[u8]) -> Option<i64> {
    let word = match word {
        _ if ["tues", "wednes", "thur", "thurs"].iter().any(|short| is(word, short)) => &word[..3],
        [singular @ .., b's' | b'S'] if singular.len() > 3 => singular,
        _ => word,
    };
    WEEKDAYS.iter().position(|day| is(word, day) || is(word, &day[..3])).map(|day| day as i64)
}

/// The length, and the seconds ahead of UTC, of `+1`, `-0530`, `GMT+05:30`, `Z` or `(CET)`.
pub fn zone(text: &[u8]) -> Option<(usize, i64)> {
    let prefix = if text.starts_with(b"GMT+") || text.starts_with(b"GMT-") { 3 } else { 0 };
    if let [sign @ (b'+' | b'-'), rest @ ..] = &text[prefix..] {
        let (len, seconds) = (1..=rest.len().min(8)).rev().find_map(|len| Some((len, clock_offset(&rest[..len])?)))?;
        return Some((prefix + 1 + len, if *sign == b'-' { -seconds } else { seconds }));
    }
    let start = usize::from(text.starts_with(b"("));
    let end = start + run(&text[start..], u8::is_ascii_alphabetic);
    let minutes = abbreviation(&text[start..end])?;
    Some((end + usize::from(text[end..].starts_with(b")")), 60 * minutes))
}

fn clock_offset(text: &[u8]) -> Option<i64> {
    let (hours, minutes, seconds): (&[u8], &[u8], &[u8]) = match text {
        [_] | [_, _] => (text, b"", b""),
        [_, b':', _] | [_, b':', _, _] => (&text[..1], &text[2..], b""),
        [_, _, b':', _] | [_, _, b':', _, _] => (&text[..2], &text[3..], b""),
        [_, _, _] | [_, _, _, _] => (&text[..text.len() - 2], &text[text.len() - 2..], b""),
        [_, _, _, _, _, _] => (&text[..2], &text[2..4], &text[4..]),
        [_, _, b':', _, _, b':', _, _] => (&text[..2], &text[3..5], &text[6..]),
        _ => return None,
    };
    let read = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit).then(|| number(digits));
    Some((read(hours)? * 60 + read(minutes)?) * 60 + read(seconds)?)
}

/// Minutes ahead of UTC, and the abbreviations that MongoDB takes to mean them.
#[rustfmt::skip]
const ABBREVIATIONS: &[(i64, &[&str])] = &[
    (0, &["z", "utc", "gmt", "uct", "wet"]), (-660, &["sst"]), (-600, &["hst", "ahst", "bdt"]),
    (-570, &["hdt", "hpt", "hwt"]), (-540, &["akst", "ahdt", "yst"]), (-480, &["pst", "akdt", "ydt", "ypt", "ywt"]),
    (-420, &["mst", "pdt", "ppt", "pwt", "yddt"]), (-360, &["cst", "mdt", "mpt", "mwt", "pddt"]),
    (-300, &["est", "cdt", "cpt", "cwt", "mddt"]), (-240, &["ast", "edt", "ept", "ewt", "cddt"]), (-210, &["nst"]),
    (-180, &["adt", "apt", "awt", "eddt"]), (-150, &["ndt", "npt", "nwt"]), (-90, &["nddt"]),
    (60, &["cet", "bst", "met", "wat", "west"]), (120, &["cest", "eet", "mest", "cat", "ist", "sast", "wast", "bdst", "wemt"]),
    (180, &["eest", "eat", "msk", "idt", "cemt"]), (240, &["msd", "iddt"]), (300, &["pkt"]), (360, &["pkst"]),
    (420, &["wib"]), (480, &["awst", "hkt", "wita"]), (510, &["kst"]), (540, &["jst", "awdt", "hkst", "wit"]),
    (570, &["acst", "cast"]), (600, &["aest", "chst", "gst", "jdt", "kdt"]), (630, &["acdt"]), (660, &["aedt", "gdt"]),
    (690, &["nzmt"]), (720, &["nzst"]), (780, &["nzdt"]),
];

fn abbreviation(word: &[u8]) -> Option<i64> {
    let military = |letters: &[u8]| {
        Some(60 + 60 * letters.iter().position(|letter| word.eq_ignore_ascii_case(&[*letter]))? as i64)
    };
    let known = ABBREVIATIONS.iter().find(|(_, names)| names.iter().any(|name| is(word, name)));
    known
        .map(|&(minutes, _)| minutes)
        .or_else(|| military(b"abcdefghiklm"))
        .or_else(|| Some(-military(b"nopqrstuvwxy")?))
}
