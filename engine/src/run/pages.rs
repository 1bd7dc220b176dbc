//! Rows that wait to be read again: in memory until somebody needs the room, and then on disk.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use aggrow_document::{Column, Result};
use arrow_buffer::Buffer;

use super::spill::{SpillFile, Spiller};
use super::{Task, lock};

const WRITE_BYTES: usize = 256 << 10;

/// Consecutive rows of a block, which are read together.
#[derive(Clone)]
pub struct Page {
    block: Arc<Block>,
    index: usize,
}

/// Columns of one length, which go to disk together and are freed with the last of their pages.
pub struct Block {
    /// Each page's rows and weight.
    cuts: Vec<(Range<usize>, usize)>,
    place: Mutex<Place>,
    task: Arc<Task>,
}

#[derive(Clone)]
enum Place {
    /// With the bytes that are accounted for.
    Memory(Arc<[Column]>, usize),
    /// With the bytes of each page.
    Disk(Arc<SpillFile>, Arc<[Range<u64>]>),
}

/// Makes a page of each of the `cuts`, which are rows with their weight.
pub fn hold(task: &Arc<Task>, columns: Vec<Column>, cuts: Vec<(Range<usize>, usize)>) -> Result<Vec<Page>> {
    let bytes = columns.iter().map(Column::memory_size).sum();
    if let Some(reservation) = task.unspillable_pages() {
        reservation.try_grow(bytes).map_err(|_| Spiller::refusal())?;
    }
    let block = Arc::new(Block { cuts, place: Place::Memory(columns.into(), bytes).into(), task: task.clone() });
    if task.unspillable_pages().is_none() {
        task.resources.pool.admit(&block, bytes)?;
    }
    Ok((0..block.cuts.len()).map(|index| Page { block: block.clone(), index }).collect())
}

/// Makes one page of all the rows.
pub fn hold_whole(task: &Arc<Task>, columns: Vec<Column>) -> Result<Page> {
    let cut = (0..columns[0].len(), columns.iter().map(Column::weight).sum());
    Ok(hold(task, columns, vec![cut])?.remove(0))
}

/// Joins batches of the same columns end to end.
pub fn concat(batches: Vec<Vec<Column>>) -> Vec<Column> {
    let mut columns = vec![Vec::new(); batches[0].len()];
    batches.into_iter().for_each(|batch| columns.iter_mut().zip(batch).for_each(|(parts, part)| parts.push(part)));
    columns.into_iter().map(|parts| Column::concat(&parts)).collect()
}

/// Columns that were written one after another.
pub fn read_images(mut bytes: Buffer) -> Vec<Column> {
    std::iter::from_fn(|| (!bytes.is_empty()).then(|| Column::read_image(&mut bytes))).collect()
}

pub fn slice(columns: &[Column], rows: Range<usize>) -> Vec<Column> {
    let is_whole = rows.len() == columns[0].len();
    columns.iter().map(|column| if is_whole { column.clone() } else { column.slice(rows.start, rows.len()) }).collect()
}

impl Page {
    /// Its rows among those of its block.
    pub fn rows(&self) -> Range<usize> {
        self.block.cuts[self.index].0.clone()
    }

    pub fn weight(&self) -> usize {
        self.block.cuts[self.index].1
    }

    /// The bytes that it takes in memory, or would, if it is all of its block.
    pub fn footprint(&self) -> usize {
        if let Place::Memory(_, bytes) = *lock(&self.block.place) { bytes } else { self.weight() }
    }

    pub fn load(&self) -> Result<Vec<Column>> {
        self.block.task.check()?;
        let place = lock(&self.block.place).clone();
        Ok(match place {
            Place::Memory(columns, _) => slice(&columns, self.rows()),
            Place::Disk(file, ranges) => read_images(Buffer::from_vec(file.read(ranges[self.index].clone())?)),
        })
    }
}

impl Block {
    pub fn spill(&self) -> Result<()> {
        let Place::Memory(columns, size) = lock(&self.place).clone() else { return Ok(()) };
        let (spiller, mut bytes, mut ranges) = (&self.task.spiller, Vec::new(), Vec::<Range<u64>>::new());
        let (file, mut written) = (spiller.begin()?, 0);
        for (rows, _) in &self.cuts {
            let start = bytes.len() as u64;
            slice(&columns, rows.clone()).iter().for_each(|column| column.write_image(&mut bytes));
            ranges.push(start..bytes.len() as u64);
            if bytes.len() >= WRITE_BYTES || ranges.len() == self.cuts.len() {
                let base = spiller.append(&file, &bytes)?;
                ranges[written..].iter_mut().for_each(|range| *range = base + range.start..base + range.end);
                written = ranges.len();
                bytes.clear();
            }
        }
        *lock(&self.place) = Place::Disk(file, ranges.into());
        self.task.resources.pool.release(size);
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        match (&*lock(&self.place), self.task.unspillable_pages()) {
            (Place::Memory(_, bytes), Some(reservation)) => reservation.shrink(*bytes),
            (Place::Memory(_, bytes), None) => self.task.resources.pool.release(*bytes),
            (Place::Disk(..), _) => {}
        }
    }
}
