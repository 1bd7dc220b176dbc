//! Reads a collection, with a morsel for each of its parts.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::column::Field;
use aggrow_document::text::join;
use aggrow_document::{Column, Result};
use aggrow_storage::{Batch, Collection, Counters, Parts, Scan};
use aggrow_translator::ScanSpec;

use super::fetch::{ADDRESS, addresses};
use super::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, Task, fold, lock};

pub struct Scanner {
    pub collection: Arc<Collection>,
    pub scan: Scan,
    spec: ScanSpec,
    gives_addresses: bool,
}

impl Scanner {
    pub fn new(collection: Arc<Collection>, spec: ScanSpec, task: &Task) -> Self {
        let scan = Scan::new(spec.filter.clone(), spec.need.clone(), task.batch_rows)
            .with_coarse_dates(spec.coarse_dates.clone());
        Self { collection, scan, spec, gives_addresses: false }
    }

    pub fn with_addresses(self) -> Self {
        Self { gives_addresses: true, ..self }
    }

    /// Opens the files that may have a match, side by side, and gives their parts.
    pub fn parts(&self, task: &Task) -> Result<Parts> {
        let files = self.collection.files();
        let wanted = fold(
            task,
            files.iter().map(Ok),
            |_| Vec::new(),
            |wanted, index, file| {
                wanted.extend(file.prepare(&self.spec.filter)?.then_some(index));
                Ok(())
            },
        );
        let mut wanted = wanted?.concat();
        wanted.sort_unstable();
        self.scan.counters.files_skipped.fetch_add(files.len() - wanted.len(), Relaxed);
        Ok(self.collection.parts(wanted.into_iter().map(|index| files[index].clone()).collect(), task.threads))
    }

    fn documents(&self, part: usize, batch: Batch) -> Column {
        if !self.gives_addresses {
            return batch.documents;
        }
        let addresses = Field::stored(ADDRESS.into(), addresses(part, &batch));
        batch.documents.with_field(addresses)
    }
}

impl Operator for Scanner {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        Ok(Box::new(self.parts(&site.task)?.enumerate().map(move |(index, part)| {
            let (scanner, part) = (self.clone(), part?);
            let emit = move |sink: Sink| scanner.scan.run(part, &mut |batch| sink(scanner.documents(index, batch)));
            Ok(Box::new(emit) as Morsel)
        })))
    }

    fn report(&self) -> Option<String> {
        let Counters { files_skipped, row_groups_read, row_groups_skipped, rows_skipped, leaves_read } =
            &self.scan.counters;
        let (read, skipped) = (row_groups_read.load(Relaxed), row_groups_skipped.load(Relaxed));
        let files_skipped = files_skipped.load(Relaxed);
        (read + skipped + files_skipped > 0).then(|| {
            format!(
                "leaves_read=[{}], files_skipped={files_skipped}, row_groups_read={read}, row_groups_skipped={skipped}, rows_skipped_by_page_index={}",
                join(lock(leaves_read).iter()),
                rows_skipped.load(Relaxed)
            )
        })
    }
}

impl fmt::Display for Scanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scan: files={}, fields={}", self.collection.file_count(), self.spec.need)?;
        if self.spec.filter.is_always() { Ok(()) } else { write!(f, ", filter={}", self.spec.filter) }
    }
}
