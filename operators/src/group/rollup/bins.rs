//! A key that is a `$dateTrunc`, and what the start of a date's bin settles about the date.

use aggrow_document::calendar::MILLIS_PER_DAY;
use aggrow_document::{Column, Document, Kind, Path, Value};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::comparison::Comparison;
use crate::expression::{Context, Expr, Operator, Scope};
use crate::functions::dates::Unit;

const START_OF_1980: i64 = 315_532_800_000;
const START_OF_2000: i64 = 946_684_800_000;
/// No zone has a rule that begins later.
const START_OF_2040: i64 = 2_208_988_800_000;

#[derive(Debug)]
pub struct Bins {
    call: Expr,
    date: Expr,
    date_text: String,
    unit: Unit,
    size: i64,
    zone: String,
}

/// How closely a call looks at a date: it gives the same throughout `size` units on the clocks of a zone.
struct Grain<'a> {
    unit: Unit,
    size: i64,
    zone: &'a str,
}

impl<'a> Grain<'a> {
    fn of(call: &'a Expr) -> Option<Self> {
        let (name, arguments) = call.as_call()?;
        let options: Vec<Value> = arguments.get(1..)?.iter().map(Expr::as_constant).collect::<Option<_>>()?;
        let (unit, size, zone) = match (name, &options[..]) {
            ("$dateTrunc", [size, unit, _, zone]) => (Unit::named(unit.as_str()?).ok()?, size.as_whole()?, *zone),
            ("$dateToString", [_, zone, format]) => (unit_of_format(format.as_str()?), 1, *zone),
            (_, []) => (unit_of_part(name)?, 1, Value::text("UTC")),
            (_, [zone]) => (unit_of_part(name)?, 1, *zone),
            _ => return None,
        };
        Some(Self { unit, size, zone: zone.as_str()? })
    }

    /// The milliseconds between the times of day at which the call's value may change.
    fn step(&self) -> Option<i64> {
        if self.unit > Unit::Day { self.unit.millis()?.checked_mul(self.size) } else { Some(MILLIS_PER_DAY) }
    }
}

fn unit_of_part(name: &str) -> Option<Unit> {
    Some(match name {
        "$year" => Unit::Year,
        "$month" => Unit::Month,
        "$dayOfMonth" | "$dayOfYear" | "$dayOfWeek" | "$week" | "$isoDayOfWeek" | "$isoWeek" | "$isoWeekYear" => {
            Unit::Day
        }
        "$hour" => Unit::Hour,
        "$minute" => Unit::Minute,
        "$second" => Unit::Second,
        _ => return None,
    })
}

fn specifiers(format: &str) -> impl Iterator<Item = char> {
    format.split("%%").flat_map(|piece| piece.split('%').skip(1)).filter_map(|rest| rest.chars().next())
}

fn unit_of_format(format: &str) -> Unit {
    let unit = |specifier| match specifier {
        'Y' => Unit::Year,
        'm' | 'b' | 'B' => Unit::Month,
        'd' | 'j' | 'w' | 'u' | 'U' | 'V' | 'G' => Unit::Day,
        'H' => Unit::Hour,
        'M' => Unit::Minute,
        'S' => Unit::Second,
        _ => Unit::Millisecond,
    };
    specifiers(format).map(unit).max().unwrap_or(Unit::Year)
}

/// The `$dateTrunc` that some of the keys amount to, as a year and a month do. As one more key, it settles more.
pub fn implied(keys: &[Expr]) -> Option<Expr> {
    const PARTS: [(&str, char, &str); 5] = [
        ("$year", 'Y', "year"),
        ("$month", 'm', "month"),
        ("$dayOfMonth", 'd', "day"),
        ("$hour", 'H', "hour"),
        ("$minute", 'M', "minute"),
    ];
    let calls = || keys.iter().filter_map(|key| Some((key.as_call()?, Grain::of(key)?.zone)));
    let ((_, [date, ..]), zone) = calls().find(|((name, _), _)| *name != "$dateTrunc")? else { return None };
    let of_date =
        || calls().filter(|((_, arguments), other)| *other == zone && arguments[0].to_string() == date.to_string());
    let is_given = |&&(part, specifier, _): &&(&str, char, &str)| {
        of_date().any(|(call, _)| match call {
            ("$dateToString", [.., format]) => {
                specifiers(format.as_constant().and_then(Value::as_str).unwrap_or_default()).any(|own| own == specifier)
            }
            (name, _) => name == part,
        })
    };
    let (_, _, unit) = PARTS.iter().take_while(is_given).last()?;
    let options = [Value::Int(1), Value::text(unit), Value::text("sunday"), Value::text(zone)].map(Expr::constant);
    let context = Context::new(Document::EMPTY, Document::EMPTY).ok()?;
    Expr::call(Operator::named("$dateTrunc")?, [std::slice::from_ref(date), &options[..]].concat(), &context).ok()
}

