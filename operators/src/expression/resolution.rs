//! How finely expressions look at a date. Rows whose dates they cannot tell apart may all be given the same one.

use aggrow_document::calendar::{MILLIS_PER_DAY, Moment};
use aggrow_document::column::{Data, Entries};
use aggrow_document::cpu::{extremes, vectorized};
use aggrow_document::{Bounds, Column, Name, Value};

use super::Expr;
use crate::functions::dates::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resolution {
    Hour,
    Day,
    Month,
    Year,
}

impl Resolution {
    /// A date that can stand for every value within the bounds, if there is one.
    pub fn stand_in(self, bounds: &Bounds) -> Option<Value<'static>> {
        let (low, high) = bounds.range.as_ref().filter(|_| bounds.is_regular())?;
        let (Value::Date(low), Value::Date(high)) = (low.get(), high.get()) else { return None };
        let period = |moment: Moment| match self {
            Self::Hour => (moment.days(), moment.hour()),
            Self::Day => (moment.days(), 0),
            Self::Month => (moment.date().year.into(), moment.date().month),
            Self::Year => (moment.date().year.into(), 0),
        };
        (period(Moment(low)) == period(Moment(high))).then_some(Value::Date(low))
    }
}

impl Resolution {
    /// The column as a dictionary with a date for each of the zone's periods, if it is all dates and those are few.
    pub(super) fn periods(self, dates: &Column, zone: Zone) -> Option<Column> {
        let (Data::Date(millis), None) = (dates.data(), dates.gaps()) else { return None };
        let periods = if self == Self::Hour { periods::<3_600_000> } else { periods::<MILLIS_PER_DAY> };
        let (codes, stand_ins) = if zone.is_utc() {
            periods(millis)?
        } else {
            let (codes, mut stand_ins) =
                periods(&millis.iter().map(|&date| date.saturating_add(zone.offset_at(date))).collect::<Vec<_>>())?;
            // The clocks may skip a period's start, so one of its own dates stands for it.
            codes.iter().zip(millis).for_each(|(&code, &date)| stand_ins[code as usize] = date);
            (codes, stand_ins)
        };
        Some(Column::dictionary(codes, Entries::new(&Column::dates(stand_ins))))
    }

    fn of_format(format: &[u8]) -> Option<Self> {
        let mut specifiers = format.windows(2).filter(|pair| pair[0] == b'%');
        specifiers.try_fold(Self::Year, |finest, pair| {
            Some(finest.min(match pair[1] {
                b'Y' => Self::Year,
                b'm' | b'b' | b'B' => Self::Month,
                b'd' | b'j' | b'w' | b'u' | b'U' | b'V' | b'G' => Self::Day,
                b'H' => Self::Hour,
                _ => return None,
            }))
        })
    }
}

/// Each date's period, and the start of each period.
fn periods<const MILLIS: i64>(dates: &[i64]) -> Option<(Vec<u32>, Vec<i64>)> {
    // With no more, and without the period's factors of two, the division fits 32 bits and vectorises.
    const MAX_PERIODS: usize = 1 << 15;
    // A clock that shows the latest date may have been cut short.
    let (low, high) = extremes(dates).filter(|&(_, high)| high < i64::MAX)?;
    let (start, shift) = (low.checked_sub(low.rem_euclid(MILLIS))?, MILLIS.trailing_zeros());
    let last =
        Some(high.checked_sub(start)? / MILLIS).filter(|&last| last < MAX_PERIODS.min(dates.len() / 4) as i64)?;
    let mut codes = vec![0; dates.len()];
    let code = |date: i64| ((date - start) as u64 >> shift) as u32 / (MILLIS >> MILLIS.trailing_zeros()) as u32;
    vectorized(
        #[inline(always)]
        || codes.iter_mut().zip(dates).for_each(|(slot, &date)| *slot = code(date)),
    );
    Some((codes, (0..=last).map(|period| start + period * MILLIS).collect()))
}

/// How finely a call looks at its first argument and in which zone, if that is a date and the others are constants.
pub(super) fn of_call(name: &str, arguments: &[Expr]) -> Option<(Resolution, Zone)> {
    let options: Vec<_> = arguments.get(1..)?.iter().map(Expr::as_constant).collect::<Option<_>>()?;
    let zone = match (name, &options[..]) {
        ("$dateToString", &[_, zone, _]) | ("$dateTrunc", &[.., zone]) => Zone::read(zone).ok()??,
        _ => Zone::UTC,
    };
    let resolution = match (name, &options[..]) {
        ("$year", []) => Resolution::Year,
        ("$month", []) => Resolution::Month,
        ("$dayOfMonth" | "$dayOfYear" | "$dayOfWeek" | "$week" | "$isoDayOfWeek" | "$isoWeek" | "$isoWeekYear", []) => {
            Resolution::Day
        }
        ("$hour", []) => Resolution::Hour,
        ("$dateToString", [_, _, Value::String(format)]) => Resolution::of_format(format)?,
        ("$dateTrunc", [_, unit, _, _]) => match unit.as_str()? {
            "year" => Resolution::Year,
            "quarter" | "month" => Resolution::Month,
            "week" | "day" => Resolution::Day,
            // Hours are counted as they elapse, and not as a clock shows them.
            "hour" if zone.is_utc() => Resolution::Hour,
            _ => return None,
        },
        _ => return None,
    };
    Some((resolution, zone))
}

impl Expr {
    /// The coarsest resolution of a top-level field that leaves the result the same. `None` if it needs the exact value.
    pub fn resolution_of(&self, field: &Name) -> Option<Resolution> {
        match (self, self.as_call()) {
            (Self::Path(path), _) if path.first().is_none_or(|first| first == field) => None,
            (_, Some((name, arguments @ [Self::Path(path), ..]))) if path[..] == [field.clone()] => {
                of_call(name, arguments).and_then(|(resolution, zone)| zone.is_utc().then_some(resolution))
            }
            _ => Self::finest_resolution(self.children(), field),
        }
    }

    pub fn finest_resolution<'a>(exprs: impl IntoIterator<Item = &'a Self>, field: &Name) -> Option<Resolution> {
        exprs.into_iter().try_fold(Resolution::Year, |finest, expr| Some(finest.min(expr.resolution_of(field)?)))
    }
}
