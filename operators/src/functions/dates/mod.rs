//! Operators on dates.

mod arithmetic;
mod compose;
mod format;
mod options;
mod parts;
mod reading;
mod template;
mod truncate;
mod unit;
mod zone;

use aggrow_document::{Result, Value, fail};
pub use reading::parse_date;
pub use unit::Unit;
pub use zone::Zone;

use crate::expression::Operator;

pub const FAMILIES: &[&[Operator]] = &[
    arithmetic::OPERATORS,
    compose::OPERATORS,
    format::OPERATORS,
    parts::OPERATORS,
    reading::OPERATORS,
    truncate::OPERATORS,
];

const UTC: Value = Value::text("UTC");

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The time of a date, a timestamp or an ObjectId.
#[inline(always)]
pub fn instant(value: Value) -> Result<i64> {
    instant_or(16006, value)
}

#[inline(always)]
fn instant_or(code: i32, value: Value) -> Result<i64> {
    Ok(match value {
        Value::Date(millis) => millis,
        Value::Timestamp(stamp) => (stamp >> 32) as i64 * 1000,
        Value::ObjectId([a, b, c, d, ..]) => i64::from(i32::from_be_bytes([a, b, c, d])) * 1000,
        _ => fail!(code, "cannot convert {} to a date", value.kind()),
    })
}
