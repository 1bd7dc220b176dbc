//! The states of groups as documents, which can be stored, and merged later into the same or into coarser groups.
//!
//! A document of states has the keys `k0`, `k1`…, the ordinal `at` of its earliest row, and the columns `s0_0`, `s0_1`…
//! of each accumulator's state. Its keys are exact, so whatever a query computes from them it would compute from the rows.

mod bins;
mod derivation;
mod layout;
mod numbering;
mod partial;
mod tally;

use aggrow_document::column::Field;
use aggrow_document::{Column, Need, Path, Result, Value, code, ensure};
pub use derivation::{Derivation, Misfit};
pub use tally::{Sheet, Tally};

use self::bins::Bins;
use super::accumulation::Accumulation;
use super::{Aggregate, Grouping};
use crate::expression::Expr;
use crate::projection::Projection;

/// A grouping whose states are kept.
#[derive(Debug)]
pub struct Rolled {
    keys: Vec<Key>,
    /// It has an accumulator for each distinct state, and a constant last key, without which a lone missing one is null.
    grouping: Grouping,
    state_names: Vec<String>,
}

#[derive(Debug)]
struct Key {
    expr: Expr,
    text: String,
    bins: Option<Bins>,
}

/// Some of the keys, by their positions. The last bit stands for all the later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeySet(pub u64);

impl KeySet {
    fn insert(&mut self, position: usize) {
        self.0 |= 1 << position.min(63);
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl Rolled {
    pub fn new(grouping: &Grouping) -> Result<Self> {
        ensure!(
            grouping.order.is_none(),
            code::NOT_SUPPORTED,
            "a rollup cannot sort before it groups; use $top or $bottom in place of $first or $last"
        );
        ensure!(!grouping.counts_by_key(), code::NOT_SUPPORTED, "in a rollup, n must be a constant");
        let mut keys: Vec<Key> = Vec::new();
        for expr in grouping.keys.iter().chain(&bins::implied(&grouping.keys)).filter(|key| key.as_constant().is_none())
        {
            let text = expr.to_string();
            if keys.iter().all(|key| key.text != text) {
                keys.push(Key { expr: expr.clone(), text, bins: Bins::of(expr) });
            }
        }
        let (mut aggregates, mut state_names) = (Vec::new(), Vec::new());
        let count = Aggregate { name: "count".into(), call: Accumulation::counting(), need: Need::Whole };
        for aggregate in grouping.aggregates.iter().chain([&count]) {
            let name = layout::state_name(&aggregate.call);
            if !state_names.contains(&name) {
                state_names.push(name);
                aggregates.push(aggregate.clone());
            }
        }
        let exprs = keys.iter().map(|key| key.expr.clone()).chain([Expr::constant(Value::Null)]).collect();
        let grouping = Grouping { keys: exprs, key_names: None, aggregates, ..grouping.clone() };
        Ok(Self { keys, grouping, state_names })
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// What must be read of each input document.
    pub fn need(&self) -> Need {
        self.grouping.need()
    }
}

impl Grouping {
    /// The same grouping over the documents that [`pack`] makes of its states.
    #[must_use]
    pub fn resumed(self) -> Self {
        Self { resumes: true, ..self }
    }

    /// The same grouping over the projection's input, if it would evaluate all that can fail in the projection.
    pub fn before(&self, projection: &Projection) -> Option<Self> {
        let inline = |expr: &Expr| {
            expr.substitute(&|part| if let Expr::Path(path) = part { projection.expression_of(path) } else { None })
        };
        let mut grouping = Self { keys: self.keys.iter().map(inline).collect::<Option<_>>()?, ..self.clone() };
        for Aggregate { call, .. } in &mut grouping.aggregates {
            call.argument = inline(&call.argument)?;
            for key in call.order.iter_mut().flat_map(|order| &mut order.keys) {
                key.path = projection.source_of(&key.path)?;
            }
        }
        let calls = grouping.aggregates.iter().map(|aggregate| &aggregate.call).filter(|call| !call.is_lazy());
        let evaluated: Vec<_> =
            grouping.keys.iter().chain(calls.map(|call| &call.argument)).map(Expr::to_string).collect();
        let is_kept = |expr: &Expr| !expr.is_volatile() && (!expr.can_fail() || evaluated.contains(&expr.to_string()));
        (self.order.is_none() && projection.expressions().into_iter().all(is_kept)).then_some(grouping)
    }
}

/// The columns of a table's states as documents, for a grouping that is [resumed](Grouping::resumed).
pub fn pack(states: Vec<Column>) -> Column {
    let len = states[0].len();
    let field = |(position, column): (usize, Column)| Field::stored(position.to_string().into(), column);
    Column::documents(len, states.into_iter().enumerate().map(field).collect())
}

pub(super) fn unpack(documents: &Column) -> Vec<Column> {
    documents.named_fields().expect("states stay in columns").iter().map(|field| field.column.clone()).collect()
}

/// Where a document of states has a key.
pub fn key_path(position: usize) -> Path {
    Path::from_iter([format!("k{position}").into()])
}
