//! Chooses the physical operator for each node of a logical plan.

use std::iter::once;
use std::sync::Arc;

use aggrow_document::{Need, Result};
use aggrow_operators::query::Predicate;
use aggrow_storage::Collection;
use aggrow_translator::{Action, KEY, Node, Operation, ScanSpec, Source, Stage};
use datafusion_expr::LogicalPlan;
use datafusion_physical_expr::expressions::col;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use super::documents::Documents;
use super::facet::Facet;
use super::group::Group;
use super::join::{GraphJoin, Join};
use super::node::OperatorExec;
use super::out::Out;
use super::replay::{Feed, Replay, Shelf};
use super::scan::Scanner;
use super::slice::Slicer;
use super::sort_keys::SortKeys;
use super::streaming::Streaming;
use super::top_k::Top;
use super::union::Union;
use super::{Input, Operator};
use crate::catalog::Catalog;
use crate::run::{Spool, Task, from_datafusion};

pub fn plan(logical: &LogicalPlan, catalog: &Catalog, task: &Arc<Task>) -> Result<Input> {
    Planner { catalog, task, feed: None, shelf: None }.plan(logical)
}

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub catalog: &'a Catalog,
    pub task: &'a Arc<Task>,
    /// The input of a pipeline that a stage holds.
    pub feed: Option<&'a Feed>,
    /// Where collections are kept, if the plan is one of many that read them.
    pub shelf: Option<&'a Shelf>,
}

fn our_node(logical: &LogicalPlan) -> Option<&Node> {
    let LogicalPlan::Extension(extension) = logical else { return None };
    extension.node.as_any().downcast_ref()
}

impl Planner<'_> {
    pub fn plan(&self, logical: &LogicalPlan) -> Result<Input> {
        let Some(Node { operation, inputs }) = our_node(logical) else {
            let LogicalPlan::Sort(sort) = logical else { unreachable!("a sort is the only stock node in a plan") };
            return sort_by_key(self.plan(&sort.input)?).map_err(from_datafusion);
        };
        let Stage { action, origin, output } = match &**operation {
            Operation::Scan(source, spec) => return self.scan(source, spec.clone()),
            Operation::Out { target, passes_on } => {
                return self.node(
                    Out { target: target.clone(), catalog: self.catalog.clone(), passes_on: *passes_on },
                    inputs,
                );
            }
            Operation::Stage(stage) => stage.clone(),
        };
        match action {
            Action::Group(grouping) => self.node(Group { grouping, origin }, inputs),
            Action::Sort(order) => self.node(SortKeys { order, origin, output }, inputs),
            Action::Slice(slice) => self.node(Slicer(slice), inputs),
            Action::TopK(order, limit) => {
                let scanner = self.seekable_scanner(&inputs[0], order.need())?;
                let inputs = if scanner.is_some() { &[][..] } else { inputs };
                self.node(Top { order, limit, origin, output, scanner }, inputs)
            }
            Action::Lookup(lookup) => self.node(Join { lookup, origin, output, catalog: self.catalog.clone() }, inputs),
            Action::GraphLookup(lookup) => self.node(GraphJoin { lookup, origin, output }, inputs),
            Action::Facet(facets) => {
                let feed = Feed::default();
                let within = Planner { feed: Some(&feed), ..*self };
                let inputs = once(self.plan(&inputs[0])).chain(inputs[1..].iter().map(|facet| within.plan(facet)));
                let inputs = inputs.collect::<Result<_>>()?;
                Ok(self.node_over(Facet { facets, origin, feed }, inputs))
            }
            Action::Union(_) => self.node(Union, inputs),
            Action::Documents(array) => self.node(Documents { array, origin }, inputs),
            _ => self.node(Streaming(Stage { action, origin, output }), inputs),
        }
    }

    fn scan(&self, source: &Source, spec: ScanSpec) -> Result<Input> {
        let feed = match (source, self.feed, self.shelf) {
            (Source::Given, Some(feed), _) => feed.clone(),
            (Source::Collection(name), _, Some(shelf)) => shelf.feed(name, || {
                let everything = ScanSpec { filter: Predicate::ALWAYS, need: Need::Whole };
                Spool::collect(self.task, Planner { shelf: None, ..*self }.scan(source, everything)?.open(self.task)?)
            })?,
            _ => return self.node(Scanner::new(self.collection(source)?, spec, self.task), &[]),
        };
        self.node(Replay { feed, spec }, &[])
    }

    fn collection(&self, source: &Source) -> Result<Arc<Collection>> {
        match source {
            Source::Collection(name) => self.catalog.collection(name),
            _ => Ok(self.catalog.source().clone()),
        }
    }

    /// A scan of just `need` in place of the plan, if that is a scan whose documents can be fetched by position.
    fn seekable_scanner(&self, logical: &LogicalPlan, need: Need) -> Result<Option<Scanner>> {
        let Some(Operation::Scan(source, spec)) = our_node(logical).map(|node| &*node.operation) else {
            return Ok(None);
        };
        if *source == Source::Given || self.shelf.is_some() {
            return Ok(None);
        }
        let collection = self.collection(source)?;
        Ok(collection.is_seekable().then(|| Scanner::new(collection, ScanSpec { need, ..spec.clone() }, self.task)))
    }

    fn node(&self, operator: impl Operator + 'static, inputs: &[LogicalPlan]) -> Result<Input> {
        let inputs = inputs.iter().map(|input| self.plan(input)).collect::<Result<_>>()?;
        Ok(self.node_over(operator, inputs))
    }

    fn node_over(&self, operator: impl Operator + 'static, inputs: Vec<Input>) -> Input {
        Input(Arc::new(OperatorExec::new(Arc::new(operator), inputs, self.task.clone())))
    }
}

/// Sorts each partition, spilling if need be, and merges them.
fn sort_by_key(Input(keyed): Input) -> datafusion_common::Result<Input> {
    let ordering = LexOrdering::from([PhysicalSortExpr::new_default(col(KEY, &keyed.schema())?)]);
    let sorted = SortExec::new(ordering.clone(), keyed).with_preserve_partitioning(true);
    Ok(Input(Arc::new(SortPreservingMergeExec::new(ordering, Arc::new(sorted)))))
}
