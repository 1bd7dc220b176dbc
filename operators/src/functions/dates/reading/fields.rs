//! What a date string says, and the instant that it means.

use aggrow_document::calendar::{MILLIS_PER_DAY, days_from_civil, days_in_month};

use crate::functions::dates::zone::Zone;

/// A failure is the reason why the string is no date.
pub type Reading<T> = Result<T, &'static str>;

#[derive(Clone, Copy, Default)]
pub struct Fields {
    pub year: Option<i64>,
    pub month: Option<i64>,
    pub day: Option<i64>,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub microsecond: i64,
    /// Seconds ahead of UTC.
    pub offset: Option<i64>,
    /// The date moves on to the next such day, from 0 on Monday.
    pub weekday: Option<i64>,
    /// Microseconds from the date and time that the other fields give.
    pub shift: i128,
}

impl Fields {
    /// Sets the date to a day that is counted from the start of 1970.
    pub fn set_days(&mut self, days: i64) {
        (self.year, self.month, self.day) = (Some(1970), Some(1), Some(1));
        self.shift += i128::from(days) * i128::from(MILLIS_PER_DAY) * 1000;
    }

    /// `zone` applies where the string has none.
    #[inline]
    pub fn instant(self, zone: Zone) -> Reading<i64> {
        const OUT_OF_RANGE: &str = "it is outside the range of dates";
        let (Some(year), Some(month), Some(day)) = (self.year, self.month, self.day) else {
            return Err("it needs a year, a month and a day");
        };
        if year.unsigned_abs() > 1 << 30 {
            return Err(OUT_OF_RANGE);
        }
        if !(1..=12).contains(&month) || day < 1 || (day > 28 && day > days_in_month(year, month)) {
            return Err("there is no such day");
        }
        if self.hour > 23 || self.minute > 59 || self.second > 59 {
            return Err("there is no such time");
        }
        let zone = match self.offset {
            Some(_) if !zone.is_utc() => return Err("it has a time zone of its own, besides the timezone argument"),
            Some(offset) => Zone::Fixed(offset * 1000),
            None => zone,
        };
        let days = days_from_civil(year, month, day);
        let days = days + self.weekday.map_or(0, |weekday| (weekday - days - 3).rem_euclid(7));
        let seconds = ((days * 24 + self.hour) * 60 + self.minute) * 60 + self.second;
        let (seconds, microseconds) = match self.shift {
            0 => (seconds, self.microsecond),
            shift => {
                let all = i128::from(seconds) * 1_000_000 + i128::from(self.microsecond) + shift;
                (all.div_euclid(1_000_000).try_into().or(Err(OUT_OF_RANGE))?, all.rem_euclid(1_000_000) as i64)
            }
        };
        let whole = seconds.checked_mul(1000).and_then(|wall| zone.instant(wall, None)).ok_or(OUT_OF_RANGE)?;
        // The fraction is cut towards 1970.
        whole.checked_add((microseconds + if whole < 0 { 999 } else { 0 }) / 1000).ok_or(OUT_OF_RANGE)
    }
}
