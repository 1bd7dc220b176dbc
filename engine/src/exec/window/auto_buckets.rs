//! `$bucketAuto`: one pass over the documents finds the boundaries, and a second accumulates.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::bucket::{AutoBuckets, Layout};
use aggrow_operators::group::Table;
use aggrow_translator::Origin;

use super::working_bytes;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Sorter, Spool, Task, fold, from_datafusion, merge, pair, ready, streaming, unpair};

pub struct AutoBucketer {
    pub buckets: AutoBuckets,
    pub origin: Origin,
}

impl AutoBucketer {
    /// The spool pairs each value with its document.
    fn compute(&self, task: &Arc<Task>, spool: &Spool) -> Result<Column> {
        let reservation = task.reserve("the buckets", true);
        match reservation.try_grow(working_bytes(spool.row_count(), spool.weight())) {
            Ok(()) => self.compute_in_memory(task, spool),
            Err(_) => self.compute_sorted(task, spool),
        }
    }

    fn compute_in_memory(&self, task: &Task, spool: &Spool) -> Result<Column> {
        let (values, batches): (Vec<_>, Vec<_>) =
            spool.batches().map(|batch| Ok(unpair(&batch?))).collect::<Result<_>>()?;
        let (layout, sorted, buckets) = self.buckets.lay_out_all(&Column::concat(&values))?;
        if self.buckets.minds_order(&batches) {
            let (columns, mut table) =
                (self.buckets.evaluate(&Column::concat(&batches), buckets)?, self.buckets.table());
            for (rows, start) in sorted.chunks(task.batch_rows).zip((0..).step_by(task.batch_rows)) {
                task.check()?;
                AutoBuckets::add_sorted(
                    &mut table,
                    &Vec::from_iter(columns.iter().map(|column| column.take(rows))),
                    start,
                );
            }
            AutoBuckets::add_positional(&mut table, &columns, sorted.len());
            return layout.finish(table);
        }
        let tables = fold(
            task,
            spool.starts().map(Ok),
            |_| self.buckets.table(),
            |table, index, start| {
                let columns = self.buckets.evaluate(&batches[index], buckets.slice(start, batches[index].len()))?;
                table.update(&columns, start as u64);
                Ok(())
            },
        )?;
        let tables = tables.into_iter().filter(|table| table.group_count() > 0);
        tables.reduce(Table::absorb).map_or(Ok(Column::missing(0)), |table| layout.finish(table))
    }

    fn compute_sorted(&self, task: &Arc<Task>, spool: &Spool) -> Result<Column> {
        let sorters = fold(
            task,
            spool.starts().map(Ok),
            |_| Sorter::new(task, &[false]),
            |sorter, index, start| {
                let batch = spool.batch(index)?;
                sorter.add(vec![self.buckets.keys(&unpair(&batch).0)], start as u64, batch)
            },
        )?;
        let sorted = Spool::collect(task, merge(task, sorters, &[false])?)?;
        let (layout, mut table) = (self.lay_out(&sorted)?, self.buckets.table());
        let reservation = task.reserve("the buckets", false);
        for (batch, start) in sorted.batches().zip(sorted.starts()) {
            let (_, documents) = unpair(&batch?);
            let columns = self.buckets.evaluate(&documents, layout.buckets_at(start..start + documents.len()))?;
            AutoBuckets::add_sorted(&mut table, &columns, start);
            reservation.try_resize(table.memory_size()).map_err(from_datafusion)?;
        }
        for (batch, start) in spool.batches().zip(spool.starts()) {
            let (values, documents) = unpair(&batch?);
            let columns = self.buckets.evaluate(&documents, layout.buckets_of(&self.buckets.keys(&values)))?;
            AutoBuckets::add_positional(&mut table, &columns, spool.row_count() + start);
            reservation.try_resize(table.memory_size()).map_err(from_datafusion)?;
        }
        layout.finish(table)
    }

    fn lay_out(&self, sorted: &Spool) -> Result<Layout> {
        // Most places that are asked for lie in the same batch as the last.
        let latest = RefCell::new((0..0, Column::missing(0).values()));
        self.buckets.lay_out(sorted.row_count(), &|place| {
            let (rows, values) = &mut *latest.borrow_mut();
            if !rows.contains(&place) {
                let (start, batch) = sorted.batch_at(place)?;
                (*rows, *values) = (start..start + batch.len(), unpair(&batch).0.values());
            }
            Ok(values.get(place - rows.start).into())
        })
    }
}

impl Operator for AutoBucketer {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let bucketer = self.clone();
        let pairs = streaming(site.open_input()?, move |documents, sink| {
            let values = bucketer.buckets.values(&documents).map_err(|error| bucketer.origin.blame(error))?;
            sink(pair(values, documents))
        });
        let spool = Spool::collect(&site.task, pairs)?;
        let buckets = (spool.row_count() > 0).then(|| self.compute(&site.task, &spool)).transpose();
        Ok(Box::new(buckets.map_err(|error| self.origin.blame(error))?.map(|buckets| Ok(ready(buckets))).into_iter()))
    }
}

impl fmt::Display for AutoBucketer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BucketAuto: {}", self.buckets)
    }
}
