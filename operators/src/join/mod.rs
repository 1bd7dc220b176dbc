//! Matches documents with those of another collection.

mod assemble;
mod band;
mod buckets;
mod condition;
mod graph;
mod index;
mod keys;
mod numbering;
mod segments;

use aggrow_document::{Column, Name};
pub use assemble::assemble;
pub use band::Band;
pub use condition::Condition;
pub use graph::{Graph, Links, Reach};
pub use index::{Hits, Index};
pub use keys::Keys;

pub use segments::Segments;

/// Joins give their results in batches of about this many matches, but never split those of one document.
pub const MATCHES_PER_BATCH: usize = 1 << 16;

/// Puts each document's matches at a path, and makes a document of whatever is in the way.
pub fn attach(documents: Column, path: &[Name], matches: Column) -> Column {
    crate::unwind::set(documents, path, matches)
}
