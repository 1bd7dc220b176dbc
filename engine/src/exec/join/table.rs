//! Documents that are fetched by their numbers, from memory or from a spill file.

use std::sync::Arc;

use aggrow_document::column::{Entries, Spans};
use aggrow_document::{Column, Need, Result, code, ensure};
use aggrow_operators::join::{Keys, MATCHES_PER_BATCH, assemble};
use arrow_buffer::Buffer;
use datafusion_execution::memory_pool::MemoryReservation;

use crate::run::{SpillFile, Spool, Task, from_datafusion};

/// About what building an index takes.
pub const INDEX_BYTES_PER_ROW: usize = 64;
const BATCH_BYTES: usize = 8 << 20;
/// Up to these sizes, whole documents are also held as BSON.
const MAX_ENCODED_ROWS: usize = 1024;
const MAX_ENCODED_BYTES: usize = 1 << 20;

pub struct Table {
    store: Store,
    rows: usize,
    bytes: usize,
    reservation: MemoryReservation,
    _room: MemoryReservation,
}

enum Store {
    /// With their BSON if they are few and wanted whole, so that each is assembled once and not for every match.
    InMemory(Column, Option<Arc<Entries>>),
    /// Each document's BSON lies between two offsets.
    Spilled(Arc<SpillFile>, Vec<u64>),
}

/// The keys of all the spooled documents.
pub fn keys(spool: &Spool, of_batch: impl Fn(&Column) -> Result<Keys>) -> Result<Keys> {
    spool.batches().map(|batch| of_batch(&batch?)).collect::<Result<_>>().map(Keys::concat)
}

/// Whether the pool now has room for the documents and an index of them.
pub fn fits(spool: &Spool, task: &Task) -> bool {
    task.reserve("a join", true).try_grow(spool.footprint() + INDEX_BYTES_PER_ROW * spool.row_count()).is_ok()
}

impl Table {
    /// Holds the `need` parts of the documents. With `has_blank`, one more row follows them, which is missing.
    pub fn new(spool: Spool, need: &Need, has_blank: bool, task: &Task) -> Result<Self> {
        let (rows, reservation) = (spool.row_count(), task.reserve("the index of a join", false));
        ensure!(rows < i32::MAX as usize, code::EXCEEDED_MEMORY_LIMIT, "{rows} documents are too many to join with");
        let room = task.reserve("a join", true);
        if room.try_grow(spool.footprint()).is_ok() {
            let mut batches = spool.batches().map(|batch| Ok(batch?.prune(need))).collect::<Result<Vec<_>>>()?;
            batches.extend(has_blank.then(|| Column::missing(1)));
            let documents = assemble(&batches, need);
            let bytes = documents.memory_size();
            let encoded = (*need == Need::Whole && bytes <= MAX_ENCODED_BYTES && rows <= MAX_ENCODED_ROWS)
                .then(|| documents.values().into_column());
            room.resize(bytes + encoded.as_ref().map_or(0, Column::memory_size));
            let store = Store::InMemory(documents, encoded.as_ref().map(Entries::new));
            return Ok(Self { store, rows, bytes, reservation, _room: room });
        }
        reservation.try_grow(8 * rows).map_err(from_datafusion)?;
        let spiller = &task.spiller;
        let (file, mut offsets) = (spiller.begin_alone()?, Vec::with_capacity(rows + 1));
        offsets.push(0);
        for batch in spool.batches() {
            let (batch, start, mut bytes) = (batch?.prune(need), offsets[offsets.len() - 1], Vec::new());
            for row in 0..batch.len() {
                batch.encode_row(row, &mut bytes);
                offsets.push(start + bytes.len() as u64);
            }
            spiller.append(&file, &bytes)?;
        }
        Ok(Self { bytes: offsets[rows] as usize, store: Store::Spilled(file, offsets), rows, reservation, _room: room })
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// How many documents of average size fit in so many bytes, and at least one.
    pub fn rows_in(&self, bytes: usize) -> usize {
        (bytes / (self.bytes / self.rows.max(1)).max(1)).max(1)
    }

    /// How many matches make a batch.
    pub fn batch_rows(&self) -> usize {
        self.rows_in(BATCH_BYTES).min(MATCHES_PER_BATCH)
    }

    /// Accounts for an index of the documents, which cannot spill.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.reservation.try_grow(bytes).map_err(from_datafusion)
    }

    /// At least the `need` parts of the given documents.
    pub fn take(&self, rows: &[u32], need: &Need) -> Result<Column> {
        let (file, offsets) = match &self.store {
            Store::InMemory(_, Some(encoded)) if rows.len() > self.rows => {
                return Ok(Column::dictionary(rows.to_vec(), encoded.clone()));
            }
            Store::InMemory(documents, _) => return Ok(documents.prune(need).take(rows)),
            Store::Spilled(file, offsets) => (file, offsets),
        };
        // Each document is read once, and neighbours in one go.
        let mut distinct = rows.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let takes_blank = distinct.pop_if(|row| *row as usize == self.rows).is_some();
        let (mut bytes, mut bounds) = (Vec::new(), vec![0]);
        for run in distinct.chunk_by(|a, b| a + 1 == *b) {
            let (run, base) = (&offsets[run[0] as usize..][..=run.len()], bytes.len() as u64);
            bounds.extend(run[1..].iter().map(|end| base + end - run[0]));
            bytes.append(&mut file.read(run[0]..run[run.len() - 1])?);
        }
        let positions: Vec<u32> = rows.iter().map(|row| distinct.partition_point(|other| other < row) as u32).collect();
        let documents = Column::bson(Spans::contiguous(bounds.into(), Buffer::from_vec(bytes)));
        Ok(if takes_blank { Column::concat(&[documents, Column::missing(1)]) } else { documents }.take(&positions))
    }
}
