//! Parquet files, read at page level. The `parquet` crate supplies footers, pages, most codecs and uncommon encodings.

mod annotation;
mod body;
mod chunk;
mod claims;
mod cursor;
mod footer;
mod hybrid;
mod kept;
mod levels;
mod page;
mod plain;
mod reader;
mod schema;
mod seal;
mod snappy;
mod statistics;
mod transcode;
mod unpack;
mod writer;

use std::ops::Range;
use std::sync::Arc;

use aggrow_document::{Bounds, Name, Need, Result, Statistics, Value, code, ensure};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
pub use reader::Reader;
pub use statistics::GroupStatistics;
pub use writer::{write, write_with_bloom_filters};

use self::chunk::{Chunk, Pages};
use self::cursor::Cursor;
use self::footer::Footer;
use self::kept::Kept;
use crate::amendments::Amendments;
use crate::blob::{Blob, HEADER_BYTES};
use crate::medium::Medium;
use crate::store::Stamp;
use crate::tree::{Form, Node};
use crate::{Cache, ReadOptions};

/// A file's footer. The file itself is opened for each row group, so a collection may have any number of them.
pub struct ParquetFile {
    pub name: Arc<str>,
    medium: Medium,
    stamp: Option<Stamp>,
    pub amendments: Amendments,
    footer: Arc<Footer>,
    root: Node,
    /// Where its pages may be kept, and a name for its present contents.
    keeper: Option<(Arc<Cache>, String)>,
}

/// Some or all of the rows of a row group.
#[derive(Clone)]
pub struct RowGroup {
    pub(crate) file: Arc<ParquetFile>,
    index: usize,
    /// The position of the row group in its file. Only our own files, which are small, need it exact.
    start: u32,
    pub(crate) rows: Range<usize>,
}

impl ParquetFile {
    pub fn open(name: Arc<str>, medium: Medium, mut amendments: Amendments, options: &ReadOptions) -> Result<Self> {
        let blob = medium.blob()?;
        let footer = Footer::of(&blob, options.cache.as_deref())?;
        let root = schema::tree(&footer.metadata, options)?;
        if let Form::Struct(members) = &root.form {
            amendments.fields.retain(|(name, _)| members.field(name).is_none());
        }
        let cache = options.cache.clone().filter(|cache| cache.keeps_pages());
        let keeper = cache.and_then(|cache| Some((cache, blob.lasting_name()?)));
        Ok(Self { name, medium, stamp: blob.stamp, amendments, footer, root, keeper })
    }

    fn blob(&self) -> Result<Arc<Blob>> {
        let blob = self.medium.blob()?;
        ensure!(blob.stamp == self.stamp, code::FILE_STREAM_FAILED, "the file changed while it was being read");
        Ok(Arc::new(match &self.footer.seal {
            Some(seal) => seal.guard(blob),
            None => blob,
        }))
    }

    pub fn rows(&self) -> usize {
        self.footer.metadata.row_groups().iter().map(|group| group.num_rows() as usize).sum()
    }

    pub fn root(&self) -> &Node {
        &self.root
    }

    pub fn row_groups(self: &Arc<Self>) -> impl Iterator<Item = RowGroup> + use<> {
        let (file, mut end) = (self.clone(), 0u32);
        let group = move |index| {
            let rows = file.footer.metadata.row_group(index).num_rows() as u32;
            let start = if end.checked_add(rows).is_some() { end } else { 0 };
            end = start + rows;
            RowGroup { rows: 0..rows as usize, file: file.clone(), index, start }
        };
        (0..self.footer.metadata.num_row_groups()).map(group).filter(|group| !group.rows.is_empty())
    }

    /// The row groups, cut to some of the file's rows.
    pub fn row_groups_within(self: &Arc<Self>, rows: Range<usize>) -> impl Iterator<Item = RowGroup> + use<> {
        let cut = move |before: &mut usize, group: RowGroup| {
            let [start, end] = [rows.start, rows.end].map(|row| row.saturating_sub(*before).min(group.rows.end));
            *before += group.rows.end;
            Some(RowGroup { rows: start..end, ..group })
        };
        self.row_groups().scan(0, cut).filter(|group| !group.rows.is_empty())
    }
}

