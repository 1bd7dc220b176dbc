//! Reads a file's footer, and what it says about the file's writer.

use std::sync::Arc;

use aggrow_document::{Result, code, ensure, fail};
use arrow_schema::Schema;
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use super::seal::{self, Seal};
use crate::blob::Blob;
use crate::cache::Cached;
use crate::{Cache, corrupt};

/// How our files' `created_by` starts. A program that rewrites one of them puts its own name there.
pub const CREATOR: &str = "aggrow version";
/// The footer's length and the magic number.
const END_BYTES: u64 = 8;
const LIKELY_BYTES: u64 = 64 << 10;

/// The size of the footer and of the bytes after it, given the end of a file.
pub fn size(end: &[u8]) -> Result<u64> {
    match *end {
        [.., a, b, c, d, b'P', b'A', b'R', b'1'] => Ok(u64::from(u32::from_le_bytes([a, b, c, d])) + END_BYTES),
        [.., b'P', b'A', b'R', b'E'] => fail!(code::NOT_SUPPORTED, "encrypted Parquet cannot be read"),
        [] => Err(corrupt("this is not a Parquet file: it is empty")),
        _ => Err(corrupt("this is not a whole Parquet file: it does not end in a footer")),
    }
}

pub struct Footer {
    pub metadata: ParquetMetaData,
    pub seal: Option<Arc<Seal>>,
}

impl Cached for Footer {
    fn size(&self) -> usize {
        self.metadata.memory_size()
    }
}

impl Footer {
    pub fn of(blob: &Blob, cache: Option<&Cache>) -> Result<Arc<Self>> {
        match cache.zip(blob.lasting_name()) {
            Some((cache, name)) => cache.get_or_make(name, || read(blob)),
            None => read(blob).map(Arc::new),
        }
    }
}

fn read(blob: &Blob) -> Result<Footer> {
    let last = |count: u64| blob.size().saturating_sub(count)..blob.size();
    blob.prefetch([last(LIKELY_BYTES)])?;
    let size = size(&blob.read(last(END_BYTES))?)?;
    ensure!(size < blob.size(), code::DATA_CORRUPTION, "this is not a whole Parquet file: its footer is too long");
    let tail = blob.read(last(size + seal::TRAILER_BYTES as u64))?;
    let (before, footer) = tail.split_at(tail.len() - size as usize);
    let seal = Seal::find(before, footer)?;

    super::claims::check_footer(footer)?;
    let decoding = ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let footer =
        ParquetMetaDataReader::decode_metadata_with_options(&footer[..(size - END_BYTES) as usize], Some(&decoding));
    let footer = footer.map_err(|error| corrupt(format_args!("the footer is damaged ({error})")))?;
    let is_ours = footer.file_metadata().created_by().is_some_and(|creator| creator.starts_with(CREATOR));
    ensure!(seal.is_some() || !is_ours, code::DATA_CORRUPTION, "the file is damaged: its checksums are gone");
    if footer.row_groups().iter().any(|group| !(0..=i64::from(u32::MAX)).contains(&group.num_rows())) {
        return Err(corrupt("a row group claims an impossible number of rows"));
    }
    Ok(Footer { metadata: footer, seal })
}

pub fn property<'a>(footer: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    footer.file_metadata().key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
}

/// The Arrow schema that the writer started from, if it left one that can be read.
pub fn arrow_schema(footer: &ParquetMetaData) -> Option<Schema> {
    let message = BASE64_STANDARD.decode(property(footer, parquet::arrow::ARROW_SCHEMA_META_KEY)?).ok()?;
    arrow_ipc::convert::try_schema_from_ipc_buffer(&message).ok()
}
