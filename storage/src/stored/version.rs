//! A stored collection at one moment: a manifest, with the changes of its logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use aggrow_document::{Kind, OwnedValue, Result};

use super::change::malformed;
use super::shards::Interleaved;
use super::snapshot::Snapshot;
use super::{Manifest, Page, Patch, Patches, Sharding, data_file};
use crate::file::DataFile;
use crate::store::Location;
use crate::{Cache, Collection, ReadOptions};

/// Its files stay for as long as it lives. A clone shares everything until one of the two is changed.
#[derive(Clone)]
pub struct Version {
    pub(super) snapshot: Arc<Snapshot>,
    /// By the index of the file.
    edits: BTreeMap<usize, Arc<Patch>>,
    pages: Vec<Arc<Page>>,
    /// How many inserted rows stand before each page, and then how many there are.
    starts: Vec<u64>,
    deleted: u64,
    has_edits: bool,
    changes: u64,
}

impl Version {
    pub(super) fn new(snapshot: Arc<Snapshot>) -> Self {
        Self {
            snapshot,
            edits: BTreeMap::new(),
            pages: Vec::new(),
            starts: vec![0],
            deleted: 0,
            has_edits: false,
            changes: 0,
        }
    }

    /// The same inserts, of the logs that a later manifest has not taken in. They must have had no edits.
    pub(super) fn rebased(&self, snapshot: Arc<Snapshot>) -> Self {
        let mut version = Self::new(snapshot);
        for page in self.pages.iter().filter(|page| page.log >= version.snapshot.manifest.first_log) {
            version.starts.push(version.starts[version.pages.len()] + page.row_count() as u64);
            version.pages.push(page.clone());
        }
        version.changes = version.inserted();
        version
    }

    /// It rises with each commit.
    pub fn number(&self) -> u64 {
        self.snapshot.number
    }

    /// How many changes its logs have.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    pub fn folder(&self) -> &Location {
        &self.snapshot.folder
    }

    pub fn manifest(&self) -> &Manifest {
        &self.snapshot.manifest
    }

    /// The inserts of the log, which follow the files.
    pub fn pages(&self) -> &[Arc<Page>] {
        &self.pages
    }

    /// Whether the log has changed the documents of the file with this index.
    pub fn is_edited(&self, file: usize) -> bool {
        self.edits.contains_key(&file)
    }

    /// Whether the log refers to positions, which a commit must then leave as they are, or take the log in.
    pub fn has_edits(&self) -> bool {
        self.has_edits
    }

    /// Whether the manifest alone gives all of the documents.
    pub fn is_settled(&self) -> bool {
        self.pages.is_empty() && !self.has_edits
    }

    pub fn documents(&self) -> u64 {
        let in_files: u64 = self.manifest().files.iter().map(|file| file.documents()).sum();
        (in_files + self.inserted()).saturating_sub(self.deleted)
    }

    /// The memory that the changes of the log take.
    pub fn buffered_bytes(&self) -> usize {
        let pages = self.pages.iter().map(|page| page.memory_size());
        pages.chain(self.edits.values().map(|edits| edits.memory_size())).sum()
    }

    /// About the size of the documents as BSON.
    pub fn bson_bytes(&self) -> u64 {
        let pages = self.pages.iter().map(|page| page.memory_size() as u64);
        self.manifest().files.iter().map(|file| file.bson_bytes).chain(pages).fold(0, u64::saturating_add)
    }

    /// All that has become of a file's rows since it was written.
    pub fn patch(&self, file: usize, cache: &Cache) -> Result<Arc<Patch>> {
        let stored = self.manifest().files[file].patch.as_ref().map(|patch| self.folder().join(&patch.name));
        Patches { stored, edits: self.edits.get(&file).cloned() }.load(cache)
    }

    pub fn collection(self: &Arc<Self>, options: &Arc<ReadOptions>) -> Collection {
        if Sharding::of(&self.manifest().properties) == Ok(None) {
            let sizes = self
                .manifest()
                .files
                .iter()
                .map(|file| file.bytes)
                .chain(self.pages.iter().map(|page| page.memory_size() as u64));
            let (version, options) = (self.clone(), options.clone());
            let files = move || (0..version.part_count()).map(|part| version.part(part, &options).into()).collect();
            return Collection::lazy(self.part_count(), sizes.fold(0, u64::saturating_add), files)
                .of_version(self.clone());
        }
        let files = self.part_of_collection(
            0..self.part_count(),
            &Arc::new(ReadOptions { cache: options.cache.clone(), ..ReadOptions::default() }),
        );
        let (size, shards) = (files.byte_size(), Arc::new(Interleaved { version: self.clone(), files }));
        Collection::new([DataFile::supplied(&self.folder().to_string(), shards, options).sized(size)])
            .of_version(self.clone())
    }

    /// Its parts are its files, and then its pages.
    pub fn part_count(&self) -> usize {
        self.manifest().files.len() + self.pages.len()
    }

    /// The documents of some of the parts. The caller keeps the version alive.
    pub fn part_of_collection(&self, parts: impl IntoIterator<Item = usize>, options: &Arc<ReadOptions>) -> Collection {
        Collection::new(parts.into_iter().map(|part| self.part(part, options)))
    }

    fn part(&self, part: usize, options: &Arc<ReadOptions>) -> DataFile {
        let files = &self.manifest().files;
        match files.get(part) {
            Some(file) => data_file(self.folder(), file, self.edits.get(&part).cloned(), options),
            None => DataFile::buffered(self.pages[part - files.len()].clone(), options),
        }
    }

    /// The position of a part's first row.
    pub fn start_of(&self, part: usize) -> u64 {
        let page = part.saturating_sub(self.manifest().files.len());
        self.snapshot.starts[part - page] + self.starts[page]
    }

    /// How many rows the logs have added.
    pub(super) fn inserted(&self) -> u64 {
        self.starts[self.pages.len()]
    }

    fn page_at(&self, position: u64) -> Option<(usize, usize)> {
        let inserted = position.checked_sub(self.snapshot.rows())?;
        let page = self.starts.partition_point(|&start| start <= inserted) - 1;
        (page < self.pages.len()).then(|| (page, (inserted - self.starts[page]) as usize))
    }

    /// What the log has put at a position, which is missing if it deleted the document.
    pub(super) fn buffered(&self, position: u64) -> Option<&OwnedValue> {
        match self.page_at(position) {
            Some((page, row)) => Some(self.pages[page].get(row)),
            None => self.snapshot.file_at(position).and_then(|(file, row)| self.edits.get(&file)?.get(row)),
        }
    }

    pub(super) fn insert(&mut self, document: OwnedValue, log: u64) {
        if self.pages.last().is_none_or(|page| page.is_full() || page.log != log) {
            self.starts.push(self.inserted());
            self.pages.push(Page::new(log).into());
        }
        let last = self.pages.len() - 1;
        Arc::make_mut(&mut self.pages[last]).push(document);
        self.starts[last + 1] += 1;
        self.changes += 1;
    }

    pub(super) fn set(&mut self, position: u64, document: OwnedValue) -> Result<()> {
        self.deleted += u64::from(document.kind() == Kind::Missing);
        self.has_edits = true;
        self.changes += 1;
        match (self.page_at(position), self.snapshot.file_at(position)) {
            (Some((page, row)), _) => Arc::make_mut(&mut self.pages[page]).set(row, document),
            (_, Some((file, row))) => Arc::make_mut(self.edits.entry(file).or_default()).set(row, document),
            _ => return Err(malformed()),
        }
        Ok(())
    }
}
