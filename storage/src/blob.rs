//! An open file that any number of readers can read at positions of their own.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use std::sync::Arc;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

use crate::corrupt;
use crate::store::Stamp;

/// Enough for nearly every page header.
pub const HEADER_BYTES: usize = 256;

pub trait Ranges: Send + Sync {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes>;

    /// Says what is about to be read, which lets a distant store fetch it in few requests.
    fn prefetch(&self, _ranges: Vec<Range<u64>>) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct Blob {
    source: Arc<dyn Ranges>,
    len: u64,
    pub(crate) stamp: Option<Stamp>,
}

pub struct BlobReader {
    blob: Blob,
    at: u64,
}

impl Ranges for File {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        // The standard library would have the buffer zeroed first.
        let len = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            let at = range.start + bytes.len() as u64;
            if retry_on_intr(|| pread(self, spare_capacity(&mut bytes), at))? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        bytes.truncate(len);
        Ok(bytes.into())
    }
}

impl Ranges for Bytes {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}

impl Blob {
    pub fn new(source: impl Ranges + 'static, len: u64) -> Self {
        Self { source: Arc::new(source), len, stamp: None }
    }

    pub fn of_file(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { stamp: Some(Stamp::of(&metadata)), ..Self::new(file, metadata.len()) })
    }

    /// A name that changes with the file's contents, if there can be one.
    pub fn lasting_name(&self) -> Option<String> {
        self.stamp.filter(Stamp::is_settled).map(|stamp| format!("{stamp:?}"))
    }

    pub fn size(&self) -> u64 {
        self.len
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.len {
            return Err(io::Error::other(corrupt("the file ends before the data that it lists")));
        }
        if range.is_empty() { Ok(Bytes::new()) } else { self.source.read(range) }
    }

    pub fn prefetch(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> io::Result<()> {
        self.source.prefetch(ranges.into_iter().map(|range| range.start..range.end.min(self.len)).collect())
    }

    pub fn reader(&self, at: u64) -> BlobReader {
        BlobReader { blob: self.clone(), at }
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.blob.len.min(self.at.saturating_add(buffer.len() as u64));
        let bytes = self.blob.read(self.at.min(end)..end)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.at += bytes.len() as u64;
        Ok(bytes.len())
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
        Ok(self.read(start..start.saturating_add(length as u64))?)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let at = match target {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(step) => self.blob.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.at.checked_add_signed(step),
        };
        self.at = at.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.at)
    }
}
