//! Documents that are in no file.

use std::fmt::Debug;

use aggrow_document::{Column, Need, Result};

/// Documents in blocks, any of which can be asked for at any time and on any thread.
pub trait Supply: Debug + Send + Sync {
    fn block_count(&self) -> usize;

    /// At least the `need`ed parts of a block's documents.
    fn block(&self, index: usize, need: &Need) -> Result<Column>;
}
