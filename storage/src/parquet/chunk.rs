//! The pages of a column chunk, one after another.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, Mutex};

use aggrow_document::Result;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::body::Body;
use super::claims::{PlainPage, check_page, plain_page};
use super::snappy::{READ_BYTES, Stored};
use crate::blob::Blob;
use crate::{corrupt, lock};

/// A page and its body. The page keeps no bytes but, in the second version, its levels.
pub type Opened = (Page, Body);

pub trait Pages {
    fn peek(&mut self) -> Result<Option<PageMetadata>>;
    fn skip(&mut self) -> Result<()>;
    /// Opens the page that was peeked at.
    fn open(&mut self) -> Result<Opened>;
}

pub struct Chunk {
    pages: SerializedPageReader<Watched>,
    file: Watched,
    /// Whether the pages come as they are stored, for us to decompress.
    is_snappy: bool,
}

pub fn ended() -> aggrow_document::Error {
    corrupt("a column has fewer rows than its row group")
}

impl Chunk {
    pub fn new(blob: &Arc<Blob>, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let is_snappy = chunk.compression() == Compression::SNAPPY;
        let as_stored =
            is_snappy.then(|| chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build());
        let as_stored = as_stored.transpose().map_err(corrupt)?;
        let file = Watched { blob: blob.clone(), latest: Arc::default() };
        let pages = SerializedPageReader::new(file.clone().into(), as_stored.as_ref().unwrap_or(chunk), rows, None);
        Ok(Self { pages: pages.map_err(corrupt)?, file, is_snappy })
    }
}

impl Pages for Chunk {
    fn peek(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page().map_err(corrupt)
    }

    fn skip(&mut self) -> Result<()> {
        self.pages.skip_next_page().map_err(corrupt)
    }

    fn open(&mut self) -> Result<Opened> {
        let latest = lock(&self.file.latest).take();
        if let Some((at, page)) = latest.filter(|(_, page)| self.is_snappy && page.stored_bytes > READ_BYTES) {
            self.skip()?;
            let start = at + page.header_bytes;
            let body = Body::of_snappy(Stored::new((*self.file.blob).clone(), start..start + page.stored_bytes))?;
            let page = Page::DataPage {
                buf: Bytes::new(),
                num_values: page.values,
                encoding: Encoding::PLAIN,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            return Ok((page, body));
        }
        let mut page = self.pages.get_next_page().map_err(corrupt)?.ok_or_else(ended)?;
        let (bytes, level_bytes, is_compressed) = match &mut page {
            Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, is_compressed, .. } => {
                (buf, *rep_levels_byte_len as usize + *def_levels_byte_len as usize, *is_compressed)
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0, true),
        };
        let mut stored = Body::from(std::mem::take(bytes));
        *bytes = Bytes::copy_from_slice(&stored.take(level_bytes)?);
        Ok((page, Body::new(stored.into_rest()?, self.is_snappy && is_compressed)?))
    }
}

/// A file as the page reader sees it.
#[derive(Clone)]
struct Watched {
    blob: Arc<Blob>,
    /// The last header that was read and its place, if the page could be read a piece at a time.
    latest: Arc<Mutex<Option<(u64, PlainPage)>>>,
}

/// Only headers are read as streams, but the page reader also opens streams that it never reads.
struct Header {
    bytes: <Blob as ChunkReader>::T,
    at: u64,
    /// It is taken when the header is checked.
    file: Option<Watched>,
}

impl Length for Watched {
    fn len(&self) -> u64 {
        self.blob.size()
    }
}

impl ChunkReader for Watched {
    type T = Header;

    fn get_read(&self, at: u64) -> Result<Header, ParquetError> {
        Ok(Header { bytes: self.blob.get_read(at)?, at, file: Some(self.clone()) })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.blob.get_bytes(start, length)
    }
}

impl Read for Header {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(file) = self.file.take() {
            let header = self.bytes.fill_buf()?;
            check_page(header).map_err(io::Error::other)?;
            *lock(&file.latest) = plain_page(header).map(|page| (self.at, page));
        }
        self.bytes.read(buffer)
    }
}
