//! `$lookup`, `$graphLookup` and `$merge`: one side is held and indexed, and the other streams past.

mod bindings;
mod directory;
mod graph;
mod joiner;
mod memo;
mod merge;
mod narrowing;
mod sharing;
mod steps;
mod table;

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Name, Need, Result};
use aggrow_operators::expression::{Expr, Scope};
use aggrow_operators::join::{Index, Keys, attach};
use aggrow_translator::{Lookup, Origin};

pub use self::graph::GraphJoin;
use self::joiner::{Joiner, Recipe};
pub use self::merge::Merger;
use self::narrowing::FILTER_DOCUMENTS;
pub use self::narrowing::NarrowableScan;
use self::sharing::Sharing;
use super::{Input, Operator, Site};
use crate::catalog::Catalog;
use crate::run::{Flow, Sink, Spool, ready, streaming, until_failure};

/// Its inputs are the local documents and then the foreign ones of the lookup and of each one nested in it.
pub struct Join {
    pub lookup: Box<Lookup>,
    pub origin: Origin,
    pub output: Need,
    pub catalog: Catalog,
    /// The second input, if it is just a scan and the local documents may well be few.
    pub foreign_scan: Option<Arc<NarrowableScan>>,
}

fn evaluate_all(variables: &[(Name, Expr)], scope: &Scope) -> Result<Vec<(Name, Column)>> {
    variables.iter().map(|(name, value)| Ok((name.clone(), value.evaluate(scope)?))).collect()
}

fn bound<'a>(documents: &'a Column, variables: &[(Name, Column)]) -> Scope<'a> {
    variables.iter().fold(Scope::new(documents), |scope, (name, values)| scope.bind(name, values.clone()))
}

impl Join {
    /// The keys that local documents have for the first condition, unless one of those fails.
    fn first_keys(&self, local: &[Arc<Spool>]) -> Option<Keys> {
        let keys = |documents: Result<Column>| {
            let documents = documents?;
            let variables = evaluate_all(&self.lookup.variables, &Scope::new(&documents))?;
            self.lookup.conditions[0].local_keys(&documents, &bound(&documents, &variables))
        };
        Some(Keys::concat(local.iter().flat_map(|spool| spool.batches()).map(keys).collect::<Result<_>>().ok()?))
    }

    /// Opens the foreign documents, of which only those with one of the keys are wanted.
    fn open_narrowed(&self, scan: &NarrowableScan, keys: Keys, site: &Site) -> Result<Flow> {
        let (condition, rows) = (self.lookup.conditions[0].clone(), keys.rows());
        if rows <= FILTER_DOCUMENTS
            && let Some(filter) = condition.foreign_filter(&keys)
        {
            scan.narrow(filter, &site.task);
            return site.inputs[1].open(&site.task);
        }
        let index = Index::new(&[keys], rows);
        Ok(streaming(site.inputs[1].open(&site.task)?, move |documents, sink| {
            let hits = index.probe(&[condition.foreign_keys(&documents)?], documents.len());
            ready(documents.filter(&hits.matched()))(sink)
        }))
    }

    /// Whether it goes by keys, which are the same each time that they are computed.
    fn has_lasting_keys(&self) -> bool {
        !self.lookup.conditions.is_empty() && !self.lookup.variables.iter().any(|(_, value)| value.is_volatile())
    }

    fn apply(&self, joiner: &Joiner, documents: &Column, sink: Sink) -> Result<()> {
        let Lookup { into, unwind, .. } = &*self.lookup;
        let probe = |documents: &Column| joiner.probe(documents, &Scope::new(documents));
        until_failure(documents, &probe, &mut |documents, probe| {
            let documents = documents.prune(&self.output);
            if let Some(unwound) = joiner.unwound(&documents, &probe)? {
                return ready(unwound)(sink);
            }
            joiner.results(&probe, &mut |start, arrays| {
                let joined = attach(documents.slice(start, arrays.len()), into, arrays);
                let Some(unwind) = unwind else { return sink(joined) };
                unwind.apply(&joined, &self.output).filter(|unwound| !unwound.is_empty()).try_for_each(&mut *sink)
            })
        })
    }
}

impl Operator for Join {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let (mut local, mut narrowing) = (site.open_input()?, None);
        if let Some(scan) = self.foreign_scan.as_ref().filter(|_| self.has_lasting_keys()) {
            let few;
            (local, few) = narrowing::peek(&site.task, local, scan.few_documents())?;
            narrowing = few.and_then(|few| self.first_keys(&few)).map(|keys| (scan, keys));
        }
        let open = |input: &Input| match narrowing {
            Some((scan, keys)) => self.open_narrowed(scan, keys, site),
            None => input.open(&site.task),
        };
        let (recipe, foreign) =
            Recipe::new(&self.lookup, self.origin, open, &mut site.inputs[1..].iter(), &self.catalog, &site.task);
        let joiner = match foreign {
            Ok(foreign) if self.has_lasting_keys() && !table::fits(&foreign, &site.task) => {
                return Sharing::open(self, recipe, &site.task, local, foreign);
            }
            foreign => Joiner::new(&recipe, foreign),
        };
        Ok(streaming(local, move |documents, sink| self.apply(&joiner, &documents, sink)))
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HashJoin: {}", self.lookup)
    }
}
