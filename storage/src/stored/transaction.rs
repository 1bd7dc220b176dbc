//! Writes new files into a collection's folder, where nobody reads them until a manifest lists them.

use std::sync::Arc;

use aggrow_document::Result;
use bytes::Bytes;

use super::{CONTROL, FileEntry, Manifest, Patch, PatchEntry, Series, Summary};
use crate::amendments::Amendments;
use crate::blob::Blob;
use crate::medium::Medium;
use crate::parquet::ParquetFile;
use crate::shred::{Chunk, Chunks, Layout, Reader, Survey};
use crate::store::{Hold, Location, if_found};
use crate::{ReadOptions, parquet};

pub const LEASE: &str = ".lease";
const DATA: &str = ".parquet";
const SHARD: &str = ".shard";
const PATCH: &str = ".patch";

/// Dropping it before a commit removes what it wrote.
pub struct Transaction {
    folder: Location,
    /// It starts the name of each of the writer's files, which clean-up leaves alone while the lease is held.
    writer: String,
    written: Vec<Location>,
    /// The dotted paths that get bloom filters.
    pub indexed: Vec<String>,
    /// A manifest was sent, and may have arrived even though that failed.
    is_in_doubt: bool,
    _lease: Hold,
}

/// The writer that made a file, if the name is one of ours.
pub fn writer_of(name: &str) -> Option<&str> {
    let (writer, rest) = name.split_at_checked(32)?;
    let is_data = rest
        .strip_prefix('-')
        .and_then(|rest| rest.strip_suffix(DATA).or(rest.strip_suffix(PATCH)))
        .is_some_and(|numbers| numbers.splitn(2, SHARD).all(|number| number.parse::<u32>().is_ok()));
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
            Ok(Self {
                folder: folder.clone(),
                writer,
                written: Vec::new(),
                indexed: Vec::new(),
                is_in_doubt: false,
                _lease: lease,
            })
        };
        // Another process's clean-up may take a lease that is not held yet, or the empty folder around it.
        (0..8).find_map(|_| if_found(attempt()).transpose()).unwrap_or_else(attempt)
    }

    pub fn folder(&self) -> &Location {
        &self.folder
    }

    fn new_file(&mut self, suffix: &str) -> Location {
        let location = self.folder.join(format!("{}-{}{suffix}", self.writer, self.written.len()));
        self.written.push(location.clone());
        location
    }

    /// Writes the documents as one file, with a layout of its own.
    pub fn write(&mut self, chunks: &[Chunk]) -> Result<FileEntry> {
        self.write_named(chunks, DATA)
    }

    /// The file's name shows its shard, so that the shards can be copied apart.
    pub fn write_shard(&mut self, chunks: &[Chunk], shard: i64) -> Result<FileEntry> {
        self.write_named(chunks, &format!("{SHARD}{shard}{DATA}"))
    }

    fn write_named(&mut self, chunks: &[Chunk], suffix: &str) -> Result<FileEntry> {
        let (mut survey, mut bytes) = (Survey::default(), Vec::new());
        chunks.iter().for_each(|chunk| survey.merge(&chunk.survey));
        let sizes: Vec<_> = chunks.iter().map(Chunk::size).collect();
        let documents = Chunks { sizes: &sizes, load: &|index| Ok(chunks[index].documents.clone()) };
        parquet::write_with_bloom_filters(
            &mut bytes,
            &Layout::new(&survey, Reader::Ourselves),
            &documents,
            &self.indexed,
        )?;

        let (bytes, location) = (Bytes::from(bytes), self.new_file(suffix));
        let copy = Medium::Copy(Blob::new(bytes.clone(), bytes.len() as u64));
        let file =
            Arc::new(ParquetFile::open(location.name().into(), copy, Amendments::default(), &ReadOptions::default())?);

        location.attempt(|store, path| store.put(path, bytes.clone()))?;
        Ok(FileEntry {
            name: location.name().into(),
            rows: file.rows() as u64,
            bytes: bytes.len() as u64,
            bson_bytes: sizes.iter().map(|size| size.bytes as u64).sum(),
            summary: Summary::of(&file).into(),
            partition: None,
            patch: None,
        })
    }

    pub fn write_patch(&mut self, patch: &Patch) -> Result<PatchEntry> {
        let location = self.new_file(PATCH);
        location.attempt(|store, path| store.put(path, patch.encode()))?;
        Ok(PatchEntry { name: location.name().into(), deleted: patch.deleted() as u64 })
    }

    /// Takes in a file of another collection.
    pub fn adopt(&mut self, folder: &Location, entry: &FileEntry) -> Result<FileEntry> {
        let mut adopt = |name: &mut String| {
            let location = self.new_file(&name[name.find('.').unwrap_or_default()..]);
            folder.join(std::mem::replace(name, location.name().into())).duplicate(&location)
        };
        let mut entry = entry.clone();
        adopt(&mut entry.name)?;
        entry.patch.iter_mut().try_for_each(|patch| adopt(&mut patch.name))?;
        Ok(entry)
    }

    /// False if another writer has taken the number.
    pub(super) fn publish(&mut self, manifest: &Manifest, number: u64) -> Result<bool> {
        let draft = self.folder.join(CONTROL).join(format!("{}.draft", self.writer));
        let location = Series::Manifests.location(&self.folder, number);
        self.is_in_doubt = true;
        self.is_in_doubt = location.attempt(|store, path| store.publish(path, &draft.path, manifest.encode()))?;
        Ok(self.is_in_doubt)
    }

    pub(super) fn finish(self) {
        drop(lease(&self.folder, &self.writer).remove());
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let ours = self.written.iter().cloned();
        // The folders go only if they are empty, and only after everything that they account for.
        let mut all = ours.chain([lease(&self.folder, &self.writer), self.folder.join(CONTROL), self.folder.clone()]);
        if !self.is_in_doubt {
            drop(all.try_for_each(|location| location.remove()));
        }
    }
}
