//! Reads a date string that comes without a format, as a series of dates, times and zones.
//!
//! At each point the form that covers the most text wins, and of two that cover the same, the earlier in [`FORMS`].

use aggrow_document::calendar::days_from_iso_week;

use super::fields::{Fields, Reading};
use super::words::{self, run};

#[derive(Clone, Copy, PartialEq)]
enum Gives {
    Time,
    Date,
    Both,
    /// Something that may be said twice.
    Detail,
}

/// A letter stands for a field, as [`field`] defines it, and `[..]` for one of some bytes.
/// Either may be followed by `?` or, the latter, by `*` or `+`.
#[rustfmt::skip]
const FORMS: &[(Gives, &[&str])] = &[
    (Gives::Both, &["@e", "YMD[tT]h:I:S", "YMD[tT]hIS", "YMD[tT]?HIS", "Y:M:D H:I:S", "d/b/Y:H:I:S[ \t]+z"]),
    (Gives::Both, &[
        "b[ .\t-]*d[,.stndrh\t ]+g[:.]I[ \t]*p", "b[ .\t-]*d[,.stndrh\t ]+g[:.]i[:.]S[ \t]*p",
        "b[ .\t-]*d[,.stndrh\t ]+h[:.]i", "b[ .\t-]*d[,.stndrh\t ]+h[:.]i[:.]s",
    ]),
    (Gives::Time, &[
        "g[ \t]*p", "g[:.]I[ \t]*p", "g[:.]i[:.]S[ \t]*p", "g:I:S[:.]fp", "[tT]h", "[tT]?h[:.]i", "[tT]?h[:.]i[:.]s",
        "[tT]?h[:.]i[:.]s.f", "[tT]?HI", "[tT]?HIS",
    ]),
    (Gives::Date, &[
        "m/do?", "m/do?/y", "X-M-D", "Y/m/do?[/]?", "Y-m", "y-m-do?", "do?[ \t.-]*b[ .-]*y", "do?[.\t-]m[.-]Y",
        "do?[.\t]m.k", "b[ .\t-]*Y", "Y[ .\t-]*b", "b[ .\t-]*d[,.stndrh\t ]+y", "b[ .\t-]*d[,.stndrh\t ]+", "b[ .\t-]*d$",
        "do?[ .\t-]*b", "YMD", "Y[.-]?j", "Y[-]?[W]W[-]?u", "Y[-]?[W]W", "b-D-y", "y-b-D", "b",
    ]),
    (Gives::Detail, &["Y", "w", "z", "[ .,\t\n\0]"]),
];

/// What has been read so far.
#[derive(Clone, Copy, Default)]
struct State {
    fields: Fields,
    week: Option<(i64, i64)>,
    zones: u8,
}

pub fn read(text: &[u8]) -> Reading<Fields> {
    if let Some(fields) = read_iso(text) {
        return Ok(fields);
    }
    let (mut text, mut state) = (text.trim_ascii(), State::default());
    let (mut has_date, mut has_time) = (false, false);
    while !text.is_empty() {
        let mut best: Option<(usize, Gives, State)> = None;
        for &(gives, forms) in FORMS {
            // After a time, four digits are a year.
            for form in forms.iter().filter(|&&form| !(has_time && form == "[tT]?HI")) {
                follow(form.as_bytes(), text, state, &mut |left, state| {
                    if best.is_none_or(|(fewest, ..)| left < fewest) {
                        best = Some((left, gives, state));
                    }
                });
            }
        }
        let (left, gives, next) = best.ok_or("it is not in a known form")?;
        let (is_date, is_time) =
            (matches!(gives, Gives::Date | Gives::Both), matches!(gives, Gives::Time | Gives::Both));
        if (is_date && has_date) || (is_time && has_time) || next.zones > 1 {
            return Err("it has two dates, times or zones");
        }
        (has_date, has_time) = (has_date || is_date, has_time || is_time);
        (text, state) = (&text[text.len() - left..], next);
        // A month of a year means its first day.
        if is_date && state.fields.year.and(state.fields.month).is_some() {
            state.fields.day.get_or_insert(1);
        }
    }
    if let (Some(year), Some((week, day))) = (state.fields.year, state.week) {
        state.fields.set_days(days_from_iso_week(year, week, day));
    }
    Ok(state.fields)
}

