//! A data page that is being read.

use std::ops::Range;
use std::rc::Rc;

use aggrow_document::{Result, code, fail};
use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::body::Body;
use super::chunk::Opened;
use super::hybrid::Hybrid;
use super::levels::PageLevels;
use super::plain::Plain;
use super::transcode::to_plain;
use crate::corrupt;
use crate::formats::claims::check_count;

pub struct DataPage {
    pub definitions: Rc<PageLevels>,
    pub repetitions: Rc<PageLevels>,
    pub values: Values,
    /// The levels that have not been read yet.
    unread: Range<usize>,
    is_repeated: bool,
}

pub enum Values {
    Plain(Plain),
    Codes(Hybrid),
}

impl DataPage {
    /// `rows` are those of the whole row group.
    pub fn new((page, mut body): Opened, column: &ColumnDescriptor, rows: usize) -> Result<Self> {
        let count = page.num_values() as usize;
        let (highest_repetition, highest_definition) = (column.max_rep_level() as u8, column.max_def_level() as u8);
        let (repetitions, definitions) = match page {
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => (
                take_levels(&mut body, highest_repetition, rep_level_encoding)?,
                take_levels(&mut body, highest_definition, def_level_encoding)?,
            ),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                let mut levels = Body::from(page.buffer().clone());
                (levels.take(rep_levels_byte_len as usize)?, levels.take(def_levels_byte_len as usize)?)
            }
            Page::DictionaryPage { .. } => return Err(corrupt("a column has a second dictionary")),
        };
        if count > rows {
            check_count((repetitions.len() + definitions.len() + body.len()) as u64, count as u64)?;
        }
        let definitions = PageLevels::new(definitions, highest_definition, count);
        let values = match page.encoding() {
            Encoding::PLAIN => Values::Plain(Plain::new(body, column)),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                // A page of nothing but nulls may leave out even the width.
                let width = if body.len() == 0 { 0 } else { body.take(1)?[0] };
                Values::Codes(Hybrid::new(body.into_rest()?, width)?)
            }
            Encoding::RLE if column.physical_type() == Type::BOOLEAN => {
                let present = definitions.at_least(highest_definition, 0..count)?.count_set_bits();
                let runs = if present == 0 { Bytes::new() } else { take_levels(&mut body, 1, Encoding::RLE)? };
                let flags = Hybrid::new(runs, 1)?.at_least(1..=1, present)?.remove(0);
                Values::Plain(Plain::new(Bytes::copy_from_slice(flags.values()), column))
            }
            encoding => {
                let present = definitions.at_least(highest_definition, 0..count)?.count_set_bits();
                let plain = to_plain(body.into_rest()?, encoding, present, column).map_err(corrupt)?;
                Values::Plain(Plain::new(plain, column))
            }
        };
        let repetitions = PageLevels::new(repetitions, highest_repetition, count);
        Ok(Self { definitions, repetitions, values, unread: 0..count, is_repeated: highest_repetition > 0 })
    }

    pub fn is_finished(&self) -> bool {
        self.unread.is_empty()
    }

    /// Takes the rest of a row that has begun and up to `rows` more. Returns their levels, and how many rows began.
    pub fn take_rows(&mut self, rows: usize) -> Result<(Range<usize>, usize)> {
        let (levels, rows) =
            if self.is_repeated { self.measure_rows(rows)? } else { (rows.min(self.unread.len()), rows) };
        let start = self.unread.start;
        self.unread.start += levels;
        Ok((start..self.unread.start, rows.min(levels)))
    }

    fn measure_rows(&self, rows: usize) -> Result<(usize, usize)> {
        let continues = self.repetitions.at_least(1, self.unread.clone())?;
        let mut begun = 0;
        for (index, word) in continues.bit_chunks().iter_padded().enumerate() {
            let mut starts = !word & u64::MAX.unbounded_shr((64 * (index + 1)).saturating_sub(continues.len()) as u32);
            if begun + starts.count_ones() as usize > rows {
                (begun..rows).for_each(|_| starts &= starts - 1);
                return Ok((64 * index + starts.trailing_zeros() as usize, rows));
            }
            begun += starts.count_ones() as usize;
        }
        Ok((continues.len(), begun))
    }
}

fn take_levels(body: &mut Body, highest: u8, encoding: Encoding) -> Result<Bytes> {
    match encoding {
        _ if highest == 0 => Ok(Bytes::new()),
        Encoding::RLE => {
            let len = body.take(4)?;
            // A copy lets go of the values that came with them.
            Ok(Bytes::copy_from_slice(&body.take(u32::from_le_bytes([len[0], len[1], len[2], len[3]]) as usize)?))
        }
        _ => fail!(code::NOT_SUPPORTED, "levels in the obsolete encoding {encoding} cannot be read"),
    }
}
