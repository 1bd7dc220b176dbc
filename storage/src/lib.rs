//! Finds collections and scans their files into columns.

mod blob;
mod chunks;
mod collection;
mod json;
pub mod locate;
mod map;
mod meaning;
mod options;
mod parquet;
mod part;
mod scan;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use aggrow_document::{Error, Result, code};
pub use collection::{Collection, DataFile, Parts};
pub use options::ReadOptions;
pub use parquet::RowGroup;
pub use part::Part;
pub use scan::{Batch, Counters, Scan};

fn corrupt(cause: impl Display) -> Error {
    Error::new(code::DATA_CORRUPTION, cause)
}

fn in_file(error: Error, path: &Path) -> Error {
    error.within(path.display())
}

/// Names the file in any failure. The `parquet` crate panics on some damaged files, and that is a failure too.
fn guarded<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(corrupt("the file is damaged")));
    outcome.map_err(|error| in_file(error, path))
}
