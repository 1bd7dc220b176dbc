//! Parquet's plain encoding.

use aggrow_document::Result;
use aggrow_document::column::{Mask, Spans};
use arrow_buffer::Buffer;
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use crate::corrupt;
use crate::meaning::Raw;

pub struct Plain {
    bytes: Buffer,
    physical: Type,
    /// The bytes of one value, for types that have a fixed number.
    size: usize,
    /// In bits for booleans, and otherwise in bytes.
    at: usize,
}

fn ended() -> aggrow_document::Error {
    corrupt("a page has fewer values than it claims")
}

impl Plain {
    pub fn new(bytes: Buffer, column: &ColumnDescriptor) -> Self {
        let size = match column.physical_type() {
            Type::BOOLEAN | Type::BYTE_ARRAY => 1,
            Type::INT32 | Type::FLOAT => 4,
            Type::INT64 | Type::DOUBLE => 8,
            Type::INT96 => 12,
            Type::FIXED_LEN_BYTE_ARRAY => column.type_length().max(0) as usize,
        };
        Self { bytes, physical: column.physical_type(), size, at: 0 }
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        match self.physical {
            Type::BYTE_ARRAY => (0..count).try_for_each(|_| self.next_string().map(drop).ok_or_else(ended)),
            _ => self.advance(count).map(drop),
        }
    }

    pub fn read(&mut self, count: usize) -> Result<Raw> {
        if self.physical == Type::BYTE_ARRAY {
            return self.strings(count).map(Raw::Bytes).ok_or_else(ended);
        }
        let start = self.advance(count)?;
        let bytes = || &self.bytes[start..self.at];
        Ok(match self.physical {
            Type::BOOLEAN => Raw::Bool(Mask::new(self.bytes.clone(), start, count)),
            Type::INT32 => Raw::Int(numbers(bytes(), i32::from_le_bytes).into()),
            Type::INT64 => Raw::Long(numbers(bytes(), i64::from_le_bytes).into()),
            Type::FLOAT => Raw::Double(numbers(bytes(), |bytes| f64::from(f32::from_le_bytes(bytes))).into()),
            Type::DOUBLE => Raw::Double(numbers(bytes(), f64::from_le_bytes).into()),
            _ => Raw::Bytes(Spans::fixed(self.bytes.slice(start), self.size, count)),
        })
    }

    /// Passes over values of a fixed size, and returns where they start.
    fn advance(&mut self, count: usize) -> Result<usize> {
        let limit = self.bytes.len() * if self.physical == Type::BOOLEAN { 8 } else { 1 };
        let end = Some(self.at + count * self.size).filter(|&end| end <= limit).ok_or_else(ended)?;
        Ok(std::mem::replace(&mut self.at, end))
    }

    #[inline]
    fn next_string(&mut self) -> Option<(u64, u64)> {
        let start = self.at + 4;
        self.at = start + u32::from_le_bytes(*self.bytes.get(self.at..)?.first_chunk()?) as usize;
        (self.at <= self.bytes.len()).then_some((start as u64, self.at as u64))
    }

    fn strings(&mut self, count: usize) -> Option<Spans> {
        if 4 * count > self.bytes.len() {
            return None;
        }
        let (mut starts, mut ends) = (vec![0; count], vec![0; count]);
        for (start, end) in starts.iter_mut().zip(&mut ends) {
            (*start, *end) = self.next_string()?;
        }
        Some(Spans::new(starts, ends, self.bytes.clone()))
    }
}

#[inline]
fn numbers<T, const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&bytes| read(bytes)).collect()
}
