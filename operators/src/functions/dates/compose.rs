//! `$dateFromParts`.

use std::ops::RangeInclusive;

use aggrow_document::calendar::{MILLIS_PER_DAY, days_from_civil, days_from_iso_week};
use aggrow_document::column::Data;
use aggrow_document::{Column, Result, Value, ensure, error, fail};

use super::UTC;
use super::options::{fold_on_null, or_null, present, readable, with_all};
use super::zone::Zone;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Prepared, Signature};
use crate::expression::{Context, Expr, drivers};

pub const OPERATORS: &[Operator] =
    &[Operator::new("$dateFromParts", Signature::Custom(parse_arguments), Kernel::Prepared(prepare))
        .rewriting(|arguments, context| fold_on_null(arguments, &[readable!(ZONE, Zone::read)], context))
        .stopping_at_null()];

const CIVIL: [&str; 3] = ["year", "month", "day"];
const ISO: [&str; 3] = ["isoWeekYear", "isoWeek", "isoDayOfWeek"];
const TIME: [&str; 4] = ["hour", "minute", "second", "millisecond"];

/// The four parts of the time, the zone's place, and the three parts of the day: the order in which MongoDB reads them.
type Parts = [i64; 8];
const ZONE: usize = 4;
const YEAR: usize = 5;

/// The kernel gets the [`Parts`], and whether the day is an ISO week date.
fn parse_arguments(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    const ONE: Absent = Absent::Means(Value::Int(1));
    const ZERO: Absent = Absent::Means(Value::Int(0));
    #[rustfmt::skip]
    const NAMED: Named = Named {
        parameters: &[
            (TIME[0], ZERO), (TIME[1], ZERO), (TIME[2], ZERO), (TIME[3], ZERO), ("timezone", Absent::Means(UTC)),
            (CIVIL[0], ONE), (CIVIL[1], ONE), (CIVIL[2], ONE), (ISO[0], ONE), (ISO[1], ONE), (ISO[2], ONE),
        ],
        not_a_document: 40519,
        unknown: 40518,
    };
    let mut arguments = Signature::Named(&NAMED).parse(name, operand, context)?;
    let has = |part: &str| matches!(operand, Value::Document(given) if !given.get(part).is_missing());
    let is_iso = !has(CIVIL[0]);
    ensure!(!is_iso || has(ISO[0]), 40516, "{name} needs either 'year' or 'isoWeekYear'");
    let (others, unused, code) = if is_iso { (CIVIL, 5..8, 40525) } else { (ISO, 8..11, 40489) };
    ensure!(!others.into_iter().any(has), code, "{name} cannot mix the parts of a calendar date and an ISO week date");
    arguments.drain(unused);
    arguments.push(Expr::constant(Value::Bool(is_iso)));
    Ok(arguments)
}

fn prepare(arguments: &[Expr], _: &Context) -> Result<Prepared> {
    let is_iso = arguments[8].as_constant().is_some_and(Value::is_truthy);
    let shared = arguments[ZONE].as_constant().and_then(|zone| Zone::read(zone).ok()?);
    Ok(with_all(arguments, move |columns, len| {
        shared.and_then(|zone| from_integers(columns, len, is_iso, zone)).map(Ok).unwrap_or_else(|| {
            drivers::rows(columns, len, |row, _| Ok(from_values(row, is_iso, shared)?.map_or(Value::Null, Value::Date)))
        })
    }))
}

fn range(part: usize) -> RangeInclusive<i64> {
    match part {
        YEAR => 1..=9999,
        2..=ZONE => i64::MIN..=i64::MAX,
        _ => i16::MIN.into()..=i16::MAX.into(),
    }
}

/// The typed loop, for parts that are all valid integers.
fn from_integers(columns: &[Column], len: usize, is_iso: bool, zone: Zone) -> Option<Column> {
    let integers = |(part, column): (usize, &Column)| {
        let column = if column.as_constant().is_some() { column.clone() } else { column.flatten() };
        let numbers: Vec<i64> = match column.data() {
            _ if part == ZONE => vec![0; len],
            _ if column.gaps().is_some() => return None,
            Data::Constant(value) => vec![value.get().as_whole()?; len],
            Data::Int(numbers) => numbers.iter().map(|&number| number.into()).collect(),
            Data::Long(numbers) => numbers.to_vec(),
            _ => return None,
        };
        let range = range(part);
        numbers.iter().all(|number| range.contains(number)).then_some(numbers)
    };
    let parts: Vec<Vec<i64>> = columns[..8].iter().enumerate().map(integers).collect::<Option<_>>()?;
    let dates = (0..len).map(|row| compose(std::array::from_fn(|part| parts[part][row]), is_iso, zone));
    dates.collect::<Option<Vec<_>>>().map(Column::dates)
}

fn from_values(arguments: &[Value], is_iso: bool, shared: Option<Zone>) -> Result<Option<i64>> {
    let (mut parts, mut zone) = (Parts::default(), Zone::UTC);
    let (day, bad_year) = if is_iso { (ISO, 31095) } else { (CIVIL, 40523) };
    for (part, &value) in arguments[..8].iter().enumerate() {
        if part == ZONE {
            zone = or_null!(if shared.is_some() { shared } else { Zone::read(value)? });
            continue;
        }
        or_null!(present(value));
        let (name, range) = (if part < ZONE { TIME[part] } else { day[part - YEAR] }, range(part));
        let Some(number) = value.as_whole() else { fail!(40515, "'{name}' must be a whole number, not {value}") };
        let code = if part == YEAR { bad_year } else { 31034 };
        ensure!(
            range.contains(&number),
            code,
            "'{name}' must be from {} to {}, not {number}",
            range.start(),
            range.end()
        );
        parts[part] = number;
    }
    compose(parts, is_iso, zone).map(Some).ok_or_else(|| error!(159, "the parts lead outside the range of dates"))
}

#[inline(always)]
fn compose([hour, minute, second, milli, _, year, month, day]: Parts, is_iso: bool, zone: Zone) -> Option<i64> {
    let days = if is_iso { days_from_iso_week(year, month, day) } else { days_from_civil(year, month, day) };
    // MongoDB counts the fraction in microseconds, so it overflows that much sooner.
    milli.checked_mul(1000)?;
    let wall = days * MILLIS_PER_DAY + hour * 3_600_000 + minute * 60_000 + milli;
    zone.instant(wall.checked_add(second.checked_mul(1000)?)?, None)
}
