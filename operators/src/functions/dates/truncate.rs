//! `$dateTrunc`.

use aggrow_document::calendar::{MILLIS_PER_DAY, days_from_civil};
use aggrow_document::{Result, Value, ensure, error, fail};

use super::options::{Check, Options, operator, or_null, present, readable};
use super::unit::{Unit, WeekStart};
use super::zone::Zone;
use super::{UTC, instant_or};
use crate::expression::operator::{Absent, Named, Operator, Signature};

pub const OPERATORS: &[Operator] = &[operator::<Bins>("$dateTrunc", SIGNATURE)];

const SIGNATURE: Signature = Signature::Named(&Named {
    parameters: &[
        ("date", Absent::Fails(5439009)),
        ("binSize", Absent::Means(Value::Int(1))),
        ("unit", Absent::Fails(5439010)),
        ("startOfWeek", Absent::Means(WeekStart::DEFAULT)),
        ("timezone", Absent::Means(UTC)),
    ],
    not_a_document: 5439007,
    unknown: 5439008,
});

/// The most days, weeks, months, quarters or years that a bin may hold.
const MAX_CALENDAR_BIN: i64 = 100_000_000_000;

/// Bins of `size` units, one of which starts at `origin`.
#[derive(Clone, Copy)]
struct Bins {
    unit: Unit,
    size: i64,
    week_start: WeekStart,
    zone: Zone,
    /// The start of the year 2000 in the zone, or of its first whole week.
    origin: i64,
}

fn read_size(size: Value) -> Result<Option<i64>> {
    or_null!(present(size));
    let Some(size) = size.as_whole() else { fail!(5439017, "binSize must be a whole number, not {size}") };
    ensure!(size > 0, 5439018, "binSize must be greater than 0, not {size}");
    Ok(Some(size))
}

impl Options for Bins {
    const OPERANDS: usize = 1;
    const CHECKS: &[Check] =
        &[readable!(2, Unit::read), readable!(3, WeekStart::read), readable!(4, Zone::read), readable!(1, read_size)];
    const GUARDED: (usize, &str, Value<'static>) = (3, "$eq", Value::text("week"));

    fn read(arguments: &[Value]) -> Result<Option<Self>> {
        or_null!(present(arguments[0]));
        let size = or_null!(read_size(arguments[1])?);
        let unit = or_null!(Unit::read(arguments[2])?);
        let week_start = or_null!(WeekStart::read_for(unit, arguments[3])?);
        let zone = or_null!(Zone::read(arguments[4])?);
        let new_year = days_from_civil(2000, 1, 1);
        let day = if unit == Unit::Week { week_start.first_from(new_year) } else { new_year };
        Ok(zone.instant(day * MILLIS_PER_DAY, None).map(|origin| Self { unit, size, week_start, zone, origin }))
    }

    #[inline(always)]
    fn apply(self, date: Value, _: Value) -> Result<Value<'static>> {
        let Self { unit, size, week_start, zone, origin } = self;
        let date = instant_or(5166307, date)?;
        if let Some(millis) = unit.millis().filter(|_| unit > Unit::Day) {
            let width = size.checked_mul(millis).ok_or_else(|| error!(5439002, "binSize is too large"))?;
            let distance = date.checked_sub(origin).ok_or_else(|| error!(5439000, "the date is too early"))?;
            let start = date.checked_sub(distance.rem_euclid(width));
            return start.map(Value::Date).ok_or_else(|| error!(5439001, "the date's bin starts too early"));
        }
        ensure!(size <= MAX_CALENDAR_BIN, 5439006, "binSize is too large");
        let units = unit.between(zone, week_start, origin, date)?;
        unit.add_in(zone, origin, if size == 1 { units } else { units - units.rem_euclid(size) }).map(Value::Date)
    }
}
