//! What a row group's footer, page index, bloom filters and dictionaries say about its values.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use aggrow_document::column::Spans;
use aggrow_document::order::compare;
use aggrow_document::{Bounds, Column, Kind, Name, OwnedValue, Path, Statistics, Value};
use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::bloom_filter::Sbbf;
use parquet::data_type::AsBytes;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData as ColumnIndex;

use super::RowGroup;
use super::plain::Plain;

use crate::blob::Blob;
use crate::meaning::{Meaning, Raw};
use crate::tree::{Form, Node};

/// Each source is read when it is first asked about. One that cannot be read proves nothing.
pub struct GroupStatistics<'a> {
    group: &'a RowGroup,
    blob: OnceCell<Option<Arc<Blob>>>,
    bloom_filters: RefCell<HashMap<usize, Option<Sbbf>>>,
    /// A footer of this row group alone, with its page index.
    indexed: OnceCell<Option<ParquetMetaData>>,
}

/// The statistics of the pages that hold some rows.
pub struct PageStatistics<'a> {
    group: &'a GroupStatistics<'a>,
    rows: Range<usize>,
}

/// Where a path leads.
#[derive(Default)]
struct Target<'a> {
    /// `None` if the schema has no such field.
    leaf: Option<(&'a Node, Meaning)>,
    has_arrays: bool,
    /// The side columns on the way that have any values, each with what is left of the path.
    sides: Vec<(&'a Node, Path)>,
}

impl<'a> GroupStatistics<'a> {
    pub fn new(group: &'a RowGroup) -> Self {
        Self { group, blob: OnceCell::new(), bloom_filters: RefCell::default(), indexed: OnceCell::new() }
    }

    pub fn of_pages(&'a self, rows: Range<usize>) -> PageStatistics<'a> {
        PageStatistics { group: self, rows }
    }

    fn blob(&self) -> Option<&Arc<Blob>> {
        self.blob.get_or_init(|| self.group.file.blob().ok()).as_ref()
    }

    fn resolve(&self, mut path: &[Name]) -> Option<Target<'a>> {
        let (mut node, mut target) = (&self.group.file.root, Target::default());
        if self.group.file.amendments.touches(path) {
            return None;
        }
        loop {
            let mut pass = |side: Option<&'a Node>| {
                target.sides.extend(
                    side.filter(|side| !self.group.is_all_null(side)).map(|side| (side, Path::default().join(path))),
                );
            };
            pass(node.exceptions.as_deref());
            match (&node.form, path) {
                (Form::Leaf(meaning), []) => return Some(Target { leaf: Some((node, *meaning)), ..target }),
                (Form::Leaf(meaning), _) => return meaning.kind().map(|_| target),
                (Form::Struct(members), [name, rest @ ..]) => {
                    let Some(field) = members.field(name) else {
                        pass(members.rest.as_ref().map(|rest| &*rest.leaf));
                        return Some(target);
                    };
                    (node, path) = (field, rest);
                }
                (Form::List(_), [name, ..]) if Path::position(name).is_some() => return None,
                (Form::List(element), _) => (node, target.has_arrays) = (element, true),
                _ => return None,
            }
        }
    }

    fn leaf(&self, path: &[Name]) -> Option<(&'a Node, Meaning)> {
        self.resolve(path)?.leaf
    }

    /// A leaf's dictionary, if all of its values are in it.
    fn dictionary(&self, leaf: &Node) -> Option<Column> {
        let encodings = self.group.chunk(leaf.leaves.start).page_encoding_stats_mask()?;
        let lists_all = encodings.is_only(Encoding::RLE_DICTIONARY) || encodings.is_only(Encoding::PLAIN_DICTIONARY);
        self.group.cursor(self.blob().filter(|_| lists_all)?, leaf).ok()?.dictionary().ok()?.cloned()
    }

    /// Converts stored bounds, if they are in an order that the conversion keeps.
    fn range(&self, leaf: usize, meaning: Meaning, bounds: [&[u8]; 2]) -> Option<(OwnedValue, OwnedValue)> {
        let column = self.group.chunk(leaf).column_descr();
        let raw = match (meaning, column.physical_type()) {
            (Meaning::Text | Meaning::ObjectId, _) => Raw::Bytes(Spans::from_iter(bounds)),
            (_, Type::BOOLEAN) => Raw::Bool(bounds.iter().map(|bound| bound != &[0]).collect()),
            (_, Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE) => {
                Plain::new(Bytes::from(bounds.concat()), column).read(2).ok()?
            }
            _ => return None,
        };
        let values = meaning.convert(raw).ok()?.values();
        let (low, high) = (values.get(0), values.get(1));
        (!low.is_nan() && compare(low, high).is_le()).then(|| (low.into(), high.into()))
    }
}

