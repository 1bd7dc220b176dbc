//! Arrow's IPC formats.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;

use aggrow_document::Result;
use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_ipc::{root_as_footer, root_as_message};

use super::claims::{check_count, check_inflation};
use super::{Blocks, Decode};
use crate::arrow::BatchReader;
use crate::blob::Blob;
use crate::medium::Input;
use crate::{ReadOptions, corrupt, guarded};

/// What stands before the length of a message, except in the oldest files.
const MARKER: [u8; 4] = [0xff; 4];
/// The footer's length and the magic number.
const END_BYTES: u64 = 10;

pub fn stream_blocks(input: Input, options: &ReadOptions) -> Result<Blocks> {
    let checked = Checked { input: BufReader::new(input), message: Cursor::default() };
    blocks(StreamReader::try_new(checked, None).map_err(corrupt)?, options)
}

pub fn file_blocks(blob: Blob, options: &ReadOptions) -> Result<Blocks> {
    let reader = check_file(&blob).and_then(|()| FileReader::try_new(blob.reader(0), None).map_err(corrupt));
    blocks(reader.map_err(|error| corrupt(format_args!("this is not a whole Arrow file ({error})")))?, options)
}

fn blocks(mut batches: impl RecordBatchReader + Send + 'static, options: &ReadOptions) -> Result<Blocks> {
    let reader = Arc::new(BatchReader::new(&batches.schema(), options)?);
    let next = move || guarded("a record batch", || batches.next().transpose().map_err(corrupt)).transpose();
    Ok(Box::new(std::iter::from_fn(next).map(move |batch| {
        let (reader, batch) = (reader.clone(), batch?);
        Ok(Box::new(move |need: &_| reader.read(&batch, need)) as Decode)
    })))
}

fn check_file(blob: &Blob) -> Result<()> {
    let end = blob.size().saturating_sub(END_BYTES);
    let len = read_footer_length(blob.read(end..end + END_BYTES)?[..].try_into().expect("that many were read"));
    let footer = blob.read(end.wrapping_sub(len.map_err(corrupt)? as u64)..end)?;
    let footer = root_as_footer(&footer).map_err(corrupt)?;
    for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
        let (start, body_len) = (block.offset() as u64, block.bodyLength() as u64);
        let body = start.saturating_add(block.metaDataLength() as u64);
        let header = blob.read(start..body)?;
        blob.read(body.saturating_add(body_len)..body.saturating_add(body_len))?;
        let header = header.strip_prefix(&MARKER).unwrap_or(&header).get(4..).unwrap_or_default();
        check_message(header, body_len, |at| blob.read(body + at..body + at + 8).ok()?.first_chunk().copied())?;
    }
    Ok(())
}

/// `word` gives eight bytes of the body.
fn check_message(header: &[u8], body_len: u64, word: impl Fn(u64) -> Option<[u8; 8]>) -> Result<()> {
    let message = root_as_message(header).map_err(corrupt)?;
    let Some(batch) = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data()) else {
        return Ok(());
    };
    let mut inflated = body_len;
    for buffer in batch.buffers().into_iter().flatten().filter(|buffer| buffer.length() > 0) {
        // A compressed buffer begins with its full length, or with -1 if it was left as it is.
        let at = Some(buffer.offset() as u64).filter(|&at| at < body_len && batch.compression().is_some());
        inflated = inflated.saturating_add(at.and_then(&word).map_or(0, |len| i64::from_le_bytes(len).max(0) as u64));
    }
    check_inflation(body_len, inflated)?;
    let lengths = batch.nodes().into_iter().flatten().map(|node| node.length()).chain([batch.length()]);
    lengths.into_iter().try_for_each(|len| check_count(inflated, len as u64))
}

/// A stream of which each message has arrived whole, and been checked, before any of it is handed on.
struct Checked {
    input: BufReader<Input>,
    message: Cursor<Vec<u8>>,
}

impl Checked {
    fn next_message(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut more = |bytes: &mut Vec<u8>, len: u64| {
            let read = self.input.by_ref().take(len).read_to_end(bytes)? as u64;
            if read < len && !bytes.is_empty() {
                Err(corrupt("the stream ends in the middle of a message"))
            } else {
                Ok(())
            }
        };
        more(&mut bytes, 4)?;
        if bytes == MARKER {
            more(&mut bytes, 4)?;
        }
        let (start, len) = (bytes.len(), bytes.last_chunk().map_or(0, |len| u32::from_le_bytes(*len)));
        if len > 0 {
            more(&mut bytes, len.into())?;
            let (body, body_len) =
                (bytes.len(), root_as_message(&bytes[start..]).map_err(corrupt)?.bodyLength() as u64);
            more(&mut bytes, body_len)?;
            check_message(&bytes[start..body], body_len, |at| bytes[body + at as usize..].first_chunk().copied())?;
        }
        Ok(bytes)
    }
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.message.position() == self.message.get_ref().len() as u64 {
            self.message = Cursor::new(self.next_message().map_err(io::Error::other)?);
        }
        self.message.read(buffer)
    }
}
