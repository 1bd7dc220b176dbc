//! Stands in for a scan where the documents have been read already.

use std::fmt;
use std::sync::{Arc, Mutex};

use aggrow_document::{Column, Result};
use aggrow_translator::ScanSpec;
use hashbrown::HashMap;

use super::{Operator, Site};
use crate::run::{Flow, Spool, lock, ready, streaming};

type Supply = Box<dyn Fn() -> Flow + Send>;

/// Where the stage that holds a pipeline puts that pipeline's input.
#[derive(Clone, Default)]
pub struct Feed(Arc<Mutex<Option<Supply>>>);

impl Feed {
    pub fn of(documents: Column) -> Self {
        let supply = move || Box::new(std::iter::once(Ok(ready(documents.clone())))) as Flow;
        Self(Arc::new(Mutex::new(Some(Box::new(supply)))))
    }

    pub fn fill(&self, spool: Spool) {
        let spool = Arc::new(spool);
        *lock(&self.0) = Some(Box::new(move || spool.flow()));
    }

    pub fn clear(&self) {
        lock(&self.0).take();
    }
}

/// The collections that a pipeline reads each time it is run, by name.
#[derive(Default)]
pub struct Shelf(Mutex<HashMap<String, Feed>>);

impl Shelf {
    pub fn feed(&self, name: &str, read: impl FnOnce() -> Result<Spool>) -> Result<Feed> {
        let mut feeds = lock(&self.0);
        if !feeds.contains_key(name) {
            let spool = read()?;
            feeds.entry(name.into()).or_default().fill(spool);
        }
        Ok(feeds[name].clone())
    }
}

pub struct Replay {
    pub feed: Feed,
    pub spec: ScanSpec,
}

impl Operator for Replay {
    fn open(self: Arc<Self>, _: &Site) -> Result<Flow> {
        let flow = lock(&self.feed.0).as_ref().expect("a feed is filled before it is read")();
        Ok(streaming(flow, move |documents, sink| {
            let passed = self.spec.filter.evaluate(&documents)?;
            ready(documents.prune(&self.spec.need).filter(&passed))(sink)
        }))
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Replay: fields={}", self.spec.need)?;
        if self.spec.filter.is_always() { Ok(()) } else { write!(f, ", filter={}", self.spec.filter) }
    }
}
