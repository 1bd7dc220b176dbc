//! A log file: frames of changes, each with checksums, and the group commit that takes them to the disk.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Condvar, Mutex, PoisonError};

use aggrow_document::{Error, Result};

use crate::store::{Location, sync_name};
use crate::{corrupt, lock};

pub const HEADER_BYTES: usize = 28;

struct Header {
    size: u32,
    checksum: u32,
    /// The number of the manifest that its writer knew.
    manifest: u64,
    /// How much of the log was on the disk before it was written.
    synced: u64,
}

impl Header {
    /// Its own checksum also covers where it stands, so that a frame inside a user's document is not one.
    fn encode(&self, at: u64) -> Vec<u8> {
        let mut bytes = [self.size, self.checksum].map(u32::to_le_bytes).concat();
        bytes.extend([self.manifest, self.synced, at].map(u64::to_le_bytes).as_flattened());
        let checksum = crc32fast::hash(&bytes);
        bytes.splice(HEADER_BYTES - 4.., checksum.to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8], at: u64) -> Option<Self> {
        let bytes: &[u8; HEADER_BYTES] = bytes.first_chunk()?;
        let (short, long) = (bytes.as_chunks().0, bytes.as_chunks().0);
        let (size, checksum) = (u32::from_le_bytes(short[0]), u32::from_le_bytes(short[1]));
        let header =
            Self { size, checksum, manifest: u64::from_le_bytes(long[1]), synced: u64::from_le_bytes(long[2]) };
        (size > 0 && header.synced <= at && header.encode(at) == bytes).then_some(header)
    }
}

/// The changes of the frame that `bytes` start with, and the manifest that they were made under.
///
/// `None` at the end of the log, which may be a frame that a crash cut short or that is still being written.
pub fn frame(bytes: &[u8], at: u64) -> Result<Option<(&[u8], u64)>> {
    let whole = Header::decode(bytes, at).and_then(|header| {
        let changes = bytes[HEADER_BYTES..].get(..header.size as usize)?;
        (crc32fast::hash(changes) == header.checksum).then_some((changes, header.manifest))
    });
    let was_synced =
        |skip: usize| Header::decode(&bytes[skip..], at + skip as u64).is_some_and(|later| later.synced > at);
    if whole.is_none() && (1..bytes.len()).any(was_synced) {
        return Err(corrupt(format_args!("the log is damaged: it fails its checksum at offset {at}")));
    }
    Ok(whole)
}

/// A log that this process writes to.
pub struct Appender {
    location: Location,
    file: File,
    progress: Mutex<Progress>,
    progressed: Condvar,
}

#[derive(Default)]
struct Progress {
    written: u64,
    synced: u64,
    is_syncing: bool,
    /// The system may forget the pages that it could not write, so a later success would prove nothing.
    failure: Option<Error>,
}

impl Appender {
    /// Others have written it up to `end`.
    pub fn open(location: Location, end: u64) -> Result<Self> {
        let file = location.attempt(|_, path| {
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            if end == 0 { sync_name(path) } else { file.sync_data() }.map(|()| file)
        })?;
        let progress = Progress { written: end, synced: end, ..Progress::default() }.into();
        Ok(Self { location, file, progress, progressed: Condvar::new() })
    }

    /// Drops a frame that was cut short.
    pub fn truncate(&self, len: u64) -> Result<()> {
        self.location.attempt(|_, _| self.file.set_len(len))
    }

    /// `frame` is room for a header, and then the changes.
    pub fn write(&self, frame: &mut [u8], at: u64, manifest: u64) -> Result<()> {
        let synced = lock(&self.progress).synced;
        let (room, changes) = frame.split_at_mut(HEADER_BYTES);
        let header = Header { size: changes.len() as u32, checksum: crc32fast::hash(changes), manifest, synced };
        room.copy_from_slice(&header.encode(at));
        self.location.attempt(|_, _| self.file.write_all_at(frame, at))?;
        lock(&self.progress).written = at + frame.len() as u64;
        Ok(())
    }

    /// Returns once the log is on the disk up to `end`. One caller syncs for all who have written by then.
    pub fn sync(&self, end: u64) -> Result<()> {
        let is_waiting = |progress: &mut Progress| progress.is_syncing && progress.synced < end;
        let mut progress =
            self.progressed.wait_while(lock(&self.progress), is_waiting).unwrap_or_else(PoisonError::into_inner);
        if progress.synced >= end {
            return Ok(());
        }
        progress.failure.clone().map_or(Ok(()), Err)?;
        let written = progress.written.max(end);
        progress.is_syncing = true;
        drop(progress);

        let outcome = self.location.attempt(|_, _| self.file.sync_data());
        let mut progress = lock(&self.progress);
        progress.is_syncing = false;
        match &outcome {
            Ok(()) => progress.synced = written,
            Err(error) => progress.failure = Some(error.clone()),
        }
        drop(progress);
        self.progressed.notify_all();
        outcome
    }
}