fn zone_named(name: &str) -> Option<TimeZone> {
    DateTimeParser::new().parse_time_zone(name).ok()
}

fn offset_at(zone: &TimeZone, instant: i64) -> Option<i64> {
    Some(i64::from(zone.to_offset(Timestamp::from_millisecond(instant).ok()?).seconds()) * 1000)
}

impl Bins {
    pub fn of(call: &Expr) -> Option<Self> {
        let ("$dateTrunc", [date, ..]) = call.as_call()? else { return None };
        let Grain { unit, size, zone } = Grain::of(call)?;
        Some(Self {
            call: call.clone(),
            date: date.clone(),
            date_text: date.to_string(),
            unit,
            size,
            zone: zone.into(),
        })
    }

    pub fn date(&self) -> &Expr {
        &self.date
    }

    pub fn is_date(&self, expr: &Expr) -> bool {
        expr.to_string() == self.date_text
    }

    /// What is said here of bins within a day holds for dates from 1980 on. Zones were stranger before.
    pub fn is_within_day(&self) -> bool {
        self.unit > Unit::Day
    }

    /// Whether the values that were binned have a timestamp, an ObjectId or a date that is too early among them.
    pub fn has_irregular(&self, dates: &Column) -> bool {
        dates.has_kind(|kind| kind != Kind::Date && !kind.is_nullish()).has_true()
            || (self.is_within_day()
                && dates.test(|date| matches!(date, Value::Date(millis) if millis < START_OF_1980)).has_true())
    }

    /// Whether the call gives for the start of a bin what it gives for any date in it.
    pub fn settle(&self, call: &Expr) -> bool {
        let is_of_date = || call.as_call().is_some_and(|(_, arguments)| self.is_date(&arguments[0]));
        let Some(grain) = Grain::of(call).filter(|_| is_of_date()) else { return false };
        if self.is_within_day() {
            return self.lie_within(&grain).unwrap_or_default();
        }
        let unit = if grain.unit == Unit::Week { Unit::Day } else { grain.unit };
        self.size == 1 && self.unit != Unit::Week && unit <= self.unit && grain.zone == self.zone
    }

    /// Whether each time at which the call's value may change is the start of a bin.
    fn lie_within(&self, grain: &Grain) -> Option<bool> {
        let width = self.unit.millis()?.checked_mul(self.size).filter(|&width| width > 0)?;
        let (zone, origin) = (zone_named(grain.zone)?, -offset_at(&zone_named(&self.zone)?, START_OF_2000)?);
        let is_edge = |instant: i64| (instant - origin) % width == 0;
        let changes = zone.following(Timestamp::from_millisecond(START_OF_1980).ok()?);
        let mut changes = changes
            .map(|change| (change.timestamp().as_millisecond(), i64::from(change.offset().seconds()) * 1000))
            .take_while(|&(instant, _)| instant < START_OF_2040);
        Some(
            MILLIS_PER_DAY % width == 0
                && grain.step()? % width == 0
                && is_edge(-offset_at(&zone, START_OF_1980)?)
                && changes.all(|(instant, offset)| is_edge(instant) && is_edge(-offset)),
        )
    }

    /// Whether a date passes the comparison just if the start of its bin does.
    pub fn keep_order(&self, path: &Path, comparison: Comparison, operand: Value) -> bool {
        let edge = match (comparison, operand) {
            (Comparison::GTE | Comparison::LT, Value::Date(millis)) => Some(millis),
            (Comparison::GT | Comparison::LTE, Value::Date(millis)) => millis.checked_add(1),
            _ => None,
        };
        matches!(&self.date, Expr::Path(date) if date == path)
            && edge.and_then(|edge| self.start_at(edge)) == Some(true)
    }

    fn start_at(&self, edge: i64) -> Option<bool> {
        // A few zones have set their clocks back a minute after midnight, into the day before.
        let dates = Column::dates(vec![edge.checked_sub(1)?, edge, edge.checked_add(60_000)?]);
        let of_row = self.call.rename(&|_| Some(Path::default()))?;
        let starts = of_row.evaluate(&Scope::new(&dates)).ok()?.values();
        let [Value::Date(before), Value::Date(at), Value::Date(after)] = [0, 1, 2].map(|row| starts.get(row)) else {
            return None;
        };
        Some(before < edge && at == edge && after >= edge)
    }
}
