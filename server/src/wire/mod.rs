//! MongoDB's wire protocol: the frames on a connection, and the command in each.

mod compression;
mod message;

use std::io::{self, BufRead, ErrorKind, IoSlice, Read, Write};

use aggrow::{Document, Result, ensure};

pub use self::compression::Compressor;
pub use self::message::{Message, Sequence};
use crate::errors::PROTOCOL_ERROR;

pub const MAX_MESSAGE_BYTES: usize = 48_000_000;
const HEADER_BYTES: usize = 16;

const OP_REPLY: u32 = 1;
const OP_QUERY: u32 = 2004;
const OP_COMPRESSED: u32 = 2012;
const OP_MSG: u32 = 2013;

const CHECKSUM_PRESENT: u32 = 1;
const MORE_TO_COME: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub body_bytes: usize,
    request: u32,
    response_to: u32,
    opcode: u32,
}

/// A message that has been read and decompressed, but not yet checked.
pub struct Frame {
    header: Header,
    body: Vec<u8>,
    /// A reply is compressed as its request was.
    compressor: Option<Compressor>,
}

/// Takes a little-endian number off the front.
fn take_u32(bytes: &mut &[u8]) -> Result<u32> {
    let number = take(bytes, 4)?;
    Ok(u32::from_le_bytes([number[0], number[1], number[2], number[3]]))
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).ok_or_else(|| aggrow::error!(PROTOCOL_ERROR, "the message is cut short"))
}

impl Header {
    /// `None` if the client has closed the connection.
    pub fn read(stream: &mut impl BufRead) -> Result<Option<Self>> {
        let mut bytes = [0; HEADER_BYTES];
        match stream.read_exact(&mut bytes) {
            Err(cause) if matches!(cause.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => {
                return Ok(None);
            }
            read => read?,
        }
        let rest = &mut &bytes[..];
        let (size, request, response_to) = (take_u32(rest)? as usize, take_u32(rest)?, take_u32(rest)?);
        let opcode = take_u32(rest)?;
        ensure!(
            matches!(opcode, OP_QUERY | OP_COMPRESSED | OP_MSG),
            PROTOCOL_ERROR,
            "the client does not speak MongoDB's protocol, or expects TLS where there is none"
        );
        ensure!(
            (HEADER_BYTES..=MAX_MESSAGE_BYTES).contains(&size),
            PROTOCOL_ERROR,
            "a message has {HEADER_BYTES} to {MAX_MESSAGE_BYTES} bytes, not {size}"
        );
        Ok(Some(Self { body_bytes: size - HEADER_BYTES, request, response_to, opcode }))
    }

    fn to_bytes(self) -> [u8; HEADER_BYTES] {
        let fields = [(self.body_bytes + HEADER_BYTES) as u32, self.request, self.response_to, self.opcode];
        std::array::from_fn(|at| fields[at / 4].to_le_bytes()[at % 4])
    }

    /// The opcode of a reply, and what stands between its header and its document.
    fn reply_form(self) -> (u32, &'static [u8]) {
        match self.opcode {
            // Flags, a cursor and a starting point, all zero, and then the count of one document.
            OP_QUERY => (OP_REPLY, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0]),
            _ => (OP_MSG, &[0; 5]),
        }
    }

    pub fn reply(self, stream: &mut impl Write, document: Document) -> io::Result<()> {
        let (opcode, prefix) = self.reply_form();
        self.send(stream, opcode, prefix, document.as_bytes())
    }

    /// Writes the parts with one system call, and without joining them.
    fn send(self, stream: &mut impl Write, opcode: u32, prefix: &[u8], rest: &[u8]) -> io::Result<()> {
        let body_bytes = prefix.len() + rest.len();
        let header = Self { body_bytes, request: self.request, response_to: self.request, opcode }.to_bytes();
        let mut parts = &mut [&header, prefix, rest].map(IoSlice::new)[..];
        while !parts.is_empty() {
            match stream.write_vectored(parts) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        stream.flush()
    }
}

impl Frame {
    /// Reads what follows a header. Decompressed, it may have `limit` bytes.
    pub fn read(header: Header, stream: &mut impl Read, limit: usize) -> Result<Self> {
        let mut body = Vec::with_capacity(header.body_bytes);
        stream.take(header.body_bytes as u64).read_to_end(&mut body)?;
        ensure!(body.len() == header.body_bytes, PROTOCOL_ERROR, "the connection ended within a message");
        if header.opcode != OP_COMPRESSED {
            return Ok(Self { header, body, compressor: None });
        }
        let rest = &mut &body[..];
        let (opcode, body_bytes) = (take_u32(rest)?, take_u32(rest)? as usize);
        let compressor = Compressor::numbered(take(rest, 1)?[0])?;
        ensure!(matches!(opcode, OP_QUERY | OP_MSG), PROTOCOL_ERROR, "the compressed opcode {opcode} is unknown");
        ensure!(body_bytes <= limit, PROTOCOL_ERROR, "a compressed message holds over {limit} bytes");
        let body = compressor.decompress(rest, body_bytes)?;
        Ok(Self { header: Header { body_bytes, opcode, ..header }, body, compressor: Some(compressor) })
    }

    pub fn wants_reply(&self) -> bool {
        self.header.opcode == OP_QUERY || take_u32(&mut &self.body[..]).unwrap_or(0) & MORE_TO_COME == 0
    }

    pub fn reply(&self, stream: &mut impl Write, document: Document) -> io::Result<()> {
        let Some(compressor) = self.compressor else { return self.header.reply(stream, document) };
        let (opcode, prefix) = self.header.reply_form();
        let plain = [prefix, document.as_bytes()].concat();
        let prefix = [&opcode.to_le_bytes()[..], &(plain.len() as u32).to_le_bytes(), &[compressor as u8]].concat();
        self.header.send(stream, OP_COMPRESSED, &prefix, &compressor.compress(&plain)?)
    }
}
