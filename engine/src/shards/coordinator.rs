//! Plans a query over workers, and plans it again if it fails before any result has left.

use std::fmt::{self, Write};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use aggrow_document::{Error, OwnedValue, Result, code};
use aggrow_operators::expression::Context;
use aggrow_translator::{Action, Pipeline, Source};

use super::fragment::within;
use super::gather::{Gather, SMALL_BYTES};
use super::job::{Branch, Job};
use super::split::{Piece, Splitter};
use super::survey::{Failures, Survey};
use super::{HOST_UNREACHABLE, SPLIT_FAILED, Workers};
use crate::catalog::Catalog;
use crate::database::views::named_collections;
use crate::exec::{self, Input, Operator, Site};
use crate::run::{Flow, Task, in_order, lock, ready};
use crate::{Engine, Plan, Query};

const MAX_ATTEMPTS: usize = 4;

pub struct Coordinator {
    workers: Workers,
    job: Job,
    /// It has the coordinator's own collections, and keeps what the query writes.
    catalog: Catalog,
    task: Arc<Task>,
    has_own: bool,
    failures: Failures,
    attempt: Mutex<Option<Arc<Attempt>>>,
}

struct Attempt {
    pipeline: Pipeline,
    root: Input,
    gathers: Vec<Arc<Gather>>,
    description: String,
}

impl Coordinator {
    /// `None` if no workers serve the query's database.
    pub fn plan(
        engine: &Engine,
        query: &Query,
        pipeline: &OwnedValue,
        context: &Context,
        catalog: &Catalog,
    ) -> Result<Option<Plan>> {
        let (Some(workers), crate::Source::Collection { database, .. }) = (&engine.0.settings.workers, &query.source)
        else {
            return Ok(None);
        };
        let is_root = |path: &Path| {
            path == workers.root
                || path.canonicalize().is_ok_and(|path| workers.root.canonicalize().is_ok_and(|root| root == path))
        };
        let folder = match database.parent() {
            _ if is_root(database) => None,
            Some(parent) if is_root(parent) => database.file_name().map(|name| name.to_string_lossy().into()),
            _ => return Ok(None),
        };
        let mut names = Vec::from_iter(catalog.source_name());
        named_collections(pipeline.get(), &mut names);
        names.sort_unstable();
        names.dedup();

        let task = Arc::new(Task::of_query(engine.0.clone(), query));
        let mut job = Job::new(query, pipeline.get(), context, engine.0.settings.rewrites);
        job.database = folder;
        job.source = catalog.source_name().map(String::from);
        let is_shared = |name: &&str| catalog.collection(name).is_ok_and(|collection| !collection.is_computed());
        job.collections = names.iter().copied().filter(is_shared).map(String::from).collect();
        let coordinator = Self {
            workers: workers.clone(),
            has_own: job.collections.len() < names.len(),
            job,
            catalog: catalog.clone(),
            task: task.clone(),
            failures: Failures::default(),
            attempt: Mutex::default(),
        };
        let attempt = coordinator.attempt(false)?;
        let root = Input::new(Arc::new(coordinator), vec![attempt.root.clone()], &task);
        let notes = ("Workers", attempt.description.lines().map(String::from).collect());
        Ok(Some(Plan { pipeline: attempt.pipeline.clone(), notes, catalog: catalog.clone(), root, task }))
    }

