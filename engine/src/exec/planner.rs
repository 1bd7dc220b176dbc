//! Chooses the physical operator for each node of a logical plan.

use std::sync::Arc;

use aggrow_document::Result;

use aggrow_translator::{Action, KEY, Node, Operation, ScanSpec, Stage};
use datafusion_expr::LogicalPlan;
use datafusion_physical_expr::expressions::col;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use super::group::Group;
use super::node::OperatorExec;
use super::scan::Scanner;
use super::slice::Slicer;
use super::sort_keys::SortKeys;
use super::streaming::Streaming;
use super::top_k::Top;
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
            Operation::Scan(spec) => return self.node(self.scanner(spec.clone()), &[]),
            Operation::Stage(stage) => stage.clone(),
        };
        match action {
            Action::Group(grouping) => self.node(Group { grouping, origin }, inputs),
            Action::Sort(order) => self.node(SortKeys { order, origin, output }, inputs),
            Action::Slice(slice) => self.node(Slicer(slice), inputs),
            Action::TopK(order, limit) => match our_node(&inputs[0]).map(|node| &*node.operation) {
                Some(Operation::Scan(spec)) if self.catalog.source().is_seekable() => {
                    let scanner = Some(self.scanner(ScanSpec { need: order.need(), ..spec.clone() }));
                    self.node(Top { order, limit, origin, output, scanner }, &[])
                }
                _ => self.node(Top { order, limit, origin, output, scanner: None }, inputs),
            },
            _ => self.node(Streaming(Stage { action, origin, output }), inputs),
        }
    }

    fn scanner(&self, spec: ScanSpec) -> Scanner {
        Scanner::new(self.catalog.source().clone(), spec, self.task)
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
