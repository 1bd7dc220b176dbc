//! What one process knows of a stored collection, and how it catches up with the disk.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use aggrow_document::order::equal;
use aggrow_document::{Document, Kind, OwnedValue, Result, Value};
use hashbrown::HashTable;

use super::change::{self, Change, malformed};
use super::locator::{Found, hash_id, id_of};
use super::log::{self, Appender, HEADER_BYTES};
use super::snapshot::Snapshot;
use super::{Series, Version};
use crate::corrupt;
use crate::store::{Location, if_found};

pub struct State {
    pub version: Arc<Version>,
    tail: Tail,
    /// The hash of each inserted `_id`, and its document's position. It is filled when somebody asks.
    ids: HashTable<(u64, u64)>,
    indexed: u64,
    /// The last log that has changed or deleted a document.
    last_edited_log: Option<u64>,
}

/// How far the logs have been read.
struct Tail {
    log: u64,
    location: Location,
    offset: u64,
    reader: Option<File>,
    appender: Option<Arc<Appender>>,
    /// Whether the log has bytes after its last whole frame.
    is_torn: bool,
}

impl Tail {
    fn new(folder: &Location, log: u64) -> Self {
        let location = Series::Logs.location(folder, log);
        Self { log, location, offset: 0, reader: None, appender: None, is_torn: false }
    }

    fn unread(&mut self) -> Result<Vec<u8>> {
        if self.reader.is_none() && self.location.store.is_local() {
            self.reader = if_found(self.location.attempt(|_, path| File::open(path)))?;
        }
        let (Some(file), mut bytes) = (&mut self.reader, Vec::new()) else { return Ok(Vec::new()) };
        self.location.attempt(|_, _| {
            if let Some(unread @ 1..) = file.metadata()?.len().checked_sub(self.offset) {
                file.seek(SeekFrom::Start(self.offset))?;
                bytes.reserve_exact(unread as usize);
                file.take(unread).read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        })
    }
}

impl State {
    /// The latest state, for which `known` is reused as far as it holds. `None` if there is no such collection.
    pub fn current(mut known: Option<Self>, folder: &Location) -> Result<Option<Self>> {
        let mut needed = 0;
        loop {
            let mut state = match known {
                Some(state) if state.version.snapshot.is_latest() => state,
                known => match Snapshot::latest(folder)?.filter(|snapshot| !snapshot.manifest.is_dropped) {
                    Some(snapshot) => Self::under(snapshot, known),
                    None => return Ok(None),
                },
            };
            if state.version.number() < needed {
                return Err(corrupt("the log belongs to a manifest that is gone").within(folder));
            }
            match state.replay()? {
                Some(manifest) => (known, needed) = (Some(state), manifest),
                None => return Ok(Some(state)),
            }
        }
    }

    fn under(snapshot: Arc<Snapshot>, known: Option<Self>) -> Self {
        let first_log = snapshot.manifest.first_log;
        let carries_over = |known: &Self| {
            known.version.snapshot.is_in_place()
                && known.tail.log >= first_log
                && known.last_edited_log < Some(first_log)
        };
        let (tail, version) = match known.filter(carries_over) {
            Some(known) => (known.tail, known.version.rebased(snapshot)),
            None => (Tail::new(&snapshot.folder, first_log), Version::new(snapshot)),
        };
        Self { version: version.into(), tail, ids: HashTable::new(), indexed: 0, last_edited_log: None }
    }

    /// Applies the frames that are new. It stops at one that needs a later manifest, and gives that number.
    fn replay(&mut self) -> Result<Option<u64>> {
        loop {
            let (log, bytes) = (self.tail.log, self.tail.unread()?);
            let mut rest = &bytes[..];
            while self.tail.log == log {
                let frame = log::frame(rest, self.tail.offset).map_err(|error| error.within(&self.tail.location))?;
                let Some((changes, manifest)) = frame else {
                    self.tail.is_torn = !rest.is_empty();
                    return Ok(None);
                };
                if manifest > self.version.number() {
                    return Ok(Some(manifest));
                }
                rest = &rest[HEADER_BYTES + changes.len()..];
                self.tail.offset += (HEADER_BYTES + changes.len()) as u64;
                let applied = Change::decode_all(changes).try_for_each(|change| self.apply(change?));
                applied.map_err(|error| error.within(&self.tail.location))?;
            }
        }
    }

    pub fn apply(&mut self, change: Change) -> Result<()> {
        let owned = |document: Document| OwnedValue::from_payload(Kind::Document, document.as_bytes());
        let (position, document) = match change {
            Change::Insert(document) => {
                Arc::make_mut(&mut self.version).insert(owned(document), self.tail.log);
                return Ok(());
            }
            Change::Seal => {
                self.tail = Tail::new(self.version.folder(), self.tail.log + 1);
                return Ok(());
            }
            Change::Replace(position, document) => (position, owned(document)),
            Change::Delete(position) => (position, OwnedValue::MISSING),
            Change::Amend(position, amendment) => {
                let new = self.buffered(position).and_then(|old| change::amended(old.as_bytes(), amendment));
                (position, owned(Document::parse(&new.ok_or_else(malformed)?)?))
            }
        };
        self.last_edited_log = Some(self.tail.log);
        Arc::make_mut(&mut self.version).set(position, document)
    }

    pub fn buffered(&self, position: u64) -> Option<Document<'_>> {
        if let Value::Document(document) = self.version.buffered(position)?.get() { Some(document) } else { None }
    }

    /// The document with this `_id` among those that the log has added.
    pub fn find_inserted(&mut self, id: Value, hash: u64) -> Option<Found> {
        let (version, mut key) = (&*self.version, Vec::new());
        let living = |position: u64| version.buffered(position).filter(|document| document.kind() != Kind::Missing);
        for position in (self.indexed..version.inserted()).map(|row| version.snapshot.rows() + row) {
            let Some(document) = living(position) else { continue };
            let hash = hash_id(id_of(document), &mut key);
            // An `_id` that is deleted and inserted again and again keeps one entry.
            let is_reusable = |&(other, position): &(u64, u64)| other == hash && living(position).is_none();
            self.ids.entry(hash, is_reusable, |entry| entry.0).insert((hash, position));
        }
        self.indexed = version.inserted();
        self.ids.iter_hash(hash).filter(|entry| entry.0 == hash).find_map(|&(_, position)| {
            let document = living(position).filter(|document| equal(id_of(document), id))?;
            Some(Found { position, document: document.clone() })
        })
    }

    /// The log that takes writes now.
    pub fn log(&self) -> u64 {
        self.tail.log
    }

    pub fn log_bytes(&self) -> u64 {
        self.tail.offset
    }

    /// Adds a frame, if it has any changes. Gives the log, and how much of it must be synced for all writes so far.
    pub fn append(&mut self, frame: &mut [u8]) -> Result<(Arc<Appender>, u64)> {
        let tail = &mut self.tail;
        let appender = match &tail.appender {
            Some(appender) => appender.clone(),
            None => tail.appender.insert(Appender::open(tail.location.clone(), tail.offset)?.into()).clone(),
        };
        if frame.len() > HEADER_BYTES {
            if std::mem::take(&mut tail.is_torn) {
                appender.truncate(tail.offset)?;
            }
            appender.write(frame, tail.offset, self.version.number())?;
            tail.offset += frame.len() as u64;
        }
        Ok((appender, tail.offset))
    }
}
