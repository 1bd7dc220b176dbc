//! `$dateAdd`, `$dateSubtract`, `$dateDiff` and `$currentDate`.

use aggrow_document::{Column, Result, Value, ensure, error, fail};

use super::options::{Check, Options, operator, or_null, present, readable};
use super::unit::{Unit, WeekStart};
use super::zone::Zone;
use super::{UTC, instant_or};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Scope};

pub const OPERATORS: &[Operator] = &[
    operator::<Shift<1>>("$dateAdd", SHIFT),
    operator::<Shift<-1>>("$dateSubtract", SHIFT),
    operator::<Difference>("$dateDiff", DIFFERENCE),
    Operator::new("$currentDate", Signature::Custom(no_arguments), Kernel::Lazy(current_date)).infallible().volatile(),
];

const SHIFT: Signature = Signature::Named(&Named {
    parameters: &[
        ("startDate", Absent::Fails(5166402)),
        ("amount", Absent::Fails(5166402)),
        ("unit", Absent::Fails(5166402)),
        ("timezone", Absent::Means(UTC)),
    ],
    not_a_document: 5166400,
    unknown: 5166401,
});

#[derive(Clone, Copy)]
struct Shift<const SIGN: i64>(Unit, Zone);

impl<const SIGN: i64> Options for Shift<SIGN> {
    const OPERANDS: usize = 2;
    const CHECKS: &[Check] = &[readable!(2, Unit::read), readable!(3, Zone::read)];
    const GUARDED: (usize, &str, Value<'static>) = (1, "$gt", Value::Null);

    fn read(arguments: &[Value]) -> Result<Option<Self>> {
        or_null!(present(arguments[0]));
        let unit = or_null!(Unit::read(arguments[2])?);
        or_null!(present(arguments[1]));
        Ok(Zone::read(arguments[3])?.map(|zone| Self(unit, zone)))
    }

    #[inline(always)]
    fn apply(self, date: Value, amount: Value) -> Result<Value<'static>> {
        let date = instant_or(5166403, date)?;
        let Some(amount) = amount.as_whole() else { fail!(5166405, "the amount must be a whole number, not {amount}") };
        let amount = amount.checked_mul(SIGN).ok_or_else(|| error!(6045000, "the amount is too large to subtract"))?;
        self.0.add_in(self.1, date, amount).map(Value::Date)
    }
}

const DIFFERENCE: Signature = Signature::Named(&Named {
    parameters: &[
        ("startDate", Absent::Fails(5166303)),
        ("endDate", Absent::Fails(5166304)),
        ("unit", Absent::Fails(5166305)),
        ("startOfWeek", Absent::Means(WeekStart::DEFAULT)),
        ("timezone", Absent::Means(UTC)),
    ],
    not_a_document: 5166301,
    unknown: 5166302,
});

#[derive(Clone, Copy)]
struct Difference(Unit, WeekStart, Zone);

impl Options for Difference {
    const OPERANDS: usize = 2;
    const CHECKS: &[Check] = &[readable!(2, Unit::read), readable!(3, WeekStart::read), readable!(4, Zone::read)];
    const GUARDED: (usize, &str, Value<'static>) = (3, "$eq", Value::text("week"));

    fn read(arguments: &[Value]) -> Result<Option<Self>> {
        or_null!(present(arguments[0]).and(present(arguments[1])));
        let unit = or_null!(Unit::read(arguments[2])?);
        let week_start = or_null!(WeekStart::read_for(unit, arguments[3])?);
        Ok(Zone::read(arguments[4])?.map(|zone| Self(unit, week_start, zone)))
    }

    #[inline(always)]
    fn apply(self, start: Value, end: Value) -> Result<Value<'static>> {
        let Self(unit, week_start, zone) = self;
        unit.between(zone, week_start, instant_or(5166307, start)?, instant_or(5166307, end)?).map(Value::Long)
    }
}

fn no_arguments(name: &str, operand: Value, _: &Context) -> Result<Vec<Expr>> {
    let (Value::Document(arguments) | Value::Array(arguments)) = operand else {
        fail!(10065, "{name} needs an empty document, not {}", operand.kind());
    };
    ensure!(arguments.is_empty(), 9428201, "{name} takes no arguments");
    Ok(Vec::new())
}

fn current_date(_: &[Expr], scope: &Scope) -> Result<Column> {
    Ok(Column::constant(Value::Date(jiff::Timestamp::now().as_millisecond()), scope.len()))
}
