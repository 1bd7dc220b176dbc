//! Reads whole documents last, once a few have been chosen by some of their fields.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_storage::{Batch, Part, Rows};

use super::scan::Scanner;
use super::{Operator, Site};
use crate::run::{Flow, Task, fold, in_order, ready};

/// The field in which a scan gives each document's address, if nothing reads a stored field of that name.
pub const ADDRESS: &str = "$address";

/// Gives the documents at the addresses that its input has, in that order.
pub struct Fetch {
    /// It has the same parts as the scan that gave the addresses.
    pub scanner: Scanner,
    pub output: Need,
}

/// Whether so many documents may be fetched all at once.
pub fn fits(count: usize, task: &Task) -> bool {
    const GENEROUS_BYTES: usize = 64 << 10;
    count <= (task.resources.memory_limit / GENEROUS_BYTES).max(1)
}

pub fn row_groups(task: &Task, scanner: &Scanner) -> Result<Vec<Rows>> {
    let row_group = |part| match part? {
        Part::Rows(group) => Ok(group),
        Part::Block(..) => unreachable!("the planner has checked that the collection is seekable"),
    };
    scanner.parts(task)?.map(row_group).collect()
}

/// A part's index above a position in it.
pub fn address(part: usize, position: u32) -> u64 {
    (part as u64) << 32 | u64::from(position)
}

pub fn addresses(part: usize, batch: &Batch) -> Column {
    Column::longs(batch.positions().into_iter().map(|position| address(part, position) as i64).collect::<Vec<_>>())
}

/// The addresses that a flow gives, as `pick` finds them in each batch.
pub fn collect_addresses(task: &Arc<Task>, flow: Flow, pick: fn(Column) -> Column) -> Result<Vec<u64>> {
    let read = move |batch| Ok(pick(batch).map_to_words(|address| address.as_integer().unwrap_or_default() as u64));
    Ok(in_order(&task.inline().into(), || Ok(flow), read)?.collect::<Result<Vec<_>>>()?.concat())
}

/// The `need` parts of the documents at the addresses, in that order.
pub fn fetch(task: &Task, scanner: &Scanner, parts: &[Rows], addresses: &[u64], need: &Need) -> Result<Column> {
    let mut ascending = addresses.to_vec();
    ascending.sort_unstable();
    let by_part = ascending.chunk_by(|a, b| a >> 32 == b >> 32).map(Ok);
    let found = fold(
        task,
        by_part,
        |_| Vec::new(),
        |found, index, addresses| {
            let positions: Vec<u32> = addresses.iter().map(|&address| address as u32).collect();
            found.push((index, scanner.scan.fetch(&parts[(addresses[0] >> 32) as usize], &positions, need)?));
            Ok(())
        },
    );
    let mut found = found?.concat();
    found.sort_by_key(|(index, _)| *index);
    let rows: Vec<u32> =
        addresses.iter().map(|address| ascending.partition_point(|other| other < address) as u32).collect();
    Ok(Column::concat(&found.into_iter().map(|(_, documents)| documents).collect::<Vec<_>>()).take(&rows))
}

impl Operator for Fetch {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let addresses = collect_addresses(&site.task, site.open_input()?, |documents| documents.field(ADDRESS))?;
        let parts = row_groups(&site.task, &self.scanner)?;
        let documents = fetch(&site.task, &self.scanner, &parts, &addresses, &self.output)?;
        Ok(Box::new(std::iter::once(Ok(ready(documents)))))
    }
}

impl fmt::Display for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fetch: fields={}", self.output)
    }
}
