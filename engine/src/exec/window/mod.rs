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

use crate::run::{Task, from_datafusion};

/// Joins batches that can only be worked on together, and reserves room for them, a copy, and the keys of a sort.
fn join_for_sorting(task: &Task, name: &str, batches: &[Column]) -> Result<(Column, MemoryReservation)> {
    const SORT_BYTES_PER_ROW: usize = 32;
    let (joined, reservation) = (Column::concat(batches), task.reserve(name, false));
    reservation.try_grow(2 * joined.memory_size() + SORT_BYTES_PER_ROW * joined.len()).map_err(from_datafusion)?;
    Ok((joined, reservation))
}
