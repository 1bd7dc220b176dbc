//! `$graphLookup`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::column::Lists;
use aggrow_document::{Column, Need, Result};
use aggrow_operators::expression::Scope;
use aggrow_operators::join::{Graph, Keys, Reach, attach};
use aggrow_translator::{GraphLookup, Origin};
use hashbrown::HashMap;

use super::table::{self, Table};
use crate::exec::{Operator, Site};
use crate::run::{Flow, Sink, Spool, streaming, until_failure};

/// Its inputs are the local documents and the foreign ones.
pub struct GraphJoin {
    pub lookup: Box<GraphLookup>,
    pub origin: Origin,
    pub output: Need,
}

impl GraphJoin {
    fn build(&self, Site { task, inputs, .. }: &Site) -> Result<(Graph, Table)> {
        let GraphLookup { from, to, collation, .. } = &*self.lookup;
        let spool = Spool::collect(task, inputs[1].open(task)?)?;
        let graph = Graph::new(
            table::keys(&spool, |batch| Ok(Keys::at(batch, from).present().collated(collation)))?,
            // Unlike in a query, null does not find a document that lacks the field.
            table::keys(&spool, |batch| Ok(Keys::queried(batch, to).of_existing().or_null().collated(collation)))?,
        );
        let table = Table::new(spool, &self.lookup.results(&self.output), false, task)?;
        table.reserve(graph.memory_size())?;
        Ok((graph, table))
    }

    fn search(&self, (graph, table): &(Graph, Table), documents: &Column, starts: &Column, sink: Sink) -> Result<()> {
        let GraphLookup { collation, max_depth, depth, into, .. } = &*self.lookup;
        let starts = graph.starts(Keys::at(starts, &[]).present().collated(collation));
        let (documents, mut next) = (documents.prune(&self.output), 0);
        while next < documents.len() {
            let (first, mut reach) = (next, Reach::default());
            // Documents that start alike share one search, but each counts towards the size of the batch.
            let (mut searches, mut codes, mut weight) = (HashMap::new(), Vec::new(), 0);
            while next < documents.len() && weight < table.batch_rows() {
                let &mut (code, found) = searches.entry(starts.numbers(next)).or_insert_with(|| {
                    let (code, before) = (reach.ends.len() as u32, reach.rows.len());
                    graph.search(starts.numbers(next), max_depth.unwrap_or(i64::MAX), &mut reach);
                    (code, reach.rows.len() - before)
                });
                codes.push(code);
                (next, weight) = (next + 1, weight + found);
            }
            let mut reached = table.take(&reach.rows, &Need::Whole)?;
            if let Some(path) = depth {
                reached = attach(reached, path, Column::longs(reach.depths));
            }
            let offsets: Vec<u32> = std::iter::once(0).chain(reach.ends).collect();
            let mut arrays = Column::from(Lists::new(offsets, reached));
            if arrays.len() < codes.len() {
                arrays = arrays.repeat(&codes.into());
            }
            sink(attach(documents.slice(first, next - first), into, arrays))?;
        }
        Ok(())
    }
}

impl Operator for GraphJoin {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        // A failure to build it matters only if there is a local document.
        let foreign = self.build(site).map_err(|error| self.origin.blame(error));
        Ok(streaming(site.open_input()?, move |documents, sink| {
            let foreign = foreign.as_ref().map_err(Clone::clone)?;
            let starts = |documents: &Column| {
                self.lookup.start.evaluate(&Scope::new(documents)).map_err(|error| self.origin.blame(error))
            };
            until_failure(&documents, &starts, &mut |documents, starts| self.search(foreign, documents, &starts, sink))
        }))
    }
}

impl fmt::Display for GraphJoin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GraphSearch: {}", self.lookup)
    }
}
