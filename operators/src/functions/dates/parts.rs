//! The parts of a date, in any time zone.

use aggrow_document::calendar::Moment;
use aggrow_document::{Column, Kind, Result, Value, ensure, error, fail};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, drivers};

macro_rules! part {
    ($name:literal, $moment:ident => $part:expr) => {
        Operator::new(
            $name,
            Signature::Custom(parse_arguments),
            Kernel::Columns(|arguments| {
                drivers::unary(
                    &wall_clocks(arguments)?,
                    #[inline(always)]
                    |clock| {
                        let Value::Date(millis) = clock else { return Ok(Value::Null) };
                        let $moment = Moment(millis);
                        Ok(Value::Int($part))
                    },
                )
            }),
        )
    };
}

pub const OPERATORS: &[Operator] = &[
    part!("$year", moment => moment.date().year),
    part!("$month", moment => moment.date().month),
    part!("$dayOfMonth", moment => moment.date().day),
    part!("$dayOfYear", moment => moment.date().day_of_year),
    part!("$dayOfWeek", moment => moment.day_of_week()),
    part!("$week", moment => moment.week()),
    part!("$hour", moment => moment.hour()),
    part!("$minute", moment => moment.minute()),
    part!("$second", moment => moment.second()),
    part!("$millisecond", moment => moment.millisecond()),
    part!("$isoDayOfWeek", moment => moment.iso_day_of_week()),
    part!("$isoWeek", moment => moment.iso_week()),
    part!("$isoWeekYear", moment => moment.iso_week_year()),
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

/// Each date as a clock in its zone shows it, or null.
fn wall_clocks(arguments: &[Column]) -> Result<Column> {
    if let [dates] = arguments
        && dates.kind() == Some(Kind::Date)
    {
        return Ok(dates.clone());
    }
    let fixed = arguments.get(1).and_then(|zones| Zone::parse(zones.as_constant()?).ok());
    drivers::rows(arguments, arguments[0].len(), |row, _| {
        if row.iter().any(|argument| argument.is_nullish()) {
            return Ok(Value::Null);
        }
        let instant = instant(row[0])?;
        let offset = match (&fixed, row.get(1)) {
            (Some(zone), _) => zone.offset_at(instant),
            (None, Some(&name)) => Zone::parse(name)?.offset_at(instant),
            (None, None) => 0,
        };
        Ok(Value::Date(instant.saturating_add(offset)))
    })
}

/// The time of a date, a timestamp or an ObjectId.
pub fn instant(value: Value) -> Result<i64> {
    Ok(match value {
        Value::Date(millis) => millis,
        Value::Timestamp(stamp) => (stamp >> 32) as i64 * 1000,
        Value::ObjectId([a, b, c, d, ..]) => i64::from(i32::from_be_bytes([a, b, c, d])) * 1000,
        _ => fail!(16006, "cannot convert {} to a date", value.kind()),
    })
}

pub enum Zone {
    /// Milliseconds ahead of UTC.
    Fixed(i64),
    Named(TimeZone),
}

impl Zone {
    /// Reads an Olson name, or an offset written `+hh`, `+hhmm` or `+hh:mm`.
    pub fn parse(name: Value) -> Result<Self> {
        ensure!(name.kind() == Kind::String, 40517, "a time zone must be a string, not {}", name.kind());
        let unknown = || error!(40485, "unknown time zone {name}");
        let text = name.as_str().ok_or_else(unknown)?;
        let (sign, digits) = match *text.as_bytes() {
            [sign @ (b'+' | b'-'), a, b] => (sign, [a, b, b'0', b'0']),
            [sign @ (b'+' | b'-'), a, b, c, d] | [sign @ (b'+' | b'-'), a, b, b':', c, d] => (sign, [a, b, c, d]),
            _ => {
                let zone = TimeZone::get(text).ok().filter(|zone| zone.iana_name() == Some(text));
                return zone.map(Self::Named).ok_or_else(unknown);
            }
        };
        let [a, b, c, d] = digits.map(|digit| char::from(digit).to_digit(10).map(i64::from).ok_or_else(unknown));
        let minutes = (10 * a? + b?) * 60 + 10 * c? + d?;
        Ok(Self::Fixed(if sign == b'-' { -60_000 } else { 60_000 } * minutes))
    }

    /// Milliseconds ahead of UTC.
    pub fn offset_at(&self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => *offset,
            Self::Named(zone) => {
                let nearest = if instant < 0 { Timestamp::MIN } else { Timestamp::MAX };
                let instant = Timestamp::from_second(instant.div_euclid(1000)).unwrap_or(nearest);
                i64::from(zone.to_offset(instant).seconds()) * 1000
            }
        }
    }
}
