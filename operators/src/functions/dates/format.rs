//! `$dateToString`.

use std::io::Write;

use aggrow_document::column::{Data, Spans};
use aggrow_document::{Column, Result, Value, fail};
use bumpalo::Bump;

use super::options::{check_constants, guard_on_null, readable};
use super::template::{Piece, pieces};
use super::zone::Zone;
use super::{MONTHS, UTC, instant};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Prepared, Signature};
use crate::expression::{Context, Expr, drivers};
use crate::functions::new_string;
use crate::functions::scalars::stringify::check_printable_year;

pub const OPERATORS: &[Operator] = &[Operator::new("$dateToString", SIGNATURE, Kernel::Prepared(prepare))
    .rewriting(|arguments, context| guard_on_null(arguments, context))];

const SIGNATURE: Signature = Signature::Named(&Named {
    parameters: &[
        ("date", Absent::Fails(18628)),
        ("onNull", Absent::Means(Value::Null)),
        ("timezone", Absent::Means(UTC)),
        ("format", Absent::Omitted),
    ],
    not_a_document: 18629,
    unknown: 18534,
});

struct Printer {
    pieces: Vec<Piece>,
    zone: Zone,
}

fn prepare(arguments: &[Expr], context: &Context) -> Result<Prepared> {
    check_constants(arguments, &[readable!(2, Zone::read)], context)?;
    let options: Option<Vec<Value>> = arguments[2..].iter().map(Expr::as_constant).collect();
    let Some(printer) = options.and_then(|options| Printer::read(&options).ok()?) else {
        return Ok(Prepared::rows(|row, arena| print_row(Printer::read(&row[2..])?.as_ref(), row, arena)));
    };
    Ok(Prepared::columns(move |columns: &[Column], len| {
        let by_rows =
            |columns: &[Column], len| drivers::rows(columns, len, |row, arena| print_row(Some(&printer), row, arena));
        let Data::Date(dates) = columns[0].data() else { return by_rows(&columns[..2], len) };
        let Some(gaps) = columns[0].gaps() else { return printer.print_all(dates.iter().copied()) };
        let others = [0, 1].map(|index| columns[index].filter(&!gaps.filled()));
        let printed = printer.print_all(gaps.filled().set_indices().map(|row| dates[row]))?;
        Ok(Column::merge(gaps.filled(), &printed, &by_rows(&others, others[0].len())?))
    }))
}

fn print_row<'a>(printer: Option<&Printer>, row: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    if row[0].is_nullish() {
        return Ok(row[1]);
    }
    let Some(printer) = printer else { return Ok(Value::Null) };
    let mut text = Vec::with_capacity(32);
    printer.print(&mut text, instant(row[0])?)?;
    Ok(new_string(text, arena))
}

impl Printer {
    /// Reads the zone and the format, if there is one. Null in either gives `None`.
    fn read(options: &[Value]) -> Result<Option<Self>> {
        let split = |format| pieces(format, b"YmdHMSLjwUGVuzZbB");
        let given = match options.get(1) {
            Some(&Value::String(format)) => Some(split(format)?),
            Some(format) if !format.is_nullish() => {
                fail!(18533, "the format of $dateToString must be a string, not {}", format.kind())
            }
            _ => None,
        };
        let Some(zone) = Zone::read(options[0])? else { return Ok(None) };
        let pieces = match options.len() {
            1 if zone.is_utc() => Some(split(b"%Y-%m-%dT%H:%M:%S.%LZ")?),
            1 => Some(split(b"%Y-%m-%dT%H:%M:%S.%L")?),
            _ => given,
        };
        Ok(pieces.map(|pieces| Self { pieces, zone }))
    }

    fn print_all(&self, dates: impl Iterator<Item = i64>) -> Result<Column> {
        let (mut text, mut offsets) = (Vec::new(), vec![0]);
        for date in dates {
            self.print(&mut text, date)?;
            offsets.push(text.len() as u64);
        }
        Ok(Column::strings(Spans::contiguous(offsets.into(), text.into())))
    }

    #[inline]
    fn print(&self, out: &mut Vec<u8>, instant: i64) -> Result<()> {
        // A year that lacks a cycle is too far off to be printed either way.
        let (offset, (moment, _)) = (self.zone.offset_at(instant), self.zone.wall_clock(instant));
        let (date, minutes) = (moment.date(), offset / 60_000);
        let month = || MONTHS[date.month as usize - 1].as_bytes();
        for &piece in &self.pieces {
            match piece {
                Piece::Literal(byte) => out.push(byte),
                Piece::Specifier(b'Y') => year(out, date.year)?,
                Piece::Specifier(b'G') => year(out, moment.iso_week_year())?,
                Piece::Specifier(b'm') => digits::<2>(out, date.month),
                Piece::Specifier(b'd') => digits::<2>(out, date.day),
                Piece::Specifier(b'j') => digits::<3>(out, date.day_of_year),
                Piece::Specifier(b'H') => digits::<2>(out, moment.hour()),
                Piece::Specifier(b'M') => digits::<2>(out, moment.minute()),
                Piece::Specifier(b'S') => digits::<2>(out, moment.second()),
                Piece::Specifier(b'L') => digits::<3>(out, moment.millisecond()),
                Piece::Specifier(b'w') => digits::<1>(out, moment.day_of_week()),
                Piece::Specifier(b'u') => digits::<1>(out, moment.iso_day_of_week()),
                Piece::Specifier(b'U') => digits::<2>(out, moment.week()),
                Piece::Specifier(b'V') => digits::<2>(out, moment.iso_week()),
                Piece::Specifier(b'z') => {
                    let sign = if offset < 0 { '-' } else { '+' };
                    write!(out, "{sign}{:02}{:02}", minutes.abs() / 60, minutes.abs() % 60)?;
                }
                Piece::Specifier(b'Z') => write!(out, "{minutes}")?,
                Piece::Specifier(b'b') => out.extend_from_slice(&month()[..3]),
                Piece::Specifier(_) => out.extend_from_slice(month()),
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn year(out: &mut Vec<u8>, year: i32) -> Result<()> {
    check_printable_year(year).map(|()| digits::<4>(out, year))
}

#[inline(always)]
fn digits<const WIDTH: usize>(out: &mut Vec<u8>, number: i32) {
    let digit = |place: usize| b'0' + (number as u32 / 10u32.pow((WIDTH - 1 - place) as u32) % 10) as u8;
    out.extend_from_slice(&std::array::from_fn::<u8, WIDTH, _>(digit));
}
