//! Finds the command in a frame, and checks all of its BSON.

use std::ffi::CStr;

use aggrow::{Document, Result, Value, code, ensure, error, fail};

use super::{CHECKSUM_PRESENT, Frame, MORE_TO_COME, OP_QUERY, take, take_u32};
use crate::errors::{INVALID_LENGTH, PROTOCOL_ERROR};
use crate::request::MAX_WRITE_BATCH;

/// A command may hold one document of the largest size, and a little more.
const MAX_COMMAND_BYTES: usize = Document::MAX_BYTES + (16 << 10);
/// The flags that a receiver must understand.
const REQUIRED_FLAGS: u32 = 0xffff;
const MAX_SEQUENCES: usize = 2;

pub struct Message<'a> {
    pub command: Document<'a>,
    pub sequences: Vec<Sequence<'a>>,
    /// An OP_QUERY names its database outside the command.
    pub legacy_database: Option<&'a str>,
    pub is_awaited: bool,
}

/// The items of one of the command's arrays, sent after it.
pub struct Sequence<'a> {
    pub name: &'a str,
    pub documents: Vec<Document<'a>>,
}

impl Frame {
    pub fn parse(&self) -> Result<Message<'_>> {
        if self.header.opcode == OP_QUERY { self.parse_query() } else { self.parse_sections() }
    }

    fn parse_query(&self) -> Result<Message<'_>> {
        let rest = &mut &self.body[..];
        let (_flags, namespace, _skip_and_count) = (take_u32(rest)?, take_name(rest)?, take(rest, 8)?);
        let query = take_document(rest)?;
        let command = if let Value::Document(wrapped) = query.get("$query") { wrapped } else { query };
        let Some(database) = namespace.strip_suffix(".$cmd") else {
            fail!(352, "OP_QUERY serves only for the handshake; use a newer driver");
        };
        Ok(Message { command, sequences: Vec::new(), legacy_database: Some(database), is_awaited: true })
    }

    fn parse_sections(&self) -> Result<Message<'_>> {
        let rest = &mut &self.body[..];
        let flags = take_u32(rest)?;
        ensure!(flags & REQUIRED_FLAGS & !(CHECKSUM_PRESENT | MORE_TO_COME) == 0, PROTOCOL_ERROR, "unknown flags");
        if flags & CHECKSUM_PRESENT != 0 {
            let sections = take(rest, rest.len().saturating_sub(4))?;
            let covered = &self.body[..4 + sections.len()];
            let checksum = crc32c::crc32c_append(crc32c::crc32c(&self.header.to_bytes()), covered);
            ensure!(take_u32(rest)? == checksum, PROTOCOL_ERROR, "the message does not match its checksum");
            *rest = sections;
        }
        let (mut command, mut sequences) = (None, Vec::new());
        while let Some(kind) = rest.split_off_first() {
            match kind {
                0 if command.is_none() => command = Some(take_document(rest)?),
                1 if sequences.len() < MAX_SEQUENCES => sequences.push(take_sequence(rest)?),
                _ => fail!(PROTOCOL_ERROR, "a message has one command and at most {MAX_SEQUENCES} sequences"),
            }
        }
        let command = command.ok_or_else(|| error!(PROTOCOL_ERROR, "the message has no command"))?;
        for (position, Sequence { name, .. }) in sequences.iter().enumerate() {
            let is_repeated = sequences[..position].iter().any(|earlier| earlier.name == *name);
            ensure!(!is_repeated && command.get(name).is_missing(), 40413, "the option {name} is given twice");
        }
        Ok(Message { command, sequences, legacy_database: None, is_awaited: self.wants_reply() })
    }
}

fn take_name<'a>(bytes: &mut &'a [u8]) -> Result<&'a str> {
    let name = CStr::from_bytes_until_nul(bytes).ok().and_then(|name| name.to_str().ok());
    let name = name.ok_or_else(|| error!(PROTOCOL_ERROR, "a name is not UTF-8 that ends in a zero byte"))?;
    take(bytes, name.len() + 1).map(|_| name)
}

/// Takes something that starts with its own size.
fn take_sized<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let size = take_u32(&mut &**bytes)?;
    take(bytes, size as usize)
}

fn take_document<'a>(bytes: &mut &'a [u8]) -> Result<Document<'a>> {
    let document = take_sized(bytes)?;
    let size = document.len();
    ensure!(
        size <= MAX_COMMAND_BYTES,
        code::DOCUMENT_TOO_LARGE,
        "a document of {size} bytes is over the limit of 16 MiB"
    );
    Document::parse(document)
}

fn take_sequence<'a>(bytes: &mut &'a [u8]) -> Result<Sequence<'a>> {
    let rest = &mut take_sized(bytes)?;
    let (_size, name) = (take_u32(rest)?, take_name(rest)?);
    let documents = std::iter::from_fn(|| (!rest.is_empty()).then(|| take_document(rest)));
    let documents = documents.take(MAX_WRITE_BATCH).collect::<Result<_>>()?;
    ensure!(rest.is_empty(), INVALID_LENGTH, "{name} holds over {MAX_WRITE_BATCH} documents");
    Ok(Sequence { name, documents })
}
