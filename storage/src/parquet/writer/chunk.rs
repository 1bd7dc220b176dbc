//! Encodes a leaf as the pages of a column chunk, with their statistics and indexes.

use std::ops::Range;

use aggrow_document::cpu::extremes;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, PageType, SortOrder, Type};
use parquet::bloom_filter::Sbbf;
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::leaf::Leaf;
use super::pack::{append_hybrid, width};
use super::values::Values;
use crate::shred::Side;

/// A whole number of batches, so that few batches span pages.
const PAGE_ROWS: usize = 1 << 15;
/// A look-up decompresses a whole page.
const PAGE_BYTES: usize = 1 << 20;
const DICTIONARY_BYTES: usize = 4 << 20;
const SAMPLE_VALUES: usize = 4096;
const FALSE_POSITIVES: f64 = 0.01;

/// The entries, and each value's code.
fn dictionary(column: &ColumnDescriptor, values: &Values) -> Option<(Values, Vec<u32>)> {
    // So few repeats in a sample mean that a dictionary would be about as long as its column.
    let sample = values.len().min(SAMPLE_VALUES);
    let hardly_repeats = || 64 * (sample - values.distinct(sample).0.len()) < sample * sample / SAMPLE_VALUES;
    // Statistics read a side column's values from its dictionary.
    let is_side = column.path().parts().iter().any(|name| Side::parse(name).is_some());
    let may_pay = sample > 0 && column.physical_type() != Type::BOOLEAN && (is_side || !hardly_repeats());
    may_pay.then(|| values.distinct(values.len())).filter(|(entries, _)| entries.size() <= DICTIONARY_BYTES)
}

struct Encoder<'a> {
    column: &'a ColumnDescPtr,
    leaf: &'a Leaf,
    dictionary: Option<(Values, Vec<u32>)>,
    /// Those of the whole chunk.
    statistics: Statistics,
    out: TrackedWrite<Vec<u8>>,
    plain_bytes: usize,
}

pub fn encode(column: &ColumnDescPtr, leaf: &Leaf, is_filtered: bool) -> Result<(Bytes, ColumnCloseResult)> {
    let dictionary = dictionary(column, &leaf.values);
    let distinct = dictionary.as_ref().map_or(&leaf.values, |(entries, _)| entries);
    let nulls = leaf.levels.definitions.len() - leaf.values.len();
    let statistics = distinct.statistics(comparable(column, 0..distinct.len()), nulls);
    let mut bloom_filter =
        is_filtered.then(|| Sbbf::new_with_ndv_fpp(distinct.len() as u64, FALSE_POSITIVES)).transpose()?;
    bloom_filter.iter_mut().for_each(|filter| distinct.for_each(|value| filter.insert(value)));
    Encoder { column, leaf, dictionary, statistics, out: TrackedWrite::new(Vec::new()), plain_bytes: 0 }
        .run(bloom_filter)
}

/// The values to take bounds from. Decimals, whose bytes have a sign, get none.
fn comparable(column: &ColumnDescriptor, values: Range<usize>) -> Range<usize> {
    let is_decimal = column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY && column.sort_order() == SortOrder::SIGNED;
    if is_decimal { 0..0 } else { values }
}

