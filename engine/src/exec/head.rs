//! A short `$limit` of a whole collection, which reads no row group that a `$skip` passes over and starts no threads.

use std::fmt;
use std::sync::Arc;

use aggrow_document::Result;
use aggrow_storage::{Collection, Part, Scan};
use aggrow_translator::{Action, ScanSpec, Slice};

use super::scan::Scanner;
use super::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, Task, interrupted, ready};

pub struct Head {
    scanner: Scanner,
    slice: Slice,
    end: usize,
}

impl Head {
    pub fn of((collection, spec): (Arc<Collection>, ScanSpec), slice: Slice, task: &Task) -> Option<Self> {
        let end = Slice { skip: 0, ..slice }.short_end()?.checked_add(slice.skip.try_into().ok()?)?;
        (spec.filter.is_always() && collection.is_seekable()).then(|| {
            let batch_rows = end.checked_next_power_of_two().unwrap_or(end).min(task.batch_rows);
            let scan = Scan::new(spec.filter.clone(), spec.need.clone(), batch_rows);
            let mut scanner = Scanner::new(collection, spec, task);
            scanner.scan = scan;
            Self { scanner, slice, end }
        })
    }

    /// A file is opened only if those before it have too few rows.
    fn emit(&self, sink: Sink) -> Result<()> {
        let (collection, mut seen) = (&self.scanner.collection, 0);
        for part in collection.files().iter().flat_map(|file| collection.parts(vec![file.clone()], 1)) {
            let part = part?;
            if let Part::Rows(rows) = &part
                && seen + rows.count() <= self.slice.skip as usize
            {
                seen += rows.count();
                continue;
            }
            let outcome = self.scanner.scan.run(part, &mut |batch| {
                let (first, last) = (seen, seen + batch.documents.len());
                let [start, end] = [self.slice.skip as usize, self.end].map(|row| row.clamp(first, last) - first);
                ready(batch.documents.slice(start, end - start))(sink)?;
                seen = last;
                if seen < self.end { Ok(()) } else { Err(interrupted()) }
            });
            if seen >= self.end {
                break;
            }
            outcome?;
        }
        Ok(())
    }
}

impl Operator for Head {
    fn open(self: Arc<Self>, _: &Site) -> Result<Flow> {
        Ok(Box::new(std::iter::once(Ok(Box::new(move |sink: Sink| self.emit(sink)) as Morsel))))
    }

    fn report(&self) -> Option<String> {
        self.scanner.report()
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Head: {} of {}", Action::Slice(self.slice), self.scanner)
    }
}
