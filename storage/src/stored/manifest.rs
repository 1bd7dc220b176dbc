//! A manifest: a BSON document that lists a collection's files in natural order, and then its CRC-32.

use std::sync::Arc;

use aggrow_document::{Document, OwnedValue, Result, Value, code, ensure};
use bytes::Bytes;

use super::properties::{array, document};
use super::transaction::writer_of;
use super::{Properties, Summary};
use crate::corrupt;
use crate::store::Location;

const FORMAT: i32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub files: Vec<FileEntry>,
    pub derived: Vec<Derived>,
    pub properties: Properties,
    /// The earliest log whose writes are not in the files.
    pub first_log: u64,
    pub is_dropped: bool,
}

#[derive(Clone, Debug)]
pub struct FileEntry {
    pub name: String,
    /// It counts the rows that the patch deletes.
    pub rows: u64,
    pub bytes: u64,
    /// The size of its documents as BSON.
    pub bson_bytes: u64,
    pub summary: Arc<Summary>,
    /// The shard of all its documents, or when their period starts if the collection is partitioned by time.
    pub partition: Option<i64>,
    pub patch: Option<PatchEntry>,
}

/// The file of the updates and deletes that a data file has had.
#[derive(Clone, Debug)]
pub struct PatchEntry {
    pub name: String,
    pub deleted: u64,
}

/// Files that were computed from data files, and that can be computed again.
#[derive(Clone, Debug)]
pub struct Derived {
    pub owner: String,
    /// The identities of those data files.
    pub covers: Vec<String>,
    pub files: Vec<FileEntry>,
    /// Whatever its owner wants to know of it.
    pub details: OwnedValue,
}

fn count(number: u64) -> Value<'static> {
    Value::Long(number as i64)
}

fn read_count(document: Document, name: &str) -> Option<u64> {
    u64::try_from(document.get(name).as_integer()?).ok()
}

/// No name may lead out of the collection's folder.
fn read_name(document: Document) -> Option<String> {
    document.get("name").as_str().filter(|name| writer_of(name).is_some()).map(String::from)
}

fn read_list<'a, T>(list: Value<'a>, read: impl Fn(Value<'a>) -> Option<T>) -> Option<Vec<T>> {
    match list {
        Value::Array(items) => items.values().map(read).collect(),
        Value::Missing => Some(Vec::new()),
        _ => None,
    }
}

impl FileEntry {
    /// It changes whenever the documents do.
    pub fn identity(&self) -> &str {
        self.patch.as_ref().map_or(&self.name, |patch| &patch.name)
    }

    pub fn documents(&self) -> u64 {
        self.rows - self.patch.as_ref().map_or(0, |patch| patch.deleted)
    }

    fn encode(&self) -> OwnedValue {
        let patch =
            |patch: &PatchEntry| document([("name", Value::text(&patch.name)), ("deleted", count(patch.deleted))]);
        document([
            ("name", Value::text(&self.name)),
            ("rows", count(self.rows)),
            ("bytes", count(self.bytes)),
            ("bsonBytes", count(self.bson_bytes)),
            ("bounds", self.summary.0.get()),
            ("partition", self.partition.map_or(Value::Missing, Value::Long)),
            ("patch", self.patch.as_ref().map(patch).unwrap_or_default().get()),
        ])
    }

    fn decode(file: Value) -> Option<Self> {
        let Value::Document(file) = file else { return None };
        let rows = read_count(file, "rows").filter(|&rows| rows <= u32::MAX.into())?;
        let patch = match file.get("patch") {
            Value::Missing => None,
            Value::Document(patch) => Some(PatchEntry {
                name: read_name(patch)?,
                deleted: read_count(patch, "deleted").filter(|&deleted| deleted <= rows)?,
            }),
            _ => return None,
        };
        Some(Self {
            name: read_name(file)?,
            rows,
            bytes: read_count(file, "bytes")?,
            bson_bytes: read_count(file, "bsonBytes")?,
            summary: Summary(file.get("bounds").into()).into(),
            partition: file.get("partition").as_integer(),
            patch,
        })
    }
}

impl Derived {
    fn encode(&self) -> OwnedValue {
        let covers = array(self.covers.iter().map(|name| Value::text(name).into()));
        document([
            ("owner", Value::text(&self.owner)),
            ("covers", covers.get()),
            ("files", array(self.files.iter().map(FileEntry::encode)).get()),
            ("details", self.details.get()),
        ])
    }

    fn decode(derived: Value) -> Option<Self> {
        let Value::Document(derived) = derived else { return None };
        Some(Self {
            owner: derived.get("owner").as_str()?.into(),
            covers: read_list(derived.get("covers"), |name| name.as_str().map(String::from))?,
            files: read_list(derived.get("files"), FileEntry::decode)?,
            details: derived.get("details").into(),
        })
    }
}

impl Manifest {
    /// Every file that it needs.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let files = self.files.iter().chain(self.derived.iter().flat_map(|derived| &derived.files));
        files.flat_map(|file| [&file.name, file.identity()])
    }

    pub(super) fn encode(&self) -> Bytes {
        let manifest = document([
            ("format", Value::Int(FORMAT)),
            ("files", array(self.files.iter().map(FileEntry::encode)).get()),
            ("derived", array(self.derived.iter().map(Derived::encode)).get()),
            ("properties", self.properties.0.get()),
            ("firstLog", count(self.first_log)),
            ("dropped", if self.is_dropped { Value::Bool(true) } else { Value::Missing }),
        ]);
        let mut bytes = Vec::new();
        manifest.get().encode(&mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.into()
    }

    pub(super) fn read(location: &Location) -> Result<Self> {
        Self::decode(&location.read()?).map_err(|error| error.within(location))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged = || corrupt("the manifest is damaged: it fails its checksum");
        let manifest = Document::parse(crate::checked(bytes).ok_or_else(damaged)?)?;
        let format = manifest.get("format");
        ensure!(
            format.as_integer() == Some(FORMAT.into()),
            code::NOT_SUPPORTED,
            "format version {format} needs a newer aggrow"
        );
        let malformed = || corrupt("the manifest's list of files is malformed");
        let files = Some(manifest.get("files")).filter(|files| !matches!(files, Value::Missing));
        Ok(Self {
            files: files.and_then(|files| read_list(files, FileEntry::decode)).ok_or_else(malformed)?,
            derived: read_list(manifest.get("derived"), Derived::decode).ok_or_else(malformed)?,
            properties: Properties(manifest.get("properties").into()),
            first_log: read_count(manifest, "firstLog").unwrap_or_default(),
            is_dropped: matches!(manifest.get("dropped"), Value::Bool(true)),
        })
    }
}
