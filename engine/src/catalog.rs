//! The collections that one query reads and writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aggrow_document::{OwnedValue, Result};
use aggrow_storage::{Collection, Database, ReadOptions};
use aggrow_translator::Target;

use crate::run::{Task, lock};
use crate::store::{Draft, Mode};
use crate::{Engine, Query, Source};

/// A query sees one version of each collection, however often it names it.
#[derive(Clone)]
pub struct Catalog(Arc<Shared>);

struct Shared {
    source: Arc<Collection>,
    source_name: Option<String>,
    database: Database,
    opened: Mutex<HashMap<String, Arc<Collection>>>,
    reading: Arc<ReadOptions>,
    drafts: Mutex<Vec<Draft>>,
}

impl Catalog {
    /// Also gives the query's pipeline, with the stages of the views that it names written out.
    pub fn open(engine: &Engine, query: &Query) -> Result<(Self, OwnedValue)> {
        let reading = engine.reading(&query.reading);
        let (collection, database) = query.source.open(&reading)?;
        let name = if let Source::Collection { name, .. } = &query.source { Some(name.clone()) } else { None };
        Ok((Self::new(collection.into(), name, database, reading), query.pipeline.clone()))
    }

    pub fn new(
        source: Arc<Collection>,
        source_name: Option<String>,
        database: Database,
        reading: Arc<ReadOptions>,
    ) -> Self {
        let opened = Mutex::new(source_name.iter().map(|name| (name.clone(), source.clone())).collect());
        Self(Arc::new(Shared { source, source_name, database, opened, reading, drafts: Mutex::default() }))
    }

    #[must_use]
    pub fn with(self, name: &str, collection: Collection) -> Self {
        lock(&self.0.opened).insert(name.into(), collection.into());
        self
    }

    /// The collection that the pipeline runs on.
    pub fn source(&self) -> &Arc<Collection> {
        &self.0.source
    }

    /// A collection of the source's database.
    pub fn collection(&self, name: &str) -> Result<Arc<Collection>> {
        let mut opened = lock(&self.0.opened);
        if !opened.contains_key(name) {
            opened.insert(name.into(), self.0.database.collection(name, &self.0.reading)?.into());
        }
        Ok(opened[name].clone())
    }

    /// Every collection that has been opened so far.
    pub fn collections(&self) -> Vec<Arc<Collection>> {
        lock(&self.0.opened).values().chain([&self.0.source]).cloned().collect()
    }

    /// `database.collection`. Without a name, the collection is the source.
    pub fn namespace(&self, name: Option<&str>) -> String {
        format!("{}.{}", self.0.database.name(), name.or(self.0.source_name.as_deref()).unwrap_or("source"))
    }

    /// Begins to write a collection, which must be one that we stored or a new one.
    pub fn draft(&self, target: &Target, mode: Mode, task: &Arc<Task>) -> Result<Draft> {
        let database = target.database.as_deref().filter(|name| *name != self.0.database.name());
        let database = database.map_or(Ok(self.0.database.clone()), |name| self.0.database.sibling(name))?;
        Draft::begin(&database, &target.collection, mode, task)
    }

    /// The draft is committed if the whole pipeline succeeds.
    pub fn defer(&self, draft: Draft) {
        lock(&self.0.drafts).push(draft);
    }

    pub fn take_drafts(&self) -> Vec<Draft> {
        std::mem::take(&mut lock(&self.0.drafts))
    }
}
