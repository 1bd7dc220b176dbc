//! Turns a partition into documents, dealing it out further if it is too large.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::{Column, Result};
use aggrow_operators::group::{Census, Grouping, Table};

use super::partitions::{Partition, Partitions};
use super::{COPIES, Group};
use crate::run::{Dealer, PARTITIONS, Sink, Task, from_datafusion, ready};

/// About what a table needs for each group, whatever its accumulators.
const BYTES_PER_GROUP: usize = 64;

pub struct Finisher {
    pub group: Arc<Group>,
    pub task: Arc<Task>,
    /// Partitions are much alike, so each table starts at the size that the last one reached.
    pub capacity: AtomicUsize,
}

impl Finisher {
    /// `level` is how often the partition has been dealt.
    pub fn finish(&self, partition: Partition, level: u32, sink: Sink) -> Result<()> {
        let (task, grouping, (rows, weight)) = (&self.task, &self.group.grouping, partition.size());
        let (wanted, needed) = (task.reserve("a group", true), task.reserve("one group", false));
        let has_few_groups = level > 1 || rows * BYTES_PER_GROUP <= task.working_bytes();
        if grouping.counts_sets() && has_few_groups && wanted.try_grow(2 * COPIES * weight).is_err() {
            return ready(self.count_sets(partition)?)(sink);
        }
        let mut table = Table::new(grouping, self.capacity.load(Relaxed).min(rows));
        let mut finer = Partitions::new(task, grouping, level);
        for piece in partition.pieces() {
            piece.add_to(&mut table)?;
            let bytes = table.memory_size();
            if COPIES * bytes <= wanted.size() || wanted.try_resize(COPIES * bytes).is_ok() {
                continue;
            }
            let is_divisible = table.group_count() > 1 || (grouping.counts_sets() && !has_few_groups);
            if is_divisible && level < Grouping::LEVELS {
                finer.drain(&mut table)?;
                wanted.free();
                needed.free();
            } else {
                needed.try_resize(bytes).map_err(|error| self.group.origin.blame(from_datafusion(error)))?;
            }
        }
        if finer.is_empty() {
            self.capacity.store(table.group_count() * 9 / 8, Relaxed);
            return self.group.finish(table)?(sink);
        }
        finer.drain(&mut table)?;
        drop((wanted, needed));
        Partitions::join(vec![finer]).into_iter().try_for_each(|partition| self.finish(partition, level + 1, sink))
    }

    /// A group's members can outgrow any memory. If they are only counted, each share of them is counted alone.
    fn count_sets(&self, partition: Partition) -> Result<Column> {
        let (grouping, reservation) = (&self.group.grouping, self.task.reserve("one group", false));
        let blame = |error| self.group.origin.blame(error);
        let (mut census, mut shares) = (Census::new(grouping), Dealer::new(&self.task, PARTITIONS));
        for piece in partition.pieces() {
            for (members, hashes) in census.merge(&piece.into_states(grouping)?) {
                shares.add(members.into(), hashes.into_iter().map(u16::from))?;
            }
            reservation.try_resize(census.memory_size()).map_err(from_datafusion).map_err(blame)?;
        }
        for pages in Dealer::finish(&self.task, vec![shares])?.into_iter().filter(|pages| !pages.is_empty()) {
            census.count(pages.into_iter().map(|page| page.load()))?;
        }
        census.finish().map_err(blame)
    }
}
