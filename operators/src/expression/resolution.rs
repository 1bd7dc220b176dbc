//! How finely expressions look at a date. Rows whose dates they cannot tell apart may all be given the same one.

use aggrow_document::calendar::Moment;
use aggrow_document::{Bounds, Name, Value};

use super::Expr;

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

impl Expr {
    /// The coarsest resolution of a top-level field that leaves the result the same. `None` if it needs the exact value.
    pub fn resolution_of(&self, field: &Name) -> Option<Resolution> {
        let is_field = |argument: &Self| matches!(argument, Self::Path(path) if path[..] == [field.clone()]);
        match (self, self.as_call().filter(|(_, arguments)| matches!(arguments, [only] if is_field(only)))) {
            (Self::Path(path), _) if path.first().is_none_or(|first| first == field) => None,
            (_, Some(("$year", _))) => Some(Resolution::Year),
            (_, Some(("$month", _))) => Some(Resolution::Month),
            (
                _,
                Some((
                    "$dayOfMonth" | "$dayOfYear" | "$dayOfWeek" | "$week" | "$isoDayOfWeek" | "$isoWeek"
                    | "$isoWeekYear",
                    _,
                )),
            ) => Some(Resolution::Day),
            (_, Some(("$hour", _))) => Some(Resolution::Hour),
            _ => Self::finest_resolution(self.children(), field),
        }
    }

    pub fn finest_resolution<'a>(exprs: impl IntoIterator<Item = &'a Self>, field: &Name) -> Option<Resolution> {
        exprs.into_iter().try_fold(Resolution::Year, |finest, expr| Some(finest.min(expr.resolution_of(field)?)))
    }
}
