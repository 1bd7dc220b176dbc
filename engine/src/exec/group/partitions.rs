//! Rows and partial states, dealt out by the hash of their keys.

use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::group::{Grouping, Table};

use crate::run::{PARTITIONS, Page, Task, deal, hold_whole};

/// Rows are aggregated early once they take this much, so that memory follows the groups and not the input.
const FIRST_COMPACTION_BYTES: usize = 256 << 20;
/// Neighbouring partitions are finished together up to about these sizes.
const JOINED_ROWS: usize = 1 << 10;
const JOINED_BYTES: usize = 2 << 20;

pub struct Partitions<'a> {
    task: &'a Arc<Task>,
    grouping: &'a Grouping,
    /// How often the rows have been dealt before.
    level: u32,
    partitions: Vec<Partition>,
    bytes: usize,
    compact_at: usize,
}

#[derive(Default)]
pub struct Partition(Vec<Piece>);

pub struct Piece {
    /// `None` for states. The ordinals of rows keep their order but not their values.
    first_ordinal: Option<u64>,
    pub page: Page,
}

impl<'a> Partitions<'a> {
    pub fn new(task: &'a Arc<Task>, grouping: &'a Grouping, level: u32) -> Self {
        Self { task, grouping, level, partitions: Vec::new(), bytes: 0, compact_at: FIRST_COMPACTION_BYTES }
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.is_empty()
    }

    pub fn deal(&mut self, columns: &[Column], first_ordinal: Option<u64>) -> Result<()> {
        self.partitions.resize_with(PARTITIONS, Partition::default);
        for (partition, page) in deal(self.task, columns, &self.grouping.partition(columns, self.level), PARTITIONS)? {
            let first_ordinal = first_ordinal.map(|first| first + page.rows().start as u64);
            self.bytes += page.weight();
            self.partitions[partition].0.push(Piece { first_ordinal, page });
        }
        Ok(())
    }

    /// Deals out the table's groups, and leaves it empty.
    pub fn drain(&mut self, table: &mut Table<'a>) -> Result<()> {
        let table = std::mem::replace(table, Table::new(self.grouping, 0));
        if table.group_count() == 0 { Ok(()) } else { self.deal(&table.into_states(), None) }
    }

    pub fn compact_if_due(&mut self) -> Result<()> {
        if self.bytes < self.compact_at || self.task.spiller.has_spilled() {
            return Ok(());
        }
        self.bytes = 0;
        for partition in self.partitions.iter_mut().filter(|partition| !partition.0.is_empty()) {
            let mut table = Table::new(self.grouping, 0);
            std::mem::take(partition).pieces().try_for_each(|piece| piece.add_to(&mut table))?;
            let page = hold_whole(self.task, table.into_states())?;
            self.bytes += page.weight();
            partition.0.push(Piece { first_ordinal: None, page });
        }
        self.compact_at = FIRST_COMPACTION_BYTES.max(3 * self.bytes);
        Ok(())
    }

    /// Brings together each partition's pieces from all the threads.
    pub fn join(all: Vec<Self>) -> Vec<Partition> {
        let sizes = all.iter().flat_map(|own| &own.partitions).map(Partition::size);
        let (rows, weight) = sizes.fold((0, 0), |totals, size| (totals.0 + size.0, totals.1 + size.1));
        // Partitions of a few groups go together, since each table learns anew the values that their sets have in common.
        let fewest = |task: &Task| {
            (4 * task.threads).max(rows / JOINED_ROWS).max(weight / task.working_bytes().min(JOINED_BYTES))
        };
        let count = all.first().map_or(0, |own| fewest(own.task)).min(PARTITIONS);
        let mut joined = Vec::new();
        joined.resize_with(count, Partition::default);
        for (number, partition) in all.into_iter().flat_map(|own| own.partitions.into_iter().enumerate()) {
            joined[number % count].0.extend(partition.0);
        }
        joined.retain(|partition| !partition.0.is_empty());
        joined
    }
}

impl Partition {
    /// Its rows and their weight.
    pub fn size(&self) -> (usize, usize) {
        let pages = || self.0.iter().map(|piece| &piece.page);
        (pages().map(|page| page.rows().len()).sum(), pages().map(Page::weight).sum())
    }

    /// In the order that a table must take them.
    pub fn pieces(mut self) -> impl Iterator<Item = Piece> {
        self.0.sort_by_key(|piece| piece.first_ordinal.unwrap_or(u64::MAX));
        self.0.into_iter()
    }
}

impl Piece {
    pub fn add_to(self, table: &mut Table) -> Result<()> {
        self.page.load().map(|columns| match self.first_ordinal {
            Some(first_ordinal) => table.update(&columns, first_ordinal),
            None => table.merge(&columns),
        })
    }

    pub fn into_states(self, grouping: &Grouping) -> Result<Vec<Column>> {
        if self.first_ordinal.is_none() {
            return self.page.load();
        }
        let mut table = Table::new(grouping, 0);
        self.add_to(&mut table).map(|()| table.into_states())
    }
}
