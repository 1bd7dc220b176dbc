//! Questions about a value's type.

use aggrow_document::{Column, Kind, Result, Value};

use crate::expression::drivers;
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    question("$type", |only| {
        drivers::rows(&[only[0].outline()], only[0].len(), |row, _| Ok(Value::text(row[0].kind().name())))
    }),
    question("$isArray", |only| Ok(Column::bools(only[0].has_kind(|kind| kind == Kind::Array)))),
    question("$isNumber", |only| Ok(Column::bools(only[0].has_kind(Kind::is_number)))),
];

const fn question(name: &'static str, kernel: fn(&[Column]) -> Result<Column>) -> Operator {
    Operator::new(name, Signature::exactly(1), Kernel::Columns(kernel)).infallible().reading_length()
}
