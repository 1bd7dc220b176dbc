//! The updates and deletes that a data file has had. As a file, it is those changes and then their CRC-32.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use aggrow_document::{Kind, OwnedValue, Result, Value};
use bytes::Bytes;

use super::change::{Change, malformed};
use crate::store::Location;
use crate::{Cache, corrupt};

#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// What stands in each row now. A deleted document is missing.
    rows: BTreeMap<u32, OwnedValue>,
    bytes: usize,
}

/// Where a file's patch is to be found.
#[derive(Clone)]
pub struct Patches {
    pub stored: Option<Location>,
    /// Those of the log.
    pub edits: Option<Arc<Patch>>,
}

impl Patch {
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn deleted(&self) -> usize {
        self.rows.len() - self.replacements().count()
    }

    pub fn replacements(&self) -> impl Iterator<Item = Value<'_>> {
        self.rows.values().filter(|document| document.kind() != Kind::Missing).map(OwnedValue::get)
    }

    pub fn memory_size(&self) -> usize {
        self.bytes + 2 * size_of::<OwnedValue>() * self.rows.len()
    }

    pub(crate) fn get(&self, row: u32) -> Option<&OwnedValue> {
        self.rows.get(&row)
    }

    pub(crate) fn within(&self, rows: Range<u32>) -> impl Iterator<Item = (u32, &OwnedValue)> + Clone {
        self.rows.range(rows).map(|(row, document)| (*row, document))
    }

    pub(super) fn set(&mut self, row: u32, document: OwnedValue) {
        self.bytes += document.heap_size();
        self.bytes -= self.rows.insert(row, document).map_or(0, |old| old.heap_size());
    }

    pub(super) fn encode(&self) -> Bytes {
        let mut bytes = Vec::new();
        for (&row, document) in &self.rows {
            match document.get() {
                Value::Document(document) => Change::Replace(row.into(), document).encode(&mut bytes),
                _ => Change::Delete(row.into()).encode(&mut bytes),
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.into()
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let changes = crate::checked(bytes).ok_or_else(|| corrupt("the patch is damaged: it fails its checksum"))?;
        let mut patch = Self::default();
        for change in Change::decode_all(changes) {
            let (row, document) = match change? {
                Change::Replace(row, document) => (row, Value::Document(document)),
                Change::Delete(row) => (row, Value::Missing),
                _ => return Err(malformed()),
            };
            patch.set(row.try_into().map_err(|_| malformed())?, document.into());
        }
        Ok(patch)
    }

    pub(super) fn read(location: &Location, cache: &Cache) -> Result<Arc<Self>> {
        let read = || Self::decode(&location.read()?).map_err(|error| error.within(location));
        cache.get_or_make(location.to_string(), read)
    }
}

impl Patches {
    pub fn load(&self, cache: &Cache) -> Result<Arc<Patch>> {
        let Some(stored) = &self.stored else { return Ok(self.edits.clone().unwrap_or_default()) };
        let mut patch = Patch::read(stored, cache)?;
        for (&row, document) in self.edits.iter().flat_map(|edits| &edits.rows) {
            Arc::make_mut(&mut patch).set(row, document.clone());
        }
        Ok(patch)
    }
}
