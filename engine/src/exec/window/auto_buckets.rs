//! `$bucketAuto`: one pass over the documents finds the boundaries, and a second accumulates.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::bucket::AutoBuckets;
use aggrow_operators::group::Table;
use aggrow_translator::Origin;
use datafusion_execution::memory_pool::MemoryReservation;

use super::join_for_sorting;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Spool, Task, fold, from_datafusion, map_in_parallel, ready};

pub struct AutoBucketer {
    pub buckets: AutoBuckets,
    pub origin: Origin,
}

impl AutoBucketer {
    fn compute(&self, task: &Task, spool: &Spool) -> Result<Column> {
        let values = map_in_parallel(task, 0..spool.batch_count(), |index| self.buckets.values(&spool.batch(index)?))?;
        let (joined, _reservation) = join_for_sorting(task, "BucketAuto", &values)?;
        let layout = self.buckets.lay_out(&joined)?;
        if let Some((documents, reservation)) = self.join_if_order_shows(task, spool)? {
            let table = self.buckets.accumulate_sorted(&documents, &layout)?;
            reservation.try_resize(documents.memory_size() + table.memory_size()).map_err(from_datafusion)?;
            return layout.finish(table);
        }
        let starts = values.iter().scan(0, |end, batch| Some(Ok(std::mem::replace(end, *end + batch.len()))));
        let start = |_| (self.buckets.table(), task.reserve("BucketAuto", false));
        let tables = fold(task, starts, start, |(table, reservation), index, start| {
            let documents = spool.batch(index)?;
            table.update(
                &self.buckets.evaluate(&documents, layout.buckets.slice(start, documents.len()))?,
                start as u64,
            );
            reservation.try_resize(table.memory_size()).map_err(from_datafusion)
        })?;
        let tables = tables.into_iter().map(|(table, _)| table).filter(|table| table.group_count() > 0);
        tables.reduce(Table::absorb).map_or(Ok(Column::missing(0)), |table| layout.finish(table))
    }

    /// All the documents, if their order can decide a tie or a last digit, and there is room to sort them.
    fn join_if_order_shows(&self, task: &Task, spool: &Spool) -> Result<Option<(Column, MemoryReservation)>> {
        if spool.resident_bytes().is_none() {
            return Ok(None);
        }
        let batches = spool.batches().collect::<Result<Vec<_>>>()?;
        Ok(self.buckets.minds_order(&batches).then(|| join_for_sorting(task, "BucketAuto", &batches).ok()).flatten())
    }
}

impl Operator for AutoBucketer {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let spool = Spool::collect(&site.task, site.open_input()?)?;
        let buckets = (spool.row_count() > 0).then(|| self.compute(&site.task, &spool)).transpose();
        Ok(Box::new(buckets.map_err(|error| self.origin.blame(error))?.map(|buckets| Ok(ready(buckets))).into_iter()))
    }
}

impl fmt::Display for AutoBucketer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BucketAuto: {}", self.buckets)
    }
}
