//! `$group`. Each thread aggregates alone; what they hold is then merged, partition by partition if it is large.

mod finish;
mod partitions;
mod worker;

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::group::{Grouping, Table};
use aggrow_translator::Origin;

use self::finish::Finisher;
use self::partitions::Partitions;
use self::worker::Worker;
use super::{Operator, Site};
use crate::run::{Flow, Morsel, Ordinals, Sink, fold, map_in_parallel, ready, until_failure};

/// Tables that together are below this size are quicker to merge on one thread than to deal out.
const SMALL_BYTES: usize = 32 << 20;
/// A table or a run of rows exists this many times over while it is dealt out or finished.
const COPIES: usize = 3;

pub struct Group {
    pub grouping: Grouping,
    pub origin: Origin,
}

impl Group {
    fn consume<'a>(&'a self, site: &'a Site) -> Result<Vec<Worker<'a>>> {
        let evaluate = |documents: &Column| self.grouping.evaluate(documents).map_err(|error| self.origin.blame(error));
        let start = |_| Worker::new(&site.task, &self.grouping);
        fold(&site.task, site.open_input()?, start, |worker, index, morsel| {
            let mut ordinals = Ordinals::of_morsel(index);
            let mut add = |documents: &Column, columns| worker.add(columns, ordinals.take(documents.len()));
            morsel(&mut |documents| until_failure(&documents, &evaluate, &mut add))?;
            worker.end_run()
        })
    }

    fn finish(&self, table: Table) -> Result<Morsel> {
        table.finish().map(ready).map_err(|error| self.origin.blame(error))
    }
}

impl Operator for Group {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let workers = self.consume(site)?;
        if workers.iter().map(Worker::table_bytes).sum::<Option<usize>>().is_some_and(|bytes| bytes < SMALL_BYTES) {
            let tables = workers.into_iter().map(Worker::into_table).filter(|table| table.group_count() > 0);
            let groups = tables.reduce(Table::absorb).map(|table| self.finish(table));
            return Ok(Box::new(groups.into_iter()));
        }
        let partitions = Partitions::join(map_in_parallel(&site.task, workers.into_iter(), Worker::into_partitions)?);
        let finisher = Arc::new(Finisher { group: self, task: site.task.clone(), capacity: 0.into() });
        Ok(Box::new(partitions.into_iter().map(move |partition| {
            let finisher = finisher.clone();
            Ok(Box::new(move |sink: Sink| finisher.finish(partition, 1, sink)) as Morsel)
        })))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group: {}", self.grouping)
    }
}
