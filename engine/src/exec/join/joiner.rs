//! Finds the results of one `$lookup` for batches of local documents.

use std::borrow::Cow;
use std::ops::Range;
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
use crate::run::{Flow, MAX_ARRAY_BYTES, Spool, Task};

pub struct Joiner {
    recipe: Arc<Recipe>,
    /// A failure to build it matters only if there is a local document.
    foreign: Result<Foreign>,
    /// Whether there are no foreign documents at all, not even outside its share.
    has_no_foreign: bool,
    memo: Memo,
}

/// All of a lookup but its own foreign documents.
pub struct Recipe {
    lookup: Lookup,
    origin: Origin,
    nested: Vec<Joiner>,
    bindings: Option<Bindings>,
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

impl Recipe {
    /// Takes the inputs of the lookup and of those nested in it, and also gives its foreign documents.
    pub fn new(
        lookup: &Lookup,
        origin: Origin,
        open: impl FnOnce(&Input) -> Result<Flow>,
        inputs: &mut Iter<Input>,
        catalog: &Catalog,
        task: &Arc<Task>,
    ) -> (Arc<Self>, Result<Spool>) {
        let input = inputs.next().expect("each lookup has an input");
        let foreign = lookup
            .failure
            .as_ref()
            .map(|failure| failure.error.clone())
            .map_or_else(|| Spool::collect(task, open(input)?), Err);
        let whole: &dyn Fn(&Input) -> Result<Flow> = &|input| input.open(task);
        let nested = lookup.nested().map(|(nested, origin)| {
            let (recipe, foreign) = Self::new(nested, origin, whole, inputs, catalog, task);
            Joiner::new(&recipe, foreign)
        });
        let bindings = lookup.rest.clone().map(|template| Bindings::new(template, catalog, task));
        (
            Arc::new(Self { lookup: lookup.clone(), origin, nested: nested.collect(), bindings, task: task.clone() }),
            foreign,
        )
    }

    pub fn local_keys(&self, documents: &Column, scope: &Scope) -> Result<Vec<Keys>> {
        self.keys_in(documents, &bound(documents, &evaluate_all(&self.lookup.variables, scope)?))
    }

    /// `scope` has the lookup's variables.
    fn keys_in(&self, documents: &Column, scope: &Scope) -> Result<Vec<Keys>> {
        let keys = |condition: &Condition| Ok(condition.local_keys(documents, scope)?.collated(&self.lookup.collation));
        self.lookup.conditions.iter().map(keys).collect()
    }

