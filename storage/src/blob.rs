//! An open file that any number of readers can read at positions of their own.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

/// Enough for nearly every page header.
const HEADER_BYTES: usize = 256;

#[derive(Clone)]
pub struct Blob {
    file: Arc<File>,
    len: u64,
}

pub struct BlobReader {
    blob: Blob,
    at: u64,
}

impl Blob {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { len: file.metadata()?.len(), file: Arc::new(file) })
    }

    pub fn reader(&self, at: u64) -> BlobReader {
        BlobReader { blob: self.clone(), at }
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.blob.file.read_at(buffer, self.at).inspect(|&read| self.at += read as u64)
    }
}

impl Length for Blob {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Blob {
    type T = BufReader<BlobReader>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.reader(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(length as u64) > self.len {
            return Err(parquet::errors::ParquetError::EOF("the file ends before the data that it lists".into()));
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
