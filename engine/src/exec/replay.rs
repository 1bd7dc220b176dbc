//! Stands in for a scan where the documents have been read already.

use std::fmt;
use std::sync::{Arc, Mutex};

use aggrow_document::Result;
use aggrow_translator::ScanSpec;
use hashbrown::HashMap;

use super::{Operator, Site};
use crate::run::{Flow, Spool, catching, interrupted, lock, ready, streaming};

/// Where the stage that holds a pipeline puts that pipeline's input.
#[derive(Clone, Default)]
pub struct Feed(Arc<Mutex<Option<Flow>>>);

impl Feed {
    pub fn of(flow: Flow) -> Self {
        Self(Arc::new(Mutex::new(Some(flow))))
    }

    /// Offers the flow while `run` lasts. It is dropped afterwards even if unread, so that nobody waits to add to it.
    pub fn lend<T>(&self, flow: Flow, run: impl FnOnce() -> Result<T>) -> Result<T> {
        *lock(&self.0) = Some(flow);
        let result = catching(run);
        lock(&self.0).take();
        result
    }
}

/// The collections that a pipeline reads each time it is run, by name.
#[derive(Default)]
pub struct Shelf(Mutex<HashMap<String, Arc<Spool>>>);

impl Shelf {
    pub fn feed(&self, name: &str, read: impl FnOnce() -> Result<Spool>) -> Result<Feed> {
        let mut spools = lock(&self.0);
        if !spools.contains_key(name) {
            spools.insert(name.into(), read()?.into());
        }
        Ok(Feed::of(spools[name].flow()))
    }
}

pub struct Replay {
    /// Without one, it reads its input.
    pub feed: Option<Feed>,
    pub spec: ScanSpec,
}

impl Operator for Replay {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let flow = match &self.feed {
            Some(feed) => lock(&feed.0).take().ok_or_else(interrupted)?,
            None => site.open_input()?,
        };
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
