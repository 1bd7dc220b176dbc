//! Chooses the physical operator for each node of a logical plan.

use std::sync::Arc;

use aggrow_document::{Need, Result};
use aggrow_storage::Collection;
use aggrow_translator::{Action, Node, Operation, ScanSpec, Source, Stage};
use datafusion_expr::LogicalPlan;

use super::documents::Documents;
use super::facet::Facet;
use super::fetch;
use super::group::Group;
use super::head::Head;
use super::join::{GraphJoin, Join, Merger, NarrowableScan};

use super::out::Out;
use super::replay::{Feed, Replay, Shelf};
use super::scan::Scanner;
use super::slice::Slicer;
use super::sort::Sort;
use super::stats::Stats;
use super::streaming::Streaming;
use super::top_k::Top;
use super::union::Union;
use super::window::{AutoBucketer, Densifier, Window};
use super::{Input, Operator};
use crate::catalog::Catalog;
use crate::run::{Flow, Spool, Task, catching};

pub fn plan(logical: &LogicalPlan, catalog: &Catalog, task: &Arc<Task>) -> Result<Input> {
    Planner { catalog, task, given: None, shelf: None }.plan(logical)
}

/// Plans a pipeline whose source is given.
pub fn plan_over(logical: &LogicalPlan, input: Flow, catalog: &Catalog, task: &Arc<Task>) -> Result<Input> {
    Planner { catalog, task, given: Some(Given::Fed(&Feed::of(input))), shelf: None }.plan(logical)
}

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub catalog: &'a Catalog,
    pub task: &'a Arc<Task>,
    /// The input of a pipeline that a stage holds.
    pub given: Option<Given<'a>>,
    /// Where collections are kept, if the plan is one of many that read them.
    pub shelf: Option<&'a Shelf>,
}

