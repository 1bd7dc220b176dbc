//! Chooses the physical operator for each node of a logical plan.

use std::sync::Arc;

use aggrow_document::{Need, Result};
use aggrow_storage::Collection;

use aggrow_translator::{Action, KEY, Node, Operation, ScanSpec, Source, Stage};
use datafusion_expr::LogicalPlan;
use datafusion_physical_expr::expressions::col;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use super::documents::Documents;
use super::group::Group;
use super::node::OperatorExec;
use super::out::Out;
use super::scan::Scanner;
use super::slice::Slicer;
use super::sort_keys::SortKeys;
use super::streaming::Streaming;
use super::top_k::Top;
use super::union::Union;
use super::{Input, Operator};
use crate::catalog::Catalog;
use crate::run::{Task, from_datafusion};

pub fn plan(logical: &LogicalPlan, catalog: &Catalog, task: &Arc<Task>) -> Result<Input> {
    Planner { catalog, task }.plan(logical)
}

struct Planner<'a> {
    catalog: &'a Catalog,
    task: &'a Arc<Task>,
}

fn our_node(logical: &LogicalPlan) -> Option<&Node> {
    let LogicalPlan::Extension(extension) = logical else { return None };
    extension.node.as_any().downcast_ref()
}

impl Planner<'_> {
    fn plan(&self, logical: &LogicalPlan) -> Result<Input> {
        let Some(Node { operation, inputs }) = our_node(logical) else {
            let LogicalPlan::Sort(sort) = logical else { unreachable!("a sort is the only stock node in a plan") };
            return sort_by_key(self.plan(&sort.input)?).map_err(from_datafusion);
        };
        let Stage { action, origin, output } = match &**operation {
            Operation::Scan(source, spec) => {
                return self.node(Scanner::new(self.collection(source)?, spec.clone(), self.task), &[]);
            }
            Operation::Out { target, passes_on } => {
                return self
                    .node(Out { target: target.clone(), catalog: self.catalog.clone(), passes_on: *passes_on }, inputs);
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
            Action::Union(_) => self.node(Union, inputs),
            Action::Documents(array) => self.node(Documents { array, origin }, inputs),
            _ => self.node(Streaming(Stage { action, origin, output }), inputs),
        }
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
        let collection = self.collection(source)?;
        Ok(collection.is_seekable().then(|| Scanner::new(collection, ScanSpec { need, ..spec.clone() }, self.task)))
    }

    fn node(&self, operator: impl Operator + 'static, inputs: &[LogicalPlan]) -> Result<Input> {
        let inputs = inputs.iter().map(|input| self.plan(input)).collect::<Result<_>>()?;
        Ok(Input(Arc::new(OperatorExec::new(Arc::new(operator), inputs, self.task.clone()))))
    }
}

/// Sorts each partition, spilling if need be, and merges them.
fn sort_by_key(Input(keyed): Input) -> datafusion_common::Result<Input> {
    let ordering = LexOrdering::from([PhysicalSortExpr::new_default(col(KEY, &keyed.schema())?)]);
    let sorted = SortExec::new(ordering.clone(), keyed).with_preserve_partitioning(true);
    Ok(Input(Arc::new(SortPreservingMergeExec::new(ordering, Arc::new(sorted)))))
}
