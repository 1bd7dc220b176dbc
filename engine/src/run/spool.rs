//! Batches that are kept to be read again.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use aggrow_document::{Column, Result};
use arrow_buffer::Buffer;
use datafusion_execution::memory_pool::MemoryReservation;

use super::{Flow, Morsel, ROWS_PER_MORSEL, Sink, SpillFile, Task, fold, lock};

/// A batch that keeps more than this alive for each row may be a sliver of its buffers, and is worth a copy.
const LOOSE_BYTES_PER_ROW: usize = 128;

/// Holds batches in order: in memory while the pool allows, and otherwise in a spill file.
pub struct Spool {
    batches: Vec<Held>,
    rows: usize,
    task: Arc<Task>,
    reservation: MemoryReservation,
    file: Mutex<Option<SpillFile>>,
}

enum Held {
    InMemory(Column),
    Spilled { file: SpillFile, bytes: Range<u64>, rows: usize },
}

impl Spool {
    pub fn new(task: &Arc<Task>) -> Self {
        let reservation = task.reserve("Spool", true);
        Self { batches: Vec::new(), rows: 0, task: task.clone(), reservation, file: Mutex::default() }
    }

    /// Runs a flow on all of the task's threads, and holds its batches.
    pub fn collect(task: &Arc<Task>, flow: Flow) -> Result<Self> {
        let mut spool = Self::new(task);
        let held = fold(
            task,
            flow,
            |_| Vec::new(),
            |held, index, morsel| morsel(&mut |batch| spool.hold(batch).map(|batch| held.push((index, batch)))),
        );
        let mut held: Vec<_> = held?.into_iter().flatten().collect();
        held.sort_by_key(|(index, _)| *index);
        held.into_iter().for_each(|(_, batch)| spool.append(batch));
        Ok(spool)
    }

    /// Adds a batch, unless it is empty.
    pub fn push(&mut self, batch: Column) -> Result<()> {
        self.hold(batch).map(|batch| self.append(batch))
    }

    fn append(&mut self, batch: Held) {
        let rows = match &batch {
            Held::InMemory(batch) => batch.len(),
            Held::Spilled { rows, .. } => *rows,
        };
        self.rows += rows;
        self.batches.extend((rows > 0).then_some(batch));
    }

    fn hold(&self, batch: Column) -> Result<Held> {
        let batch = if batch.memory_size() > LOOSE_BYTES_PER_ROW * batch.len() { batch.compacted() } else { batch };
        // A spool never gives memory back, so it leaves most of it to the stages that read from it.
        let is_modest = self.reservation.size() + batch.memory_size() <= self.task.resources.memory_limit / 4;
        if is_modest && self.reservation.try_grow(batch.memory_size()).is_ok() {
            return Ok(Held::InMemory(batch));
        }
        let file = match &mut *lock(&self.file) {
            Some(file) => file.clone(),
            none => none.insert(self.task.resources.spill_folder.create()?).clone(),
        };
        let mut bytes = Vec::new();
        batch.serialize(&mut bytes);
        Ok(Held::Spilled { bytes: file.append(&bytes)?, file, rows: batch.len() })
    }

    pub fn has_spilled(&self) -> bool {
        lock(&self.file).is_some()
    }

    pub fn batch_count(&self) -> usize {
        self.batches.len()
    }

    pub fn row_count(&self) -> usize {
        self.rows
    }

    pub fn batch(&self, index: usize) -> Result<Column> {
        Ok(match &self.batches[index] {
            Held::InMemory(batch) => batch.clone(),
            Held::Spilled { file, bytes, rows } => {
                Column::deserialize(&mut Buffer::from_vec(file.read(bytes.clone())?), *rows)
            }
        })
    }

    pub fn batches(&self) -> impl Iterator<Item = Result<Column>> {
        (0..self.batch_count()).map(|index| self.batch(index))
    }

    /// The batches again.
    pub fn flow(self: &Arc<Self>) -> Flow {
        let batches_per_morsel = (ROWS_PER_MORSEL * self.batch_count() / self.rows.max(1)).max(1);
        let spool = self.clone();
        Box::new((0..self.batch_count()).step_by(batches_per_morsel).map(move |first| {
            let (spool, end) = (spool.clone(), spool.batch_count().min(first + batches_per_morsel));
            Ok(Box::new(move |sink: Sink| (first..end).try_for_each(|index| sink(spool.batch(index)?))) as Morsel)
        }))
    }
}
