//! One thread's share of a `$group`.

use aggrow_document::{Column, Result};
use aggrow_operators::group::{Grouping, Table};
use datafusion_execution::memory_pool::MemoryReservation;

use super::partitions::{Partitions, Spiller};

/// A table of more groups than this has left the cache.
const CACHED_GROUPS: usize = 1 << 16;
/// How many rows show whether a table is still finding their groups.
const WINDOW_ROWS: usize = 1 << 15;
/// Rows are dealt out this many at a time, so that each partition gets a few hundred.
const RUN_ROWS: usize = 1 << 17;

/// Aggregates into a table while that pays. Once most rows make new groups, it deals the rows out to partitions.
pub struct Worker<'a> {
    grouping: &'a Grouping,
    table: Table<'a>,
    window: Window,
    /// Rows with consecutive ordinals that are yet to be dealt out. `None` while the table takes them.
    run: Option<Run>,
    partitions: Partitions,
    spiller: &'a Spiller,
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
    pub fn new(grouping: &'a Grouping, reservation: MemoryReservation, spiller: &'a Spiller) -> Self {
        let (table, partitions) = (Table::new(grouping, 0), Partitions::new(reservation));
        Self { grouping, table, window: Window::default(), run: None, partitions, spiller }
    }

    /// Adds the columns that the grouping evaluated for a batch.
    pub fn add(&mut self, columns: Vec<Column>, first_ordinal: u64) -> Result<()> {
        let rows = columns[0].len();
        match &mut self.run {
            Some(run) => {
                run.first_ordinal = first_ordinal - run.rows as u64;
                run.rows += rows;
                run.bytes += columns.iter().map(Column::memory_size).sum::<usize>();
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
        let column =
            |index: usize| Column::concat(&batches.iter().map(|batch| batch[index].clone()).collect::<Vec<_>>());
        self.partitions.deal(
            self.grouping,
            &(0..batches[0].len()).map(column).collect::<Vec<_>>(),
            Some(first_ordinal),
        );
        self.partitions.compact_if_due(self.grouping)
    }

    fn account(&mut self) -> Result<()> {
        // Dealing out copies a run twice, and a table once.
        let working = 2 * self.table.memory_size() + 3 * self.run.as_ref().map_or(0, |run| run.bytes);
        if self.partitions.try_reserve(working) {
            return Ok(());
        }
        self.end_run()?;
        self.deal_table();
        self.partitions.spill(self.spiller)
    }

    fn deal_table(&mut self) {
        let table = std::mem::replace(&mut self.table, Table::new(self.grouping, 0));
        self.window = Window::default();
        if table.group_count() > 0 {
            self.partitions.deal(self.grouping, &table.into_states(), None);
        }
    }

    /// The size of its table, if that is all that it holds.
    pub fn table_bytes(&self) -> Option<usize> {
        self.partitions.is_empty().then(|| self.table.memory_size())
    }

    pub fn into_table(self) -> Table<'a> {
        self.table
    }

    pub fn into_partitions(mut self) -> Partitions {
        self.deal_table();
        self.partitions
    }
}
