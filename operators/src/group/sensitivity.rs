//! Tells whether the order of the rows can show in the accumulators that are not positional.

use aggrow_document::{Column, Kind};

use super::Grouping;
use super::accumulation::{Accumulation, Criterion, Function};
use crate::expression::Scope;

impl Grouping {
    /// Whether it could decide a tie, the rounding of a decimal or a deviation, or the place of a merged field.
    pub(crate) fn minds_order(&self, batches: &[Column]) -> bool {
        self.aggregates.iter().any(|aggregate| self.call_minds_order(&aggregate.call, batches))
    }

    fn call_minds_order(&self, call: &Accumulation, batches: &[Column]) -> bool {
        let values = || batches.iter().filter_map(|documents| call.values(&Scope::new(documents)).ok());
        let holds = |values: &Column, kind| values.has_kind(|other| other == kind).has_true();
        match (call.function, call.function.criterion()) {
            (Function::Sum | Function::Avg, _) => values().any(|values| holds(&values, Kind::Decimal)),
            (Function::StdDevPop | Function::StdDevSamp, _) => true,
            (Function::SetUnion | Function::MergeObjects, _) | (_, Some(Criterion::Top | Criterion::Bottom)) => true,
            (Function::AddToSet, _) | (_, Some(Criterion::Min | Criterion::Max)) => {
                let values: Vec<Column> = values().collect();
                let occurs = |&kind: &Kind| values.iter().any(|values| holds(values, kind));
                !self.collation.is_simple()
                    || [Kind::Decimal, Kind::Document, Kind::Array, Kind::Symbol].iter().any(occurs)
                    || [Kind::Int, Kind::Long, Kind::Double].into_iter().filter(occurs).count() > 1
            }
            _ => false,
        }
    }
}
