//! Record batches as documents.

mod leaves;
mod schema;

use aggrow_document::{Column, Need, Result};
use arrow_array::RecordBatch;
use arrow_schema::Schema;

pub use schema::{BINARY_EXTENSION, hints};

use crate::tree::{Assembler, Dialect, Node};
use crate::{ReadOptions, shred};

/// Reads the batches of one schema.
pub struct BatchReader(Node);

impl BatchReader {
    pub fn new(schema: &Schema, options: &ReadOptions) -> Result<Self> {
        let dialect = Dialect::new(schema.metadata().get(shred::KEY).map(String::as_str), true)?;
        schema::tree(schema)?.interpreted(dialect, options).map(Self)
    }

    /// The `need`ed parts of the batch's documents.
    pub fn read(&self, batch: &RecordBatch, need: &Need) -> Result<Column> {
        Assembler::default().documents(&mut leaves::Arrays::new(batch)?, &self.0, need, batch.num_rows())
    }
}
