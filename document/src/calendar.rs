//! The proleptic Gregorian calendar over the whole range of BSON dates, which is far wider than date libraries allow.

pub const MILLIS_PER_DAY: i64 = 86_400_000;

/// A wall-clock reading, as milliseconds since the start of 1970.
#[derive(Clone, Copy, Debug)]
pub struct Moment(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: i32,
    pub month: i32,
    pub day: i32,
    /// From 1 on the first of January.
    pub day_of_year: i32,
}

const DAYS_PER_ERA: u64 = 146_097;
/// Enough 400-year eras to make every BSON date's day number positive.
const ERAS_BEFORE_YEAR_ZERO: u64 = 800_000;
const DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970: u64 = 719_468;

/// The days from the start of 1970 to a date. A month or day out of range carries over into the next larger part.
#[inline]
pub fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    let months = 12 * year + month - 3;
    let (year, from_march) = (months.div_euclid(12), months.rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    365 * year + leap_days + (153 * from_march + 2) / 5 + day - 1 - DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970 as i64
}

/// Like [`days_from_civil`], for an ISO week date. Week 1 is the one that holds the fourth of January.
#[inline]
pub fn days_from_iso_week(year: i64, week: i64, day: i64) -> i64 {
    let fourth = days_from_civil(year, 1, 4);
    fourth - (fourth + 3).rem_euclid(7) + 7 * (week - 1) + day - 1
}

#[inline]
pub fn days_in_month(year: i64, month: i64) -> i64 {
    days_from_civil(year, month + 1, 1) - days_from_civil(year, month, 1)
}

impl Moment {
    /// Whole days since the start of 1970.
    #[inline]
    pub fn days(self) -> i64 {
        self.0.div_euclid(MILLIS_PER_DAY)
    }

    /// Milliseconds since midnight.
    #[inline]
    pub fn time(self) -> i32 {
        self.0.rem_euclid(MILLIS_PER_DAY) as i32
    }

    /// Counts years from March, which puts the leap day last and makes months a linear function of days.
    #[inline]
    pub fn date(self) -> Date {
        let origin = ERAS_BEFORE_YEAR_ZERO * DAYS_PER_ERA + DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970;
        let quarter_days = 4 * origin.wrapping_add_signed(self.days()) + 3;
        let century = quarter_days / DAYS_PER_ERA;
        let quarter_days = (quarter_days % DAYS_PER_ERA) as u32 | 3;
        let (year_of_century, from_march) = (quarter_days / 1461, quarter_days % 1461 / 4);
        let year = (100 * century as i64 + i64::from(year_of_century) - 400 * ERAS_BEFORE_YEAR_ZERO as i64) as i32;
        let months = (5 * from_march + 2) / 153;
        let day = (from_march - (153 * months + 2) / 5 + 1) as i32;
        let (months, from_march) = (months as i32, from_march as i32);
        if months < 10 {
            Date { year, month: months + 3, day, day_of_year: from_march + 60 + i32::from(is_leap(year)) }
        } else {
            Date { year: year + 1, month: months - 9, day, day_of_year: from_march - 305 }
        }
    }

    #[inline]
    pub fn hour(self) -> i32 {
        self.time() / 3_600_000
    }

    #[inline]
    pub fn minute(self) -> i32 {
        self.time() / 60_000 % 60
    }

    #[inline]
    pub fn second(self) -> i32 {
        self.time() / 1000 % 60
    }

    #[inline]
    pub fn millisecond(self) -> i32 {
        self.time() % 1000
    }

    /// From 1 on Sunday.
    #[inline]
    pub fn day_of_week(self) -> i32 {
        (self.days() + 4).rem_euclid(7) as i32 + 1
    }

    /// From 1 on Monday.
    #[inline]
    pub fn iso_day_of_week(self) -> i32 {
        (self.days() + 3).rem_euclid(7) as i32 + 1
    }

    /// Weeks start on Sunday, and the days before the year's first Sunday are week 0.
    #[inline]
    pub fn week(self) -> i32 {
        (self.date().day_of_year - self.day_of_week() + 7) / 7
    }

    #[inline]
    pub fn iso_week(self) -> i32 {
        (self.thursday().day_of_year + 6) / 7
    }

    #[inline]
    pub fn iso_week_year(self) -> i32 {
        self.thursday().year
    }

    /// An ISO week belongs to the year that holds its Thursday.
    #[inline]
    fn thursday(self) -> Date {
        Self(self.0.saturating_add(i64::from(4 - self.iso_day_of_week()) * MILLIS_PER_DAY)).date()
    }
}

#[inline]
fn is_leap(year: i32) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

/// Prints as `2012-06-01T09:30:00.000`.
impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Date { year, month, day, .. } = self.date();
        let (hour, minute, second, milli) = (self.hour(), self.minute(), self.second(), self.millisecond());
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_jiff() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let moment = Moment(random.i64(-300_000_000_000_000..250_000_000_000_000));
            let civil = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(moment.0).unwrap());
            let (year, month, day) = (civil.year().into(), civil.month().into(), civil.day().into());
            assert_eq!(moment.date(), Date { year, month, day, day_of_year: civil.day_of_year().into() });
            assert_eq!(days_from_civil(year.into(), month.into(), day.into()), moment.days());
            assert_eq!(days_in_month(year.into(), month.into()), civil.days_in_month().into());
            let iso = civil.date().iso_week_date();
            let weekday = iso.weekday().to_monday_one_offset().into();
            assert_eq!(days_from_iso_week(iso.year().into(), iso.week().into(), weekday), moment.days());
            assert_eq!((moment.iso_week_year(), moment.iso_week()), (iso.year().into(), iso.week().into()));
            assert_eq!(moment.day_of_week(), i32::from(civil.weekday().to_sunday_one_offset()));
            assert_eq!((moment.hour(), moment.second()), (civil.hour().into(), civil.second().into()));
        }
    }

    #[test]
    fn covers_every_bson_date() {
        assert_eq!(Moment(i64::MAX).to_string(), "292278994-08-17T07:12:55.807");
        assert_eq!(Moment(i64::MIN).to_string(), "-292275055-05-16T16:47:04.192");
    }
}