    fn attempt(&self, is_cautious: bool) -> Result<Arc<Attempt>> {
        let mut job = self.job.clone();
        job.name = bson::Uuid::new().to_string();
        let survey = Arc::new(Survey::take(job, self.workers.transport.clone(), &self.catalog, self.failures.clone())?);
        let is_spread = survey.job.source.as_ref().is_some_and(|name| survey.spreads.contains_key(name));
        let has_source = is_spread || self.catalog.source().exists();
        let pipeline = survey.job.compile(has_source)?.0;
        let splitter = Splitter { survey: &survey, has_source, is_cautious, has_own: self.has_own };
        let (mut catalog, mut gathers, mut description) = (self.catalog.fork(), Vec::new(), String::new());

        let mut gather = |piece: Piece| {
            gathers.push(Arc::new(Gather { piece, survey: survey.clone(), task: self.task.clone(), bytes: 0.into() }));
            (format!("\0workers {}", gathers.len()), gathers[gathers.len() - 1].clone().collection())
        };
        // What has no branch of its own below is read whole, if a stage gets to it.
        for name in survey.spreads.iter().filter(|(_, spread)| !spread.is_here).map(|(name, _)| name) {
            let plain = Pipeline::new(Source::Collection(name.clone()));
            let collection = match splitter.split(&plain, Branch::Plain(name.clone())) {
                Ok(split) => gather(split.expect("a worker has it").0).1,
                Err(error) => aggrow_storage::Collection::produced(name, Arc::new(move || Err(error.clone()))),
            };
            catalog = catalog.with(name, collection);
        }
        let mut distribute = |own: &mut Pipeline, branch: Branch| {
            let Some((piece, rest)) = splitter.split(own, branch)? else { return Ok(()) };
            let stages = |piece: &Piece| match piece.fragment.branch {
                Branch::Within(index) => &within(&pipeline, index).expect("it has been split").stages[..],
                _ => &pipeline.stages[..],
            };
            piece.describe(&survey, &stages, &mut description);
            let (name, collection) = gather(piece);
            catalog = catalog.clone().with(&name, collection);
            (own.source, own.stages) = (Source::Collection(name), rest);
            Ok::<_, Error>(())
        };
        let mut local = pipeline.clone();
        distribute(&mut local, Branch::Main)?;
        let taken = pipeline.stages.len() - local.stages.len();
        for (stage, index) in local.stages.iter_mut().zip(taken..) {
            let (own, is_join) = match &mut stage.action {
                Action::Union(own) => (own, false),
                Action::Lookup(lookup) => (&mut lookup.foreign, true),
                Action::GraphLookup(lookup) => (&mut lookup.foreign, true),
                _ => continue,
            };
            // A join reads only the matches of a collection that is here.
            if !(is_join && splitter.collection(&own.source).is_some_and(|(_, spread)| spread.is_here)) {
                distribute(own, Branch::Within(index))?;
            }
        }
        if let Some(name) = survey.job.source.as_ref().filter(|_| is_spread) {
            catalog = catalog.sourced(name)?;
        }
        lock(&self.failures).values().for_each(|failure| _ = writeln!(description, "Left out: {failure}"));
        let root = exec::plan(&local.lower(), &catalog, &self.task)?;
        Ok(lock(&self.attempt).insert(Attempt { pipeline, root, gathers, description }.into()).clone())
    }
}

impl Attempt {
    /// Whether it is cheap to read everything again, to learn which of several faults one machine would meet first.
    fn is_small(&self) -> bool {
        self.gathers.iter().all(|gather| gather.input_bytes() < SMALL_BYTES)
    }
}

impl Operator for Coordinator {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let (mut attempt, mut is_cautious) = (lock(&self.attempt).clone().expect("it has been planned"), false);
        for attempts in 1.. {
            let (root, task) = (attempt.root.clone(), site.task.clone());
            let mut batches = in_order(&site.task, move || root.open(&task), Ok)?.peekable();
            let Some(Err(error)) = batches.peek() else { return Ok(Box::new(batches.map(|batch| batch.map(ready)))) };
            match error.code() {
                HOST_UNREACHABLE if attempts < MAX_ATTEMPTS => tracing::warn!("running the query again: {error}"),
                code::INTERRUPTED | HOST_UNREACHABLE => return Err(error.clone()),
                code if !is_cautious && (code == SPLIT_FAILED || attempt.is_small()) => is_cautious = true,
                _ => return Err(error.clone()),
            }
            drop((batches, self.catalog.take_drafts()));
            attempt = self.attempt(is_cautious)?;
        }
        unreachable!("the attempts are limited")
    }

    fn report(&self) -> Option<String> {
        let bytes: usize = lock(&self.attempt).as_ref()?.gathers.iter().map(|it| it.bytes.load(Relaxed)).sum();
        (bytes > 0).then(|| format!("bytes_received={bytes}"))
    }
}

impl fmt::Display for Coordinator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Coordinate: workers={}", self.workers.transport.addresses().len())
    }
}
