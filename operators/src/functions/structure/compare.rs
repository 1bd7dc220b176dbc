//! Comparisons, which unlike those of queries order values of different types.

use aggrow_document::column::{Data, Dictionary, Mask, gather};
use aggrow_document::order::compare;
use aggrow_document::{Column, Result, Value};

use crate::collation::Collation;
use crate::comparison::{Comparison, compare_each};
use crate::expression::drivers::{on_units, run_binary};
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::functions::scalars::units;
use crate::group::ordering::dense_ranks;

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
    Ok(Column::bools(match (a.data(), b.data()) {
        (_, Data::Constant(b)) => compare_each(a, comparison, b.get()),
        (Data::Dictionary(left), Data::Dictionary(right)) if let Some([left, right]) = ranks([left, right]) => {
            Mask::collect_bool(a.len(), |row| comparison.accepts(left[row].cmp(&right[row])))
        }
        _ if holds_strings(a) || holds_strings(b) => {
            let (left, right) = (a.values(), b.values());
            Mask::collect_bool(a.len(), |row| comparison.holds(left.get(row), right.get(row)))
        }
        _ => {
            return on_units([a, b], &|pair| units::holds(pair, comparison), &|a, b| {
                Ok(Value::Bool(comparison.holds(a, b)))
            })
            .unwrap_or_else(|| run_binary!(a, b, |a, b| Ok(Value::Bool(comparison.holds(a, b)))));
        }
    }))
}

fn holds_strings(column: &Column) -> bool {
    match column.data() {
        Data::Dictionary(dictionary) => holds_strings(dictionary.entries().column()),
        data => matches!(data, Data::String(_)),
    }
}

/// Each row's place among the entries of both dictionaries, if those are few enough to be worth sorting.
fn ranks(pair: [&Dictionary; 2]) -> Option<[Vec<u32>; 2]> {
    let entries = pair.map(|dictionary| dictionary.entries().column().clone());
    (8 * (entries[0].len() + entries[1].len()) <= pair[0].codes().len()).then(|| {
        let ranks = dense_ranks(&Column::concat(&entries));
        let (left, right) = ranks.split_at(entries[0].len());
        [gather(left, pair[0].codes()), gather(right, pair[1].codes())]
    })
}
