//! `$bucketAuto`: one pass over the documents finds the boundaries, and a second accumulates.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::bucket::AutoBuckets;
use aggrow_operators::group::Table;
use aggrow_translator::Origin;

use super::{join_for_sorting, map_in_parallel};
use crate::exec::{Operator, Site};
use crate::run::{Flow, Spool, Task, fold, from_datafusion, ready};

pub struct AutoBucketer {
    pub buckets: AutoBuckets,
    pub origin: Origin,
}

impl AutoBucketer {
    fn compute(&self, task: &Task, spool: &Spool) -> Result<Column> {
        let values = map_in_parallel(task, 0..spool.batch_count(), |index| self.buckets.values(&spool.batch(index)?))?;
        let (joined, _reservation) = join_for_sorting(task, "BucketAuto", &values)?;
        let layout = self.buckets.lay_out(&joined)?;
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
