//! Reads the documents of a part that pass a filter, touching as little of it as possible.

mod patched;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use aggrow_document::column::{Field, Mask, rows_of};
use aggrow_document::{Column, Name, Need, Result, Statistics, Value};
use aggrow_operators::expression::Resolution;
use aggrow_operators::query::Predicate;

use crate::file::Part;
use crate::guarded;
use crate::parquet::{GroupStatistics, Reader, RowGroup};

/// A batch of wide rows has fewer, so that it stays near the processor.
const BATCH_BYTES: usize = 4 << 20;

pub struct Scan {
    /// It cannot fail, so rows may be left untested.
    filter: Predicate,
    need: Need,
    coarse_dates: Vec<(Name, Resolution)>,
    batch_rows: usize,
    pub counters: Counters,
}

#[derive(Default)]
pub struct Counters {
    /// The files that a manifest ruled out unopened.
    pub files_skipped: AtomicUsize,
    pub row_groups_read: AtomicUsize,
    pub row_groups_skipped: AtomicUsize,
    /// The rows that the page index ruled out, within the row groups that were read.
    pub rows_skipped: AtomicUsize,
    pub leaves_read: Mutex<BTreeSet<String>>,
}

/// The documents that passed, and where in their file they were.
pub struct Batch {
    pub documents: Column,
    positions: Positions,
}

enum Positions {
    /// From the first on, all or the marked ones.
    Consecutive(u32, Option<Mask>),
    Listed(Vec<u32>),
}

type Sink<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

impl Batch {
    pub fn positions(&self) -> Vec<u32> {
        match &self.positions {
            Positions::Consecutive(first, None) => (*first..).take(self.documents.len()).collect(),
            Positions::Consecutive(first, Some(passed)) => rows_of(passed).into_iter().map(|row| first + row).collect(),
            Positions::Listed(positions) => positions.clone(),
        }
    }
}

impl Scan {
    pub fn new(filter: Predicate, need: Need, batch_rows: usize) -> Self {
        Self { filter, need, coarse_dates: Vec::new(), batch_rows, counters: Counters::default() }
    }

    /// Lets these fields go unread in a row group whose dates are all alike at that resolution. They may then change position.
    #[must_use]
    pub fn with_coarse_dates(self, coarse_dates: Vec<(Name, Resolution)>) -> Self {
        Self { coarse_dates, ..self }
    }

    /// What is left to read, and a value for each field that is not.
    fn stand_ins(&self, statistics: &GroupStatistics) -> (Need, Vec<(Name, Value<'static>)>) {
        let stand_in = |(name, resolution): &(Name, Resolution)| {
            Some((name.clone(), resolution.stand_in(&statistics.bounds(std::slice::from_ref(name))?)?))
        };
        let (mut need, stand_ins) =
            (self.need.clone(), self.coarse_dates.iter().filter_map(stand_in).collect::<Vec<_>>());
        if let Need::Fields(fields) = &mut need {
            stand_ins.iter().for_each(|(name, _)| drop(fields.remove(name)));
        }
        (need, stand_ins)
    }

    pub fn run(&self, part: Part, sink: Sink) -> Result<()> {
        match part {
            Part::Rows(rows) => self.run_rows(&rows, sink),
            Part::Block(path, decode) => {
                let documents = guarded(&path, || decode(&self.need_with(&self.filter)))?;
                batches(0..documents.len(), self.batch_rows).try_for_each(|rows| {
                    let batch = documents.slice(rows.start, rows.len());
                    Self::pass(&self.filter, &self.need, rows.start as u32, |_| Ok(batch.clone()), sink)
                })
            }
        }
    }

    fn need_with(&self, filter: &Predicate) -> Need {
        let mut need = self.need.clone();
        need.add(&[], &filter.need());
        need
    }

    fn run_row_group(&self, group: &RowGroup, sink: Sink) -> Result<()> {
        let (statistics, path) = (GroupStatistics::new(group), &group.file.name);
        let Some(filter) = guarded(path, || Ok(self.filter.undecided(&statistics)))? else {
            self.counters.row_groups_skipped.fetch_add(1, Relaxed);
            return Ok(());
        };
        self.counters.row_groups_read.fetch_add(1, Relaxed);
        let mut reader = guarded(path, || group.reader())?;
        let batch_rows = self.batch_rows(group, &self.need_with(&filter));
        let (need, stand_ins) = guarded(path, || Ok(self.stand_ins(&statistics)))?;
        let sink = &mut |mut batch: Batch| {
            for (name, date) in &stand_ins {
                let column = Column::constant(*date, batch.documents.len());
                batch.documents = batch.documents.with_field(Field::stored(name.clone(), column));
            }
            sink(batch)
        };
        let outcome = batches(group.rows.clone(), batch_rows).try_for_each(|rows| {
            let pages = statistics.of_pages(rows.clone());
            if group.rows.len() > batch_rows && guarded(path, || Ok(filter.decide(&pages)))? == Some(false) {
                self.counters.rows_skipped.fetch_add(rows.len(), Relaxed);
                return Ok(());
            }
            Self::pass(
                &filter,
                &need,
                group.position(rows.start),
                |need| guarded(path, || reader.read(rows.clone(), need)),
                sink,
            )
        });
        self.count_leaves(group, &reader);
        outcome
    }

    fn batch_rows(&self, group: &RowGroup, need: &Need) -> usize {
        // A power of two keeps the bitmaps of a page aligned.
        let fitting = BATCH_BYTES.checked_div(group.row_size(need)).unwrap_or(usize::MAX);
        self.batch_rows.min(1 << fitting.max(1).ilog2())
    }

    fn count_leaves(&self, group: &RowGroup, reader: &Reader) {
        let mut leaves = self.counters.leaves_read.lock().unwrap_or_else(PoisonError::into_inner);
        leaves.extend(reader.leaves_read().map(|leaf| group.leaf_name(leaf)));
    }

    /// Reads the filter's fields first, and the others only if some row passes.
    fn pass(
        filter: &Predicate,
        need: &Need,
        first: u32,
        mut read: impl FnMut(&Need) -> Result<Column>,
        sink: Sink,
    ) -> Result<()> {
        if filter.is_always() {
            return sink(Batch { documents: read(need)?, positions: Positions::Consecutive(first, None) });
        }
        let passed = filter.evaluate(&read(&filter.need())?)?;
        if !passed.has_true() {
            return Ok(());
        }
        sink(Batch { documents: read(need)?.filter(&passed), positions: Positions::Consecutive(first, Some(passed)) })
    }

    fn fetch_from_file(&self, group: &RowGroup, positions: &[u32], need: &Need) -> Result<Column> {
        let batch_rows = self.batch_rows(group, need);
        guarded(&group.file.name, || {
            let mut reader = group.reader()?;
            let read = |near: &[u32]| {
                let documents = reader.read(group.row(near[0])..group.row(near[near.len() - 1]) + 1, need)?;
                let offsets: Vec<u32> = near.iter().map(|position| position - near[0]).collect();
                Ok(documents.take(&offsets).compacted())
            };
            let is_near = |a: &u32, b: &u32| group.row(*a) / batch_rows == group.row(*b) / batch_rows;
            let found = positions.chunk_by(is_near).map(read).collect::<Result<Vec<_>>>()?;
            self.count_leaves(group, &reader);
            Ok(Column::concat(&found))
        })
    }
}

fn batches(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(size).map(move |start| start..rows.end.min(start + size))
}
