//! Plans that choose a page of documents by a few of their fields, and then fetch the rest.

use std::sync::Arc;

use aggrow_document::{Need, Result};
use aggrow_translator::{Action, Node, Operation, Pipeline, ScanSpec, Source, Stage};
use datafusion_expr::LogicalPlan;

use super::Input;
use super::facet::Facet;
use super::fetch::{self, ADDRESS, Fetch};
use super::planner::{BareScan, Given, Planner, our_node};
use super::scan::Scanner;
use crate::run::Task;

/// A pipeline that is cut after the stage which leaves few documents.
struct Paged {
    choice: Pipeline,
    rest: Pipeline,
}

impl Paged {
    /// Cuts a pipeline that has only filters and projections before a top-k or a short `$limit`.
    fn of(pipeline: &Pipeline, task: &Task) -> Option<Self> {
        let last = pipeline.stages.iter().position(|stage| !can_precede(stage))?;
        let count = match pipeline.stages[last].action {
            Action::TopK(_, limit) => limit,
            Action::Slice(slice) => slice.short_end()?,
            _ => return None,
        };
        let (choice, later) = pipeline.stages.split_at(last + 1);
        let projections = choice.iter().filter(|stage| matches!(stage.action, Action::Project(_)));
        let part = |stages| Pipeline { stages, ..pipeline.clone() };
        (pipeline.source == Source::Given && fetch::fits(count, task)).then(|| Self {
            choice: part(choice.to_vec()).pruned(Need::OUTLINE),
            rest: part(projections.chain(later).cloned().collect()),
        })
    }

    /// The pipeline that gives the addresses of the chosen documents.
    fn addresses(&self) -> Pipeline {
        let mut choice = self.choice.clone();
        for stage in &mut choice.stages {
            if let Action::Project(projection) = &mut stage.action {
                projection.pass(ADDRESS);
            }
        }
        choice.pruned(Need::Fields([(ADDRESS.into(), Need::Whole)].into()))
    }
}

/// A projection is applied again to what is fetched, and must give the same then.
fn can_precede(stage: &Stage) -> bool {
    match &stage.action {
        Action::Project(projection) => !projection.expressions().iter().any(|expr| expr.is_volatile()),
        action => matches!(action, Action::Match(_)),
    }
}

impl Planner<'_> {
    /// A top-k that comes some stages after its scan, if those need less of a document than later ones do.
    pub(super) fn top_by_addresses(&self, mut logical: &LogicalPlan, output: &Need) -> Result<Option<Input>> {
        let mut pipeline = Pipeline { output: output.clone(), ..Pipeline::new(Source::Given) };
        while let Some(Node { operation, inputs }) = our_node(logical)
            && let Operation::Stage(stage) = &**operation
            && (pipeline.stages.is_empty() || can_precede(stage))
        {
            pipeline.stages.insert(0, stage.clone());
            logical = &inputs[0];
        }
        let Some(page) = Paged::of(&pipeline, self.task).filter(|_| pipeline.stages.len() > 1) else { return Ok(None) };
        let Some(scan) = self.narrowed_scan(logical, page.choice.need())? else { return Ok(None) };
        let addressed = self.node(self.scanner(&scan).with_addresses(), &[])?;
        Planner { given: Some(Given::Planned(&addressed)), ..*self }.paged(&page, &scan).map(Some)
    }

    /// The scan leaves out what only the few documents of a page need, which are fetched afterwards.
    pub(super) fn facet(&self, facet: Facet, inputs: &[LogicalPlan]) -> Result<Input> {
        let pages: Vec<_> = facet.facets.iter().map(|(_, pipeline)| Paged::of(pipeline, self.task)).collect();
        let mut need = Need::OUTLINE;
        for ((_, pipeline), page) in facet.facets.iter().zip(&pages) {
            need.add(&[], &page.as_ref().map_or(pipeline, |page| &page.choice).need());
        }
        let scan = self.narrowed_scan(&inputs[0], need)?.filter(|_| pages.iter().any(Option::is_some));
        let mut planned = vec![match &scan {
            Some(scan) => self.node(self.scanner(scan).with_addresses(), &[])?,
            None => self.plan(&inputs[0])?,
        }];
        for ((logical, feed), page) in inputs[1..].iter().zip(&facet.feeds).zip(&pages) {
            let fed = Planner { given: Some(Given::Fed(feed)), ..*self };
            planned.push(match (page, &scan) {
                (Some(page), Some(scan)) => fed.paged(page, scan)?,
                _ => fed.plan(logical)?,
            });
        }
        Ok(self.node_over(Arc::new(facet), planned))
    }

    /// The [`Planner::bare_scan`] with a smaller need, if the rest can be fetched by addresses.
    fn narrowed_scan(&self, logical: &LogicalPlan, need: Need) -> Result<Option<BareScan>> {
        let pays = |(collection, spec): &BareScan| {
            collection.is_seekable() && spec.need != need && need.field(ADDRESS).is_none()
        };
        Ok(self.bare_scan(logical)?.filter(pays).map(|(collection, spec)| (collection, ScanSpec { need, ..spec })))
    }

    /// What is given must have the addresses of that scan.
    fn paged(&self, page: &Paged, scan: &BareScan) -> Result<Input> {
        let fetch = Fetch { scanner: self.scanner(scan), output: page.rest.need() };
        let fetched = self.node(fetch, &[page.addresses().lower()])?;
        Planner { given: Some(Given::Planned(&fetched)), ..*self }.plan(&page.rest.lower())
    }

    fn scanner(&self, (collection, spec): &BareScan) -> Scanner {
        Scanner::new(collection.clone(), spec.clone(), self.task)
    }
}
