//! Finds the documents of data files by `_id`, through indexes that are built in memory when they are first needed.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use aggrow_document::order::{compare, equal};
use aggrow_document::{Column, Kind, Need, OwnedValue, Result, Statistics, Value, sort_key};
use aggrow_operators::query::Predicate;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::snapshot::Snapshot;
use super::{FileEntry, Patch, Properties, Version};
use crate::cache::Cached;
use crate::file::DataFile;
use crate::medium::Medium;
use crate::{Cache, ReadOptions, Rows, Scan, corrupt};

/// A stored document, and its position, which holds until the next commit.
#[derive(Clone, Debug)]
pub struct Found {
    pub position: u64,
    pub document: OwnedValue,
}

impl Found {
    pub(super) fn has_id(&self, id: Value) -> bool {
        spellings(id_of(&self.document)).any(|own| equal(own, id))
    }
}

pub fn id_of(document: &OwnedValue) -> Value<'_> {
    if let Value::Document(document) = document.get() { document.get("_id") } else { Value::Missing }
}

/// What a query for an `_id` may name. An imported `_id` can be an array, which matches by its elements.
fn spellings(id: Value) -> impl Iterator<Item = Value> {
    let (elements, whole) = if let Value::Array(elements) = id { (Some(elements), None) } else { (None, Some(id)) };
    elements.into_iter().flat_map(|elements| elements.values()).chain(whole)
}

/// Equal values, such as 1 and 1.0, have one hash. `key` is scratch space.
pub fn hash_id(id: Value, key: &mut Vec<u8>) -> u64 {
    static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
    key.clear();
    sort_key::append(key, id, false);
    HASHER.hash_one(&key[..])
}

/// The lowest and highest `_id` of each file, where its manifest has them.
pub struct IdRanges {
    files: Vec<Option<(OwnedValue, OwnedValue)>>,
    /// New `_id`s usually lie above it.
    highest: Option<OwnedValue>,
}

impl IdRanges {
    pub fn of(files: &[FileEntry]) -> Self {
        // The bounds of doubles leave out NaN.
        let range = |file: &FileEntry| {
            file.summary.bounds(&["_id".into()])?.range.filter(|(low, _)| low.kind() != Kind::Double)
        };
        let files: Vec<_> = files.iter().map(range).collect();
        let highs: Option<Vec<_>> = files.iter().map(|range| range.as_ref().map(|(_, high)| high)).collect();
        let highest = highs.and_then(|highs| highs.into_iter().max_by(|a, b| compare(a.get(), b.get())).cloned());
        Self { files, highest }
    }

    fn files_near<'a>(&'a self, id: Value<'a>) -> impl Iterator<Item = usize> {
        let is_above = self.highest.as_ref().is_some_and(|highest| compare(id, highest.get()).is_gt());
        let is_within = move |(low, high): &(OwnedValue, OwnedValue)| {
            compare(id, high.get()).is_le() && compare(low.get(), id).is_le()
        };
        (0..if is_above { 0 } else { self.files.len() })
            .filter(move |&file| self.files[file].as_ref().is_none_or(is_within))
    }
}

/// The rows of a file by half of the hash of their `_id`. The document settles whether it really has that one.
#[derive(Default)]
pub struct Ids {
    first: HashTable<(u32, u32)>,
    /// The later rows of each hash, sorted.
    repeated: Vec<(u32, u32)>,
}

impl Ids {
    fn spread(tag: u32) -> u64 {
        u64::from(tag).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn add(&mut self, hash: u64, row: u32) {
        let tag = hash as u32;
        let entry = self.first.entry(Self::spread(tag), |entry| entry.0 == tag, |entry| Self::spread(entry.0));
        if entry.or_insert((tag, row)).get().1 != row {
            self.repeated.push((tag, row));
        }
    }

    fn rows(&self, hash: u64) -> impl Iterator<Item = u32> {
        let tag = hash as u32;
        self.first.find(Self::spread(tag), |entry| entry.0 == tag).into_iter().flat_map(move |first| {
            let later = &self.repeated[self.repeated.partition_point(|entry| entry.0 < tag)..];
            [first].into_iter().chain(later.iter().take_while(move |entry| entry.0 == tag)).map(|entry| entry.1)
        })
    }
}

impl Cached for Ids {
    fn size(&self) -> usize {
        self.first.allocation_size() + size_of_val(&self.repeated[..])
    }
}

impl Cached for Patch {
    fn size(&self) -> usize {
        self.memory_size()
    }
}

/// All of a file's documents, as a column for each row group.
struct Decoded(Vec<(u32, Column)>);

impl Cached for Decoded {
    fn size(&self) -> usize {
        self.0.iter().map(|(_, documents)| documents.memory_size()).sum()
    }
}

pub struct Locator {
    snapshot: Arc<Snapshot>,
    cache: Arc<Cache>,
    /// Those that it has used, by file.
    indexes: Vec<Option<Arc<Ids>>>,
    pub key: Vec<u8>,
}

impl Locator {
    pub fn new(snapshot: Arc<Snapshot>, cache: Arc<Cache>) -> Self {
        Self { snapshot, cache, indexes: Vec::new(), key: Vec::new() }
    }

