//! The stages that must see all the documents before they can place any.

mod auto_buckets;
mod densify;
mod fields;
mod runs;

use aggrow_document::{Column, Result};
pub use auto_buckets::AutoBucketer;
use datafusion_execution::memory_pool::MemoryReservation;
pub use densify::Densifier;
pub use fields::Window;

use crate::run::{Task, fold, from_datafusion};

/// Works through the items on all of the task's threads, and gives the results in order.
fn map_in_parallel<I: Send, T: Send>(
    task: &Task,
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results = fold(
        task,
        items.map(Ok),
        |_| Vec::new(),
        |results, index, item| work(item).map(|result| results.push((index, result))),
    );
    let mut results: Vec<_> = results?.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Joins batches that can only be worked on together, and reserves room for them, a copy, and the keys of a sort.
fn join_for_sorting(task: &Task, name: &str, batches: &[Column]) -> Result<(Column, MemoryReservation)> {
    const SORT_BYTES_PER_ROW: usize = 32;
    let (joined, reservation) = (Column::concat(batches), task.reserve(name, false));
    reservation.try_grow(2 * joined.memory_size() + SORT_BYTES_PER_ROW * joined.len()).map_err(from_datafusion)?;
    Ok((joined, reservation))
}
