//! How work flows through a query: in morsels, which threads claim in order and push through the streaming stages.

mod array;
mod broadcast;
mod clock;
mod dealer;
mod merge;
mod ordered;
mod pages;
mod parallel;
mod progress;
mod sorter;
mod spill;
mod spool;
mod task;

use std::sync::Arc;

use aggrow_document::column::Field;
use aggrow_document::{Column, Result};
pub use array::{MAX_ARRAY_BYTES, collect_array};
pub use broadcast::broadcast;
pub use clock::Clock;
pub use dealer::{Dealer, PARTITIONS, by_partition, deal};
pub use merge::merge;
pub use ordered::in_order;
pub use pages::{Block, Page, concat, hold_whole, read_images, slice};
pub use parallel::{catching, fold, lock, map_in_parallel, worker_thread};
pub use sorter::Sorter;
pub use spill::SpillFile;
pub use spool::{Spool, tightened};
pub use task::{Cancellation, Task, from_datafusion, interrupted};

/// Batches that are there already are handed out about this many rows at a time, since each morsel has its costs.
const ROWS_PER_MORSEL: usize = 1 << 16;
/// A batch that is about to be copied is first cut to about this weight.
const BATCH_BYTES: usize = 2 << 20;

/// Takes each batch of a morsel. An error stops the morsel.
pub type Sink<'a> = &'a mut dyn FnMut(Column) -> Result<()>;

/// Consecutive documents, of which nothing is read or computed until a thread runs it.
pub type Morsel = Box<dyn FnOnce(Sink) -> Result<()> + Send>;

/// A stage's results, in order.
pub type Flow = Box<dyn Iterator<Item = Result<Morsel>> + Send>;

/// A morsel of documents that are already there.
pub fn ready(documents: Column) -> Morsel {
    Box::new(move |sink| if documents.is_empty() { Ok(()) } else { sink(documents) })
}

/// Hands on a column of any length in batches of so many rows.
pub fn in_batches(documents: &Column, rows: usize, sink: Sink) -> Result<()> {
    let len = documents.len();
    (0..len).step_by(rows).try_for_each(|start| sink(documents.slice(start, rows.min(len - start))))
}

/// Two columns as one, to be sorted or spooled together.
pub fn pair(first: Column, second: Column) -> Column {
    Column::documents(first.len(), vec![Field::stored("0".into(), first), Field::stored("1".into(), second)])
}

pub fn unpair(pairs: &Column) -> (Column, Column) {
    (pairs.field("0"), pairs.field("1"))
}

/// The flow with each batch passed through `stage`, on whichever thread runs its morsel.
pub fn streaming(input: Flow, stage: impl Fn(Column, Sink) -> Result<()> + Send + Sync + 'static) -> Flow {
    let stage = Arc::new(stage);
    Box::new(input.map(move |morsel| {
        let (stage, morsel) = (stage.clone(), morsel?);
        Ok(Box::new(move |sink: Sink| morsel(&mut |documents| stage(documents, sink))) as Morsel)
    }))
}

/// A flow that is opened when its first morsel is asked for.
pub fn deferred(open: impl FnOnce() -> Result<Flow> + Send + 'static) -> Flow {
    Box::new(
        std::iter::once_with(open).flat_map(|flow| flow.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))),
    )
}

/// Numbers the documents of one morsel so that the numbers rise along the whole flow.
pub struct Ordinals(u64);

impl Ordinals {
    pub const BITS_WITHIN_MORSEL: u32 = 36;

    pub fn of_morsel(index: usize) -> Self {
        Self((index as u64) << Self::BITS_WITHIN_MORSEL)
    }

    /// The index of the morsel, and the row within it.
    pub fn split(ordinal: u64) -> (usize, usize) {
        ((ordinal >> Self::BITS_WITHIN_MORSEL) as usize, (ordinal % (1 << Self::BITS_WITHIN_MORSEL)) as usize)
    }

    /// The first of the next `count`.
    pub fn take(&mut self, count: usize) -> u64 {
        self.0 += count as u64;
        self.0 - count as u64
    }
}

/// Computes on a batch. If that fails, it still hands on the results for the documents before the first one at fault.
///
/// So the error is the one that MongoDB would meet first, and a `$limit` that is satisfied earlier never sees it.
pub fn until_failure<T>(
    documents: &Column,
    compute: &impl Fn(&Column) -> Result<T>,
    sink: &mut impl FnMut(&Column, T) -> Result<()>,
) -> Result<()> {
    let half = documents.len() / 2;
    match compute(documents) {
        Ok(result) => sink(documents, result),
        Err(error) if half == 0 => Err(error),
        Err(_) => {
            until_failure(&documents.slice(0, half), compute, sink)?;
            until_failure(&documents.slice(half, documents.len() - half), compute, sink)
        }
    }
}
