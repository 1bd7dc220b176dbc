//! `$bucket` and `$bucketAuto`.

mod auto;
mod fixed;
mod granularity;

use aggrow_document::{Result, Value, ensure};
pub use auto::{AutoBuckets, Layout};
pub use fixed::parse_bucket;

use crate::expression::{Context, Expr};

fn parse_group_by(source: Value, code: i32, context: &Context) -> Result<Expr> {
    let start = match source {
        Value::Document(call) => call.entries().next().map(|(name, _)| name),
        _ => source.as_str(),
    };
    let is_computed = start.is_some_and(|start| start.starts_with('$'));
    ensure!(is_computed, code, "groupBy must be a field path or an expression, not {source}");
    Expr::parse(source, context)
}
