//! The first half of a stable sort of any size: each thread sorts as much as fits into one run after another.

use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::sort::sorted_rows;
use datafusion_execution::memory_pool::MemoryReservation;

use super::pages::{Page, concat, hold, slice};
use super::spool::tightened;
use super::{BATCH_BYTES, Task};

/// Longer runs would gather their rows from beyond the cache.
const RUN_BYTES: usize = 32 << 20;
/// A merge holds a page of each run, so this is about how many runs it takes on in the room of one.
const PAGES_PER_RUN: usize = 320;
const MIN_PAGE_BYTES: usize = 16 << 10;
const SORT_BYTES_PER_ROW: usize = 32;

/// Rows in order. Their columns are the keys, the ordinals, and then what is being sorted.
pub type Run = Vec<Page>;

/// One thread's share of a sort.
pub struct Sorter {
    task: Arc<Task>,
    descending: Vec<bool>,
    batches: Vec<Vec<Column>>,
    bytes: usize,
    reservation: MemoryReservation,
    runs: Vec<Run>,
}

impl Sorter {
    /// Takes the direction of each key.
    pub fn new(task: &Arc<Task>, descending: &[bool]) -> Self {
        let (reservation, descending) = (task.reserve("a sort", true), descending.to_vec());
        Self { task: task.clone(), descending, batches: Vec::new(), bytes: 0, reservation, runs: Vec::new() }
    }

    /// Adds values with consecutive ordinals, which are higher than any before and decide ties.
    pub fn add(&mut self, mut keys: Vec<Column>, first_ordinal: u64, values: Column) -> Result<()> {
        keys.extend([Column::longs(Vec::from_iter((first_ordinal as i64..).take(values.len()))), values]);
        for (rows, weight) in Column::cuts(&keys, BATCH_BYTES) {
            // Joining the batches and putting them in order each make a copy.
            let working = 3 * weight + SORT_BYTES_PER_ROW * rows.len();
            self.batches.push(slice(&keys, rows).into_iter().map(tightened).collect());
            self.bytes += weight;
            if self.reservation.try_grow(working).is_err() || self.bytes >= RUN_BYTES {
                self.end_run()?;
            }
        }
        Ok(())
    }

    fn end_run(&mut self) -> Result<()> {
        let columns = concat(std::mem::take(&mut self.batches));
        let rows = sorted_rows(&columns[..self.descending.len()], &self.descending);
        let sorted = columns.into_iter().map(|column| reordered(column, &rows)).collect();
        let bytes = std::mem::take(&mut self.bytes);
        self.reservation.free();
        self.runs.push(paged(&self.task, sorted, bytes / PAGES_PER_RUN)?);
        Ok(())
    }

    pub(super) fn into_runs(mut self) -> Result<Vec<Run>> {
        if !self.batches.is_empty() {
            self.end_run()?;
        }
        Ok(self.runs)
    }
}

pub(super) fn reordered(column: Column, rows: &[u32]) -> Column {
    if rows.is_sorted() { column } else { column.take(rows) }
}

pub(super) fn paged(task: &Arc<Task>, sorted: Vec<Column>, page_bytes: usize) -> Result<Run> {
    let cuts = Column::cuts(&sorted, page_bytes.max(MIN_PAGE_BYTES));
    hold(task, sorted, cuts)
}
