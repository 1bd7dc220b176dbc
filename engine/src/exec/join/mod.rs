//! `$lookup` and `$graphLookup`: the foreign documents are held and indexed, and the local ones stream past.

mod bindings;
mod graph;
mod joiner;
mod memo;
mod steps;
mod table;

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::expression::Scope;
use aggrow_operators::join::attach;
use aggrow_translator::{Lookup, Origin};

pub use self::graph::GraphJoin;
use self::joiner::Joiner;
use super::{Operator, Site};
use crate::catalog::Catalog;
use crate::run::{Flow, Sink, streaming, until_failure};

/// Its inputs are the local documents and then the foreign ones of the lookup and of each one nested in it.
pub struct Join {
    pub lookup: Box<Lookup>,
    pub origin: Origin,
    pub output: Need,
    pub catalog: Catalog,
}

impl Join {
    fn apply(&self, joiner: &Joiner, documents: &Column, sink: Sink) -> Result<()> {
        let Lookup { into, unwind, .. } = &*self.lookup;
        let probe = |documents: &Column| joiner.probe(documents, &Scope::new(documents));
        until_failure(documents, &probe, &mut |documents, probe| {
            let documents = documents.prune(&self.output);
            if unwind.as_ref().is_some_and(|unwind| unwind.index.is_none())
                && let Some(matches) = joiner.one_each(&probe)?
            {
                return sink(attach(documents, into, matches));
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
        let joiner = Joiner::new(&self.lookup, self.origin, &mut site.inputs[1..].iter(), &self.catalog, &site.task);
        Ok(streaming(site.open_input()?, move |documents, sink| self.apply(&joiner, &documents, sink)))
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HashJoin: {}", self.lookup)
    }
}