impl Statistics for GroupStatistics<'_> {
    fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        if let Some(bounds) = self.group.file.amendments.bounds(path) {
            return Some(bounds);
        }
        let Target { leaf, has_arrays, sides } = self.resolve(path)?;
        let exceptions =
            sides.into_iter().map(|(side, rest)| Some((self.dictionary(side)?, rest))).collect::<Option<_>>()?;
        let Some((node, meaning)) = leaf.filter(|(node, _)| !self.group.is_all_null(node)) else {
            return Some(Bounds { exceptions, ..Bounds::empty(has_arrays) });
        };
        let stored = self.group.chunk(node.leaves.start).statistics()?;
        // The older fields compared everything as signed.
        if stored.is_min_max_deprecated() && matches!(meaning, Meaning::Text | Meaning::ObjectId | Meaning::Unsigned) {
            return None;
        }
        let range = self.range(node.leaves.start, meaning, [stored.min_bytes_opt()?, stored.max_bytes_opt()?])?;
        let has_gaps = has_arrays || (node.level > 0 && stored.null_count_opt() != Some(0));
        Some(Bounds { range: Some(range), has_gaps, has_arrays, exceptions })
    }

    fn may_contain(&self, path: &[Name], value: Value) -> bool {
        let check = || {
            let (node, meaning) = self.leaf(path)?;
            let (chunk, mut filters) = (self.group.chunk(node.leaves.start), self.bloom_filters.borrow_mut());
            let read = || Sbbf::read_from_column_chunk(chunk, &**chunk.bloom_filter_offset().and(self.blob())?).ok()?;
            let filter = filters.entry(node.leaves.start).or_insert_with(read).as_ref()?;
            Some(match (meaning, value) {
                (Meaning::Text, Value::String(text)) => filter.check(text),
                (Meaning::ObjectId, Value::ObjectId(id)) => filter.check(&id[..]),
                (Meaning::Itself(Kind::Int), _) => filter.check(&i32::try_from(value.as_whole()?).ok()?),
                (Meaning::Itself(Kind::Long), _) => filter.check(&value.as_whole()?),
                _ => return None,
            })
        };
        check().unwrap_or(true)
    }

    fn distinct_values(&self, path: &[Name]) -> Option<Column> {
        let (node, _) = self.leaf(path)?;
        let chunk = self.group.chunk(node.leaves.start);
        // If the row group is not skipped its dictionary is read twice, so it has to be a small part of the chunk.
        let is_small = 4 * (chunk.data_page_offset() - chunk.dictionary_page_offset()?) <= chunk.compressed_size();
        (is_small && chunk.bloom_filter_offset().is_none()).then(|| self.dictionary(node))?
    }
}

impl PageStatistics<'_> {
    fn indexed(&self) -> Option<&ParquetMetaData> {
        let GroupStatistics { group, indexed, .. } = self.group;
        let read = || {
            let footer = ParquetMetaData::new(
                group.file.footer.metadata.file_metadata().clone(),
                vec![group.metadata().clone()],
            );
            let mut reader =
                ParquetMetaDataReader::new_with_metadata(footer).with_page_index_policy(PageIndexPolicy::Optional);
            reader.read_page_indexes(&**self.group.blob()?).ok()?;
            reader.finish().ok()
        };
        indexed.get_or_init(read).as_ref()
    }
}

impl Statistics for PageStatistics<'_> {
    fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        let Target { leaf, has_arrays, .. } = self.group.resolve(path).filter(|target| target.sides.is_empty())?;
        let (node, meaning) = leaf?;
        let leaf = node.leaves.start;
        let footer = self.group.group.chunk(leaf).column_index_offset().and_then(|_| self.indexed())?;
        let index = footer.column_index()?.first()?.get(leaf)?;
        let locations = footer.offset_index()?.first()?.get(leaf)?.page_locations();
        let pages_before = |row: usize| locations.partition_point(|page| (page.first_row_index as usize) < row);
        if matches!(index, ColumnIndex::NONE) || index.num_pages() != locations.len() as u64 {
            return None;
        }
        let mut bounds = Bounds { has_gaps: has_arrays, ..Bounds::empty(has_arrays) };
        for page in pages_before(self.rows.start + 1).checked_sub(1)?..pages_before(self.rows.end) {
            bounds.has_gaps |= index.null_count(page) != Some(0);
            if !index.is_null_page(page) {
                bounds.include(self.group.range(leaf, meaning, page_bounds(index, page)?)?);
            }
        }
        Some(bounds)
    }
}

fn page_bounds(index: &ColumnIndex, page: usize) -> Option<[&[u8]; 2]> {
    macro_rules! bounds {
        ($index:expr) => {
            Some([$index.min_value(page)?.as_bytes(), $index.max_value(page)?.as_bytes()])
        };
    }
    match index {
        ColumnIndex::BOOLEAN(index) => bounds!(index),
        ColumnIndex::INT32(index) => bounds!(index),
        ColumnIndex::INT64(index) => bounds!(index),
        ColumnIndex::FLOAT(index) => bounds!(index),
        ColumnIndex::DOUBLE(index) => bounds!(index),
        ColumnIndex::BYTE_ARRAY(index) | ColumnIndex::FIXED_LEN_BYTE_ARRAY(index) => bounds!(index),
        ColumnIndex::NONE | ColumnIndex::INT96(_) => None,
    }
}
