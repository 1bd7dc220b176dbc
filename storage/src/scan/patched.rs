//! Lays updated documents and those of the write buffer among a file's rows, and leaves the deleted ones out.

use aggrow_document::column::{Mask, rows_of};
use aggrow_document::{Column, Need, Result};

use super::{Batch, Positions, Scan, Sink};
use crate::Rows;

/// Documents, from the front of which runs are handed on.
struct Queue {
    documents: Column,
    positions: Vec<u32>,
    taken: usize,
}

impl Queue {
    fn new(documents: Column, positions: Vec<u32>) -> Self {
        Self { documents, positions, taken: 0 }
    }

    fn filtered(self, kept: &Mask) -> Self {
        let positions = rows_of(kept).into_iter().map(|row| self.positions[row as usize]).collect();
        Self::new(self.documents.filter(kept), positions)
    }

    fn next_position(&self) -> u32 {
        self.positions.get(self.taken).copied().unwrap_or(u32::MAX)
    }

    fn hand_on_before(&mut self, end: u32, sink: Sink) -> Result<()> {
        let rest = &self.positions[self.taken..];
        let run = &rest[..rest.partition_point(|&position| position < end)];
        if !run.is_empty() {
            sink(Batch {
                documents: self.documents.slice(self.taken, run.len()),
                positions: Positions::Listed(run.into()),
            })?;
        }
        self.taken += run.len();
        Ok(())
    }
}

impl Scan {
    /// The two kinds of document take turns as batches, so that the file's stay in typed columns.
    pub fn run_rows(&self, rows: &Rows, sink: Sink) -> Result<()> {
        let (overrides, loose) = (rows.overrides(), rows.loose());
        if overrides.is_empty() {
            return rows.group().map_or(Ok(()), |group| self.run_row_group(group, sink));
        }
        let documents = rows.column_of(&loose, &self.need_with(&self.filter))?;
        let passed = self.filter.evaluate(&documents)?;
        let mut loose = Queue::new(documents, loose.iter().map(|(position, _)| *position).collect()).filtered(&passed);
        if let Some(group) = rows.group() {
            self.run_row_group(group, &mut |batch| {
                let positions = batch.positions();
                let mut later = &overrides[overrides.partition_point(|entry| Some(&entry.0) < positions.first())..];
                let kept = Mask::collect_bool(positions.len(), |row| {
                    while later.first().is_some_and(|entry| entry.0 < positions[row]) {
                        later = &later[1..];
                    }
                    later.first().is_none_or(|entry| entry.0 != positions[row])
                });
                let mut own = Queue::new(batch.documents, positions).filtered(&kept);
                while own.next_position() < u32::MAX {
                    loose.hand_on_before(own.next_position(), sink)?;
                    own.hand_on_before(loose.next_position(), sink)?;
                }
                Ok(())
            })?;
        }
        loose.hand_on_before(u32::MAX, sink)
    }

    /// Reads the `need`ed parts of the documents at ascending positions.
    pub fn fetch(&self, rows: &Rows, positions: &[u32], need: &Need) -> Result<Column> {
        let mut loose = rows.loose();
        loose.retain(|(position, _)| positions.binary_search(position).is_ok());
        let is_loose = |position: &u32| loose.binary_search_by_key(position, |entry| entry.0).is_ok();
        let in_file: Vec<u32> = positions.iter().copied().filter(|position| !is_loose(position)).collect();
        let from_file = rows.group().map(|group| self.fetch_from_file(group, &in_file, need)).transpose()?;
        let (marked, loose) = (positions.iter().map(is_loose).collect(), rows.column_of(&loose, need)?);
        Ok(from_file.map_or(loose.clone(), |from_file| Column::merge(&marked, &loose, &from_file)))
    }
}
