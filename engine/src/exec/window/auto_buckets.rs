//! `$bucketAuto`: one pass over the documents finds the boundaries, and a second accumulates.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Error, Result};
use aggrow_operators::bucket::{AutoBuckets, Layout};
use aggrow_operators::group::Table;
use aggrow_translator::Origin;

use super::working_bytes;
use crate::exec::{Operator, Site};
use crate::run::{
    Flow, Sorter, Spool, Task, fold, from_datafusion, merge, pair, ready, streaming, unpair, until_failure,
};

pub struct AutoBucketer {
    pub buckets: AutoBuckets,
    pub origin: Origin,
}

impl AutoBucketer {
    /// The buckets, up to the first that fails, and then its error. The spool pairs each value with its document.
    fn compute(&self, task: &Arc<Task>, spool: &Spool) -> Result<Vec<Result<Column>>> {
        let reservation = task.reserve("the buckets", true);
        let fits = reservation.try_grow(working_bytes(spool.row_count(), spool.weight())).is_ok();
        if fits && let Ok(buckets) = self.compute_in_memory(task, spool) {
            return Ok(vec![Ok(buckets)]);
        }
        drop(reservation);
        let sorted = self.sort(task, spool)?;
        let layout = self.lay_out(&sorted)?;
        let error = match self.accumulate(task, spool, &sorted, &layout) {
            Ok(buckets) => return Ok(vec![Ok(buckets)]),
            Err(error) => error,
        };
        // MongoDB fills one bucket at a time, so a `$limit` that is satisfied earlier never sees the error.
        let (place, error) = self.first_failure(&sorted).ok_or(error)?;
        let sound = layout.before(place).map(|layout| self.accumulate(task, spool, &sorted, &layout));
        Ok(sound.into_iter().chain([Err(error)]).collect())
    }

    /// The first place in the sorted order whose document the accumulators fail on.
    fn first_failure(&self, sorted: &Spool) -> Option<(usize, Error)> {
        let mut place = 0;
        let evaluate = |documents: &Column| self.buckets.evaluate(documents, Column::missing(documents.len()));
        let mut pass = |documents: &Column, _| {
            place += documents.len();
            Ok(())
        };
        let outcome = sorted.batches().try_for_each(|batch| until_failure(&unpair(&batch?).1, &evaluate, &mut pass));
        outcome.err().map(|error| (place, error))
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

    fn sort(&self, task: &Arc<Task>, spool: &Spool) -> Result<Spool> {
        let sorters = fold(
            task,
            spool.starts().map(Ok),
            |_| Sorter::new(task, &[false]),
            |sorter, index, start| {
                let batch = spool.batch(index)?;
                sorter.add(vec![self.buckets.keys(&unpair(&batch).0)], start as u64, batch)
            },
        )?;
        Spool::collect(task, merge(task, sorters, &[false])?)
    }

    /// Leaves out the documents that lie beyond the layout's last bucket.
    fn accumulate(&self, task: &Task, spool: &Spool, sorted: &Spool, layout: &Layout) -> Result<Column> {
        let (mut table, reservation) = (self.buckets.table(), task.reserve("the buckets", false));
        let mut add = |update: fn(&mut Table, &[Column], usize), documents: &Column, buckets: Column, start| {
            let is_held = layout.holds(&buckets);
            if is_held.has_true() {
                let columns = self.buckets.evaluate(&documents.filter(&is_held), buckets.filter(&is_held))?;
                update(&mut table, &columns, start);
            }
            reservation.try_resize(table.memory_size()).map_err(from_datafusion)
        };
        for (batch, start) in sorted.batches().zip(sorted.starts()) {
            let (_, documents) = unpair(&batch?);
            add(AutoBuckets::add_sorted, &documents, layout.buckets_at(start..start + documents.len()), start)?;
        }
        for (batch, start) in spool.batches().zip(spool.starts()) {
            let (values, documents) = unpair(&batch?);
            let buckets = layout.buckets_of(&self.buckets.keys(&values));
            add(AutoBuckets::add_positional, &documents, buckets, spool.row_count() + start)?;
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
        let (bucketer, origin) = (self.clone(), self.origin);
        let pairs = streaming(site.open_input()?, move |documents, sink| {
            let values = bucketer.buckets.values(&documents).map_err(|error| origin.blame(error))?;
            sink(pair(values, documents))
        });
        let spool = Spool::collect(&site.task, pairs)?;
        let blame = move |error| origin.blame(error);
        let buckets = if spool.row_count() > 0 { self.compute(&site.task, &spool).map_err(blame)? } else { Vec::new() };
        Ok(Box::new(buckets.into_iter().map(move |buckets| buckets.map(ready).map_err(blame))))
    }
}

impl fmt::Display for AutoBucketer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BucketAuto: {}", self.buckets)
    }
}
