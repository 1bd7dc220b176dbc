//! Checksums for every byte of the Parquet files that we write. Other readers pass over them.
//!
//! They stand just before the footer: one for each block of what precedes them, then the number of bytes in those
//! blocks, a checksum of that number and the footer, and a mark.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aggrow_document::Result;
use bytes::Bytes;
use crc32fast::Hasher;

use crate::blob::{Blob, Ranges};
use crate::corrupt;

const BLOCK: u64 = 4096;
const MARK: &[u8; 8] = b"AGGROW01";
pub const TRAILER_BYTES: usize = 8 + 4 + MARK.len();

pub struct Seal {
    covered: u64,
    checksums: OnceLock<Bytes>,
}

fn footer_checksum(covered: &[u8], footer: &[u8]) -> [u8; 4] {
    let mut hasher = Hasher::new();
    hasher.update(covered);
    hasher.update(footer);
    hasher.finalize().to_le_bytes()
}

impl Seal {
    /// Checks the footer, which runs to the end of the file, if the bytes before it are a seal.
    pub fn find(before: &[u8], footer: &[u8]) -> Result<Option<Arc<Self>>> {
        let Some((covered, checksum)) = before.strip_suffix(MARK).and_then(<[u8]>::split_first_chunk::<8>) else {
            return Ok(None);
        };
        if checksum != footer_checksum(covered, footer) {
            return Err(corrupt("the file is damaged: its footer fails its checksum"));
        }
        Ok(Some(Arc::new(Self { covered: u64::from_le_bytes(*covered), checksums: OnceLock::new() })))
    }

    /// The file's pages and indexes, checked as they are read.
    pub fn guard(self: &Arc<Self>, blob: Blob) -> Blob {
        Blob::new(Guarded { blob, seal: self.clone() }, self.covered)
    }
}

struct Guarded {
    blob: Blob,
    seal: Arc<Seal>,
}

impl Guarded {
    fn whole_blocks(&self, range: &Range<u64>) -> Range<u64> {
        range.start / BLOCK * BLOCK..range.end.next_multiple_of(BLOCK).min(self.seal.covered)
    }

    fn checksums(&self) -> io::Result<&[[u8; 4]]> {
        let Seal { covered, checksums } = &*self.seal;
        if checksums.get().is_none() {
            drop(checksums.set(self.blob.read(*covered..covered.saturating_add(4 * covered.div_ceil(BLOCK)))?));
        }
        Ok(checksums.wait().as_chunks().0)
    }
}

impl Ranges for Guarded {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let blocks = self.whole_blocks(&range);
        let (bytes, checksums) = (self.blob.read(blocks.clone())?, self.checksums()?);
        for (block, index) in bytes.chunks(BLOCK as usize).zip(blocks.start / BLOCK..) {
            if crc32fast::hash(block).to_le_bytes() != checksums[index as usize] {
                let cause = format_args!("the file is damaged: the block at byte {} fails its checksum", index * BLOCK);
                return Err(io::Error::other(corrupt(cause)));
            }
        }
        Ok(bytes.slice((range.start - blocks.start) as usize..(range.end - blocks.start) as usize))
    }

    fn prefetch(&self, ranges: Vec<Range<u64>>) -> io::Result<()> {
        self.blob.prefetch(ranges.iter().map(|range| self.whole_blocks(range)))
    }
}

/// Passes a Parquet file on, and slips the seal in before its footer.
pub struct Sealer<W> {
    out: W,
    covered: u64,
    block: Hasher,
    checksums: Vec<u8>,
    /// What has come since the footer was announced.
    tail: Option<Vec<u8>>,
}

impl<W: Write> Sealer<W> {
    pub fn new(out: W) -> Self {
        Self { out, covered: 0, block: Hasher::new(), checksums: Vec::new(), tail: None }
    }

    pub fn expect_footer(&mut self) {
        self.tail = Some(Vec::new());
    }

    fn end_block(&mut self) {
        self.checksums.extend(std::mem::take(&mut self.block).finalize().to_le_bytes());
    }

    pub fn finish(mut self) -> io::Result<()> {
        let tail = self.tail.take().unwrap_or_default();
        let (indexes, footer) =
            tail.split_at(tail.len() - super::footer::size(&tail).map_err(io::Error::other)? as usize);
        self.write_all(indexes)?;
        if !self.covered.is_multiple_of(BLOCK) {
            self.end_block();
        }
        let covered = self.covered.to_le_bytes();
        self.out
            .write_all(&[&self.checksums[..], &covered, &footer_checksum(&covered, footer), MARK, footer].concat())?;
        self.out.flush()
    }
}

impl<W: Write> Write for Sealer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(tail) = &mut self.tail {
            return tail.write(bytes);
        }
        self.out.write_all(bytes)?;
        let (first, rest) = bytes.split_at(bytes.len().min((BLOCK - self.covered % BLOCK) as usize));
        for piece in [first].into_iter().chain(rest.chunks(BLOCK as usize)).filter(|piece| !piece.is_empty()) {
            self.block.update(piece);
            self.covered += piece.len() as u64;
            if self.covered.is_multiple_of(BLOCK) {
                self.end_block();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
