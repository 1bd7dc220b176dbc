//! Checks the counts and sizes that the `parquet` crate allocates for without a second look.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use aggrow_document::Result;
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::blob::Blob;
use crate::corrupt;
use crate::formats::claims::check_inflation;

/// Far more than any schema that we can read, and little enough for the stack.
const MAX_DEPTH: usize = 512;

// The types of Thrift's compact form.
const I32: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Bytes in Thrift's compact form, or with its variable-length integers. Each method gives `None` if they are amiss.
struct Compact<'a>(&'a [u8]);

impl<'a> Compact<'a> {
    fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(len).ok()?)
    }

    fn number(&mut self) -> Option<u64> {
        let digits = self.take(1 + self.0.iter().position(|digit| digit & 0x80 == 0)? as u64)?;
        Some(digits.iter().rfold(0, |number: u64, digit| number << 7 | u64::from(digit & 0x7f)))
    }

    /// The number and the type of the field after the `previous` one. The type is zero at the end of a struct.
    fn field(&mut self, previous: u64) -> Option<(u64, u8)> {
        let byte = self.take(1)?[0];
        Some((if (1..16).contains(&byte) { self.number()? >> 1 } else { previous + u64::from(byte >> 4) }, byte & 15))
    }

    /// The length of a list and the type of its elements.
    fn list(&mut self) -> Option<(u64, u8)> {
        let byte = self.take(1)?[0];
        let len = if byte >> 4 == 15 { self.number()? } else { u64::from(byte >> 4) };
        (len <= self.0.len() as u64).then_some((len, byte & 15))
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            1 | 2 => Some(()),
            3 => self.take(1).map(drop),
            4..=6 => self.number().map(drop),
            7 => self.take(8).map(drop),
            8 => self.number().and_then(|len| self.take(len)).map(drop),
            LIST => {
                let ((len, kind), depth) = (self.list()?, depth.checked_sub(1)?);
                (0..len).try_for_each(|_| self.skip(kind.max(3), depth))
            }
            STRUCT => self.integer_field(0, depth.checked_sub(1)?).map(drop),
            _ => None,
        }
    }

    /// Passes over a struct, and gives one of its fields or else zero.
    fn integer_field(&mut self, wanted: u64, depth: usize) -> Option<u64> {
        let (mut number, mut found) = (0, 0);
        while let (next, kind @ 1..) = self.field(number)? {
            number = next;
            if (number, kind) == (wanted, I32) { found = self.number()? >> 1 } else { self.skip(kind, depth)? }
        }
        Some(found)
    }

    /// Reads a footer as far as the number of its row groups.
    fn footer(&mut self) -> Option<()> {
        const SCHEMA: (u64, u8) = (2, LIST);
        const ROW_GROUPS: (u64, u8) = (4, LIST);
        let mut field = (0, 0);
        loop {
            field = self.field(field.0)?;
            match field {
                SCHEMA => self.schema()?,
                ROW_GROUPS => return self.list().map(drop),
                (_, kind) => self.skip(kind, MAX_DEPTH)?,
            }
        }
    }

    fn schema(&mut self) -> Option<()> {
        const CHILDREN: u64 = 5;
        // For each open group, how many children are still to come.
        let (len, mut open) = (self.list()?.0, Vec::<u64>::new());
        for _ in 0..len {
            while open.pop_if(|left| *left == 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.push(self.integer_field(CHILDREN, MAX_DEPTH).filter(|&count| count < len && open.len() < MAX_DEPTH)?);
        }
        Some(())
    }

    /// Passes over delta-packed numbers, of which there may be at most so many.
    fn deltas(&mut self, most: u64) -> Option<()> {
        let (block_len, parts, count, _first) = (self.number()?, self.number()?, self.number()?, self.number()?);
        let (part_len, mut left) = (block_len.checked_div(parts)?, (count <= most).then(|| count.saturating_sub(1))?);
        while left > 0 {
            self.number()?;
            for &width in self.take(parts)? {
                if left > 0 {
                    // Some writers leave the padding off their last part.
                    self.take((part_len.checked_mul(width.into())? / 8).min(self.0.len() as u64))?;
                }
                left = left.saturating_sub(part_len);
            }
        }
        Some(())
    }
}

pub fn check_footer(footer: &[u8]) -> Result<()> {
    Compact(footer).footer().ok_or_else(|| corrupt("the footer is damaged: it claims more than it holds"))
}

/// Checks the lists of lengths with which a page of `count` delta-encoded strings begins.
pub fn check_lengths(page: &[u8], lists: usize, count: usize) -> Result<(), ParquetError> {
    let mut page = Compact(page);
    let checked = (0..lists).try_for_each(|_| page.deltas(count as u64));
    checked.ok_or_else(|| ParquetError::General("a page claims more lengths than it has values".into()))
}

/// A file as the page reader sees it.
pub struct CheckedPages(pub Arc<Blob>);

/// Only headers are read as streams, but the page reader also opens streams that it never reads.
pub struct Header {
    bytes: <Blob as ChunkReader>::T,
    is_checked: bool,
}

impl Length for CheckedPages {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for CheckedPages {
    type T = Header;

    fn get_read(&self, start: u64) -> Result<Header, ParquetError> {
        Ok(Header { bytes: self.0.get_read(start)?, is_checked: false })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.0.get_bytes(start, length)
    }
}

impl Read for Header {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.is_checked, true) {
            let mut header = Compact(self.bytes.fill_buf()?);
            let mut next =
                || header.field(0).filter(|&field| field == (1, I32)).and_then(|_| Some(header.number()? >> 1));
            if let (Some(_kind), Some(claimed), Some(stored)) = (next(), next(), next()) {
                check_inflation(stored, claimed).map_err(io::Error::other)?;
            }
        }
        self.bytes.read(buffer)
    }
}