    pub fn foreign_keys(&self, documents: &Column) -> Result<Vec<Keys>> {
        let keys = |condition: &Condition| Ok(condition.foreign_keys(documents)?.collated(&self.lookup.collation));
        self.lookup.conditions.iter().map(keys).collect()
    }
}

/// Gives the arrays of consecutive local documents. If one fails, those before it still reach the sink.
pub fn emit(compute: &dyn Fn(&[u32]) -> Result<Column>, rows: Range<usize>, sink: ArraySink) -> Result<()> {
    match compute(&Vec::from_iter(rows.start as u32..rows.end as u32)) {
        Ok(arrays) => sink(rows.start, arrays),
        Err(error) if rows.len() == 1 => Err(error),
        Err(_) => {
            let middle = rows.start.midpoint(rows.end);
            emit(compute, rows.start..middle, sink).and_then(|()| emit(compute, middle..rows.end, sink))
        }
    }
}

impl Foreign {
    fn new(Recipe { lookup, task, .. }: &Recipe, spool: Spool) -> Result<Self> {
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
    pub fn new(recipe: &Arc<Recipe>, foreign: Result<Spool>) -> Self {
        Self {
            has_no_foreign: foreign.as_ref().is_ok_and(|all| all.row_count() == 0),
            ..Self::of_share(recipe, foreign)
        }
    }

    /// A joiner for local documents whose matches are all among these.
    pub fn of_share(recipe: &Arc<Recipe>, share: Result<Spool>) -> Self {
        let foreign = share.and_then(|share| Foreign::new(recipe, share));
        Self { recipe: recipe.clone(), foreign, has_no_foreign: false, memo: Memo::new(&recipe.task) }
    }

    /// `scope` has the documents and the variables of any enclosing lookup.
    pub fn probe(&self, documents: &Column, scope: &Scope) -> Result<Probe<'_>> {
        let Recipe { lookup, origin, .. } = &*self.recipe;
        let probe = || {
            let variables = evaluate_all(&lookup.variables, scope)?;
            if let Some(failure) = lookup.failure.as_ref().filter(|_| !documents.is_empty()) {
                let firsts: Vec<_> = variables.iter().map(|(_, values)| values.owned(0)).collect();
                return Err(failure.given(firsts.iter().map(|value| value.get())));
            }
            let foreign = self.foreign.as_ref().map_err(Clone::clone)?;
            let scope = bound(documents, &variables);
            let keys = match self.recipe.keys_in(documents, &scope) {
                // With nothing to compare them with, the keys are never looked at.
                Err(_) if self.has_no_foreign => {
                    lookup.conditions.iter().map(|_| Keys::single(Column::missing(documents.len()))).collect()
                }
                keys => keys?,
            };
            let mut hits = foreign.index.probe(&keys, documents.len());
            lookup.band.iter().for_each(|band| hits.limit(|| band.limits(&scope, &lookup.collation)));
            Ok(Probe { hits, variables, foreign })
        };
        probe().map_err(|error| origin.blame(error))
    }

    /// The local documents joined and unwound in one step, if none can have several results.
    pub fn unwound(&self, documents: &Column, Probe { hits, foreign, .. }: &Probe) -> Result<Option<Column>> {
        let lookup = &self.recipe.lookup;
        let (Some(unwind @ Unwind { index: None, .. }), Some(matches), true) =
            (&lookup.unwind, hits.unique(), lookup.is_plain())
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
        let Recipe { lookup, origin, bindings, task, .. } = &*self.recipe;
        let compute = |rows: &[u32]| {
            task.check()?;
            self.compute(probe, rows).map_err(|error| origin.blame(error))
        };
        // Unwinding plain matches costs as much as finding them, so remembering them would gain nothing.
        let is_only_unwound = lookup.is_plain() && lookup.unwind.is_some();
        let may_remember = !lookup.is_volatile && !is_only_unwound;
        if may_remember && (bindings.is_some() || self.memo.is_worthwhile(&probe.hits, probe.foreign.table.len())) {
            return self.memo.results(probe, &compute, sink);
        }
        probe.hits.runs(probe.foreign.table.batch_rows()).try_for_each(|run| emit(&compute, run, sink))
    }

    fn compute(&self, Probe { hits, variables, foreign }: &Probe, rows: &[u32]) -> Result<Column> {
        let Recipe { lookup, nested, bindings, task, .. } = &*self.recipe;
        let (matches, offsets) = hits.matches(rows.iter().map(|&row| row as usize));
        if lookup.is_plain() {
            let most = offsets.windows(2).map(|bounds| bounds[1] - bounds[0]).max().unwrap_or_default() as usize;
            ensure!(
                lookup.unwind.is_some() || most <= foreign.table.rows_in(MAX_ARRAY_BYTES),
                4568,
                "one document's matches are over 100 MiB"
            );
            return Ok(Lists::new(offsets, foreign.table.take(&matches, &foreign.need)?).into());
        }
        let variables: Vec<_> = variables.iter().map(|(name, values)| (name.clone(), values.take(rows))).collect();
        let steps = Steps { stages: &lookup.each.stages, variables: &variables, joiners: nested, task };
        let results = steps.run(&foreign.table, &foreign.need, matches, offsets)?;
        match bindings {
            Some(bindings) => bindings.run(&results, &variables),
            None => Ok(results.into()),
        }
    }
}
