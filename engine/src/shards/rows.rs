//! Rows as they travel: a hash to deal them out by, the task that sent them, a key to order them by, and their values.

use std::sync::{Arc, LazyLock};

use aggrow_document::Column;
use aggrow_document::column::Spans;
use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{LargeBinaryArray, RecordBatch, UInt8Array, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::merge::Keyed;
use crate::run::{PARTITIONS, by_partition, concat, read_images};

pub const HASH: &str = "hash";

pub fn schema() -> SchemaRef {
    static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
        let columns = [
            (HASH, DataType::UInt8),
            ("sender", DataType::UInt32),
            ("key", DataType::LargeBinary),
            ("values", DataType::LargeBinary),
        ];
        Schema::new(columns.map(|(name, kind)| Field::new(name, kind, false)).to_vec()).into()
    });
    SCHEMA.clone()
}

/// The bytes that `write` appends for each row.
pub fn binaries(rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> LargeBinaryArray {
    let (mut bytes, mut offsets) = (Vec::new(), vec![0]);
    for row in 0..rows {
        write(row, &mut bytes);
        offsets.push(bytes.len() as i64);
    }
    LargeBinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), None)
}

pub fn word_keys(words: impl IntoIterator<Item = u64>) -> LargeBinaryArray {
    let mut keys = LargeBinaryBuilder::new();
    words.into_iter().for_each(|word| keys.append_value(word.to_be_bytes()));
    keys.finish()
}

pub fn spans(binaries: &LargeBinaryArray) -> Spans {
    Spans::contiguous(binaries.offsets().inner().inner().clone().into(), binaries.values().clone())
}

pub struct Outgoing {
    pub hashes: Vec<u8>,
    pub keys: LargeBinaryArray,
    values: LargeBinaryArray,
}

impl Outgoing {
    pub fn new(hashes: Vec<u8>, keys: LargeBinaryArray, columns: &[Column]) -> Self {
        let write = |row, out: &mut Vec<u8>| {
            for column in columns {
                let kind = out.len();
                out.push(0);
                out[kind] = column.encode_row(row, out) as u8;
            }
        };
        Self { values: binaries(hashes.len(), write), hashes, keys }
    }

    /// Partial states stay in columns. A row holds all those of one hash.
    pub fn of_states(hashes: &[u8], states: &[Column]) -> Self {
        let (rows, ranges) = by_partition(hashes, PARTITIONS);
        let write = |piece: usize, out: &mut Vec<u8>| {
            states.iter().for_each(|column| column.take(&rows[ranges[piece].1.clone()]).write_image(out));
        };
        let (keys, values) = (binaries(ranges.len(), |_, _| {}), binaries(ranges.len(), write));
        Self { hashes: ranges.iter().map(|(hash, _)| *hash as u8).collect(), keys, values }
    }

    pub fn into_batch(self, sender: usize) -> RecordBatch {
        let senders = UInt32Array::from_value(sender as u32, self.hashes.len());
        let (hashes, keys, values) = (UInt8Array::from(self.hashes), self.keys, self.values);
        RecordBatch::try_new(schema(), vec![Arc::new(hashes), Arc::new(senders), Arc::new(keys), Arc::new(values)])
            .expect("the columns are those of the schema")
    }
}

/// A batch, all of whose rows one task sent.
pub struct Received {
    pub sender: Option<u32>,
    keys: Spans,
    values: LargeBinaryArray,
}

impl Received {
    pub fn new(batch: &RecordBatch) -> Self {
        let sender = batch.column(1).as_primitive::<UInt32Type>().values().first().copied();
        Self { sender, keys: spans(batch.column(2).as_binary()), values: batch.column(3).as_binary().clone() }
    }

    fn bytes(&self) -> arrow_buffer::Buffer {
        let (offsets, rows) = (self.values.offsets(), self.keys.len());
        self.values.values().slice_with_length(offsets[0] as usize, (offsets[rows] - offsets[0]) as usize)
    }

    pub fn size(&self) -> usize {
        self.bytes().len() + self.keys.iter().map(<[u8]>::len).sum::<usize>()
    }

    pub fn states(&self) -> Vec<Column> {
        let bytes = spans(&self.values);
        let piece = |(&start, &end): (&u64, &u64)| {
            read_images(self.values.values().slice_with_length(start as usize, (end - start) as usize))
        };
        concat(std::iter::zip(bytes.bounds().0, bytes.bounds().1).map(piece).collect())
    }

    pub fn keyed(self) -> Keyed {
        let pairs = Column::deserialize(&mut self.bytes(), 2 * self.keys.len());
        let column = |first| pairs.take(&(first..pairs.len() as u32).step_by(2).collect::<Vec<_>>());
        Keyed { documents: column(0).with_holes(&column(1)), keys: self.keys }
    }
}
