//! `$group`: its checked form, and the tables that compute it.

mod accumulators;
mod canonical;
mod fingerprint;
mod index;
mod parse;
mod shortcut;
mod table;
mod vocabulary;

use std::fmt;

use aggrow_document::column::Field;
use aggrow_document::{Column, Name, Need, Result};
pub use canonical::partition;
pub use table::Table;

use self::accumulators::Function;
use crate::expression::{Expr, Scope};
use crate::sort::SortOrder;

#[derive(Clone, Debug)]
pub struct Grouping {
    /// The expressions that make up `_id`.
    keys: Vec<Expr>,
    /// The keys' field names, if `_id` is a document of them.
    key_names: Option<Vec<Name>>,
    aggregates: Vec<Aggregate>,
    /// The order that `$first` and `$last` go by, in place of the input's.
    order: Option<SortOrder>,
}

#[derive(Clone, Debug)]
struct Aggregate {
    name: Name,
    function: Function,
    argument: Expr,
    /// The parts of the result that later stages read.
    need: Need,
}

impl Grouping {
    /// The same grouping over unsorted input, if it needs the sort only to find the first and last of each group.
    pub fn absorb_sort(&self, order: &SortOrder) -> Option<Self> {
        let uses = |wanted: &[Function]| self.aggregates.iter().any(|aggregate| wanted.contains(&aggregate.function));
        let can_absorb = self.order.is_none() && uses(&[Function::First, Function::Last]) && !uses(&[Function::Push]);
        can_absorb.then(|| Self { order: Some(order.clone()), ..self.clone() })
    }

    /// Notes which parts of the results are read, so that a set that is only counted need not keep its members.
    pub fn prune(&mut self, output: &Need) {
        self.aggregates.retain(|aggregate| output.field(&aggregate.name).is_some() || aggregate.argument.can_fail());
        for aggregate in &mut self.aggregates {
            aggregate.need = output.field(&aggregate.name).cloned().unwrap_or(Need::OUTLINE);
        }
    }

    /// What must be read of each input document.
    pub fn need(&self) -> Need {
        let mut need = self.order.as_ref().map_or(Need::OUTLINE, SortOrder::need);
        self.keys.iter().for_each(|key| key.add_need(&Need::Whole, &mut need));
        for aggregate in &self.aggregates {
            let passes_values_on = matches!(aggregate.function, Function::First | Function::Last | Function::Push);
            aggregate.argument.add_need(if passes_values_on { &aggregate.need } else { &Need::Whole }, &mut need);
        }
        need
    }

    /// How many of the leading columns of inputs and of states are keys.
    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// The columns that a table takes: the keys, each accumulator's argument, and the sort keys.
    pub fn evaluate(&self, documents: &Column) -> Result<Vec<Column>> {
        let scope = Scope::new(documents);
        let order = self.order.as_ref().map(|order| order.evaluate(documents)).transpose()?;
        let mut columns = Vec::new();
        for key in &self.keys {
            let column = key.evaluate(&scope).map_err(|error| error.in_field("_id"))?;
            // MongoDB tells missing from null only among several keys.
            columns.push(if self.keys.len() == 1 { column.or_null() } else { column });
        }
        for Aggregate { name, argument, .. } in &self.aggregates {
            columns.push(argument.evaluate(&scope).map_err(|error| error.in_field(name))?);
        }
        columns.extend(order.unwrap_or_default());
        Ok(columns)
    }

    fn assemble(&self, mut keys: Vec<Column>, results: Vec<Column>) -> Column {
        let len = keys[0].len();
        let id = match &self.key_names {
            Some(names) => Column::documents(
                len,
                names.iter().cloned().zip(keys).map(|(name, key)| Field::stored(name, key)).collect(),
            ),
            None => keys.remove(0),
        };
        let results = self
            .aggregates
            .iter()
            .zip(results)
            .map(|(aggregate, result)| Field::stored(aggregate.name.clone(), result));
        Column::documents(len, std::iter::once(Field::stored("_id".into(), id)).chain(results).collect())
    }
}

impl fmt::Display for Grouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = match &self.key_names {
            Some(names) => &Expr::Object(names.iter().cloned().zip(self.keys.iter().cloned()).collect()),
            None => &self.keys[0],
        };
        write!(f, "{{$group: {{_id: {id}")?;
        for Aggregate { name, function, argument, .. } in &self.aggregates {
            match (function, &self.order) {
                (Function::First, Some(order)) => {
                    write!(f, ", {name}: {{$top: {{sortBy: {order}, output: {argument}}}}}")
                }
                (Function::Last, Some(order)) => {
                    write!(f, ", {name}: {{$bottom: {{sortBy: {order}, output: {argument}}}}}")
                }
                _ => write!(f, ", {name}: {{{}: {argument}}}", function.name()),
            }?;
        }
        f.write_str("}}")
    }
}
