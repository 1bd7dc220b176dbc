//! `$group`. Each thread aggregates alone; what they hold is then merged, partition by partition if it is large.

mod partitions;
mod worker;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::{Column, Result};
use aggrow_operators::group::{Grouping, Table};
use aggrow_translator::Origin;

use self::partitions::{Partition, Partitions, Spiller};
use self::worker::Worker;
use super::{Operator, Site};
use crate::run::{Flow, Morsel, Ordinals, Sink, Task, fold, ready, until_failure};

/// Tables that together are below this size are quicker to merge on one thread than to deal out.
const SMALL_BYTES: usize = 32 << 20;

pub struct Group {
    pub grouping: Grouping,
    pub origin: Origin,
}

impl Group {
    fn consume<'a>(&'a self, site: &'a Site, spiller: &'a Spiller) -> Result<Vec<Worker<'a>>> {
        let evaluate = |documents: &Column| self.grouping.evaluate(documents).map_err(|error| self.origin.blame(error));
        let start = |_| Worker::new(&self.grouping, site.task.reserve("Group", true), spiller);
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

    /// A morsel for each partition, which aggregates it in a table that fits the cache.
    fn finish_partitions(self: Arc<Self>, task: &Arc<Task>, held: Vec<Partitions>) -> Flow {
        let (partitions, reservations) = Partitions::join(held);
        // Partitions are much alike, so each table starts at the size that the last one reached.
        let shared = Arc::new((AtomicUsize::new(0), reservations));
        let task = task.clone();
        Box::new(partitions.into_iter().map(move |partition: Partition| {
            let (group, shared, task) = (self.clone(), shared.clone(), task.clone());
            Ok(Box::new(move |sink: Sink| {
                let table = partition.aggregate(&group.grouping, shared.0.load(Relaxed))?;
                shared.0.store(table.group_count() * 9 / 8, Relaxed);
                let reservation = task.reserve("Group", false);
                reservation.grow(table.memory_size());
                group.finish(table)?(sink)
            }) as Morsel)
        }))
    }
}

impl Operator for Group {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let spiller = Spiller::new(site);
        let workers = self.consume(site, &spiller)?;
        if workers.iter().map(Worker::table_bytes).sum::<Option<usize>>().is_some_and(|bytes| bytes < SMALL_BYTES) {
            let tables = workers.into_iter().map(Worker::into_table).filter(|table| table.group_count() > 0);
            let groups = tables.reduce(Table::absorb).map(|table| self.finish(table));
            return Ok(Box::new(groups.into_iter()));
        }
        let held = fold(
            &site.task,
            workers.into_iter().map(Ok),
            |_| Vec::new(),
            |held, _, worker| {
                held.push(worker.into_partitions());
                Ok(())
            },
        );
        let held = held?.into_iter().flatten().collect();
        Ok(self.finish_partitions(&site.task, held))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group: {}", self.grouping)
    }
}
