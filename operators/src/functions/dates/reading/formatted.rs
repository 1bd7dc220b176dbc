//! Reads a date string by a given format.

use aggrow_document::calendar::{MILLIS_PER_DAY, Moment, days_from_civil, days_from_iso_week};

use super::fields::{Fields, Reading};
use super::words::{self, run};
use crate::functions::dates::template::Piece;

const MISMATCH: &str = "it does not fit the format";

pub fn read(mut text: &[u8], format: &[Piece]) -> Reading<Fields> {
    let (mut fields, mut iso) = (Fields::default(), [None; 3]);
    let text = &mut text;
    for &piece in format {
        match piece {
            Piece::Literal(byte) => *text = text.strip_prefix(&[byte]).ok_or(MISMATCH)?,
            Piece::Specifier(b'Y') => fields.year = Some(number(text, 1, 4)?),
            Piece::Specifier(b'm') => fields.month = Some(number(text, 1, 2)?),
            Piece::Specifier(b'd') => fields.day = Some(number(text, 1, 2)?),
            Piece::Specifier(b'H') => fields.hour = number(text, 1, 2)?,
            Piece::Specifier(b'M') => fields.minute = number(text, 2, 2)?,
            Piece::Specifier(b'S') => fields.second = number(text, 2, 2)?,
            Piece::Specifier(b'L') => fields.microsecond = words::microseconds(digits(text, 1, 3)?),
            Piece::Specifier(b'G') => iso[0] = Some(number(text, 1, 4)?),
            Piece::Specifier(b'V') => iso[1] = Some(number(text, 1, 2)?),
            Piece::Specifier(b'u') => iso[2] = Some(number(text, 1, 1)?),
            Piece::Specifier(b'j') => {
                // Unlike $dateToString, this counts from 0.
                let year = fields.year.ok_or("the year must come before the day of the year")?;
                let date = Moment(days_from_civil(year, 1, number(text, 1, 3)? + 1) * MILLIS_PER_DAY).date();
                [fields.year, fields.month, fields.day] =
                    [date.year, date.month, date.day].map(|part| Some(part.into()));
            }
            Piece::Specifier(b'z') => {
                take(text, run(text, |byte| b" \t".contains(byte)));
                let (len, offset) = words::zone(text).ok_or(MISMATCH)?;
                take(text, len);
                fields.offset = Some(offset);
            }
            Piece::Specifier(b'Z') => {
                let sign = match take(text, text.len().min(1)) {
                    b"+" => 60,
                    b"-" => -60,
                    _ => return Err(MISMATCH),
                };
                fields.offset = Some(sign * number(text, 1, 9)?);
            }
            Piece::Specifier(_) => {
                fields.month = Some(words::month(take(text, run(text, u8::is_ascii_alphabetic))).ok_or(MISMATCH)?);
            }
        }
    }
    if !text.is_empty() {
        return Err("it is longer than the format");
    }
    if iso != [None; 3] {
        let (Some(year), None) = (iso[0], fields.year.or(fields.month).or(fields.day)) else {
            return Err("an ISO week date needs %G, and cannot have the parts of a calendar date");
        };
        let (week @ 1..=53, day @ 1..=7) = (iso[1].unwrap_or(1), iso[2].unwrap_or(1)) else {
            return Err("there is no such day");
        };
        fields.set_days(days_from_iso_week(year, week, day));
    }
    Ok(fields)
}

#[inline]
fn take<'a>(text: &mut &'a [u8], len: usize) -> &'a [u8] {
    text.split_off(..len).unwrap_or_default()
}

#[inline]
fn digits<'a>(text: &mut &'a [u8], least: usize, most: usize) -> Reading<&'a [u8]> {
    let len = run(&text[..text.len().min(most)], u8::is_ascii_digit);
    if len < least { Err(MISMATCH) } else { Ok(take(text, len)) }
}

#[inline]
fn number(text: &mut &[u8], least: usize, most: usize) -> Reading<i64> {
    digits(text, least, most).map(words::number)
}
