//! Encodes a leaf as the pages of a column chunk, with their statistics and indexes.

use std::ops::Range;

use aggrow_document::cpu::extremes;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, SortOrder, Type};
use parquet::bloom_filter::Sbbf;
use parquet::column::page::{CompressedPage, Page, PageWriter};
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
}

pub fn encode(column: &ColumnDescPtr, leaf: &Leaf, is_filtered: bool) -> Result<(Bytes, ColumnCloseResult)> {
    let dictionary = dictionary(column, &leaf.values);
    let distinct = dictionary.as_ref().map_or(&leaf.values, |(entries, _)| entries);
    let nulls = leaf.levels.definitions.len() - leaf.values.len();
    let statistics = distinct.statistics(comparable(column, 0..distinct.len()), nulls);
    let mut bloom_filter =
        is_filtered.then(|| Sbbf::new_with_ndv_fpp(distinct.len() as u64, FALSE_POSITIVES)).transpose()?;
    bloom_filter.iter_mut().for_each(|filter| distinct.for_each(|value| filter.insert(value)));
    Encoder { column, leaf, dictionary, statistics }.run(bloom_filter)
}

/// The values to take bounds from. Decimals, whose bytes have a sign, get none.
fn comparable(column: &ColumnDescriptor, values: Range<usize>) -> Range<usize> {
    let is_decimal = column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY && column.sort_order() == SortOrder::SIGNED;
    if is_decimal { 0..0 } else { values }
}

impl Encoder<'_> {
    fn run(self, bloom_filter: Option<Sbbf>) -> Result<(Bytes, ColumnCloseResult)> {
        let (column, leaf, cuts) = (self.column, self.leaf, self.leaf.pages(self.page_rows()));
        let (mut pages, mut bounds, mut next) =
            (Vec::from_iter(self.dictionary_page()), ColumnIndexBuilder::new(column.physical_type()), 0);
        for (levels, _) in &cuts {
            let count =
                memchr::memchr_iter(column.max_def_level() as u8, &leaf.levels.definitions[levels.clone()]).count();
            let values = next..next + count;
            next = values.end;
            self.add_bounds(&mut bounds, values.clone(), levels.len() - count);
            pages.push(self.data_page(levels.clone(), values));
        }
        let kinds = pages.chunk_by(|a, b| a.page_type() == b.page_type()).map(|pages| PageEncodingStats {
            page_type: pages[0].page_type(),
            encoding: pages[0].encoding(),
            count: pages.len() as i32,
        });
        let (kinds, (compression, pages)) = (kinds.collect::<Vec<_>>(), compress(pages));

        let (mut out, mut offsets) = (TrackedWrite::new(Vec::new()), OffsetIndexBuilder::new());
        let written = pages
            .into_iter()
            .map(|page| SerializedPageWriter::new(&mut out).write_page(page))
            .collect::<Result<Vec<_>>>()?;
        let data = &written[written.len() - cuts.len()..];
        for (page, (_, rows)) in data.iter().zip(cuts) {
            offsets.append_row_count(rows as i64);
            offsets.append_offset_and_size(page.offset as i64, page.compressed_size as i32);
        }
        let bytes = Bytes::from(out.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(compression)
            .set_encodings(kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(kinds)
            .set_num_values(leaf.levels.definitions.len() as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(written.iter().map(|page| page.uncompressed_size as i64).sum())
            .set_dictionary_page_offset(self.dictionary.map(|_| 0))
            .set_data_page_offset(data.first().map_or(0, |page| page.offset as i64))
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

    fn add_bounds(&self, index: &mut ColumnIndexBuilder, values: Range<usize>, nulls: usize) {
        let (statistics, is_empty) = (self.page_statistics(values.clone()), values.is_empty());
        match (statistics.min_bytes_opt(), statistics.max_bytes_opt()) {
            _ if is_empty => index.append(true, Vec::new(), Vec::new(), nulls as i64),
            (Some(low), Some(high)) => index.append(false, low.into(), high.into(), nulls as i64),
            _ => index.to_invalid(),
        }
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

    fn dictionary_page(&self) -> Option<Page> {
        let ((entries, _), mut plain) = (self.dictionary.as_ref()?, Vec::new());
        entries.append_plain(&mut plain, 0..entries.len());
        Some(Page::DictionaryPage {
            buf: plain.into(),
            num_values: entries.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })
    }

    fn data_page(&self, levels: Range<usize>, values: Range<usize>) -> Page {
        let (mut plain, all) = (Vec::new(), &self.leaf.levels);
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
        Page::DataPage {
            buf: plain.into(),
            num_values: levels.len() as u32,
            encoding: if self.dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        }
    }
}

/// Pages that LZ4 shrinks by less than a third are left as they are, since it would take most of a scan's time.
fn compress(pages: Vec<Page>) -> (Compression, Vec<CompressedPage>) {
    let packed: Vec<Vec<u8>> = pages.iter().map(|page| lz4_flex::block::compress(page.buffer())).collect();
    let pays = 3 * packed.iter().map(Vec::len).sum::<usize>()
        < 2 * pages.iter().map(|page| page.buffer().len()).sum::<usize>();
    let store = |(mut page, packed): (Page, Vec<u8>)| {
        let size = page.buffer().len();
        if let (Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }, true) = (&mut page, pays) {
            *buf = packed.into();
        }
        CompressedPage::new(page, size)
    };
    (
        if pays { Compression::LZ4_RAW } else { Compression::UNCOMPRESSED },
        pages.into_iter().zip(packed).map(store).collect(),
    )
}
