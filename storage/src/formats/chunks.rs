//! Cuts a stream of bytes into chunks that each hold whole records.

use std::io::Read;

use aggrow_document::{Result, code, ensure};

pub const CHUNK_BYTES: usize = 1 << 20;
/// Text may take several times the 16 MiB that a document has as BSON.
const MAX_RECORD_BYTES: usize = 128 << 20;

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

pub struct Chunks<F> {
    /// `None` once it has ended or failed.
    input: Option<Box<dyn Read + Send>>,
    pending: Vec<u8>,
    /// Finds the end of the last whole record, in bytes that begin with a record.
    last_boundary: F,
}

impl<F: FnMut(&[u8]) -> Option<usize>> Chunks<F> {
    pub fn new(input: Box<dyn Read + Send>, last_boundary: F) -> Self {
        Self { input: Some(input), pending: Vec::new(), last_boundary }
    }

    fn read(&mut self, mut input: Box<dyn Read + Send>) -> Result<Chunk> {
        let mut bytes = std::mem::take(&mut self.pending);
        loop {
            // Doubling keeps the search for the end of a long record linear.
            let wanted = CHUNK_BYTES.max(bytes.len());
            bytes.reserve_exact(wanted);
            if input.by_ref().take(wanted as u64).read_to_end(&mut bytes)? < wanted {
                return Ok(Chunk { bytes, is_last: true });
            }
            if let Some(end) = (self.last_boundary)(&bytes) {
                (self.input, self.pending) = (Some(input), bytes.split_off(end));
                return Ok(Chunk { bytes, is_last: false });
            }
            ensure!(bytes.len() < MAX_RECORD_BYTES, code::DOCUMENT_TOO_LARGE, "a record does not end within 128 MiB");
        }
    }
}

impl<F: FnMut(&[u8]) -> Option<usize>> Iterator for Chunks<F> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        self.input.take().map(|input| self.read(input))
    }
}
