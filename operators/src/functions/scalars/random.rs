//! Values that are new each time.

use aggrow_document::{Column, Result, Value, code, ensure, fail};

use super::convert::binary::UUID;
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::expression::{Context, Expr};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$rand",
        Signature::Custom(|name, operand, _| no_arguments(name, operand, 3040501)),
        Kernel::Lazy(|_, scope| Ok(Column::doubles((0..scope.len()).map(|_| fastrand::f64()).collect::<Vec<_>>()))),
    )
    .volatile(),
    Operator::new(
        "$createUUID",
        Signature::Custom(|name, operand, _| no_arguments(name, operand, 10081901)),
        Kernel::Rows(|_, arena| Ok(Value::Binary(UUID, arena.alloc(bson::Uuid::new().bytes())))),
    )
    .volatile(),
    Operator::new(
        "$createObjectId",
        Signature::Custom(empty_document),
        Kernel::Rows(|_, _| Ok(Value::ObjectId(bson::oid::ObjectId::new().bytes()))),
    )
    .volatile(),
];

fn no_arguments(name: &str, operand: Value, code: i32) -> Result<Vec<Expr>> {
    let (Value::Document(arguments) | Value::Array(arguments)) = operand else {
        fail!(10065, "{name} takes an empty document, not {}", operand.kind());
    };
    ensure!(arguments.is_empty(), code, "{name} takes no arguments");
    Ok(Vec::new())
}

fn empty_document(name: &str, operand: Value, _: &Context) -> Result<Vec<Expr>> {
    let is_empty = matches!(operand, Value::Document(arguments) if arguments.is_empty());
    ensure!(is_empty, code::FAILED_TO_PARSE, "{name} takes an empty document, not {operand}");
    Ok(Vec::new())
}
