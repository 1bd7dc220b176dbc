//! BSON documents end to end, as mongodump writes them.

use std::io::Read;

use aggrow_document::column::Spans;
use aggrow_document::{Column, Document, Error, Result, code, ensure, error};
use arrow_buffer::Buffer;

use super::Decode;
use super::chunks::{Chunk, Chunks};

/// MongoDB lets its own documents, such as those of the oplog, pass the limit by this much.
const HEADROOM: usize = 16 << 10;

/// Text has no byte as low as the last of a document's size.
pub fn could_start(bytes: &[u8]) -> bool {
    bytes.first_chunk().is_some_and(|prefix| size(*prefix).is_ok())
}

pub fn size(prefix: [u8; 4]) -> Result<usize> {
    let size = u32::from_le_bytes(prefix) as usize;
    let is_possible = (Document::EMPTY.as_bytes().len()..=Document::MAX_BYTES + HEADROOM).contains(&size);
    ensure!(is_possible, code::INVALID_BSON, "invalid BSON: a document claims to be {size} bytes long");
    Ok(size)
}

pub fn at_offset(error: Error, offset: u64) -> Error {
    error.within(format_args!("offset {offset}"))
}

pub fn blocks(input: Box<dyn Read + Send>) -> impl Iterator<Item = Result<Decode>> + Send {
    let mut next_offset = 0;
    Chunks::new(input, last_boundary).map(move |chunk| {
        let Chunk { bytes, .. } = chunk?;
        let offset = next_offset;
        next_offset += bytes.len() as u64;
        Ok(Box::new(move |_: &_| decode(Buffer::from_vec(bytes), offset)) as Decode)
    })
}

/// A size that cannot be right ends the chunk, for the decoder to report.
fn last_boundary(bytes: &[u8]) -> Option<usize> {
    let mut end = 0;
    while let Some(prefix) = bytes[end..].first_chunk() {
        match size(*prefix) {
            Ok(size) if end + size <= bytes.len() => end += size,
            Ok(_) => break,
            Err(_) => return Some(bytes.len()),
        }
    }
    (end > 0).then_some(end)
}

/// Checks the documents, which start at `offset` in their file.
pub fn decode(bytes: Buffer, offset: u64) -> Result<Column> {
    let (mut offsets, mut at) = (vec![0], 0);
    while at < bytes.len() {
        let cut_short = || error!(code::INVALID_BSON, "the file ends in the middle of a document");
        let check = |rest: &[u8]| {
            let size = size(*rest.first_chunk().ok_or_else(cut_short)?)?;
            Document::parse(rest.get(..size).ok_or_else(cut_short)?).map(|_| size)
        };
        at += check(&bytes[at..]).map_err(|error| at_offset(error, offset + at as u64))?;
        offsets.push(at as u64);
    }
    Ok(Column::bson(Spans::contiguous(offsets.into(), bytes)))
}
