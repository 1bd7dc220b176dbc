//! The formats that are read from front to back, in blocks that threads then decode side by side.

pub mod archive;
mod bson;
mod chunks;
pub(crate) mod claims;
mod csv;
mod ipc;
mod json;

use std::io::{Cursor, Read};

use aggrow_document::{Column, Need, Result};
use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;
pub use ipc::file_blocks as arrow_file_blocks;

use crate::ReadOptions;
use crate::medium::Input;

/// Gives at least the needed parts of a block's documents.
pub type Decode = Box<dyn FnOnce(&Need) -> Result<Column> + Send>;
pub type Blocks = Box<dyn Iterator<Item = Result<Decode>> + Send>;

const SIGNATURE_BYTES: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    ArrowFile,
    ArrowStream,
    Archive,
    Bson,
    Csv,
    Json,
}

/// A stream with any gzip undone, and what its first bytes show it to be.
pub struct Recognized {
    pub input: Input,
    pub format: Format,
    pub is_gzip: bool,
}

/// The first bytes, and the whole input still.
fn peek(mut input: Input, count: u64) -> Result<(Vec<u8>, Input)> {
    let mut start = Vec::new();
    input.by_ref().take(count).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// The name decides only what content cannot: that text is CSV, and what a damaged file was meant to be.
pub fn recognize(input: Input, name: &str, options: &ReadOptions) -> Result<Recognized> {
    let (mut start, mut input) = peek(input, SIGNATURE_BYTES)?;
    let name = name.to_lowercase();
    // The size of a BSON document can look like any signature.
    let is_named_bson = name.ends_with(".bson") && bson::could_start(&start);
    let is_gzip = start.starts_with(&[0x1f, 0x8b, 8]) && !is_named_bson;
    if is_gzip {
        (start, input) = peek(Box::new(MultiGzDecoder::new(input)), SIGNATURE_BYTES)?;
    }
    let format = match (&start[..], name.trim_end_matches(".gz").rsplit_once('.').map(|(_, extension)| extension)) {
        ([b'P', b'A', b'R', b'1' | b'E', ..], _) | (_, Some("parquet" | "pq")) => Format::Parquet,
        ([b'A', b'R', b'R', b'O', b'W', b'1', ..], _) => Format::ArrowFile,
        ([0xff, 0xff, 0xff, 0xff, ..], _) => Format::ArrowStream,
        (start, _) if start.starts_with(&archive::MAGIC) => Format::Archive,
        (start, Some("bson")) if !start.starts_with(b"{") || bson::could_start(start) => Format::Bson,
        (start, _) if bson::could_start(start) && !start.starts_with(&[0xff, 0xfe]) => Format::Bson,
        (_, Some("csv" | "tsv")) => Format::Csv,
        (_, Some("arrow" | "feather" | "ipc")) => Format::ArrowFile,
        _ if options.is_csv => Format::Csv,
        _ => Format::Json,
    };
    Ok(Recognized { input, format, is_gzip })
}

impl Recognized {
    pub fn blocks(self, options: &ReadOptions) -> Result<Blocks> {
        Ok(match self.format {
            Format::Parquet | Format::ArrowFile => unreachable!("a file with a footer is not read as a stream"),
            Format::ArrowStream => ipc::stream_blocks(self.input, options)?,
            Format::Archive => archive::Archive::open(self.input)?.blocks()?,
            Format::Bson => Box::new(bson::blocks(self.input)),
            Format::Csv => csv::blocks(Box::new(DecodeReaderBytes::new(self.input)), options)?,
            Format::Json => Box::new(json::blocks(Box::new(DecodeReaderBytes::new(self.input)))),
        })
    }
}
