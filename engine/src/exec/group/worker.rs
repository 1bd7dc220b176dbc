//! One thread's share of a `$group`.

use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::group::{Grouping, Table};
use datafusion_execution::memory_pool::MemoryReservation;

use super::COPIES;
use super::partitions::Partitions;
use crate::run::{Task, concat, from_datafusion, slice};

/// A table of more groups than this has left the cache.
const CACHED_GROUPS: usize = 1 << 16;
/// How many rows show whether a table is still finding their groups.
const WINDOW_ROWS: usize = 1 << 15;
/// Rows are dealt out this many at a time, so that each partition gets a few hundred.
const RUN_ROWS: usize = 1 << 17;
/// Heavier batches are cut, so that the pool is asked in time.
const BATCH_BYTES: usize = 4 << 20;

/// Aggregates into a table while that pays. Once most rows make new groups, it deals the rows out to partitions.
pub struct Worker<'a> {
    grouping: &'a Grouping,
    table: Table<'a>,
    window: Window,
    /// Rows with consecutive ordinals that are yet to be dealt out. `None` while the table takes them.
    run: Option<Run>,
    partitions: Partitions<'a>,
    reservation: MemoryReservation,
    /// It covers a table of one group, which dealing out would not make any smaller.
    indivisible: MemoryReservation,
}

#[derive(Default)]
struct Window {
    rows: usize,
    groups_before: usize,
}

#[derive(Default)]
struct Run {
    batches: Vec<Vec<Column>>,
    first_ordinal: u64,
    rows: usize,
    bytes: usize,
}

impl<'a> Worker<'a> {
    pub fn new(task: &'a Arc<Task>, grouping: &'a Grouping) -> Self {
        let (table, partitions) = (Table::new(grouping, 0), Partitions::new(task, grouping, 0));
        let (reservation, indivisible) = (task.reserve("a group", true), task.reserve("one group", false));
        Self { grouping, table, window: Window::default(), run: None, partitions, reservation, indivisible }
    }

    /// Adds the columns that the grouping evaluated for a batch.
    pub fn add(&mut self, columns: Vec<Column>, first_ordinal: u64) -> Result<()> {
        let arguments = self.grouping.arguments(&columns);
        if arguments.iter().map(Column::weight).sum::<usize>() <= BATCH_BYTES {
            return self.add_batch(columns, first_ordinal);
        }
        let mut cuts = Column::cuts(arguments, BATCH_BYTES).into_iter();
        cuts.try_for_each(|(rows, _)| self.add_batch(slice(&columns, rows.clone()), first_ordinal + rows.start as u64))
    }

    fn add_batch(&mut self, columns: Vec<Column>, first_ordinal: u64) -> Result<()> {
        let rows = columns[0].len();
        match &mut self.run {
            Some(run) => {
                run.first_ordinal = first_ordinal - run.rows as u64;
                run.rows += rows;
                run.bytes += columns.iter().map(|column| column.memory_size().max(column.weight())).sum::<usize>();
                run.batches.push(columns);
                if run.rows >= RUN_ROWS {
                    self.end_run()?;
                }
            }
            None => {
                self.table.update(&columns, first_ordinal);
                self.judge_table(rows);
            }
        }
        self.account()
    }

    fn judge_table(&mut self, rows: usize) {
        self.window.rows += rows;
        if self.window.rows >= WINDOW_ROWS {
            let groups = self.table.group_count();
            if groups > CACHED_GROUPS && 2 * (groups - self.window.groups_before) > self.window.rows {
                self.run = Some(Run::default());
            }
            self.window = Window { rows: 0, groups_before: groups };
        }
    }

    /// Deals out the waiting rows. The next rows need not continue their ordinals.
    pub fn end_run(&mut self) -> Result<()> {
        let Some(Run { batches, first_ordinal, .. }) = self.run.as_mut().map(std::mem::take).filter(|run| run.rows > 0)
        else {
            return Ok(());
        };
        self.partitions.deal(&concat(batches), Some(first_ordinal))?;
        self.partitions.compact_if_due()
    }

    fn account(&mut self) -> Result<()> {
        let bytes = self.table.memory_size() + self.run.as_ref().map_or(0, |run| run.bytes);
        if self.reservation.try_resize(COPIES * bytes).is_ok() {
            return Ok(());
        }
        if self.table.group_count() == 1 && self.run.is_none() && !self.grouping.counts_sets() {
            self.reservation.free();
            return self.indivisible.try_resize(bytes).map_err(from_datafusion);
        }
        self.end_run()?;
        self.indivisible.free();
        self.window = Window::default();
        self.partitions.drain(&mut self.table)?;
        self.reservation.free();
        Ok(())
    }

    /// The size of its table, if that is all that it holds.
    pub fn table_bytes(&self) -> Option<usize> {
        self.partitions.is_empty().then(|| self.table.memory_size())
    }

    pub fn into_table(self) -> Table<'a> {
        self.table
    }

    pub fn into_partitions(mut self) -> Result<Partitions<'a>> {
        self.partitions.drain(&mut self.table).map(|()| self.partitions)
    }
}