/// Reads the usual `2012-06-01`, `2012-06-01T09:30:00` and `2012-06-01T09:30:00.123Z` without a search.
#[inline]
fn read_iso(text: &[u8]) -> Option<Fields> {
    let number = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit).then(|| words::number(digits));
    let (date @ [_, _, _, _, b'-', _, _, b'-', _, _], rest) = text.split_first_chunk::<10>()? else { return None };
    let (year, month, day) = (number(&date[..4])?, number(&date[5..7])?, number(&date[8..])?);
    let mut fields = Fields { year: Some(year), month: Some(month), day: Some(day), ..Fields::default() };
    if rest.is_empty() {
        return Some(fields);
    }
    let (time @ [b'T' | b' ', _, _, b':', _, _, b':', _, _], mut rest) = rest.split_first_chunk::<9>()? else {
        return None;
    };
    (fields.hour, fields.minute, fields.second) = (number(&time[1..3])?, number(&time[4..6])?, number(&time[7..])?);
    if let [b'.', fraction @ ..] = rest {
        let digits;
        (digits, rest) = fraction.split_at(run(fraction, u8::is_ascii_digit));
        fields.microsecond = words::microseconds(digits);
    }
    if !rest.is_empty() {
        fields.offset = Some(words::zone(rest).filter(|&(len, _)| len == rest.len())?.1);
    }
    Some(fields)
}

/// Reports every way in which the form matches the start of the text, with the length that is left.
fn follow(form: &[u8], text: &[u8], state: State, found: &mut dyn FnMut(usize, State)) {
    match form {
        [] => found(text.len(), state),
        [b'$'] if text.is_empty() => found(0, state),
        [b'[', rest @ ..] => {
            let (bytes, rest) = rest.split_at(run(rest, |&byte| byte != b']'));
            let (least, most, rest) = match &rest[1..] {
                [b'?', rest @ ..] => (0, 1, rest),
                [b'*', rest @ ..] => (0, MAX_SEPARATOR, rest),
                [b'+', rest @ ..] => (1, MAX_SEPARATOR, rest),
                rest => (1, 1, rest),
            };
            let most = run(&text[..text.len().min(most)], |byte| bytes.contains(byte));
            if most >= least {
                follow(rest, &text[most..], state, found);
            }
        }
        [letter, b'?', rest @ ..] => {
            follow(rest, text, state, found);
            field(*letter, text, state, &mut |len, state| follow(rest, &text[len..], state, found));
        }
        [letter, rest @ ..] if letter.is_ascii_alphabetic() => {
            field(*letter, text, state, &mut |len, state| follow(rest, &text[len..], state, found));
        }
        [byte, rest @ ..] => text.strip_prefix(&[*byte]).into_iter().for_each(|text| follow(rest, text, state, found)),
    }
}

/// Keeps the time for a string of nothing but separators linear.
const MAX_SEPARATOR: usize = 64;

