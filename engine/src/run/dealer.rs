//! Deals rows out to partitions.

use std::ops::Range;
use std::sync::Arc;

use aggrow_document::{Column, Result};
use datafusion_execution::memory_pool::MemoryReservation;

use super::pages::{Page, concat, hold};
use super::{Task, map_in_parallel};

/// As many as one byte of a hash tells apart.
pub const PARTITIONS: usize = 256;
/// Dealing this much at a time gives each partition a page that is worth a read.
const DEAL_BYTES: usize = 8 << 20;

/// The rows sorted stably by partition, and each partition that has any with its part of them.
pub fn by_partition<P: Copy + Into<usize>>(partitions: &[P], count: usize) -> (Vec<u32>, Vec<(usize, Range<usize>)>) {
    let mut next = vec![0; count];
    partitions.iter().for_each(|&partition| next[partition.into()] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let (starts, mut rows) = (next.clone(), vec![0; partitions.len()]);
    for (&partition, row) in partitions.iter().zip(0..) {
        rows[next[partition.into()]] = row;
        next[partition.into()] += 1;
    }
    let ranges = starts.into_iter().zip(next).map(|(start, end)| start..end).enumerate();
    (rows, ranges.filter(|(_, range)| !range.is_empty()).collect())
}

/// Makes a page of the rows of each of the `count` partitions that has any. They keep their order.
pub fn deal<P: Copy + Into<usize>>(
    task: &Arc<Task>,
    columns: &[Column],
    partitions: &[P],
    count: usize,
) -> Result<Vec<(usize, Page)>> {
    let (rows, ranges) = by_partition(partitions, count);
    // Copying the strings puts each partition's side by side.
    let columns: Vec<Column> = columns.iter().map(|column| column.take(&rows).compacted()).collect();
    let cut = |rows: Range<usize>| (rows.clone(), columns.iter().map(|column| column.weight_of(rows.clone())).sum());
    let cuts = ranges.iter().map(|(_, rows)| cut(rows.clone())).collect();
    Ok(ranges.into_iter().map(|(partition, _)| partition).zip(hold(task, columns, cuts)?).collect())
}

/// Gathers one thread's batches until they are worth dealing.
pub struct Dealer {
    task: Arc<Task>,
    batches: Vec<Vec<Column>>,
    partitions: Vec<u16>,
    reservation: MemoryReservation,
    pages: Vec<Vec<Page>>,
}

impl Dealer {
    pub fn new(task: &Arc<Task>, count: usize) -> Self {
        let (reservation, pages) = (task.reserve("partitions", true), vec![Vec::new(); count]);
        Self { task: task.clone(), batches: Vec::new(), partitions: Vec::new(), reservation, pages }
    }

    pub fn add(&mut self, columns: Vec<Column>, partitions: impl Iterator<Item = u16>) -> Result<()> {
        const COPIES: usize = 3;
        let bytes = COPIES * columns.iter().map(Column::weight).sum::<usize>();
        self.partitions.extend(partitions);
        self.batches.push(columns);
        let has_room = self.reservation.try_grow(bytes).is_ok();
        if has_room && self.reservation.size() < COPIES * DEAL_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        let (batches, partitions) = (std::mem::take(&mut self.batches), std::mem::take(&mut self.partitions));
        if !partitions.is_empty() {
            let columns = concat(batches);
            for (partition, page) in deal(&self.task, &columns, &partitions, self.pages.len())? {
                self.pages[partition].push(page);
            }
        }
        self.reservation.free();
        Ok(())
    }

    /// The pages of each partition from all the dealers, of which there is at least one.
    pub fn finish(task: &Task, dealers: Vec<Self>) -> Result<Vec<Vec<Page>>> {
        let all = map_in_parallel(task, dealers.into_iter(), |mut dealer| dealer.flush().map(|()| dealer.pages))?;
        let join = |mut all: Vec<Vec<Page>>, more| {
            std::iter::zip(&mut all, more).for_each(|(pages, more): (_, Vec<Page>)| pages.extend(more));
            all
        };
        Ok(all.into_iter().reduce(join).unwrap_or_default())
    }
}
