//! Parquet files, read at page level. The `parquet` crate supplies footers, pages, codecs and uncommon encodings.

mod annotation;
mod cursor;
mod hybrid;
mod levels;
mod page;
mod plain;
mod reader;
mod schema;
mod statistics;
mod transcode;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use aggrow_document::{Bounds, Name, Need, Result, Shape, Statistics};
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};
pub use reader::Reader;
pub use statistics::GroupStatistics;

use self::cursor::Cursor;
use self::schema::{Form, Node};
use crate::blob::Blob;
use crate::{ReadOptions, corrupt};

pub const MAGIC: &[u8] = b"PAR1";

/// A file's footer. The file itself is opened for each row group, so a collection may have any number of them.
pub struct ParquetFile {
    pub path: PathBuf,
    footer: ParquetMetaData,
    root: Node,
}

/// Some or all of the rows of a row group.
#[derive(Clone)]
pub struct RowGroup {
    pub(crate) file: Arc<ParquetFile>,
    index: usize,
    pub(crate) rows: Range<usize>,
}

impl ParquetFile {
    pub fn open(path: PathBuf, blob: &Blob, options: &ReadOptions) -> Result<Self> {
        let decoding = ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let footer = ParquetMetaDataReader::new().with_metadata_options(Some(decoding)).parse_and_finish(blob);
        let footer = footer.map_err(|error| corrupt(format_args!("this is not a whole Parquet file ({error})")))?;
        if footer.row_groups().iter().any(|group| !(0..=i64::from(u32::MAX)).contains(&group.num_rows())) {
            return Err(corrupt("a row group claims an impossible number of rows"));
        }
        Ok(Self { path, root: Node::root(footer.file_metadata().schema_descr(), options)?, footer })
    }

    fn blob(&self) -> Result<Arc<Blob>> {
        Ok(Arc::new(Blob::open(&self.path)?))
    }

    pub fn row_groups(self: &Arc<Self>) -> impl Iterator<Item = RowGroup> + use<> {
        let file = self.clone();
        let group = move |index| RowGroup {
            rows: 0..file.footer.row_group(index).num_rows() as usize,
            file: file.clone(),
            index,
        };
        (0..self.footer.num_row_groups()).map(group).filter(|group| !group.rows.is_empty())
    }

    pub fn describe(&self, shape: &mut Shape) {
        self.root.describe(shape);
    }
}

impl RowGroup {
    fn metadata(&self) -> &RowGroupMetaData {
        self.file.footer.row_group(self.index)
    }

    fn chunk(&self, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata().column(leaf)
    }

    fn cursor(&self, blob: &Arc<Blob>, node: &Node) -> Result<Cursor> {
        let Form::Leaf(meaning) = node.form else { unreachable!("only a leaf has a column chunk") };
        Cursor::new(blob, self.chunk(node.leaves.start), self.metadata().num_rows() as usize, meaning)
    }

    /// The range of the values at a path, if the footer shows it.
    pub fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        GroupStatistics::new(self).bounds(path)
    }

    pub(crate) fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader::new(self, self.file.blob()?))
    }

    pub(crate) fn leaf_name(&self, leaf: usize) -> String {
        self.chunk(leaf).column_path().string()
    }

    /// About how many bytes the `need`ed parts of a row take once they are decoded.
    pub(crate) fn row_size(&self, need: &Need) -> usize {
        let mut leaves = Vec::new();
        self.file.root.needed_leaves(need, &mut leaves);
        let size = |chunk: &ColumnChunkMetaData| chunk.uncompressed_size().max(chunk.num_values().saturating_mul(8));
        let total = leaves.into_iter().fold(0i64, |total, leaf| total.saturating_add(size(self.chunk(leaf))));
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
