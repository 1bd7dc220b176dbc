//! The units of work that a collection is read in.

use std::path::Path;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};

use crate::parquet::RowGroup;

/// Gives at least the needed parts of a block's documents.
pub type Decode = Box<dyn FnOnce(&Need) -> Result<Column> + Send>;

/// Consecutive documents that one thread reads.
pub enum Part {
    /// Rows that can be judged by their statistics, and read in any order and more than once.
    Rows(RowGroup),
    /// Bytes from a file that is read from front to back.
    Block(Arc<Path>, Decode),
}