    pub fn properties(&self) -> &Properties {
        &self.snapshot.manifest.properties
    }

    pub fn is_of(&self, version: &Version) -> bool {
        Arc::ptr_eq(&self.snapshot, &version.snapshot)
    }

    /// The positions in files that may have this `_id`, in rising order.
    pub fn candidates(&mut self, id: Value, hash: u64) -> Result<Vec<u64>> {
        let mut positions = Vec::new();
        for file in self.snapshot.id_ranges().files_near(id) {
            self.indexes.resize(self.snapshot.manifest.files.len(), None);
            if self.indexes[file].is_none() {
                let entry = &self.snapshot.manifest.files[file];
                self.indexes[file] = Some(self.cache.get_or_make(entry.name.clone(), || self.index(entry))?);
            }
            let rows = self.indexes[file].iter().flat_map(|ids| ids.rows(hash));
            positions.extend(rows.map(|row| self.snapshot.starts[file] + u64::from(row)));
        }
        positions.dedup();
        Ok(positions)
    }

    fn row_groups(&self, entry: &FileEntry) -> Result<Vec<Rows>> {
        let location = self.snapshot.folder.join(&entry.name);
        let options = Arc::new(ReadOptions { cache: Some(self.cache.clone()), ..ReadOptions::default() });
        DataFile::new(&location, Medium::File(location.clone(), entry.bytes), &options).row_groups(usize::MAX)
    }

    fn index(&self, entry: &FileEntry) -> Result<Ids> {
        let (mut ids, mut key, mut need) = (Ids::default(), Vec::new(), Need::OUTLINE);
        need.add(&["_id".into()], &Need::Whole);
        let scan = Scan::new(Predicate::ALWAYS, need, 8192);
        for rows in self.row_groups(entry)? {
            ids.first.reserve(rows.range().len(), |entry| Ids::spread(entry.0));
            scan.run_rows(&rows, &mut |batch| {
                for (row, id) in batch.positions().into_iter().zip(batch.documents.field("_id").values().iter()) {
                    let spellings = spellings(id).filter(|id| id.kind() != Kind::Missing);
                    spellings.for_each(|id| ids.add(hash_id(id, &mut key), row));
                }
                Ok(())
            })?;
        }
        ids.repeated.sort_unstable();
        Ok(ids)
    }

    /// What the manifest has at a position, which is missing if the document was deleted.
    pub fn fetch(&self, position: u64) -> Result<OwnedValue> {
        let too_short = || corrupt("a file has other rows than its manifest says").within(&self.snapshot.folder);
        let (file, row) = self.snapshot.file_at(position).ok_or_else(too_short)?;
        let entry = &self.snapshot.manifest.files[file];
        if let Some(patch) = &entry.patch
            && let Some(document) = Patch::read(&self.snapshot.folder.join(&patch.name), &self.cache)?.get(row)
        {
            return Ok(document.clone());
        }
        // Reading one row costs about a tenth of decoding all, so only a cache that is full makes do with that.
        let decoded = match self.cache.get(entry.name.clone()) {
            Some(decoded) => decoded,
            None if self.cache.admits(entry.bson_bytes as usize) => {
                self.cache.get_or_make(entry.name.clone(), || self.decode(entry, 0..u32::MAX))?
            }
            None => self.decode(entry, row..row + 1)?.into(),
        };
        let holds = |(start, documents): &&(u32, Column)| (*start..start + documents.len() as u32).contains(&row);
        let (start, documents) = decoded.0.iter().find(holds).ok_or_else(too_short)?;
        Ok(documents.owned((row - start) as usize))
    }

    fn decode(&self, entry: &FileEntry, wanted: std::ops::Range<u32>) -> Result<Decoded> {
        let decode = |rows: Rows| {
            let range = rows.range().start.max(wanted.start)..rows.range().end.min(wanted.end);
            (!range.is_empty()).then(|| Ok((range.start, rows.read_unpatched(range)?)))
        };
        self.row_groups(entry)?.into_iter().filter_map(decode).collect::<Result<_>>().map(Decoded)
    }
}
