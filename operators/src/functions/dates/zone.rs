//! Time zones: from an instant to the wall clock, and back.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use aggrow_document::calendar::{MILLIS_PER_DAY, Moment};
use aggrow_document::{Kind, Result, Value, ensure, error};
use jiff::Timestamp;
use jiff::tz::TimeZone;

#[derive(Clone, Copy)]
pub enum Zone {
    /// Milliseconds ahead of UTC.
    Fixed(i64),
    Named(&'static Rules),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// Reads an Olson name, or an offset written `+hh`, `+hhmm` or `+hh:mm`. Null gives `None`.
    pub fn read(name: Value) -> Result<Option<Self>> {
        if name.is_nullish() {
            return Ok(None);
        }
        ensure!(name.kind() == Kind::String, 40517, "a time zone must be a string, not {}", name.kind());
        name.as_str().and_then(Self::named).map(Some).ok_or_else(|| error!(40485, "unknown time zone {name}"))
    }

    fn named(name: &str) -> Option<Self> {
        let (sign, digits) = match *name.as_bytes() {
            [b'U', b'T', b'C'] => return Some(Self::UTC),
            [sign @ (b'+' | b'-'), a, b] => (sign, [a, b, b'0', b'0']),
            [sign @ (b'+' | b'-'), a, b, c, d] | [sign @ (b'+' | b'-'), a, b, b':', c, d] => (sign, [a, b, c, d]),
            _ => return Rules::named(name).map(Self::Named),
        };
        let [a, b, c, d] = digits.map(|digit| char::from(digit).to_digit(10).map(i64::from));
        let minutes = (10 * a? + b?) * 60 + 10 * c? + d?;
        Some(Self::Fixed(if sign == b'-' { -60_000 } else { 60_000 } * minutes))
    }

    pub fn is_utc(self) -> bool {
        matches!(self, Self::Fixed(0))
    }

    /// Milliseconds ahead of UTC.
    #[inline(always)]
    pub fn offset_at(self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(rules) => rules.offset_at(instant),
        }
    }

    /// The time that the clocks show, as a date and the [`CYCLE`]s to add to it. It takes one only past either end of the dates.
    #[inline(always)]
    pub fn wall_clock(self, instant: i64) -> (Moment, i64) {
        let offset = self.offset_at(instant);
        match instant.checked_add(offset) {
            Some(wall) => (Moment(wall), 0),
            None => (Moment(instant - offset.signum() * CYCLE + offset), offset.signum()),
        }
    }

    /// When the wall clock shows a time, if that is a date.
    ///
    /// A skipped time is read with the offset before the jump. A repeated one is in summer time only if `origin`,
    /// the instant that it was computed from, is too.
    #[inline(always)]
    pub fn instant(self, wall: i64, origin: Option<i64>) -> Option<i64> {
        wall.checked_sub(match self {
            Self::Fixed(offset) => offset,
            Self::Named(rules) => rules.offset_for(wall, origin),
        })
    }
}

/// A zone's history, with an index that finds the offset of a modern instant without a search.
pub struct Rules {
    zone: TimeZone,
    /// Each offset and the instant at which it ends.
    periods: Vec<(i64, i64)>,
    /// The period in force at the start of each slot.
    slots: Vec<u16>,
}

/// Slots of about 50 days cover the years 1900 to 2100.
const SLOT_BITS: u32 = 32;
const FIRST_SLOT: i64 = -515;
const SLOTS: i64 = 1472;

/// The calendar, and with it every rule for summer time, repeats after 400 years.
pub const CYCLE: i64 = 146_097 * MILLIS_PER_DAY;

impl Rules {
    /// There are only some hundreds of zones, so each is indexed once and kept.
    fn named(name: &str) -> Option<&'static Self> {
        static KNOWN: RwLock<BTreeMap<String, &'static Rules>> = RwLock::new(BTreeMap::new());
        if let Some(rules) = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Some(rules);
        }
        let zone = TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name))?;
        let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
        Some(known.entry(name.into()).or_insert_with(|| Box::leak(Box::new(Self::new(zone)))))
    }

    fn new(zone: TimeZone) -> Self {
        let (start, end) = (FIRST_SLOT << SLOT_BITS, (FIRST_SLOT + SLOTS) << SLOT_BITS);
        let changes = zone.following(timestamp(start)).map(|change| change.timestamp().as_millisecond());
        let ends = changes.take_while(|&change| change < end).chain([end]);
        let periods: Vec<_> = ends.map(|end| (look_up(&zone, end - 1), end)).collect();
        let period_at = |slot| periods.partition_point(|&(_, end)| end <= start + (slot << SLOT_BITS)) as u16;
        let slots = (0..SLOTS).map(period_at).collect();
        Self { zone, periods, slots }
    }

    #[inline(always)]
    fn offset_at(&self, instant: i64) -> i64 {
        let Some(&first) = self.slots.get(((instant >> SLOT_BITS) - FIRST_SLOT) as usize) else {
            return look_up(&self.zone, instant);
        };
        let mut period = usize::from(first);
        period += usize::from(self.periods[period].1 <= instant);
        while self.periods[period].1 <= instant {
            period += 1;
        }
        self.periods[period].0
    }

    #[inline]
    fn offset_for(&self, wall: i64, origin: Option<i64>) -> i64 {
        let before = self.offset_at(wall.saturating_sub(MILLIS_PER_DAY));
        let after = self.offset_at(wall.saturating_add(MILLIS_PER_DAY));
        if before == after { before } else { self.offset_near_change(wall, before, after, origin) }
    }

    #[cold]
    fn offset_near_change(&self, wall: i64, before: i64, after: i64, origin: Option<i64>) -> i64 {
        let fits = |offset| self.offset_at(wall.saturating_sub(offset)) == offset;
        if !fits(after) || !fits(before) {
            return if fits(after) { after } else { before };
        }
        let is_summer = |instant| self.zone.to_offset_info(timestamp(instant)).dst().is_dst();
        let from_summer = origin.is_some_and(is_summer);
        // MongoDB starts from the offset at the wall time read as UTC, which east of Greenwich is past the change.
        let is_first = match self.offset_at(wall) == after {
            true => after >= 0 && from_summer && !is_summer(wall),
            false => from_summer || !is_summer(wall),
        };
        if is_first { before } else { after }
    }
}

#[cold]
fn look_up(zone: &TimeZone, instant: i64) -> i64 {
    i64::from(zone.to_offset(timestamp(instant)).seconds()) * 1000
}

/// An instant in the range of jiff at which every zone has the same offset as at this one.
fn timestamp(instant: i64) -> Timestamp {
    let instant = if instant < 2 * CYCLE { instant.max(-CYCLE) } else { CYCLE + instant % CYCLE };
    Timestamp::from_second(instant.div_euclid(1000)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_jiff() {
        for name in ["America/New_York", "Africa/Casablanca", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Tokyo"] {
            let rules = Rules::named(name).unwrap();
            for change in rules.zone.following(Timestamp::MIN).take(600) {
                let at = change.timestamp().as_millisecond();
                for instant in [at - 1, at, at + 20 * MILLIS_PER_DAY] {
                    assert_eq!(rules.offset_at(instant), look_up(&rules.zone, instant), "{name} at {instant}");
                }
            }
        }
    }
}
