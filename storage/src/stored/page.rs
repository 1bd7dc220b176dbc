//! Documents that a log has added, in memory.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::{Column, Kind, OwnedValue};

/// A write copies the page that a query is reading, so pages are small.
const MAX_ROWS: usize = 1024;
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Page {
    /// A deleted one is missing.
    rows: Vec<OwnedValue>,
    bytes: usize,
    identity: u64,
    pub(super) log: u64,
}

fn new_identity() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

impl Page {
    pub(super) fn new(log: u64) -> Self {
        Self { rows: Vec::new(), bytes: 0, identity: new_identity(), log }
    }

    /// Within a process, two pages with one identity agree on all the rows that both have.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    /// It counts deleted rows.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= MAX_ROWS || self.bytes >= MAX_BYTES
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.bytes + size_of_val(&self.rows[..])
    }

    pub(crate) fn get(&self, row: usize) -> &OwnedValue {
        &self.rows[row]
    }

    pub(super) fn push(&mut self, document: OwnedValue) {
        self.bytes += document.heap_size();
        self.rows.push(document);
    }

    pub(super) fn set(&mut self, row: usize, document: OwnedValue) {
        self.bytes = self.bytes + document.heap_size() - self.rows[row].heap_size();
        (self.rows[row], self.identity) = (document, new_identity());
    }

    /// The rows that are not deleted.
    pub(crate) fn living(&self, rows: Range<usize>) -> impl Iterator<Item = (u32, &OwnedValue)> + Clone {
        (rows.start as u32..).zip(&self.rows[rows]).filter(|(_, document)| document.kind() != Kind::Missing)
    }

    pub fn documents(&self, rows: Range<usize>) -> Column {
        column_of(self.living(rows).map(|(_, document)| document))
    }
}

pub(crate) fn column_of<'a>(documents: impl Iterator<Item = &'a OwnedValue> + Clone) -> Column {
    let (mut bytes, mut offsets) = (Vec::with_capacity(documents.clone().map(OwnedValue::heap_size).sum()), vec![0]);
    for document in documents {
        document.get().encode(&mut bytes);
        offsets.push(bytes.len() as u64);
    }
    Column::bson(aggrow_document::column::Spans::contiguous(offsets.into(), bytes.into()))
}