impl RowGroup {
    pub(crate) fn position(&self, row: usize) -> u32 {
        self.start + row as u32
    }

    pub(crate) fn row(&self, position: u32) -> usize {
        (position - self.start) as usize
    }

    fn metadata(&self) -> &RowGroupMetaData {
        self.file.footer.metadata.row_group(self.index)
    }

    fn chunk(&self, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata().column(leaf)
    }

    /// A column chunk, and the little that reading its last page's header may take in beyond it.
    fn byte_range(&self, leaf: usize) -> Range<u64> {
        let (start, len) = self.chunk(leaf).byte_range();
        start..start.saturating_add(len + HEADER_BYTES as u64)
    }

    fn is_all_null(&self, leaf: &Node) -> bool {
        let chunk = self.chunk(leaf.leaves.start);
        chunk.statistics().is_some_and(|stored| stored.null_count_opt() == Some(chunk.num_values() as u64))
    }

    fn needed_leaves(&self, need: &Need) -> Vec<usize> {
        let mut leaves = Vec::new();
        self.file.root.needed_leaves(need, &mut leaves);
        leaves
    }

    fn cursor(&self, blob: &Arc<Blob>, node: &Node) -> Result<Cursor> {
        let Form::Leaf(meaning) = node.form else { unreachable!("only a leaf has a column chunk") };
        let (leaf, rows) = (node.leaves.start, self.metadata().num_rows() as usize);
        let stored = || {
            blob.prefetch([self.byte_range(leaf)])?;
            Chunk::new(blob, self.chunk(leaf), rows)
        };
        let pages: Box<dyn Pages> = match self.kept(leaf, stored) {
            Some(kept) => Box::new(kept.pages()),
            None => Box::new(stored()?),
        };
        Ok(Cursor::new(pages, self.chunk(leaf).column_descr_ptr(), rows, meaning))
    }

    /// A chunk that cannot be kept is read as usual, and fails only if a damaged page is needed.
    fn kept(&self, leaf: usize, stored: impl Fn() -> Result<Chunk>) -> Option<Arc<Kept>> {
        let (cache, file) = self.file.keeper.as_ref()?;
        let (name, size) = (format!("{file} {} {leaf}", self.index), self.chunk(leaf).uncompressed_size() as usize);
        cache.get(name.clone()).or_else(|| {
            // Pages leave room for what is dearer to make again.
            cache.wants(&name, size, 2).then(|| cache.get_or_make(name, || Kept::read(stored()?, size)).ok())?
        })
    }

    /// The range of the values at a path, across all of their types, if the footer shows it.
    pub fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        let mut bounds = GroupStatistics::new(self).bounds(path)?;
        for (values, rest) in std::mem::take(&mut bounds.exceptions) {
            bounds.has_gaps = true;
            for value in values.values().iter() {
                match value {
                    Value::Document(_) | Value::Array(_) | Value::MinKey | Value::Undefined => return None,
                    _ if rest.is_empty() => bounds.include((value.into(), value.into())),
                    _ => {}
                }
            }
        }
        Some(bounds)
    }

    pub(crate) fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader::new(self, self.file.blob()?))
    }

    pub(crate) fn leaf_name(&self, leaf: usize) -> String {
        self.chunk(leaf).column_path().string()
    }

    /// About how many bytes the `need`ed parts of a row take once they are decoded.
    pub(crate) fn row_size(&self, need: &Need) -> usize {
        let size = |chunk: &ColumnChunkMetaData| chunk.uncompressed_size().max(chunk.num_values().saturating_mul(8));
        let total =
            self.needed_leaves(need).into_iter().fold(0i64, |total, leaf| total.saturating_add(size(self.chunk(leaf))));
        (total / self.metadata().num_rows()).max(0) as usize
    }

    /// Cuts the rows into parts of at most `rows`.
    pub(crate) fn split(self, rows: usize) -> impl Iterator<Item = Self> {
        self.rows
            .clone()
            .step_by(rows)
            .map(move |start| Self { rows: start..self.rows.end.min(start + rows), ..self.clone() })
    }
}
