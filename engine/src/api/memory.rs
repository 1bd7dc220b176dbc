//! Sources that a program holds in memory.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aggrow_document::{Column, Document, Need, Result, code, ensure};
use aggrow_storage::{BatchReader, ReadOptions, Supply};
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use serde::Serialize;

use super::values::serialize;
use crate::Source;

/// A block is one thread's work at a time.
const DOCUMENTS_PER_BLOCK: usize = 1 << 13;
const ROWS_PER_BLOCK: usize = 1 << 16;

impl Source {
    /// A copy of [`bson::Document`]s, or of anything else that serializes as documents.
    pub fn documents(documents: impl IntoIterator<Item: Serialize>) -> Result<Self> {
        Ok(Self::bson(&serialize(documents)?.iter().map(|bytes| Document::new(bytes)).collect::<Vec<_>>()))
    }

    /// A copy of documents that are BSON already.
    pub fn bson(documents: &[Document]) -> Self {
        let block = |block: &[Document]| Column::bson(block.iter().map(|document| document.as_bytes()).collect());
        Self::Supplied(Arc::new(Documents(documents.chunks(DOCUMENTS_PER_BLOCK).map(block).collect())))
    }

    /// Record batches, which are read in place as an Arrow file's would be.
    pub fn record_batches(
        schema: &Schema,
        batches: impl IntoIterator<Item = RecordBatch>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut blocks = Vec::new();
        for (index, batch) in batches.into_iter().enumerate() {
            let is_alike = batch.schema_ref().fields() == schema.fields();
            ensure!(is_alike, code::TYPE_MISMATCH, "record batch {index} has other fields than the schema");
            let block = |start: usize| batch.slice(start, ROWS_PER_BLOCK.min(batch.num_rows() - start));
            blocks.extend((0..batch.num_rows()).step_by(ROWS_PER_BLOCK).map(block));
        }
        Ok(Self::Supplied(Arc::new(RecordBatches { reader: BatchReader::new(schema, options)?, blocks })))
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        Self::Path(path)
    }
}

impl From<&Path> for Source {
    fn from(path: &Path) -> Self {
        Self::Path(path.into())
    }
}

impl From<&str> for Source {
    fn from(path: &str) -> Self {
        Self::Path(path.into())
    }
}

struct Documents(Vec<Column>);

impl Supply for Documents {
    fn block_count(&self) -> usize {
        self.0.len()
    }

    fn block(&self, index: usize, _: &Need) -> Result<Column> {
        Ok(self.0[index].clone())
    }
}

impl fmt::Debug for Documents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} documents", self.0.iter().map(Column::len).sum::<usize>())
    }
}

struct RecordBatches {
    reader: BatchReader,
    blocks: Vec<RecordBatch>,
}

impl Supply for RecordBatches {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn block(&self, index: usize, need: &Need) -> Result<Column> {
        self.reader.read(&self.blocks[index], need)
    }
}

impl fmt::Debug for RecordBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows", self.blocks.iter().map(RecordBatch::num_rows).sum::<usize>())
    }
}
