//! Arrow's IPC formats.

use std::io::BufReader;
use std::sync::Arc;

use aggrow_document::Result;
use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};

use super::{Blocks, Decode};
use crate::arrow::BatchReader;
use crate::blob::Blob;
use crate::medium::Input;
use crate::{ReadOptions, corrupt};

pub fn stream_blocks(input: Input, options: &ReadOptions) -> Result<Blocks> {
    blocks(StreamReader::try_new(BufReader::new(input), None).map_err(corrupt)?, options)
}

pub fn file_blocks(blob: Blob, options: &ReadOptions) -> Result<Blocks> {
    let reader = FileReader::try_new(blob.reader(0), None);
    blocks(reader.map_err(|error| corrupt(format_args!("this is not a whole Arrow file ({error})")))?, options)
}

fn blocks(batches: impl RecordBatchReader + Send + 'static, options: &ReadOptions) -> Result<Blocks> {
    let reader = Arc::new(BatchReader::new(&batches.schema(), options)?);
    Ok(Box::new(batches.map(move |batch| {
        let (reader, batch) = (reader.clone(), batch.map_err(corrupt)?);
        Ok(Box::new(move |need: &_| reader.read(&batch, need)) as Decode)
    })))
}
