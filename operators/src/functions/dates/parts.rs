//! The parts of a date, in any time zone.

use aggrow_document::calendar::Moment;
use aggrow_document::column::Field;
use aggrow_document::{Column, Kind, Result, Value, fail};

use super::options::{check_constants, fold_on_null, guard, readable};
use super::zone::Zone;
use super::{UTC, instant};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Prepared, Signature};
use crate::expression::{Context, Expr, drivers};

/// Takes one part from a column of wall clocks.
type Part = fn(&Column) -> Result<Column>;

/// Each cycle of the calendar adds so much to the part.
macro_rules! part {
    ($kind:ident, $per_cycle:literal, $($access:tt)+) => {
        |clocks| {
            drivers::unary(
                clocks,
                #[inline(always)]
                |clock| {
                    let (millis, cycles) = match clock {
                        Value::Date(millis) => (millis, 0),
                        Value::Long(millis) => (millis, millis.signum() as i32),
                        _ => return Ok(Value::Null),
                    };
                    Ok(Value::$kind((Moment(millis).$($access)+ + $per_cycle * cycles).into()))
                },
            )
        }
    };
    ($($access:tt)+) => {
        part!(Int, 0, $($access)+)
    };
}

const YEAR: Part = part!(Int, 400, date().year);
const MONTH: Part = part!(date().month);
const DAY: Part = part!(date().day);
const ISO_YEAR: Part = part!(Int, 400, iso_week_year());
const ISO_WEEK: Part = part!(iso_week());
const ISO_DAY: Part = part!(iso_day_of_week());
const HOUR: Part = part!(hour());
const MINUTE: Part = part!(minute());
const SECOND: Part = part!(second());
const MILLISECOND: Part = part!(millisecond());

macro_rules! operator {
    ($name:literal, $part:expr) => {
        Operator::new(
            $name,
            Signature::Custom(parse_arguments),
            Kernel::Prepared(|arguments, context| one_part(arguments, $part, context)),
        )
        .guarded_by(1)
    };
}

pub const OPERATORS: &[Operator] = &[
    operator!("$year", YEAR),
    operator!("$month", MONTH),
    operator!("$dayOfMonth", DAY),
    operator!("$dayOfYear", part!(date().day_of_year)),
    operator!("$dayOfWeek", part!(day_of_week())),
    operator!("$week", part!(week())),
    operator!("$hour", HOUR),
    operator!("$minute", MINUTE),
    operator!("$second", SECOND),
    operator!("$millisecond", MILLISECOND),
    operator!("$isoDayOfWeek", ISO_DAY),
    operator!("$isoWeek", ISO_WEEK),
    operator!("$isoWeekYear", part!(Long, 400, iso_week_year())),
    Operator::new("$dateToParts", ALL_PARTS, Kernel::Prepared(all_parts)).rewriting(guard_flag),
];

/// The operand is a date, an array of one date, or `{date, timezone}`.
fn parse_arguments(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    const NAMED: Named = Named {
        parameters: &[("date", Absent::Fails(40539)), ("timezone", Absent::Omitted)],
        not_a_document: 40535,
        unknown: 40535,
    };
    match operand {
        Value::Document(named) if !named.entries().next().is_some_and(|(first, _)| first.starts_with('$')) => {
            NAMED.parse(name, named, context)
        }
        Value::Array(items) if items.len() != 1 => {
            fail!(40536, "{name} takes exactly one argument, not {}", items.len())
        }
        _ => Signature::exactly(1).parse(name, operand, context),
    }
}

fn one_part(arguments: &[Expr], part: Part, context: &Context) -> Result<Prepared> {
    check_constants(arguments, &[readable!(1, Zone::read)], context)?;
    Ok(Prepared::columns(move |columns: &[Column], _| part(&wall_clocks(&columns[0], columns.get(1))?)))
}

/// What a clock shows at a date. Past either end of the dates, that is a long, and one cycle of the calendar nearer.
#[inline(always)]
fn clock(date: Value, zone: Zone) -> Result<Value<'static>> {
    let (Moment(millis), cycles) = zone.wall_clock(instant(date)?);
    Ok(if cycles == 0 { Value::Date(millis) } else { Value::Long(millis) })
}

