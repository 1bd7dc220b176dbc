//! `$dateToString`.

use std::io::Write;

use aggrow_document::calendar::Moment;
use aggrow_document::{Result, Value, error, fail};
use bumpalo::Bump;

use super::parts::{Zone, instant};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::functions::new_string;
use crate::functions::scalars::stringify::check_printable_year;

pub const OPERATORS: &[Operator] = &[Operator::new("$dateToString", SIGNATURE, Kernel::Rows(date_to_string))];

const UTC: Value = Value::text("UTC");
const SIGNATURE: Signature = Signature::Named(&Named {
    parameters: &[
        ("date", Absent::Fails(18628)),
        ("timezone", Absent::Means(UTC)),
        ("onNull", Absent::Means(Value::Null)),
        ("format", Absent::Omitted),
    ],
    not_a_document: 18629,
    unknown: 18534,
});

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December",
];

fn date_to_string<'a>(arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let (date, zone, on_null) = (arguments[0], arguments[1], arguments[2]);
    let is_utc = zone.as_str() == UTC.as_str();
    let format = match arguments.get(3) {
        Some(&Value::String(format)) => Some(format),
        Some(format) if format.is_nullish() => None,
        Some(format) => fail!(18533, "the format of $dateToString must be a string, not {}", format.kind()),
        None if is_utc => Some(&b"%Y-%m-%dT%H:%M:%S.%LZ"[..]),
        None => Some(&b"%Y-%m-%dT%H:%M:%S.%L"[..]),
    };
    // A bad format is an error even where there is no date to print.
    format.map(|format| pieces(format).try_for_each(|piece| piece.map(drop))).transpose()?;
    let zone =
        if is_utc { Some(Zone::Fixed(0)) } else { (!zone.is_nullish()).then(|| Zone::parse(zone)).transpose()? };
    let (Some(format), Some(zone), false) = (format, zone, date.is_nullish()) else {
        return Ok(if date.is_nullish() { on_null } else { Value::Null });
    };
    let instant = instant(date)?;
    let (offset, mut text) = (zone.offset_at(instant), Vec::with_capacity(32));
    for piece in pieces(format) {
        match piece? {
            Piece::Literal(byte) => text.push(byte),
            Piece::Specifier(letter) => print_part(&mut text, letter, Moment(instant.saturating_add(offset)), offset)?,
        }
    }
    Ok(new_string(text, arena))
}

enum Piece {
    Literal(u8),
    Specifier(u8),
}

fn pieces(format: &[u8]) -> impl Iterator<Item = Result<Piece>> {
    let mut bytes = format.iter().copied();
    std::iter::from_fn(move || {
        Some(match bytes.next()? {
            b'%' => match bytes.next() {
                Some(b'%') => Ok(Piece::Literal(b'%')),
                Some(letter) if b"YmdHMSLjwUGVuzZbB".contains(&letter) => Ok(Piece::Specifier(letter)),
                Some(letter) => {
                    Err(error!(18536, "%{} is not a format specifier of $dateToString", char::from(letter)))
                }
                None => Err(error!(18535, "the format of $dateToString ends in a lone '%'")),
            },
            byte => Ok(Piece::Literal(byte)),
        })
    })
}

fn print_part(out: &mut Vec<u8>, letter: u8, moment: Moment, offset: i64) -> Result<()> {
    let (minutes, month) = (offset / 60_000, || MONTHS[moment.date().month as usize - 1]);
    let (number, width) = match letter {
        b'Y' => (moment.date().year, 4),
        b'G' => (moment.iso_week_year(), 4),
        b'm' => (moment.date().month, 2),
        b'd' => (moment.date().day, 2),
        b'j' => (moment.date().day_of_year, 3),
        b'H' => (moment.hour(), 2),
        b'M' => (moment.minute(), 2),
        b'S' => (moment.second(), 2),
        b'L' => (moment.millisecond(), 3),
        b'w' => (moment.day_of_week(), 1),
        b'u' => (moment.iso_day_of_week(), 1),
        b'U' => (moment.week(), 2),
        b'V' => (moment.iso_week(), 2),
        b'z' => {
            return Ok(write!(
                out,
                "{}{:02}{:02}",
                if offset < 0 { '-' } else { '+' },
                minutes.abs() / 60,
                minutes.abs() % 60
            )?);
        }
        b'Z' => return Ok(write!(out, "{minutes}")?),
        b'b' => return Ok(write!(out, "{:.3}", month())?),
        _ => return Ok(write!(out, "{}", month())?),
    };
    check_printable_year(number)?;
    out.extend((0..width).rev().map(|place| b'0' + (number / 10i32.pow(place) % 10) as u8));
    Ok(())
}
