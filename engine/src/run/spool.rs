//! Batches that are kept to be read again.

use std::ops::Range;
use std::sync::Arc;

use aggrow_document::{Column, Result};

use super::pages::{Page, hold_whole};
use super::{Flow, Morsel, ROWS_PER_MORSEL, Sink, Task, fold};

/// A batch that keeps more than this alive for each row may be a sliver of its buffers, and is worth a copy.
const LOOSE_BYTES_PER_ROW: usize = 128;

/// Holds batches in order: in memory while the pool allows, and otherwise in a spill file.
pub struct Spool {
    pages: Vec<Page>,
    /// The number of each page's first row.
    starts: Vec<usize>,
    rows: usize,
    task: Arc<Task>,
}

/// The batch, or a copy if it keeps alive much more than its own values.
pub fn tightened(batch: Column) -> Column {
    if batch.memory_size() > LOOSE_BYTES_PER_ROW * batch.len() { batch.compacted() } else { batch }
}

impl Spool {
    pub fn new(task: &Arc<Task>) -> Self {
        Self { pages: Vec::new(), starts: Vec::new(), rows: 0, task: task.clone() }
    }

    /// Runs a flow on all of the task's threads, and holds its batches.
    pub fn collect(task: &Arc<Task>, flow: Flow) -> Result<Self> {
        let mut spool = Self::new(task);
        let held = fold(
            task,
            flow,
            |_| Vec::new(),
            |held, index, morsel| morsel(&mut |batch| spool.hold(batch).map(|page| held.push((index, page)))),
        );
        let mut held: Vec<_> = held?.into_iter().flatten().collect();
        held.sort_by_key(|(index, _)| *index);
        held.into_iter().for_each(|(_, page)| spool.append(page));
        Ok(spool)
    }

    /// Adds a batch, unless it is empty.
    pub fn push(&mut self, batch: Column) -> Result<()> {
        self.hold(batch).map(|page| self.append(page))
    }

    fn hold(&self, batch: Column) -> Result<Page> {
        hold_whole(&self.task, vec![tightened(batch)])
    }

    fn append(&mut self, page: Page) {
        if !page.rows().is_empty() {
            self.starts.push(self.rows);
            self.rows += page.rows().len();
            self.pages.push(page);
        }
    }

    /// The bytes that it would take if all of it were in memory.
    pub fn footprint(&self) -> usize {
        self.pages.iter().map(Page::footprint).sum()
    }

    pub fn weight(&self) -> usize {
        self.pages.iter().map(Page::weight).sum()
    }

    /// How many rows of average weight make so many bytes, and at least one.
    pub fn rows_in(&self, bytes: usize) -> usize {
        (bytes / self.weight().div_ceil(self.rows.max(1)).max(1)).max(1)
    }

    /// The number of each batch's first row.
    pub fn starts(&self) -> impl Iterator<Item = usize> {
        self.starts.iter().copied()
    }

    pub fn batch_count(&self) -> usize {
        self.pages.len()
    }

    pub fn row_count(&self) -> usize {
        self.rows
    }

    pub fn batch(&self, index: usize) -> Result<Column> {
        Ok(self.pages[index].load()?.remove(0))
    }

    pub fn batches(&self) -> impl Iterator<Item = Result<Column>> {
        (0..self.batch_count()).map(|index| self.batch(index))
    }

    /// The batch that has a row, and the number of its first.
    pub fn batch_at(&self, row: usize) -> Result<(usize, Column)> {
        let index = self.starts.partition_point(|&start| start <= row) - 1;
        Ok((self.starts[index], self.batch(index)?))
    }

    /// The batches, cut to some of the rows.
    pub fn slices(&self, mut rows: Range<usize>) -> impl Iterator<Item = Result<Column>> {
        std::iter::from_fn(move || {
            let first = rows.next()?;
            Some(self.batch_at(first).map(|(start, batch)| {
                rows.start = rows.end.min(start + batch.len());
                batch.slice(first - start, rows.start - first)
            }))
        })
    }

    /// The batches again.
    pub fn flow(self: &Arc<Self>) -> Flow {
        let batches_per_morsel = (ROWS_PER_MORSEL * self.batch_count() / self.rows.max(1)).max(1);
        let spool = self.clone();
        Box::new((0..self.batch_count()).step_by(batches_per_morsel).map(move |first| {
            let (spool, end) = (spool.clone(), spool.batch_count().min(first + batches_per_morsel));
            Ok(Box::new(move |sink: Sink| (first..end).try_for_each(|index| sink(spool.batch(index)?))) as Morsel)
        }))
    }
}
