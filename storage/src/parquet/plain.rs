//! Parquet's plain encoding.

use aggrow_document::Result;
use aggrow_document::column::{Mask, Spans};
use bytes::Bytes;
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use super::body::Body;
use crate::corrupt;
use crate::meaning::Raw;

const LENGTH_BYTES: usize = 4;
/// Strings that are skipped are passed over so many at a time.
const SKIPPED_STRINGS: usize = 1024;

pub struct Plain {
    body: Body,
    physical: Type,
    /// The bytes of one value, for types that have a fixed number.
    size: usize,
    /// For booleans, how many bits of the next byte have been read.
    bit: usize,
}

impl Plain {
    pub fn new(body: impl Into<Body>, column: &ColumnDescriptor) -> Self {
        let size = match column.physical_type() {
            Type::BOOLEAN | Type::BYTE_ARRAY => 0,
            Type::INT32 | Type::FLOAT => 4,
            Type::INT64 | Type::DOUBLE => 8,
            Type::INT96 => 12,
            Type::FIXED_LEN_BYTE_ARRAY => column.type_length().max(0) as usize,
        };
        Self { body: body.into(), physical: column.physical_type(), size, bit: 0 }
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        match self.physical {
            Type::BOOLEAN => self.flags(count).map(drop),
            Type::BYTE_ARRAY => (0..count)
                .step_by(SKIPPED_STRINGS)
                .try_for_each(|done| self.strings(SKIPPED_STRINGS.min(count - done)).map(drop)),
            _ => self.body.skip(count * self.size),
        }
    }

    pub fn read(&mut self, count: usize) -> Result<Raw> {
        let bytes = self.body.take(count * self.size)?;
        Ok(match self.physical {
            Type::BOOLEAN => Raw::Bool(self.flags(count)?),
            Type::BYTE_ARRAY => Raw::Bytes(self.strings(count)?),
            Type::INT32 => Raw::Int(numbers(&bytes, i32::from_le_bytes).into()),
            Type::INT64 => Raw::Long(numbers(&bytes, i64::from_le_bytes).into()),
            Type::FLOAT => Raw::Double(numbers(&bytes, |bytes| f64::from(f32::from_le_bytes(bytes))).into()),
            Type::DOUBLE => Raw::Double(numbers(&bytes, f64::from_le_bytes).into()),
            _ => Raw::Bytes(Spans::fixed(bytes.into(), self.size, count)),
        })
    }

    fn flags(&mut self, count: usize) -> Result<Mask> {
        let (start, end) = (self.bit, self.bit + count);
        let bytes = self.at_least(end.div_ceil(8))?;
        self.bit = end % 8;
        self.body.skip(end / 8).map(|()| Mask::new(bytes.into(), start, count))
    }

    fn at_least(&mut self, len: usize) -> Result<Bytes> {
        if len > self.body.len() { Err(corrupt("a page has fewer values than it claims")) } else { self.body.peek(len) }
    }

    fn strings(&mut self, count: usize) -> Result<Spans> {
        let (mut bytes, mut at) = (self.at_least(LENGTH_BYTES * count)?, 0);
        let (mut starts, mut ends) = (vec![0; count], vec![0; count]);
        let mut unread = starts.iter_mut().zip(&mut ends);
        while unread.len() > 0 {
            let window = &bytes[..];
            while let Some(len) = window.get(at..at + LENGTH_BYTES).and_then(<[u8]>::first_chunk)
                && let Some((start, end)) = unread.next()
            {
                *start = (at + LENGTH_BYTES) as u64;
                at += LENGTH_BYTES + u32::from_le_bytes(*len) as usize;
                *end = at as u64;
            }
            // Asking for half as much again keeps the copying of a heavy batch linear.
            let needed = at + LENGTH_BYTES * unread.len();
            if needed > bytes.len() {
                bytes = self.at_least(needed.max(self.body.len().min(at + at / 2)))?;
            }
        }
        self.body.skip(at).map(|()| Spans::new(starts, ends, bytes.into()))
    }
}

#[inline]
fn numbers<T, const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&bytes| read(bytes)).collect()
}
