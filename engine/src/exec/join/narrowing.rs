//! Where the local documents turn out to be few, only their matches are read of the foreign collection.

use std::fmt;
use std::sync::{Arc, OnceLock};

use aggrow_document::{Column, Result};
use aggrow_operators::query::Predicate;
use aggrow_storage::Collection;
use aggrow_translator::ScanSpec;

use crate::exec::scan::Scanner;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Task, in_order, ready};

/// Testing for more keys than this costs about as much as indexing every document.
const FEW_DOCUMENTS: usize = 1024;

/// A scan that can be given another filter until it starts.
pub struct NarrowableScan {
    collection: Arc<Collection>,
    spec: ScanSpec,
    planned: Arc<Scanner>,
    narrowed: OnceLock<Arc<Scanner>>,
}

impl NarrowableScan {
    pub fn new(collection: Arc<Collection>, spec: ScanSpec, task: &Task) -> Self {
        let planned = Arc::new(Scanner::new(collection.clone(), spec.clone(), task));
        Self { collection, spec, planned, narrowed: OnceLock::new() }
    }

    pub fn narrow(&self, filter: Predicate, task: &Task) {
        let spec = ScanSpec { filter: Predicate::all([filter, self.spec.filter.clone()]), ..self.spec.clone() };
        self.narrowed.get_or_init(|| Arc::new(Scanner::new(self.collection.clone(), spec, task)));
    }

    fn scanner(&self) -> &Arc<Scanner> {
        self.narrowed.get().unwrap_or(&self.planned)
    }
}

impl Operator for NarrowableScan {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        self.scanner().clone().open(site)
    }

    fn report(&self) -> Option<String> {
        self.scanner().report()
    }
}

impl fmt::Display for NarrowableScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, narrowed if there are few local documents", self.planned)
    }
}

/// The same flow, and all of its batches if it has only a few documents.
pub fn peek(task: &Arc<Task>, flow: Flow) -> Result<(Flow, Option<Vec<Column>>)> {
    let (mut rest, mut head, mut rows) = (in_order(task, || Ok(flow), Ok)?, Vec::new(), 0);
    while rows <= FEW_DOCUMENTS
        && let Some(batch) = rest.next()
    {
        rows += batch.as_ref().map_or(0, Column::len);
        head.push(batch);
    }
    let few = (rows <= FEW_DOCUMENTS).then(|| head.iter().flatten().cloned().collect());
    Ok((Box::new(head.into_iter().chain(rest).map(|batch| batch.map(ready))), few))
}
