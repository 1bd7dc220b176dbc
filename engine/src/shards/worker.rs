//! What a worker does for coordinators, whatever connects it to them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use aggrow_document::{Document, Result, Value, error};
use aggrow_storage::ReadOptions;
use aggrow_translator::Pipeline;

use super::fragment::Run;
use super::job::{Fragment, Holding, Holdings, Job, Request, decode, encode};
use super::{Answer, HOST_UNREACHABLE, Stream};
use crate::catalog::Catalog;
use crate::rollup::Rewriter;
use crate::run::{Task, catching, lock};
use crate::{Cancellation, Engine, Query, Reach, Settings, Source};

pub struct Worker {
    engine: Engine,
    root: PathBuf,
    pins: Pins,
}

/// By the name of the job, each with the means to stop its tasks.
type Pins = Arc<Mutex<HashMap<String, (Arc<Pin>, Vec<Cancellation>)>>>;

struct Lease {
    pins: Pins,
    job: String,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let pinned = lock(&self.pins).remove(&self.job);
        pinned.iter().flat_map(|(_, tasks)| tasks).for_each(Cancellation::cancel);
    }
}

/// A job, and the versions of the collections that it reads.
pub struct Pin {
    job: Job,
    query: Query,
    pub catalog: Catalog,
    pub reading: Arc<ReadOptions>,
}

impl Pin {
    fn answered(&self, pipeline: &Pipeline, catalog: &Catalog, task: &Arc<Task>) -> Result<Option<Pipeline>> {
        Rewriter::new(&self.query, &self.job.compile(true)?.1, catalog, task).rewritten(pipeline)
    }

    pub fn with_rollups(&self, pipeline: Pipeline, catalog: &Catalog, task: &Arc<Task>) -> Result<Pipeline> {
        Ok(self.answered(&pipeline, catalog, task).ok().flatten().unwrap_or(pipeline))
    }
}

impl Worker {
    /// It reads nothing outside `root`, which is a database or a folder of them, and writes nothing there.
    pub fn new(root: &Path, settings: Settings) -> Result<Self> {
        let is_remote = root.to_str().is_some_and(|root| root.starts_with("s3://"));
        let root = if is_remote { Ok(root.into()) } else { root.canonicalize() }
            .map_err(|cause| aggrow_document::Error::from(cause).within(root.display()))?;
        let engine = Engine::new(Settings { boundary: (!is_remote).then(|| root.clone()), ..settings })?;
        Ok(Self { engine, root, pins: Pins::default() })
    }

    /// Answers a request of [`Transport::ask`](super::Transport::ask).
    pub fn answer(&self, request: &[u8]) -> Result<Answer> {
        catching(|| match decode(request)? {
            Request::Pin(job) => self.pin(job),
            Request::Check(job) => self.pinned(&job, None).map(|_| Answer { bytes: Vec::new(), lease: Box::new(()) }),
        })
    }

    fn pin(&self, job: Job) -> Result<Answer> {
        let root = self.engine.database(&self.root)?;
        let database = job.database.as_deref().map_or(Ok(root.clone()), |name| root.child(name))?;
        let source = Source::Collection { database: database.path().into(), name: "\u{1}".into() };
        let query = Query {
            reading: job.reading()?,
            may_spill: job.may_spill,
            uses_rollups: job.uses_rollups,
            reach: Reach { is_read_only: true, is_confined: true },
            ..Query::new(source, Value::Array(Document::EMPTY).into())
        };
        let mut catalog = Catalog::open(&self.engine, &query)?.0;
        if let Some(name) = &job.source {
            catalog = catalog.sourced(name)?;
        }
        let collections = job.collections.iter().map(|name| Holding::of(&*catalog.collection(name)?));
        let collections = collections.collect::<Result<_>>()?;
        let pin = Pin { reading: self.engine.reading(&query.reading), job, query, catalog };
        let task = Arc::new(Task::new(self.engine.0.clone()));
        let answered =
            pin.job.compile(true).and_then(|(pipeline, _)| pin.answered(&pipeline, &pin.catalog.fork(), &task));
        let has_rollup = answered.is_ok_and(|answered| answered.is_some());

        let lease = Lease { pins: self.pins.clone(), job: pin.job.name.clone() };
        lock(&self.pins).insert(lease.job.clone(), (pin.into(), Vec::new()));
        Ok(Answer { bytes: encode(&Holdings { collections, has_rollup }), lease: Box::new(lease) })
    }

    fn pinned(&self, job: &str, task: Option<Cancellation>) -> Result<Arc<Pin>> {
        let mut pins = lock(&self.pins);
        let (pin, tasks) = pins.get_mut(job).ok_or_else(|| error!(HOST_UNREACHABLE, "it no longer knows the query"))?;
        tasks.extend(task);
        Ok(pin.clone())
    }

    /// Runs one task of a [`Step`](super::Step), with its share of each of the step's inputs.
    pub fn run(
        &self,
        fragment: &[u8],
        index: usize,
        inputs: Vec<Stream>,
        cancellation: Cancellation,
    ) -> Result<Stream> {
        let fragment: Fragment = decode(fragment)?;
        let pin = self.pinned(&fragment.job, Some(cancellation.clone()))?;
        let task = Task::of_query(self.engine.0.clone(), &Query { cancellation, ..pin.query.clone() }).into();
        let mut stream = catching(|| {
            Run { main: pin.job.compile(fragment.has_source)?.0, pin, fragment, index, task }.start(inputs)
        })?;
        Ok(Box::new(std::iter::from_fn(move || catching(|| stream.next().transpose()).transpose())))
    }
}
