//! `$graphLookup`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::column::Lists;
use aggrow_document::{Column, Need, Result};
use aggrow_operators::expression::Scope;
use aggrow_operators::join::{Graph, Keys, Reach, attach};
use aggrow_translator::{GraphLookup, Origin};
use hashbrown::hash_map::{Entry, HashMap};

use super::directory::Directory;
use super::table::{self, Table};
use crate::exec::{Operator, Site};
use crate::run::{Flow, Sink, Spool, Task, streaming, until_failure};

/// Its inputs are the local documents and the foreign ones.
pub struct GraphJoin {
    pub lookup: Box<GraphLookup>,
    pub origin: Origin,
    pub output: Need,
}

enum Foreign {
    Held(Box<(Graph, Table)>),
    /// Each batch of local documents gets a graph of just what it can reach.
    Listed(Directory),
}

fn start_keys(starts: &Column) -> Keys {
    Keys::at(starts, &[]).present()
}

impl GraphJoin {
    fn read(&self, Site { task, inputs, .. }: &Site) -> Result<Foreign> {
        let spool = Spool::collect(task, inputs[1].open(task)?)?;
        match table::fits(&spool, task) {
            true => Ok(Foreign::Held(self.build(spool, task)?.into())),
            false => Directory::new(task, &spool, &self.lookup).map(Foreign::Listed),
        }
    }

    fn build(&self, spool: Spool, task: &Task) -> Result<(Graph, Table)> {
        let graph = Graph::new(
            table::keys(&spool, |batch| Ok(self.lookup.keys_from(batch)))?,
            table::keys(&spool, |batch| Ok(self.lookup.keys_to(batch)))?,
            &self.lookup.collation,
        );
        let table = Table::new(spool, &self.lookup.results(&self.output), false, task)?;
        table.reserve(graph.memory_size())?;
        Ok((graph, table))
    }

    /// Halves the documents until what they reach fits in memory.
    fn search_listed(
        &self,
        directory: &Directory,
        task: &Task,
        documents: &Column,
        starts: &Column,
        sink: Sink,
    ) -> Result<()> {
        let len = documents.len();
        let bytes = if len > 1 { task.working_bytes() } else { usize::MAX };
        let reached = directory.reach(start_keys(starts), &self.lookup, bytes);
        match reached.map_err(|error| self.origin.blame(error))? {
            Some(reached) => self.search(&self.build(reached, task)?, documents, starts, sink),
            None => [(0, len / 2), (len / 2, len - len / 2)].into_iter().try_for_each(|(start, len)| {
                self.search_listed(directory, task, &documents.slice(start, len), &starts.slice(start, len), sink)
            }),
        }
    }

    fn search(&self, (graph, table): &(Graph, Table), documents: &Column, starts: &Column, sink: Sink) -> Result<()> {
        let GraphLookup { max_depth, depth, into, .. } = &*self.lookup;
        let blame = |error| self.origin.blame(error);
        let starts = graph.starts(start_keys(starts));
        let (documents, mut next) = (documents.prune(&self.output), 0);
        while next < documents.len() {
            let (first, mut reach) = (next, Reach::default());
            // Documents that start alike share one search, but each counts towards the size of the batch.
            let (mut searches, mut codes, mut weight) = (HashMap::new(), Vec::new(), 0);
            while next < documents.len() && weight < table.batch_rows() {
                let (code, found) = match searches.entry(starts.of(next)) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(place) => {
                        let (code, before) = (reach.ends.len() as u32, reach.rows.len());
                        graph.search(&starts, next, max_depth.unwrap_or(i64::MAX), &mut reach).map_err(blame)?;
                        *place.insert((code, reach.rows.len() - before))
                    }
                };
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
        let (foreign, task) = (self.read(site).map_err(|error| self.origin.blame(error)), site.task.clone());
        Ok(streaming(site.open_input()?, move |documents, sink| {
            let foreign = foreign.as_ref().map_err(Clone::clone)?;
            let starts = |documents: &Column| {
                self.lookup.start.evaluate(&Scope::new(documents)).map_err(|error| self.origin.blame(error))
            };
            until_failure(&documents, &starts, &mut |documents, starts| match foreign {
                Foreign::Held(held) => self.search(held, documents, &starts, sink),
                Foreign::Listed(directory) => self.search_listed(directory, &task, documents, &starts, sink),
            })
        }))
    }
}

impl fmt::Display for GraphJoin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GraphSearch: {}", self.lookup)
    }
}
