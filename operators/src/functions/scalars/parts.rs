//! The parts of timestamps and binary data.

use aggrow_document::{Column, Result, Value, fail};

use super::rows;
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$tsSecond", Signature::exactly(1), Kernel::Rows(|row, _| half("$tsSecond", 5687301, row[0], 32))),
    Operator::new(
        "$tsIncrement",
        Signature::exactly(1),
        Kernel::Rows(|row, _| half("$tsIncrement", 5687302, row[0], 0)),
    ),
    Operator::new("$subtype", Signature::exactly(1), Kernel::Columns(subtype)),
    Operator::new("$binarySize", Signature::exactly(1), Kernel::Columns(binary_size)),
];

fn half(operator: &str, code: i32, value: Value, shift: u32) -> Result<Value<'static>> {
    match value {
        Value::Timestamp(stamp) => Ok(Value::Long(((stamp >> shift) as u32).into())),
        _ if value.is_nullish() => Ok(Value::Null),
        _ => fail!(code, "{operator} takes a timestamp, not {}", value.kind()),
    }
}

fn subtype(columns: &[Column]) -> Result<Column> {
    rows::ints(columns, |row| match row.get(0) {
        Value::Binary(subtype, _) => Ok(Some(subtype.into())),
        value if value.is_nullish() => Ok(None),
        value => fail!(10389300, "$subtype takes binary data, not {}", value.kind()),
    })
}

fn binary_size(columns: &[Column]) -> Result<Column> {
    rows::ints(columns, |row| match row.get(0) {
        Value::String(bytes) | Value::Binary(_, bytes) => Ok(Some(bytes.len() as i32)),
        value if value.is_nullish() => Ok(None),
        value => fail!(51276, "$binarySize takes a string or binary data, not {}", value.kind()),
    })
}
