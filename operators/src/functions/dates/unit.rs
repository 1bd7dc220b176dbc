//! Units of time, and arithmetic in them.

use std::fmt;

use aggrow_document::calendar::{Date, MILLIS_PER_DAY, Moment, days_from_civil, days_in_month};
use aggrow_document::text::join;
use aggrow_document::{Kind, Result, Value, code, ensure, error};

use super::WEEKDAYS;
use super::zone::{CYCLE, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
}

/// Each unit's name, and how many of it span more than all dates do.
const UNITS: [(Unit, &str, u64); 9] = [
    (Unit::Year, "year", YEARS),
    (Unit::Quarter, "quarter", 4 * YEARS),
    (Unit::Month, "month", 12 * YEARS),
    (Unit::Week, "week", DAYS / 7),
    (Unit::Day, "day", DAYS),
    (Unit::Hour, "hour", 24 * DAYS),
    (Unit::Minute, "minute", 1440 * DAYS),
    (Unit::Second, "second", 86_400 * DAYS),
    (Unit::Millisecond, "millisecond", u64::MAX),
];
const DAYS: u64 = u64::MAX / MILLIS_PER_DAY as u64 + 1;
const YEARS: u64 = DAYS / 365 + 1;

/// The day on which weeks start, from 0 on Monday.
#[derive(Clone, Copy)]
pub(super) struct WeekStart(i64);

impl Unit {
    pub fn named(name: &str) -> Result<Self> {
        let known = || join(UNITS.map(|(_, name, _)| name));
        let unknown = || error!(code::FAILED_TO_PARSE, "unknown time unit '{name}'; the units are {}", known());
        Ok(UNITS.iter().find(|(_, known, _)| *known == name).ok_or_else(unknown)?.0)
    }

    /// Reads an operator's argument. Null gives `None`.
    pub(super) fn read(name: Value) -> Result<Option<Self>> {
        if name.is_nullish() {
            return Ok(None);
        }
        ensure!(name.kind() == Kind::String, 5439013, "a time unit must be a string, not {}", name.kind());
        Self::named(name.as_str().unwrap_or_default()).map(Some)
    }

    /// The unit's length in UTC, unless it varies.
    #[inline(always)]
    pub fn millis(self) -> Option<i64> {
        [0, 0, 0, 7 * MILLIS_PER_DAY, MILLIS_PER_DAY, 3_600_000, 60_000, 1000, 1]
            .get(self as usize)
            .copied()
            .filter(|&millis| millis > 0)
    }

    #[inline(always)]
    fn months(self) -> i64 {
        match self {
            Self::Year => 12,
            Self::Quarter => 3,
            _ => 1,
        }
    }

    /// Moves a date by some units, in UTC.
    #[inline]
    pub fn add(self, date: i64, amount: i64) -> Result<i64> {
        self.add_in(Zone::UTC, date, amount)
    }

    /// Days and longer units move the wall clock. A day that the new month lacks becomes its last.
    #[inline(always)]
    pub(super) fn add_in(self, zone: Zone, date: i64, amount: i64) -> Result<i64> {
        ensure!(amount.unsigned_abs() < UNITS[self as usize].2, 5976500, "no two dates are {amount} {self}s apart");
        let moved = match self.millis() {
            _ if amount == 0 => Some(date),
            Some(millis) if self > Self::Day => narrow(i128::from(date) + i128::from(amount) * i128::from(millis)),
            millis => {
                let (wall, cycles) = zone.wall_clock(date);
                let days = match millis {
                    Some(_) => wall.days() + if self == Self::Week { 7 * amount } else { amount },
                    None => {
                        let Date { year, month, day, .. } = wall.date();
                        let (year, month, day) = (year.into(), i64::from(month) + amount * self.months(), day.into());
                        days_from_civil(year, month, if day > 28 { days_in_month(year, month).min(day) } else { day })
                    }
                };
                let wall =
                    i128::from(days) * i128::from(MILLIS_PER_DAY) + i128::from(i64::from(wall.time()) + cycles * CYCLE);
                let beyond = || {
                    let cycle = wall.signum() as i64 * CYCLE;
                    zone.instant(narrow(wall - i128::from(cycle))?, Some(date))?.checked_add(cycle)
                };
                narrow(wall).map_or_else(beyond, |wall| zone.instant(wall, Some(date)))
            }
        };
        let code = if self == Self::Millisecond { 159 } else { 5166406 };
        moved.ok_or_else(|| error!(code, "adding {amount} {self}s leaves the range of dates"))
    }

    /// The number of boundaries between units that lie between two instants.
    #[inline(always)]
    pub(super) fn between(self, zone: Zone, week_start: WeekStart, start: i64, end: i64) -> Result<i64> {
        if self == Self::Millisecond {
            return end.checked_sub(start).ok_or_else(|| error!(5166308, "the dates are too far apart"));
        }
        let ordinal = |instant: i64| {
            let (wall, cycles) = zone.wall_clock(instant);
            let beyond = || self.ordinal(Moment(cycles * CYCLE), week_start) - self.ordinal(Moment(0), week_start);
            self.ordinal(wall, week_start) + if cycles == 0 { 0 } else { beyond() }
        };
        // Units shorter than a day measure elapsed time, so a change of the clocks is taken out again.
        let jump = |millis| (zone.offset_at(end) - zone.offset_at(start)) / millis;
        Ok(ordinal(end) - ordinal(start) - self.millis().filter(|_| self > Self::Day).map_or(0, jump))
    }

    /// Numbers the units consecutively.
    #[inline(always)]
    fn ordinal(self, wall: Moment, week_start: WeekStart) -> i64 {
        let months = || wall.date().year as i64 * 12 + wall.date().month as i64 - 1;
        match self {
            Self::Year => wall.date().year.into(),
            Self::Quarter => months().div_euclid(3),
            Self::Month => months(),
            Self::Week => (wall.days() + 3 - week_start.0).div_euclid(7),
            Self::Day => wall.days(),
            Self::Hour => wall.0.div_euclid(3_600_000),
            Self::Minute => wall.0.div_euclid(60_000),
            Self::Second => wall.0.div_euclid(1000),
            Self::Millisecond => wall.0,
        }
    }
}

#[inline(always)]
fn narrow(millis: i128) -> Option<i64> {
    millis.try_into().ok()
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(UNITS[*self as usize].1)
    }
}

impl WeekStart {
    pub const DEFAULT: Value<'static> = Value::text("sunday");

    /// Reads a day's name or its first three letters, in either case. Null gives `None`.
    pub fn read(name: Value) -> Result<Option<Self>> {
        if name.is_nullish() {
            return Ok(None);
        }
        ensure!(name.kind() == Kind::String, 5439015, "startOfWeek must be a string, not {}", name.kind());
        let text = name.as_str().unwrap_or_default();
        let day =
            WEEKDAYS.iter().position(|day| text.eq_ignore_ascii_case(day) || text.eq_ignore_ascii_case(&day[..3]));
        Ok(Some(Self(day.ok_or_else(|| error!(5439016, "startOfWeek must name a day, not {name}"))? as i64)))
    }

    /// Only weeks look at the argument.
    pub fn read_for(unit: Unit, name: Value) -> Result<Option<Self>> {
        if unit == Unit::Week { Self::read(name) } else { Ok(Some(Self(0))) }
    }

    /// The first day, on or after the given one, that starts a week.
    pub fn first_from(self, days: i64) -> i64 {
        days + (self.0 - days - 3).rem_euclid(7)
    }
}
