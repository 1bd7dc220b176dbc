//! Questions about a value's type.

use std::sync::{Arc, LazyLock};

use aggrow_document::column::Entries;
use aggrow_document::{Column, Kind, Result, Value};

use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    question("$type", |only| Ok(type_names(&only[0]))),
    question("$isArray", |only| Ok(Column::bools(only[0].has_kind(|kind| kind == Kind::Array)))),
    question("$isNumber", |only| Ok(Column::bools(only[0].has_kind(Kind::is_number)))),
];

const fn question(name: &'static str, kernel: fn(&[Column]) -> Result<Column>) -> Operator {
    Operator::new(name, Signature::exactly(1), Kernel::Columns(kernel)).infallible().reading_length()
}

fn type_names(values: &Column) -> Column {
    static BY_BYTE: LazyLock<Arc<Entries>> =
        LazyLock::new(|| Entries::new(&(0..=u8::MAX).map(|byte| Value::text(Kind::from_byte(byte).name())).collect()));
    let bytes = values.outline().map_to_words(|value| value.kind() as u64);
    Column::dictionary(bytes.into_iter().map(|byte| byte as u32).collect::<Vec<_>>(), BY_BYTE.clone())
}
