//! A short `$limit` of a whole collection, which decodes no more rows than it gives and starts no threads.

use std::fmt;
use std::sync::Arc;

use aggrow_document::Result;
use aggrow_storage::{Collection, Parts, Scan};
use aggrow_translator::{Action, ScanSpec, Slice};

use super::scan::Scanner;
use super::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, Task, interrupted, ready};

/// More rows are worth reading on several threads.
const MAX_ROWS: u64 = 8192;

pub struct Head {
    scanner: Scanner,
    slice: Slice,
    end: usize,
}

impl Head {
    pub fn of((collection, spec): (Arc<Collection>, ScanSpec), slice: Slice, task: &Task) -> Option<Self> {
        let end = slice.limit?.checked_add(slice.skip).filter(|end| (1..=MAX_ROWS).contains(end))? as usize;
        (spec.filter.is_always() && collection.is_seekable()).then(|| {
            let scan = Scan::new(spec.filter.clone(), spec.need.clone(), task.batch_rows.min(end.next_power_of_two()));
            let mut scanner = Scanner::new(collection, spec, task);
            scanner.scan = scan;
            Self { scanner, slice, end }
        })
    }

    fn emit(&self, parts: Parts, sink: Sink) -> Result<()> {
        let mut seen = 0;
        for part in parts {
            let outcome = self.scanner.scan.run(part?, &mut |batch| {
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
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let parts = self.scanner.parts(&site.task)?;
        Ok(Box::new(std::iter::once(Ok(Box::new(move |sink: Sink| self.emit(parts, sink)) as Morsel))))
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
