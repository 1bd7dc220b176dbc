//! Distinct values, end to end in one buffer.

use std::borrow::Cow;

use aggrow_document::column::{Data, Spans, gather, rows_of};
use aggrow_document::prefix::append_range;
use aggrow_document::{Column, Kind, Value};
use foldhash::fast::FixedState;

use super::fingerprint::{Fingerprint, MAX_WHOLE};
use super::hashed::{Distinct, Hashed};

/// Each value's type, and a string's characters or any other value's BSON payload.
pub struct Payloads {
    kinds: Vec<u8>,
    offsets: Vec<u64>,
    bytes: Vec<u8>,
}

/// Like [`Payloads`], lying anywhere in a buffer.
pub struct View<'a> {
    kinds: Cow<'a, [u8]>,
    starts: &'a [u64],
    ends: &'a [u64],
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    pub fn new(kind: Kind, spans: &'a Spans) -> Self {
        let ((starts, ends), kinds) = (spans.bounds(), vec![kind as u8; spans.len()].into());
        Self { kinds, starts, ends, bytes: spans.bytes() }
    }

    /// The column where it lies, if it is all strings or all ObjectIds.
    pub fn of(column: &'a Column) -> Option<Self> {
        match (column.data(), column.gaps()) {
            (Data::String(strings), None) => Some(Self::new(Kind::String, strings)),
            _ => column.object_ids().map(|ids| Self::new(Kind::ObjectId, ids)),
        }
    }
}

impl Default for Payloads {
    fn default() -> Self {
        Self { kinds: Vec::new(), offsets: vec![0], bytes: Vec::new() }
    }
}

impl Payloads {
    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    pub fn view(&self) -> View<'_> {
        View {
            kinds: (&self.kinds).into(),
            starts: &self.offsets[..self.len()],
            ends: &self.offsets[1..],
            bytes: &self.bytes,
        }
    }

    pub fn push(&mut self, value: Value) {
        match value {
            Value::String(text) => self.bytes.extend_from_slice(text),
            _ => value.encode(&mut self.bytes),
        }
        self.kinds.push(value.kind() as u8);
        self.offsets.push(self.bytes.len() as u64);
    }

    pub fn kind(&self, number: usize) -> Kind {
        Kind::from_byte(self.kinds[number])
    }

    pub fn get(&self, number: usize) -> Value<'_> {
        let bytes = &self.bytes[self.offsets[number] as usize..self.offsets[number + 1] as usize];
        if self.kind(number) == Kind::String { Value::String(bytes) } else { Value::decode(self.kind(number), bytes) }
    }

    pub fn into_column(mut self) -> Column {
        let only =
            [Kind::String, Kind::ObjectId].into_iter().find(|&only| self.kinds.iter().all(|&kind| kind == only as u8));
        let Some(kind) = only else { return (0..self.len()).map(|number| self.get(number)).collect() };
        self.bytes.shrink_to_fit();
        let spans = Spans::contiguous(self.offsets.into(), self.bytes.into());
        if kind == Kind::String { Column::strings(spans) } else { Column::payloads(kind, spans) }
    }

    /// The rows that share no more than a fingerprint with the value that has their number.
    fn mistaken_rows(&self, batch: &View, numbers: &[u32]) -> Vec<u32> {
        let lens = batch.starts.iter().zip(batch.ends).map(|(start, end)| end - start).collect::<Vec<_>>();
        let is_known = Column::pack(numbers, |number| number != u32::MAX);
        let mut long = rows_of(&(&Column::pack(&lens, |len| len > MAX_WHOLE as u64) & &is_known));
        // Loading these apart lets their cache misses overlap. A fingerprint has vouched for the type and the length.
        let mut starts = gather(&self.offsets, &gather(numbers, &long)).into_iter();
        long.retain(|&row| {
            let value = &batch.bytes[batch.starts[row as usize] as usize..batch.ends[row as usize] as usize];
            starts.next().is_some_and(|start| !self.bytes[start as usize..].starts_with(value))
        });
        long
    }

    pub fn memory_size(&self) -> usize {
        self.kinds.capacity() + 8 * self.offsets.capacity() + self.bytes.capacity()
    }
}

impl Distinct<View<'_>, Fingerprint> for Payloads {
    fn hashes(&self, seed: u64) -> Vec<Fingerprint> {
        Self::hashes_of(&self.view(), seed)
    }

    fn hashes_of(batch: &View, seed: u64) -> Vec<Fingerprint> {
        let (hasher, bounds) = (FixedState::with_seed(seed), batch.starts.iter().zip(batch.ends));
        let fingerprint = |(&kind, (&start, &end)): (&u8, (&u64, &u64))| {
            Fingerprint::new(kind, &batch.bytes[start as usize..], (end - start) as usize, &hasher)
        };
        batch.kinds.iter().zip(bounds).map(fingerprint).collect()
    }

    fn append(&mut self, batch: &View, rows: &[u32]) {
        self.kinds.extend(rows.iter().map(|&row| batch.kinds[row as usize]));
        self.offsets.extend(rows.iter().map(|&row| {
            let (start, end) = (batch.starts[row as usize] as usize, batch.ends[row as usize] as usize);
            append_range(&mut self.bytes, batch.bytes, start, end - start);
            self.bytes.len() as u64
        }));
    }

    fn truncate(&mut self, len: usize) {
        self.bytes.truncate(self.offsets[len] as usize);
        self.offsets.truncate(len + 1);
        self.kinds.truncate(len);
    }

    fn confirms(&self, batch: &View, numbers: &[u32]) -> bool {
        self.mistaken_rows(batch, numbers).is_empty()
    }
}

/// Numbers values by their types and bytes.
pub type ByBytes = Hashed<Payloads, Fingerprint>;

impl Default for ByBytes {
    fn default() -> Self {
        Self::new(Payloads::default(), 0)
    }
}

impl ByBytes {
    /// Each row's number, or `u32::MAX` if it has none.
    pub fn find(&self, batch: &View) -> Vec<u32> {
        let mut numbers = self.candidates(batch);
        self.distinct.mistaken_rows(batch, &numbers).into_iter().for_each(|row| numbers[row as usize] = u32::MAX);
        numbers
    }

    pub fn memory_size(&self) -> usize {
        self.distinct.memory_size() + self.table_size()
    }
}
