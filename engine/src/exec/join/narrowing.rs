//! Where the local documents turn out to be few, only their matches are read of the foreign collection.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use aggrow_document::{Column, Result};
use aggrow_operators::query::Predicate;
use aggrow_storage::Collection;
use aggrow_translator::ScanSpec;

use crate::exec::scan::Scanner;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Morsel, Spool, Task, map_in_parallel};

/// A scan takes a filter of up to so many keys, each of which it holds against statistics.
pub const FILTER_DOCUMENTS: usize = 1024;
/// Local documents are few while the foreign collection has this many bytes for each.
const FOREIGN_BYTES_PER_DOCUMENT: u64 = 1024;
const MAX_FEW_DOCUMENTS: u64 = 1 << 18;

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

    /// How many local documents count as few.
    pub fn few_documents(&self) -> usize {
        FILTER_DOCUMENTS.max((self.collection.byte_size() / FOREIGN_BYTES_PER_DOCUMENT).min(MAX_FEW_DOCUMENTS) as usize)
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

/// The same flow, and all of its batches if it has at most `few` documents. It runs no more morsels than show which.
pub fn peek(task: &Arc<Task>, mut flow: Flow, few: usize) -> Result<(Flow, Option<Vec<Arc<Spool>>>)> {
    let rows = AtomicUsize::new(0);
    let first = std::iter::from_fn(|| (rows.load(Relaxed) <= few).then(|| flow.next())?);
    let run = |morsel: Result<Morsel>| {
        let mut spool = Spool::new(task);
        let mut keep = |batch: Column| {
            rows.fetch_add(batch.len(), Relaxed);
            spool.push(batch)
        };
        // A failure keeps its place after the documents before it, and ends the search.
        let failure = morsel.and_then(|morsel| morsel(&mut keep)).err();
        failure.iter().for_each(|_| _ = rows.fetch_add(few + 1, Relaxed));
        Ok((Arc::new(spool), failure))
    };
    let head = map_in_parallel(task, first, run)?;
    let is_whole = rows.into_inner() <= few;
    let spools = is_whole.then(|| head.iter().map(|(spool, _)| spool.clone()).collect());
    Ok((
        Box::new(head.into_iter().flat_map(|(spool, failure)| spool.flow().chain(failure.map(Err))).chain(flow)),
        spools,
    ))
}
