//! Comparisons, which unlike those of queries order values of different types.

use aggrow_document::order::compare;
use aggrow_document::{Column, Result, Value};

use crate::comparison::{Comparison, test_against};
use crate::expression::drivers::run_binary;
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    comparison("$cmp", |pair| run_binary!(&pair[0], &pair[1], |a, b| Ok(Value::Int(compare(a, b) as i32)))),
    comparison("$eq", |pair| holds(&pair[0], Comparison::EQ, &pair[1])),
    comparison("$ne", |pair| holds(&pair[0], Comparison::NE, &pair[1])),
    comparison("$lt", |pair| holds(&pair[0], Comparison::LT, &pair[1])),
    comparison("$lte", |pair| holds(&pair[0], Comparison::LTE, &pair[1])),
    comparison("$gt", |pair| holds(&pair[0], Comparison::GT, &pair[1])),
    comparison("$gte", |pair| holds(&pair[0], Comparison::GTE, &pair[1])),
];

const fn comparison(name: &'static str, kernel: fn(&[Column]) -> Result<Column>) -> Operator {
    Operator::new(name, Signature::exactly(2), Kernel::Columns(kernel)).infallible()
}

fn holds(a: &Column, comparison: Comparison, b: &Column) -> Result<Column> {
    match b.as_constant() {
        Some(b) => Ok(Column::bools(test_against(
            a,
            b,
            #[inline(always)]
            move |a, b| comparison.accepts(compare(a, b)),
        ))),
        None => run_binary!(a, b, |a, b| Ok(Value::Bool(comparison.accepts(compare(a, b))))),
    }
}
