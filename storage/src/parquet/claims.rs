//! Reads the counts and sizes that a file claims, which the `parquet` crate allocates for without a second look.

use aggrow_document::Result;
use parquet::errors::ParquetError;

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

    /// Reads fields that are integers with consecutive numbers.
    fn next_integers<const N: usize>(&mut self) -> Option<[u64; N]> {
        let mut integers = [0; N];
        for integer in &mut integers {
            self.field(0).filter(|&field| field == (1, I32))?;
            *integer = self.number()? >> 1;
        }
        Some(integers)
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

/// Checks the sizes in a page's header, which may be cut short after them.
pub fn check_page(header: &[u8]) -> Result<()> {
    Compact(header).next_integers().map_or(Ok(()), |[_kind, claimed, stored]| check_inflation(stored, claimed))
}

/// What the header of a page of plain values says, if it is of the first version and has no checksum to verify.
pub fn plain_page(header: &[u8]) -> Option<PlainPage> {
    const DATA_PAGE: u64 = 0;
    const DATA_PAGE_HEADER: (u64, u8) = (5, STRUCT);
    const PLAIN_WITH_RLE_LEVELS: [u64; 3] = [0, 3, 3];
    let mut rest = Compact(header);
    let [DATA_PAGE, _, stored_bytes] = rest.next_integers()? else { return None };
    rest.field(3).filter(|&field| field == DATA_PAGE_HEADER)?;
    let [values, encodings @ ..] = rest.next_integers::<4>()?;
    // The statistics may follow, and then both structs end.
    (0..2).try_for_each(|_| rest.skip(STRUCT, MAX_DEPTH))?;
    let header_bytes = (header.len() - rest.0.len()) as u64;
    (encodings == PLAIN_WITH_RLE_LEVELS).then_some(PlainPage { header_bytes, stored_bytes, values: values as u32 })
}

#[derive(Clone, Copy)]
pub struct PlainPage {
    pub header_bytes: u64,
    pub stored_bytes: u64,
    pub values: u32,
}
