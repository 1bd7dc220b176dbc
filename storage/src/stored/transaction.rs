//! Writes new files into a collection's folder, where nobody reads them until a manifest lists them.

use std::sync::Arc;

use aggrow_document::Result;
use bytes::Bytes;

use super::manifest::{self, FileEntry, Summary};
use super::{CONTROL, Snapshot, clean, manifest_location};
use crate::amendments::Amendments;
use crate::blob::Blob;
use crate::medium::Medium;
use crate::parquet::ParquetFile;
use crate::shred::{Chunk, Chunks, Layout, Reader, Survey};
use crate::store::{Hold, Location, if_found};
use crate::{ReadOptions, parquet};

pub const LEASE: &str = ".lease";

/// Dropping it before a commit removes what it wrote.
pub struct Transaction {
    folder: Location,
    /// It starts the name of each of the writer's files, which clean-up leaves alone while the lease is held.
    writer: String,
    file_count: usize,
    /// A manifest was sent, and may have arrived even though that failed.
    is_in_doubt: bool,
    _lease: Hold,
}

/// The writer that made a file, if the name is one of ours.
pub fn writer_of(name: &str) -> Option<&str> {
    let (writer, rest) = name.split_at_checked(32)?;
    let is_data = rest
        .strip_prefix('-')
        .and_then(|rest| rest.strip_suffix(".parquet"))
        .is_some_and(|number| number.parse::<u32>().is_ok());
    (writer.bytes().all(|byte| byte.is_ascii_hexdigit()) && (is_data || rest == ".draft" || rest == LEASE))
        .then_some(writer)
}

fn lease(folder: &Location, writer: &str) -> Location {
    folder.join(CONTROL).join(format!("{writer}{LEASE}"))
}

impl Transaction {
    pub fn begin(folder: Location) -> Result<Self> {
        let attempt = || {
            let writer = uuid::Uuid::new_v4().simple().to_string();
            let lease = lease(&folder, &writer)
                .attempt(|store, path| store.put(path, Bytes::new()).and_then(|()| store.hold(path)))?;
            Ok(Self { folder: folder.clone(), writer, file_count: 0, is_in_doubt: false, _lease: lease })
        };
        // Another process's clean-up may take a lease that is not held yet, or the empty folder around it.
        (0..8).find_map(|_| if_found(attempt()).transpose()).unwrap_or_else(attempt)
    }

    pub fn folder(&self) -> &Location {
        &self.folder
    }

    fn file(&self, number: usize) -> Location {
        self.folder.join(format!("{}-{number}.parquet", self.writer))
    }

    /// Writes the documents as one file, with a layout of its own.
    pub fn write(&mut self, chunks: &[Chunk]) -> Result<FileEntry> {
        let (mut survey, mut bytes) = (Survey::default(), Vec::new());
        chunks.iter().for_each(|chunk| survey.merge(&chunk.survey));
        let sizes: Vec<_> = chunks.iter().map(Chunk::size).collect();
        let documents = Chunks { sizes: &sizes, load: &|index| Ok(chunks[index].documents.clone()) };
        parquet::write(&mut bytes, &Layout::new(&survey, Reader::Ourselves), &documents)?;

        let (bytes, location) = (Bytes::from(bytes), self.file(self.file_count));
        let copy = Medium::Copy(Blob::new(bytes.clone(), bytes.len() as u64));
        let file =
            Arc::new(ParquetFile::open(location.name().into(), copy, Amendments::default(), &ReadOptions::default())?);
        self.file_count += 1;
        location.attempt(|store, path| store.put(path, bytes.clone()))?;
        Ok(FileEntry {
            name: location.name().into(),
            rows: file.rows() as u64,
            bytes: bytes.len() as u64,
            bson_bytes: sizes.iter().map(|size| size.bytes as u64).sum(),
            summary: Summary::of(&file).into(),
        })
    }

    /// Makes the files that `revise` gives the collection's. If another writer commits first, it is asked again.
    pub fn commit(mut self, mut revise: impl FnMut(Option<&Snapshot>) -> Result<Vec<FileEntry>>) -> Result<()> {
        let draft = self.folder.join(CONTROL).join(format!("{}.draft", self.writer));
        while !self.is_in_doubt {
            // Holding it keeps every later manifest too, so the next number cannot have been used and cleaned away.
            let latest = Snapshot::latest(&self.folder)?;
            let bytes = manifest::encode(&revise(latest.as_deref())?);
            let next = manifest_location(&self.folder, latest.as_ref().map_or(1, |latest| latest.version + 1));
            self.is_in_doubt = true;
            self.is_in_doubt = next.attempt(|store, path| store.publish(path, &draft.path, bytes))?;
        }
        let folder = self.folder.clone();
        drop(lease(&folder, &self.writer).remove());
        drop(self);
        // What is left now goes after a later commit.
        drop(clean::remove_garbage(&folder));
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let ours = (0..self.file_count).map(|number| self.file(number));
        // The folders go only if they are empty, and only after everything that they account for.
        let mut all = ours.chain([lease(&self.folder, &self.writer), self.folder.join(CONTROL), self.folder.clone()]);
        if !self.is_in_doubt {
            drop(all.try_for_each(|location| location.remove()));
        }
    }
}
