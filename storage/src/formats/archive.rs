//! The archives of `mongodump --archive`: a list of collections, and then their documents in interleaved runs.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::sync::Arc;

use aggrow_document::{Column, Document, Need, Result, Value, code, ensure, error, fail, text};
use arrow_buffer::Buffer;

use super::chunks::CHUNK_BYTES;
use super::{Blocks, Decode, bson};
use crate::Supply;
use crate::blob::Ranges;
use crate::medium::{Input, temporary_file};

pub const MAGIC: [u8; 4] = 0x8199_e26d_u32.to_le_bytes();
const TERMINATOR: [u8; 4] = [0xff; 4];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    pub database: String,
    pub collection: String,
}

pub struct Archive {
    input: BufReader<Input>,
    offset: u64,
    members: Vec<Member>,
    /// The member whose documents come next.
    current: Option<usize>,
}

struct Member {
    namespace: Namespace,
    checksum: crc64fast::Digest,
    has_ended: bool,
}

/// Consecutive documents of one collection.
struct Run {
    member: usize,
    offset: u64,
    bytes: Vec<u8>,
}

/// One collection of an archive that has been taken apart.
#[derive(Debug)]
pub struct Extract {
    copy: Arc<File>,
    /// Where each run is in the copy, and where it was in the archive.
    runs: Vec<(std::ops::Range<u64>, u64)>,
}

impl Namespace {
    fn of(header: Document) -> Self {
        let text = |name| header.get(name).as_str().unwrap_or_default().into();
        Self { database: text("db"), collection: text("collection") }
    }
}

impl Archive {
    pub fn open(input: Input) -> Result<Self> {
        let mut archive =
            Self { input: BufReader::with_capacity(CHUNK_BYTES, input), offset: 0, members: Vec::new(), current: None };
        let mut bytes = Vec::new();
        archive.read(MAGIC.len(), &mut bytes)?;
        archive.header(&mut bytes)?;
        while let Some(header) = archive.header(&mut bytes)? {
            let (mut namespace, kind) = (Namespace::of(header), header.get("type").as_str());
            if kind == Some("timeseries") {
                namespace.collection.insert_str(0, "system.buckets.");
            }
            // A view has no documents.
            archive.members.push(Member {
                namespace,
                checksum: crc64fast::Digest::new(),
                has_ended: kind == Some("view"),
            });
        }
        archive.members.retain(|member| !member.has_ended);
        Ok(archive)
    }

    /// The namespace of an archive that has just one, and the whole input still.
    pub fn only_namespace(input: Input) -> Result<(Option<Namespace>, Input)> {
        let (start, input) = super::peek(input, CHUNK_BYTES as u64)?;
        let namespaces = Self::open(Box::new(std::io::Cursor::new(start))).map(|archive| archive.namespaces());
        Ok((namespaces.ok().filter(|all| all.len() == 1).and_then(|mut all| all.pop()), input))
    }

    fn namespaces(&self) -> Vec<Namespace> {
        self.members.iter().map(|member| member.namespace.clone()).collect()
    }

    fn read(&mut self, count: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + count, 0);
        self.input.read_exact(&mut out[start..]).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => {
                bson::at_offset(error!(code::INVALID_BSON, "the archive is cut short"), self.offset)
            }
            _ => error.into(),
        })?;
        self.offset += count as u64;
        Ok(())
    }

    /// Appends the next document, or returns false at a terminator.
    fn document(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        let (start, offset) = (out.len(), self.offset);
        self.read(TERMINATOR.len(), out)?;
        let prefix = std::array::from_fn(|index| out[start + index]);
        if prefix == TERMINATOR {
            out.truncate(start);
            return Ok(false);
        }
        let size = bson::size(prefix).map_err(|error| bson::at_offset(error, offset))?;
        self.read(size - prefix.len(), out).map(|()| true)
    }

    fn header<'a>(&mut self, bytes: &'a mut Vec<u8>) -> Result<Option<Document<'a>>> {
        let offset = self.offset;
        bytes.clear();
        self.document(bytes)?
            .then(|| Document::parse(bytes).map_err(|error| bson::at_offset(error, offset)))
            .transpose()
    }

    fn next_run(&mut self) -> Result<Option<Run>> {
        let mut bytes = Vec::new();
        while self.current.is_none() {
            if self.input.fill_buf()?.is_empty() {
                let unfinished = self.members.iter().find(|member| !member.has_ended);
                let Some(Member { namespace, .. }) = unfinished else { return Ok(None) };
                fail!(code::INVALID_BSON, "the archive is cut short: {} has no end", namespace.collection);
            }
            let Some(header) = self.header(&mut bytes)? else { continue };
            let namespace = Namespace::of(header);
            let member = self.members.iter().position(|member| member.namespace == namespace);
            match (member, header.get("EOF").is_truthy()) {
                (Some(member), true) => self.members[member].end(header.get("CRC"))?,
                (Some(_), false) => self.current = member,
                (None, true) => {}
                (None, false) => fail!(code::INVALID_BSON, "the archive does not list {}", namespace.collection),
            }
        }
        let (member, offset) = (self.current.unwrap_or_default(), self.offset);
        bytes.clear();
        while self.current.is_some() && bytes.len() < CHUNK_BYTES {
            if !self.document(&mut bytes)? {
                self.current = None;
            }
        }
        self.members[member].checksum.write(&bytes);
        Ok(Some(Run { member, offset, bytes }))
    }

    /// The documents of the only collection.
    pub fn blocks(mut self) -> Result<Blocks> {
        let names = text::join(self.members.iter().map(|member| &member.namespace.collection));
        ensure!(
            self.members.len() < 2,
            code::INVALID_NAMESPACE,
            "this archive holds several collections ({names}); give it as --db and name one"
        );
        let decode =
            |Run { bytes, offset, .. }| Box::new(move |_: &_| bson::decode(Buffer::from_vec(bytes), offset)) as Decode;
        Ok(Box::new(std::iter::from_fn(move || Some(self.next_run().transpose()?.map(decode)))))
    }

    /// Copies the documents to a temporary file, so that each collection can be read without a pass over the others.
    pub fn take_apart(mut self, folder: Option<&std::path::Path>) -> Result<Vec<(Namespace, Extract)>> {
        let (mut file, mut runs, mut end) = (temporary_file(folder)?, vec![Vec::new(); self.members.len()], 0);
        while let Some(Run { member, offset, bytes }) = self.next_run()? {
            file.write_all(&bytes)?;
            runs[member].push((end..end + bytes.len() as u64, offset));
            end += bytes.len() as u64;
        }
        let copy = Arc::new(file);
        Ok(self
            .namespaces()
            .into_iter()
            .zip(runs.into_iter().map(|runs| Extract { copy: copy.clone(), runs }))
            .collect())
    }
}

impl Member {
    fn end(&mut self, checksum: Value) -> Result<()> {
        let is_intact = checksum.as_integer().is_none_or(|stored| stored as u64 == self.checksum.sum64());
        ensure!(
            is_intact,
            code::DATA_CORRUPTION,
            "the archive is damaged: {} fails its checksum",
            self.namespace.collection
        );
        self.has_ended = true;
        Ok(())
    }
}

impl Supply for Extract {
    fn block_count(&self) -> usize {
        self.runs.len()
    }

    fn block(&self, index: usize, _: &Need) -> Result<Column> {
        let (range, offset) = self.runs[index].clone();
        bson::decode(Ranges::read(&*self.copy, range)?.into(), offset)
    }
}