#[derive(Clone, Copy)]
pub enum Given<'a> {
    Fed(&'a Feed),
    Planned(&'a Input),
}

pub(super) type BareScan = (Arc<Collection>, ScanSpec);

pub(super) fn our_node(logical: &LogicalPlan) -> Option<&Node> {
    let LogicalPlan::Extension(extension) = logical else { return None };
    extension.node.as_any().downcast_ref()
}

/// Whether anything on the way from the scan can leave far fewer documents than the collection has.
fn may_be_few(logical: &LogicalPlan) -> bool {
    let reduces = our_node(logical).is_some_and(|node| match &*node.operation {
        Operation::Scan(_, spec) => !spec.filter.is_always(),
        Operation::Stage(stage) => matches!(
            stage.action,
            Action::Match(_) | Action::Slice(_) | Action::TopK(..) | Action::Group(_) | Action::Documents(_)
        ),
        Operation::Out { .. } => false,
    });
    reduces || logical.inputs().first().is_some_and(|input| may_be_few(input))
}

impl Planner<'_> {
    pub fn plan(&self, logical: &LogicalPlan) -> Result<Input> {
        // A long pipeline needs more stack than a main thread has.
        catching(|| self.choose(logical))
    }

    fn choose(&self, logical: &LogicalPlan) -> Result<Input> {
        let Node { operation, inputs } = our_node(logical).expect("a plan has no stock nodes");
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
            Action::Sort(order) => self.node(Sort { order, origin, output }, inputs),
            Action::Slice(slice) => match self.bare_scan(&inputs[0])?.and_then(|scan| Head::of(scan, slice, self.task))
            {
                Some(head) => self.node(head, &[]),
                None => self.node(Slicer(slice), inputs),
            },

            Action::TopK(..) if let Some(planned) = self.top_by_addresses(logical, &output)? => Ok(planned),
            Action::TopK(order, limit) => {
                let winners_fit = fetch::fits(limit, self.task);
                let seekable =
                    self.bare_scan(&inputs[0])?.filter(|(collection, _)| winners_fit && collection.is_seekable());
                let scanner = seekable.map(|(collection, spec)| {
                    Scanner::new(collection, ScanSpec { need: order.need(), ..spec }, self.task)
                });
                let inputs = if scanner.is_some() { &[][..] } else { inputs };
                self.node(Top { order, limit, origin, output, scanner }, inputs)
            }
            Action::Lookup(lookup) => {
                self.join(Join { lookup, origin, output, catalog: self.catalog.clone(), foreign_scan: None }, inputs)
            }
            Action::GraphLookup(lookup) => self.node(GraphJoin { lookup, origin, output }, inputs),
            Action::Facet(facets) => {
                let feeds = facets.iter().map(|_| Feed::default()).collect();
                self.facet(Facet { facets, feeds, origin }, inputs)
            }
            Action::Window(windowing) => self.node(Window { windowing, origin, output }, inputs),
            Action::Densify(densify) => self.node(Densifier { densify, origin, output }, inputs),
            Action::BucketAuto(buckets) => self.node(AutoBucketer { buckets, origin }, inputs),
            Action::Merge(merge) => self.node(Merger { merge, origin, catalog: self.catalog.clone() }, inputs),
            Action::CollectionStats(stats) => {
                let name = if let Source::Collection(name) = &stats.source { Some(name.as_str()) } else { None };
                let (collection, namespace) = (self.collection(&stats.source)?, self.catalog.namespace(name));
                self.node(Stats { stats, collection, namespace }, inputs)
            }
            Action::Union(_) => self.node(Union, inputs),
            Action::Documents(array) => self.node(Documents { array, origin }, inputs),
            _ => self.node(Streaming(Stage { action, origin, output }), inputs),
        }
    }

    fn join(&self, mut join: Join, inputs: &[LogicalPlan]) -> Result<Input> {
        let has_filter = join.lookup.collation.is_simple()
            && join.lookup.conditions.first().is_some_and(|first| first.foreign_path().is_some());
        let Some((collection, spec)) = self.bare_scan(&inputs[1])?.filter(|_| has_filter && may_be_few(&inputs[0]))
        else {
            return self.node(join, inputs);
        };
        let scan = join.foreign_scan.insert(Arc::new(NarrowableScan::new(collection, spec, self.task))).clone();
        let mut planned = vec![self.plan(&inputs[0])?, self.node_over(scan, Vec::new())];
        for nested in &inputs[2..] {
            planned.push(self.plan(nested)?);
        }
        Ok(self.node_over(Arc::new(join), planned))
    }

    fn scan(&self, source: &Source, spec: ScanSpec) -> Result<Input> {
        let feed = match (source, self.given, self.shelf) {
            (Source::Given, Some(Given::Fed(feed)), _) => feed.clone(),
            (Source::Given, Some(Given::Planned(input)), _) => {
                return Ok(self.node_over(Arc::new(Replay { feed: None, spec }), vec![input.clone()]));
            }
            (Source::Collection(name), _, Some(shelf)) => shelf.feed(name, || {
                let everything = ScanSpec::unfiltered(Need::Whole);
                Spool::collect(self.task, Planner { shelf: None, ..*self }.scan(source, everything)?.open(self.task)?)
            })?,
            _ => return self.node(Scanner::new(self.collection(source)?, spec, self.task), &[]),
        };
        self.node(Replay { feed: Some(feed), spec }, &[])
    }

    fn collection(&self, source: &Source) -> Result<Arc<Collection>> {
        match source {
            Source::Collection(name) => self.catalog.collection(name),
            _ => Ok(self.catalog.source().clone()),
        }
    }

    /// What the plan scans, if that is all it does and the documents come from files.
    pub(super) fn bare_scan(&self, logical: &LogicalPlan) -> Result<Option<BareScan>> {
        match our_node(logical).map(|node| &*node.operation) {
            Some(Operation::Scan(source, spec)) if *source != Source::Given && self.shelf.is_none() => {
                Ok(Some((self.collection(source)?, spec.clone())))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn node(&self, operator: impl Operator + 'static, inputs: &[LogicalPlan]) -> Result<Input> {
        let inputs = inputs.iter().map(|input| self.plan(input)).collect::<Result<_>>()?;
        Ok(self.node_over(Arc::new(operator), inputs))
    }

    pub(super) fn node_over(&self, operator: Arc<dyn Operator>, inputs: Vec<Input>) -> Input {
        Input::new(operator, inputs, self.task)
    }
}
