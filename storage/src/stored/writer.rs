//! Writes changes to a collection's log, and applies them to what this process knows of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::{Document, Error, Result, Value, code, ensure, error};

use super::change::{Change, amendment};
use super::locator::{Found, Locator};
use super::log::{Appender, HEADER_BYTES};
use super::state::State;
use super::{CONTROL, Table, Version};
use crate::store::{Hold, if_found};

/// A longer batch takes several frames.
const FRAME_BYTES: usize = 16 << 20;

/// The only writer of a log for as long as it lives. Readers of this process see each change at once.
pub struct Writer<'a> {
    table: &'a Table,
    locator: Locator,
    frame: Vec<u8>,
    failure: Option<Error>,
    /// `None` if a [`Custody`](super::Custody) keeps the others out, and so keeps positions from changing too.
    lock: Option<Hold>,
}

/// Writes that are in the log, but perhaps not yet on the disk.
#[must_use]
pub struct Receipt {
    log: Arc<Appender>,
    end: u64,
    /// What the writes that are in no file take, in memory or in the log.
    pub pending_bytes: usize,
}

impl Receipt {
    /// Holding no lock meanwhile lets other writers share the wait.
    pub fn wait(self) -> Result<()> {
        self.log.sync(self.end)
    }
}

impl Table {
    /// A writer that only inserts, which it can do while the log becomes files. `None` if there is no collection.
    pub fn inserter(&self) -> Result<Option<Writer<'_>>> {
        let Some(lock) = if_found(self.folder.join(CONTROL).lock())? else { return Ok(None) };
        Writer::new(self, Some(lock))
    }
}

impl<'a> Writer<'a> {
    pub(super) fn new(table: &'a Table, lock: Option<Hold>) -> Result<Option<Self>> {
        ensure!(
            table.folder.store.is_local(),
            code::NOT_SUPPORTED,
            "a collection in S3 takes imports, $out and $merge, but no single writes"
        );
        let state = table.current()?;
        let Some(locator) = state.as_ref().map(|state| table.locator(state)) else { return Ok(None) };
        table.is_written.store(true, Relaxed);
        Ok(Some(Self { table, locator, frame: vec![0; HEADER_BYTES], failure: None, lock }))
    }

    /// After a failure the state may be ahead of the log, so it is read again.
    fn with_state<T>(&mut self, act: impl FnOnce(&mut State, &mut Vec<u8>) -> Result<T>) -> Result<T> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let mut known = self.table.known();
        let outcome = match known.as_mut() {
            Some(state) => act(state, &mut self.frame),
            None => Err(error!(code::FILE_STREAM_FAILED, "{} could not be read again", self.table.folder)),
        };
        outcome.inspect_err(|error| (*known, self.failure) = (None, Some(error.clone())))
    }

    /// Holding it makes the next write copy what it changes.
    pub fn version(&mut self) -> Result<Arc<Version>> {
        self.with_state(|state, _| Ok(state.version.clone()))
    }

    /// As [`Table::find`].
    pub fn find(&mut self, id: Value) -> Result<Vec<Found>> {
        loop {
            if let Some(found) = self.table.find_with(&mut self.locator, id)? {
                return Ok(found);
            }
            let table = self.table;
            self.locator = self.with_state(|state, _| Ok(table.locator(state)))?;
        }
    }

    /// The caller has checked that its `_id` is new.
    pub fn insert(&mut self, document: Document) -> Result<()> {
        self.record(Change::Insert(document))
    }

    /// The document must keep its `_id`.
    pub fn replace(&mut self, position: u64, document: Document) -> Result<()> {
        self.record(Change::Replace(position, document))
    }

    pub fn delete(&mut self, position: u64) -> Result<()> {
        self.record(Change::Delete(position))
    }

    fn record(&mut self, change: Change) -> Result<()> {
        assert!(self.lock.is_none() || matches!(change, Change::Insert(_)), "an inserter's positions may change");
        self.with_state(|state, frame| {
            let amended = match change {
                Change::Replace(position, new) => state
                    .buffered(position)
                    .and_then(|old| amendment(old.as_bytes(), new.as_bytes()))
                    .zip(Some(position)),
                _ => None,
            };
            amended.as_ref().map_or(change, |(amendment, position)| Change::Amend(*position, amendment)).encode(frame);
            state.apply(change)
        })?;
        if self.frame.len() >= FRAME_BYTES { self.submit().map(drop) } else { Ok(()) }
    }

    /// Writes out the changes so far.
    pub fn submit(&mut self) -> Result<Receipt> {
        self.with_state(|state, frame| {
            let (log, end) = state.append(frame)?;
            frame.truncate(HEADER_BYTES);
            Ok(Receipt { log, end, pending_bytes: state.version.buffered_bytes().max(end as usize) })
        })
    }

    /// Ends the log, and gives the number of the next. That one counts only once the end is on the disk.
    pub(super) fn seal(&mut self) -> Result<u64> {
        if self.with_state(|state, _| Ok(state.log_bytes() > 0))? {
            Change::Seal.encode(&mut self.frame);
            let synced = self.submit()?.wait();
            self.with_state(|state, _| synced.and_then(|()| state.apply(Change::Seal)))?;
        }
        self.with_state(|state, _| Ok(state.log()))
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        let mut known = self.table.known();
        if self.frame.len() > HEADER_BYTES || std::thread::panicking() {
            *known = None;
        }
        self.table.is_written.store(false, Relaxed);
    }
}
