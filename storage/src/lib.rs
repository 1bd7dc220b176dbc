//! Finds collections, scans their files into columns, and stores collections of our own.

mod amendments;
mod arrow;
mod blob;
mod cache;
mod collection;
mod csv_writer;
mod database;
pub mod dump;
mod file;
mod formats;
pub mod locate;
mod meaning;
mod medium;
mod options;
mod parquet;
mod partitions;
mod rows;
mod scan;
pub mod shred;
pub mod store;
pub mod stored;
mod supply;
mod tree;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use aggrow_document::{Error, Result, code};
pub use arrow::BatchReader;
pub use blob::Blob;
pub use cache::{Cache, Cached};
pub use collection::Collection;
pub use csv_writer::CsvColumns;
pub use database::{Database, check_name};
pub use file::{DataFile, Part, Parts, Producer};
pub use options::ReadOptions;
pub use parquet::write as write_parquet;
pub use rows::Rows;
pub use scan::{Batch, Counters, Scan};
pub use supply::Supply;

/// Whoever panics under one of our locks leaves what it guards usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bytes before a CRC-32 that matches them.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(body).to_le_bytes() == *checksum).then_some(body)
}

fn corrupt(cause: impl Display) -> Error {
    Error::new(code::DATA_CORRUPTION, cause)
}

/// Names the file in any failure. The `parquet` crate panics on some damaged files, and that is a failure too.
fn guarded<T>(file: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(corrupt("the file is damaged")));
    outcome.map_err(|error| error.within(file))
}

#[cfg(test)]
#[test]
fn a_panic_while_reading_names_the_file() {
    let error = guarded::<()>("hits.parquet", || panic!("out of bounds")).unwrap_err();
    assert_eq!(error.code(), code::DATA_CORRUPTION);
    assert!(error.to_string().ends_with("hits.parquet: the file is damaged"), "{error}");
}