/// The [`clock`] at each date, or null.
fn wall_clocks(dates: &Column, zones: Option<&Column>) -> Result<Column> {
    #[inline(always)]
    fn wall_clock(date: Value, zone: Option<Zone>) -> Result<Value<'static>> {
        match zone {
            Some(zone) if !date.is_nullish() => clock(date, zone),
            _ => Ok(Value::Null),
        }
    }
    let shared = zones.map_or(Some(Zone::UTC), |zones| Zone::read(zones.as_constant()?).ok()?);
    match (shared, zones) {
        (Some(zone), _) if zone.is_utc() && dates.kind() == Some(Kind::Date) => Ok(dates.clone()),
        (None, Some(zones)) => drivers::rows(&[dates.clone(), zones.clone()], dates.len(), |row, _| {
            if row[0].is_nullish() {
                Ok(Value::Null)
            } else {
                wall_clock(Value::Date(instant(row[0])?), Zone::read(row[1])?)
            }
        }),
        _ => drivers::unary(
            dates,
            #[inline(always)]
            move |date| wall_clock(date, shared),
        ),
    }
}

const ALL_PARTS: Signature = Signature::Named(&Named {
    parameters: &[
        ("date", Absent::Fails(40522)),
        ("timezone", Absent::Means(UTC)),
        ("iso8601", Absent::Means(Value::Bool(false))),
    ],
    not_a_document: 40524,
    unknown: 40520,
});

fn read_flag(flag: Value) -> Result<Option<bool>> {
    match flag {
        Value::Bool(flag) => Ok(Some(flag)),
        _ if flag.is_nullish() => Ok(None),
        _ => fail!(40521, "iso8601 must be true or false, not {}", flag.kind()),
    }
}

/// A null zone keeps `iso8601` from being evaluated.
fn guard_flag(arguments: &mut Vec<Expr>, context: &Context) -> Result<()> {
    fold_on_null(arguments, &[readable!(1, Zone::read)], context)?;
    match arguments.as_mut_slice() {
        [_, zone, flag] => guard(flag, (zone.clone(), "$gt", Value::Null), context),
        _ => Ok(()),
    }
}

fn all_parts(arguments: &[Expr], _: &Context) -> Result<Prepared> {
    let has_constant_options = arguments[1..].iter().all(|option| option.as_constant().is_some());
    let has_zone = arguments[1].as_constant().is_some_and(|zone| !zone.is_nullish());
    let is_plain = has_constant_options && has_zone && arguments[0].as_constant().is_none();
    Ok(Prepared::columns(move |columns: &[Column], len| {
        let is_iso = columns[2].test(|flag| matches!(flag, Value::Bool(true)));
        let clocks = match columns[2].kind() {
            Some(Kind::Bool) if is_plain => wall_clocks(&columns[0], columns.get(1))?,
            _ => drivers::rows(columns, len, |row, _| {
                let Some(zone) = Zone::read(row[1])? else { return Ok(Value::Null) };
                let is_null = read_flag(row[2])?.is_none() || row[0].is_nullish();
                if is_null { Ok(Value::Null) } else { clock(row[0], zone) }
            })?,
        };
        let documents = |day: [(&str, Part); 3], is_used: bool| -> Result<Column> {
            let time = [("hour", HOUR), ("minute", MINUTE), ("second", SECOND), ("millisecond", MILLISECOND)];
            let field = |(name, part): (&str, Part)| Ok(Field::stored(name.into(), part(&clocks)?));
            let fields = day.into_iter().chain(time).filter(|_| is_used).map(field);
            Ok(Column::documents(len, fields.collect::<Result<_>>()?))
        };
        let iso = [("isoWeekYear", ISO_YEAR), ("isoWeek", ISO_WEEK), ("isoDayOfWeek", ISO_DAY)];
        let civil = [("year", YEAR), ("month", MONTH), ("day", DAY)];
        let parts =
            Column::choose(&is_iso, &documents(iso, is_iso.has_true())?, &documents(civil, is_iso.has_false())?);
        Ok(Column::choose(&clocks.has_kind(|kind| !kind.is_nullish()), &parts, &Column::constant(Value::Null, len)))
    }))
}