impl Encoder<'_> {
    fn run(mut self, bloom_filter: Option<Sbbf>) -> Result<(Bytes, ColumnCloseResult)> {
        let (column, leaf) = (self.column, self.leaf);
        let mut kinds = Vec::from_iter(self.write_dictionary()?);
        let (first_page, pages) = (self.out.bytes_written(), leaf.pages(self.page_rows()));
        kinds.push(PageEncodingStats {
            page_type: PageType::DATA_PAGE,
            encoding: self.encoding(),
            count: pages.len() as i32,
        });

        let (mut bounds, mut offsets, mut next) =
            (ColumnIndexBuilder::new(column.physical_type()), OffsetIndexBuilder::new(), 0);
        for (levels, rows) in pages {
            let highest = column.max_def_level() as u8;
            let count = memchr::memchr_iter(highest, &leaf.levels.definitions[levels.clone()]).count();
            let (values, nulls) = (next..next + count, levels.len() - count);
            next = values.end;
            let statistics = self.page_statistics(values.clone());
            let [low, high] =
                [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(|bound| bound.filter(|_| count > 0));
            if count > 0 && low.is_none() {
                bounds.to_invalid();
            }
            bounds.append(count == 0, low.unwrap_or_default().into(), high.unwrap_or_default().into(), nulls as i64);
            let written = self.write_data(levels, values)?;
            offsets.append_row_count(rows as i64);
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
        }

        let bytes = Bytes::from(self.out.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(Compression::LZ4_RAW)
            .set_encodings(kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(kinds)
            .set_num_values(leaf.levels.definitions.len() as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.plain_bytes as i64)
            .set_dictionary_page_offset(self.dictionary.map(|_| 0))
            .set_data_page_offset(first_page as i64)
            .set_statistics(self.statistics);
        let summary = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: leaf.rows as u64,
            metadata: metadata.build()?,
            bloom_filter,
            column_index: bounds.valid().then(|| bounds.build()).transpose()?,
            offset_index: Some(offsets.build()),
        };
        Ok((bytes, summary))
    }

    fn encoding(&self) -> Encoding {
        if self.dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN }
    }

    fn page_rows(&self) -> usize {
        let bytes = self.dictionary.as_ref().map_or_else(|| self.leaf.values.size(), |(_, codes)| 2 * codes.len());
        1 << (self.leaf.rows * PAGE_BYTES / bytes.max(1)).clamp(1, PAGE_ROWS).ilog2()
    }

    /// Bounds may be loose. Codes count in order of occurrence, so a page of sorted values has a short range of them.
    fn page_statistics(&self, values: Range<usize>) -> Statistics {
        let Some((entries, codes)) = &self.dictionary else {
            return self.leaf.values.statistics(comparable(self.column, values), 0);
        };
        match extremes(&codes[values]) {
            Some((low, high)) if low > 0 || high < 256 => {
                entries.statistics(comparable(self.column, low as usize..high as usize + 1), 0)
            }
            _ => self.statistics.clone(),
        }
    }

    fn write_dictionary(&mut self) -> Result<Option<PageEncodingStats>> {
        let Some((entries, _)) = &self.dictionary else { return Ok(None) };
        let (mut plain, num_values, encoding) = (Vec::new(), entries.len() as u32, Encoding::PLAIN);
        entries.append_plain(&mut plain, 0..entries.len());
        self.write(&plain, |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false })?;
        Ok(Some(PageEncodingStats { page_type: PageType::DICTIONARY_PAGE, encoding, count: 1 }))
    }

    fn write_data(&mut self, levels: Range<usize>, values: Range<usize>) -> Result<PageWriteSpec> {
        let (mut plain, all, encoding) = (Vec::new(), &self.leaf.levels, self.encoding());
        let kinds = [(&all.repetitions, self.column.max_rep_level()), (&all.definitions, self.column.max_def_level())];
        for (all, highest) in kinds.into_iter().filter(|&(_, highest)| highest > 0) {
            let mut encoded = Vec::new();
            append_hybrid(&mut encoded, &all[levels.clone()], width(highest as u32));
            plain.extend((encoded.len() as u32).to_le_bytes().into_iter().chain(encoded));
        }
        match &self.dictionary {
            Some((entries, codes)) => {
                let width = width(entries.len() as u32 - 1);
                plain.push(width as u8);
                append_hybrid(&mut plain, &codes[values], width);
            }
            None => self.leaf.values.append_plain(&mut plain, values),
        }
        self.write(&plain, |buf| Page::DataPage {
            buf,
            num_values: levels.len() as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    fn write(&mut self, plain: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<PageWriteSpec> {
        let page = CompressedPage::new(page(lz4_flex::block::compress(plain).into()), plain.len());
        let written = SerializedPageWriter::new(&mut self.out).write_page(page)?;
        self.plain_bytes += written.uncompressed_size;
        Ok(written)
    }
}
