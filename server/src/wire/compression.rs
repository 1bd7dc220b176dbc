//! The compressors of OP_COMPRESSED.

use std::io::{self, Read};

use aggrow::{Result, error};
use flate2::Compression;
use flate2::bufread::{ZlibDecoder, ZlibEncoder};

use crate::errors::PROTOCOL_ERROR;

/// Numbered as on the wire.
#[derive(Clone, Copy, Debug)]
pub enum Compressor {
    None = 0,
    Snappy = 1,
    Zlib = 2,
    Zstd = 3,
}

impl Compressor {
    /// Those that a handshake may ask for.
    pub const NAMES: [&str; 3] = ["snappy", "zlib", "zstd"];

    pub fn numbered(number: u8) -> Result<Self> {
        let known = [Self::None, Self::Snappy, Self::Zlib, Self::Zstd].get(usize::from(number)).copied();
        known.ok_or_else(|| error!(PROTOCOL_ERROR, "the compressor {number} is unknown"))
    }

    pub fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::None => Ok(plain.into()),
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(plain)?),
            Self::Zlib => read_all(ZlibEncoder::new(plain, Compression::fast())),
            Self::Zstd => zstd::bulk::compress(plain, 1),
        }
    }

    /// Never makes much more than the `size` that the bytes are said to have.
    pub fn decompress(self, packed: &[u8], size: usize) -> Result<Vec<u8>> {
        let plain = match self {
            Self::None => Some(packed.into()),
            Self::Snappy => (snap::raw::decompress_len(packed) == Ok(size))
                .then(|| snap::raw::Decoder::new().decompress_vec(packed).ok())
                .flatten(),
            Self::Zlib => read_all(ZlibDecoder::new(packed).take(size as u64 + 1)).ok(),
            Self::Zstd => zstd::bulk::decompress(packed, size).ok(),
        };
        plain
            .filter(|plain| plain.len() == size)
            .ok_or_else(|| error!(PROTOCOL_ERROR, "a compressed message is damaged"))
    }
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}
