//! Dates and numbers as people and spreadsheets write them, and mongoexport never does.

use aggrow_document::{Result, Value, code, ensure, text};
use jiff::civil::DateTime;

const DATES: [&str; 10] = [
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
];
const TIMES: [&str; 5] = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"];

pub fn date(cell: &str) -> Result<Option<Value<'static>>> {
    let has_year = || {
        cell.split(['/', '.', '-', ' '])
            .take(3)
            .any(|part| part.len() == 4 && part.starts_with(['1', '2']) && part.parse::<u16>().is_ok())
    };
    if !(8..=32).contains(&cell.len()) || !has_year() {
        return Ok(None);
    }
    let times = TIMES.iter().filter(|time| time.contains(':') == cell.contains(':'));
    let mut readings = times
        .flat_map(|time| DATES.iter().filter_map(move |date| DateTime::strptime([*date, time].concat(), cell).ok()));
    let Some(reading) = readings.next() else { return Ok(None) };
    ensure!(
        readings.all(|other| other == reading),
        code::FAILED_TO_PARSE,
        "{cell} may have the day or the month first; save dates as YYYY-MM-DD, or keep the text with --type FIELD=string"
    );
    Ok(text::date(Value::text(&reading.to_string())).ok())
}

/// The numeral with a point for its decimals and no marks between its thousands.
///
/// A comma stands for the point only if `has_decimal_commas`.
pub fn plain_numeral(cell: &str, has_decimal_commas: bool) -> Result<Option<String>> {
    const MARKS: [char; 5] = [',', '.', '\'', '\u{a0}', '\u{202f}'];
    let (sign, digits) = cell.split_at(usize::from(cell.starts_with('-')));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_whole = |whole: &str, point: char| {
        let mut groups = whole.split(|letter| letter != point && MARKS.contains(&letter));
        let leads = groups.next().is_some_and(|first| is_digits(first) && first.len() <= 3 && !first.starts_with('0'));
        is_digits(whole) || (leads && groups.all(|group| group.len() == 3 && is_digits(group)))
    };
    let read = |point: char| {
        let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
        let is_numeral = is_whole(whole, point) && (is_digits(fraction) || whole == digits);
        is_numeral.then(|| {
            format!("{sign}{}{}{fraction}", whole.replace(MARKS, ""), if fraction.is_empty() { "" } else { "." })
        })
    };
    let (with_point, with_comma) = (read('.'), read(',').filter(|_| has_decimal_commas));
    ensure!(
        with_point.is_none() || with_comma.is_none() || with_point == with_comma,
        code::FAILED_TO_PARSE,
        "the mark in {cell} may stand for decimals or thousands; save numbers with a point and no grouping"
    );
    Ok(with_point.or(with_comma))
}
