//! A manifest: a BSON document that lists a collection's files in natural order, and then its CRC-32.

use std::sync::Arc;

use aggrow_document::order::compare;
use aggrow_document::{Bounds, Document, Kind, Name, OwnedValue, Path, Result, Statistics, Value, code, ensure, write};
use bytes::Bytes;

use crate::corrupt;
use crate::parquet::{GroupStatistics, ParquetFile};
use crate::store::{Location, Nature};
use crate::tree::{Form, Node};

const VERSION: i32 = 1;
/// A manifest is read for every query, so it describes only a file's first few fields.
const SUMMARIZED_FIELDS: usize = 32;

#[derive(Clone, Debug)]
pub struct FileEntry {
    pub name: String,
    pub rows: u64,
    pub bytes: u64,
    /// The size of its documents as BSON.
    pub bson_bytes: u64,
    pub summary: Arc<Summary>,
}

/// For some dotted paths that lead through no array, `[lowest, highest, has gaps]`.
#[derive(Debug)]
pub struct Summary(OwnedValue);

impl Summary {
    pub(super) fn of(file: &Arc<ParquetFile>) -> Self {
        let (mut paths, mut bytes) = (Vec::new(), Vec::new());
        leaf_paths(file.root(), &Path::default(), &mut paths);
        let start = write::begin(&mut bytes);
        for path in paths.iter().take(SUMMARIZED_FIELDS) {
            if let Some(Bounds { range: Some((low, high)), has_gaps, .. }) = bounds_of_file(file, path) {
                write::field_with(&mut bytes, path.to_string().as_bytes(), |out| {
                    write::array(out, [low.get(), high.get(), Value::Bool(has_gaps)]);
                    Kind::Array
                });
            }
        }
        write::end(&mut bytes, start);
        Self(OwnedValue::from_payload(Kind::Document, &bytes))
    }

    /// False only if no value at the path can be in both files.
    pub fn may_share(&self, other: &Self, path: &[Name]) -> bool {
        let range = |summary: &Self| summary.bounds(path)?.range.filter(|(low, _)| low.kind() != Kind::Double);
        let (Some(ours), Some(theirs)) = (range(self), range(other)) else { return true };
        compare(ours.0.get(), theirs.1.get()).is_le() && compare(theirs.0.get(), ours.1.get()).is_le()
    }
}

fn leaf_paths(node: &Node, path: &Path, paths: &mut Vec<Path>) {
    match &node.form {
        Form::Leaf(_) => paths.push(path.clone()),
        Form::Struct(members) => {
            for (name, field) in members.fields.iter().filter(|(name, _)| !name.contains('.')) {
                leaf_paths(field, &path.join(std::slice::from_ref(name)), paths);
            }
        }
        _ => {}
    }
}

fn bounds_of_file(file: &Arc<ParquetFile>, path: &Path) -> Option<Bounds> {
    let mut all = Bounds { has_gaps: false, ..Bounds::empty(false) };
    for group in file.row_groups() {
        let bounds = GroupStatistics::new(&group).bounds(path).filter(|bounds| bounds.exceptions.is_empty())?;
        all.has_gaps |= bounds.has_gaps;
        bounds.range.into_iter().for_each(|range| all.include(range));
    }
    Some(all)
}

impl Statistics for Summary {
    fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        let Value::Document(paths) = self.0.get() else { return None };
        let Value::Array(bounds) = paths.get(&path.join(".")) else { return None };
        let [low, high, Value::Bool(has_gaps)] = bounds.values().collect::<Vec<_>>()[..] else { return None };
        Some(Bounds { range: Some((low.into(), high.into())), has_gaps, ..Bounds::empty(false) })
    }
}

pub fn encode(files: &[FileEntry]) -> Bytes {
    let entry = |file: &FileEntry| {
        let mut bytes = Vec::new();
        let [rows, size, bson_size] = [file.rows, file.bytes, file.bson_bytes].map(|count| Value::Long(count as i64));
        let fields = [
            ("name", Value::text(&file.name)),
            ("rows", rows),
            ("bytes", size),
            ("bsonBytes", bson_size),
            ("bounds", file.summary.0.get()),
        ];
        write::document(&mut bytes, fields.map(|(name, value)| (name.as_bytes(), value)));
        bytes
    };
    let (entries, mut list, mut bytes) = (files.iter().map(entry).collect::<Vec<_>>(), Vec::new(), Vec::new());
    write::array(&mut list, entries.iter().map(|entry| Value::Document(Document::new(entry))));
    write::document(
        &mut bytes,
        [(&b"format"[..], Value::Int(VERSION)), (b"files", Value::Array(Document::new(&list)))],
    );
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes.into()
}

pub fn read(location: &Location) -> Result<Vec<FileEntry>> {
    let len = if let Nature::File { len } = location.nature()? { len } else { 0 };
    let bytes = location.attempt(|store, path| store.open(path, len)?.read(0..len))?;
    decode(&bytes).map_err(|error| error.within(location))
}

fn decode(bytes: &[u8]) -> Result<Vec<FileEntry>> {
    let checked = bytes.split_last_chunk().filter(|(body, checksum)| crc32fast::hash(body).to_le_bytes() == **checksum);
    let manifest =
        Document::parse(checked.ok_or_else(|| corrupt("the manifest is damaged: it fails its checksum"))?.0)?;
    let format = manifest.get("format");
    ensure!(
        format.as_integer() == Some(VERSION.into()),
        code::NOT_SUPPORTED,
        "format version {format} needs a newer aggrow"
    );
    let entry = |file: Value| {
        let Value::Document(file) = file else { return None };
        let count = |name| u64::try_from(file.get(name).as_integer()?).ok();
        let name = file.get("name").as_str().filter(|name| super::transaction::writer_of(name).is_some())?.into();
        let summary = Summary(file.get("bounds").into()).into();
        Some(FileEntry { name, rows: count("rows")?, bytes: count("bytes")?, bson_bytes: count("bsonBytes")?, summary })
    };
    let entries =
        if let Value::Array(files) = manifest.get("files") { files.values().map(entry).collect() } else { None };
    entries.ok_or_else(|| corrupt("the manifest's list of files is malformed"))
}
