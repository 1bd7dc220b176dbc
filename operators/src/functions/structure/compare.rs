//! Comparisons, which unlike those of queries order values of different types.

use aggrow_document::order::compare;
use aggrow_document::{Column, Result, Value};

use crate::collation::Collation;
use crate::comparison::{Comparison, compare_each};
use crate::expression::drivers::{on_units, run_binary};
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::functions::scalars::units;

pub const OPERATORS: &[Operator] = &[
    comparison("$cmp", |pair, collation| {
        run_binary!(&collation.keys(&pair[0]), &collation.keys(&pair[1]), |a, b| Ok(Value::Int(compare(a, b) as i32)))
    }),
    comparison("$eq", |pair, collation| holds(pair, Comparison::EQ, collation)),
    comparison("$ne", |pair, collation| holds(pair, Comparison::NE, collation)),
    comparison("$lt", |pair, collation| holds(pair, Comparison::LT, collation)),
    comparison("$lte", |pair, collation| holds(pair, Comparison::LTE, collation)),
    comparison("$gt", |pair, collation| holds(pair, Comparison::GT, collation)),
    comparison("$gte", |pair, collation| holds(pair, Comparison::GTE, collation)),
];

const fn comparison(name: &'static str, kernel: fn(&[Column], &Collation) -> Result<Column>) -> Operator {
    Operator::new(name, Signature::exactly(2), Kernel::Collated(kernel)).infallible()
}

fn holds(pair: &[Column], comparison: Comparison, collation: &Collation) -> Result<Column> {
    let (a, b) = (&collation.keys(&pair[0]), &collation.keys(&pair[1]));
    match b.as_constant() {
        Some(b) => Ok(Column::bools(compare_each(a, comparison, b))),
        None => {
            on_units([a, b], &|pair| units::holds(pair, comparison), &|a, b| Ok(Value::Bool(comparison.holds(a, b))))
                .unwrap_or_else(|| run_binary!(a, b, |a, b| Ok(Value::Bool(comparison.holds(a, b)))))
        }
    }
}