/// Reports every length at which the text starts with the field.
fn field(letter: u8, text: &[u8], mut state: State, found: &mut dyn FnMut(usize, State)) {
    let (lengths, values) = match letter {
        b'Y' => (4..=4, 0..=9999),
        b'y' => (1..=4, 0..=9999),
        b'k' => (2..=2, 0..=99),
        b'm' => (1..=2, 0..=12),
        b'M' => (2..=2, 0..=12),
        b'd' => (1..=2, 0..=31),
        b'D' => (2..=2, 0..=31),
        b'j' => (3..=3, 1..=366),
        b'W' => (2..=2, 1..=53),
        b'u' => (1..=1, 0..=7),
        b'g' => (1..=2, 1..=12),
        b'h' => (1..=2, 0..=24),
        b'H' => (2..=2, 0..=24),
        b'i' => (1..=2, 0..=59),
        b'I' => (2..=2, 0..=59),
        b's' => (1..=2, 0..=60),
        b'S' => (2..=2, 0..=60),
        _ => return word(letter, text, &mut state).into_iter().for_each(|len| found(len, state)),
    };
    for len in *lengths.start()..=run(&text[..text.len().min(*lengths.end())], u8::is_ascii_digit) {
        let (number, fields) = (words::number(&text[..len]), &mut state.fields);
        match letter {
            _ if !values.contains(&number) => continue,
            b'y' | b'k' if len < 4 && number < 100 => {
                fields.year = Some(number + if number < 70 { 2000 } else { 1900 })
            }
            b'Y' | b'y' => fields.year = Some(number),
            b'm' | b'M' => fields.month = Some(number),
            b'd' | b'D' => fields.day = Some(number),
            b'j' => (fields.month, fields.day) = (Some(1), Some(number)),
            b'W' => state.week = Some((number, 1)),
            b'u' => state.week = state.week.map(|(week, _)| (week, number)),
            b'g' | b'h' | b'H' => fields.hour = number,
            b'i' | b'I' => fields.minute = number,
            _ => fields.second = number,
        }
        found(len, state);
    }
}

/// Reads a field that can have only one length, and gives that.
fn word(letter: u8, text: &[u8], state: &mut State) -> Option<usize> {
    let fields = &mut state.fields;
    let letters = &text[..run(text, u8::is_ascii_alphabetic)];
    let digits = |from: usize| &text[from..from + run(&text[from..], u8::is_ascii_digit)];
    match letter {
        b'b' => fields.month = Some(words::month(letters)?),
        b'w' => fields.weekday = Some(words::weekday(letters)?),
        b'o' => return matches!(text.first_chunk()?, b"st" | b"nd" | b"rd" | b"th").then_some(2),
        b'f' => {
            fields.microsecond = words::microseconds(digits(0));
            return Some(digits(0).len()).filter(|&len| len > 0);
        }
        b'p' => {
            let is =
                |form: &&&str| text.get(1..=form.len()).is_some_and(|rest| rest.eq_ignore_ascii_case(form.as_bytes()));
            let len = 1 + [".m.", ".m", "m.", "m"].iter().find(is)?.len();
            fields.hour =
                fields.hour % 12 + 12 * b"ap".iter().position(|half| text[0].eq_ignore_ascii_case(half))? as i64;
            return text.get(len).is_none_or(|next| b" \t".contains(next)).then_some(len);
        }
        b'X' => {
            let sign = b"- +".iter().position(|sign| text.first() == Some(sign))? as i64 - 1;
            fields.year = Some(sign * words::number(digits(1)));
            return (sign != 0 && digits(1).len() >= 4).then(|| 1 + digits(1).len());
        }
        b'e' => {
            let start = usize::from(text.starts_with(b"-"));
            let point = start + Some(digits(start).len()).filter(|&len| len > 0)?;
            let fraction = text[point..].starts_with(b".").then(|| digits(point + 1));
            let micros = i128::from(words::number(digits(start))) * 1_000_000
                + i128::from(fraction.map_or(0, words::microseconds));
            fields.set_days(0);
            (fields.shift, fields.offset) = (if start > 0 { -micros } else { micros }, Some(0));
            return Some(point + fraction.map_or(0, |digits| 1 + digits.len()));
        }
        _ => {
            let (len, offset) = words::zone(text)?;
            (fields.offset, state.zones) = (Some(offset), state.zones + 1);
            return Some(len);
        }
    }
    Some(letters.len())
}
