//! Finds the results of one `$lookup` for batches of local documents.

use std::borrow::Cow;
use std::slice::Iter;
use std::sync::Arc;

use aggrow_document::column::{Lists, rows_of};
use aggrow_document::{Column, Name, Need, Result, ensure};
use aggrow_operators::Unwind;
use aggrow_operators::expression::Scope;
use aggrow_operators::join::{Condition, Hits, Index, Keys, attach};
use aggrow_translator::{Lookup, Origin};

use super::bindings::Bindings;
use super::memo::Memo;
use super::steps::Steps;
use super::table::{self, Table};
use super::{bound, evaluate_all};
use crate::catalog::Catalog;
use crate::exec::Input;
use crate::run::{MAX_ARRAY_BYTES, Spool, Task};

pub struct Joiner {
    lookup: Lookup,
    origin: Origin,
    /// A failure to build it matters only if there is a local document.
    foreign: Result<Foreign>,
    nested: Vec<Joiner>,
    bindings: Option<Bindings>,
    memo: Memo,
    task: Arc<Task>,
}

struct Foreign {
    table: Table,
    index: Index,
    /// What is read of the matches.
    need: Need,
}

/// What some local documents contribute to their results.
pub struct Probe<'a> {
    pub hits: Hits<'a>,
    pub variables: Vec<(Name, Column)>,
    foreign: &'a Foreign,
}

/// Takes an array for each local document from the one at the given position on.
pub type ArraySink<'a> = &'a mut dyn FnMut(usize, Column) -> Result<()>;

impl Foreign {
    fn new(lookup: &Lookup, input: &Input, task: &Arc<Task>) -> Result<Self> {
        let spool = Spool::collect(task, input.open(task)?)?;
        let keys = |condition: &Condition| {
            table::keys(&spool, |batch| Ok(condition.foreign_keys(batch)?.collated(&lookup.collation)))
        };
        let mut index = Index::new(&lookup.conditions.iter().map(keys).collect::<Result<Vec<_>>>()?, spool.row_count());
        if let Some(band) = lookup.band.as_ref().filter(|_| index.is_crowded()) {
            let ranks = spool.batches().map(|batch| band.ranks(&batch?, &lookup.collation));
            index.order_by(ranks.collect::<Result<Vec<_>>>()?.concat());
        }
        let need = lookup.each.need();
        let table =
            Table::new(spool, &need, lookup.unwind.as_ref().is_some_and(|unwind| unwind.preserves_empty), task)?;
        table.reserve(index.memory_size())?;
        Ok(Self { table, index, need })
    }
}

impl Joiner {
    /// Takes the inputs of the lookup and of those nested in it.
    pub fn new(lookup: &Lookup, origin: Origin, inputs: &mut Iter<Input>, catalog: &Catalog, task: &Arc<Task>) -> Self {
        let input = inputs.next().expect("each lookup has an input");
        Self {
            foreign: lookup.failure.clone().map_or_else(|| Foreign::new(lookup, input, task), Err),
            nested: lookup.nested().map(|(nested, origin)| Self::new(nested, origin, inputs, catalog, task)).collect(),
            bindings: lookup.rest.clone().map(|template| Bindings::new(template, catalog, task)),
            memo: Memo::new(task),
            lookup: lookup.clone(),
            origin,
            task: task.clone(),
        }
    }

    /// `scope` has the documents and the variables of any enclosing lookup.
    pub fn probe(&self, documents: &Column, scope: &Scope) -> Result<Probe<'_>> {
        let probe = || {
            let variables = evaluate_all(&self.lookup.variables, scope)?;
            let foreign = self.foreign.as_ref().map_err(Clone::clone)?;
            let scope = bound(documents, &variables);
            let keys = |condition: &Condition| match condition.local_keys(documents, &scope) {
                // With nothing to compare them with, the keys are never looked at.
                Err(_) if foreign.table.len() == 0 => Ok(Keys::single(Column::missing(documents.len()))),
                keys => Ok(keys?.collated(&self.lookup.collation)),
            };
            let keys = self.lookup.conditions.iter().map(keys).collect::<Result<Vec<_>>>()?;
            let mut hits = foreign.index.probe(&keys, documents.len());
            self.lookup.band.iter().for_each(|band| hits.limit(|| band.limits(&scope, &self.lookup.collation)));
            Ok(Probe { hits, variables, foreign })
        };
        probe().map_err(|error| self.origin.blame(error))
    }

    /// The local documents joined and unwound in one step, if none can have several results.
    pub fn unwound(&self, documents: &Column, Probe { hits, foreign, .. }: &Probe) -> Result<Option<Column>> {
        let (Some(unwind @ Unwind { index: None, .. }), Some(matches), true) =
            (&self.lookup.unwind, hits.unique(), self.lookup.is_plain())
        else {
            return Ok(None);
        };
        let blank = foreign.table.len() as u32;
        let is_matched = Column::pack(matches, |row| row < blank);
        let (documents, rows): (_, Cow<[u32]>) = match (is_matched.has_false(), unwind.preserves_empty) {
            (false, _) => (documents.clone(), matches.into()),
            (true, true) => (documents.clone(), matches.iter().map(|&row| row.min(blank)).collect()),
            (true, false) => {
                let matched = rows_of(&is_matched);
                (documents.take(&matched), matched.iter().map(|&row| matches[row as usize]).collect())
            }
        };
        Ok(Some(attach(documents, &unwind.path, foreign.table.take(&rows, &foreign.need)?)))
    }

    /// Gives each local document's array of results, in order.
    pub fn results(&self, probe: &Probe, sink: ArraySink) -> Result<()> {
        let compute = |rows: &[u32]| {
            self.task.check()?;
            self.compute(probe, rows).map_err(|error| self.origin.blame(error))
        };
        // Unwinding plain matches costs as much as finding them, so remembering them would gain nothing.
        let is_only_unwound = self.lookup.is_plain() && self.lookup.unwind.is_some();
        let may_remember = !self.lookup.is_volatile && !is_only_unwound;
        if may_remember && (self.bindings.is_some() || self.memo.is_worthwhile(&probe.hits, probe.foreign.table.len()))
        {
            return self.memo.results(probe, &compute, sink);
        }
        probe
            .hits
            .runs(probe.foreign.table.batch_rows())
            .try_for_each(|run| sink(run.start, compute(&Vec::from_iter(run.start as u32..run.end as u32))?))
    }

    fn compute(&self, Probe { hits, variables, foreign }: &Probe, rows: &[u32]) -> Result<Column> {
        let (matches, offsets) = hits.matches(rows.iter().map(|&row| row as usize));
        if self.lookup.is_plain() {
            let most = offsets.windows(2).map(|bounds| bounds[1] - bounds[0]).max().unwrap_or_default() as usize;
            ensure!(
                self.lookup.unwind.is_some() || most <= foreign.table.rows_in(MAX_ARRAY_BYTES),
                4568,
                "one document's matches are over 100 MiB"
            );
            return Ok(Lists::new(offsets, foreign.table.take(&matches, &foreign.need)?).into());
        }
        let variables: Vec<_> = variables.iter().map(|(name, values)| (name.clone(), values.take(rows))).collect();
        let steps =
            Steps { stages: &self.lookup.each.stages, variables: &variables, joiners: &self.nested, task: &self.task };
        let results = steps.run(&foreign.table, &foreign.need, matches, offsets)?;
        match &self.bindings {
            Some(bindings) => bindings.run(&results, &variables),
            None => Ok(results.into()),
        }
    }
}
