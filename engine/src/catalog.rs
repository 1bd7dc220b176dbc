//! The collections that one query reads and writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aggrow_document::{Document, OwnedValue, Result, Value, code, ensure};
use aggrow_storage::{Collection, Database, ReadOptions};
use aggrow_translator::Target;

use crate::cube::Mark;
use crate::database::views::{self, View};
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
    drafts: Arc<Mutex<Vec<Draft>>>,
    /// `None` for the engine's own pipelines.
    user: Option<(Engine, Query)>,
}

/// The view that a collection of the database is, if it is one.
fn view(engine: &Engine, database: &Database, name: &str, collection: &Collection) -> Result<Option<View>> {
    let Some(properties) = collection.version().map(|version| &version.manifest().properties) else { return Ok(None) };
    if views::is_view(properties) {
        views::check(&engine.database(database.0.to_string())?.collection(name)?, properties)?;
    }
    View::of(properties)
}

/// A collection that runs a query each time that it is read.
fn computed(name: &str, engine: Engine, query: Query) -> Collection {
    Collection::produced(name, Arc::new(move || Ok(Box::new(engine.plan(&query)?.run_columns(Ok)?))))
}

/// What stands in for the cells of a cube whose facts have changed.
fn fresh_cells(
    engine: &Engine,
    database: &Database,
    collection: &Collection,
    query: &Query,
) -> Result<Option<Collection>> {
    let Some(cube) = collection.version().and_then(|version| Mark::of(&version.manifest().properties)) else {
        return Ok(None);
    };
    let cells = cube.query_for_all(&engine.database(database.0.to_string())?)?;
    let cells =
        cells.map(|cells| Query { cancellation: query.cancellation.clone(), may_spill: query.may_spill, ..cells });
    Ok(cells.map(|cells| computed("the cube", engine.clone(), cells)))
}

impl Catalog {
    /// Also gives the query's pipeline, after the stages of the view that it runs on, if any.
    pub fn open(engine: &Engine, query: &Query) -> Result<(Self, OwnedValue)> {
        let reading = engine.reading(&query.reading);
        let register = |(name, source): &(String, Source)| Ok((name.clone(), source.open(engine, &reading)?.0.into()));
        let mut opened = query.registered.iter().map(register).collect::<Result<HashMap<_, Arc<Collection>>>>()?;
        let (mut pipeline, mut source_name) = (query.pipeline.clone(), None);
        let (mut source, database) = match &query.source {
            Source::Collection { database, name } if opened.contains_key(name) => {
                (opened[name].clone(), Database(engine.locate(database)?))
            }
            source => source.open(engine, &reading).map(|(source, database)| (source.into(), database))?,
        };

        if let Source::Collection { name, .. } = &query.source {
            let name = source_name.insert(name.clone());
            while let Some(view) = view(engine, &database, name, &source)? {
                (pipeline, *name) = (view.followed_by(&pipeline), view.on);
                source = database.collection(name, &reading)?.into();
            }
        }
        source = fresh_cells(engine, &database, &source, query)?.map_or(source, Arc::new);
        if let Some(name) = &source_name {
            opened.entry(name.clone()).or_insert(source.clone());
        }
        let (opened, user) = (opened.into(), Some((engine.clone(), query.clone())));
        let shared = Shared { source, source_name, database, opened, reading, drafts: Arc::default(), user };
        Ok((Self(shared.into()), pipeline))
    }

    /// For a pipeline of the engine's own, which names no view.
    pub fn new(
        source: Arc<Collection>,
        source_name: Option<String>,
        database: Database,
        reading: Arc<ReadOptions>,
    ) -> Self {
        let opened = Mutex::new(source_name.iter().map(|name| (name.clone(), source.clone())).collect());
        Self(Arc::new(Shared { source, source_name, database, opened, reading, drafts: Arc::default(), user: None }))
    }

    #[must_use]
    pub fn with(self, name: &str, collection: Collection) -> Self {
        lock(&self.0.opened).insert(name.into(), collection.into());
        self
    }

    /// The same collections and drafts, in a catalog to which names can be added apart.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self(self.forked().into())
    }

    fn forked(&self) -> Shared {
        let Shared { source, source_name, database, opened, reading, drafts, user } = &*self.0;
        let (source, source_name, database) = (source.clone(), source_name.clone(), database.clone());
        let (reading, drafts, user) = (reading.clone(), drafts.clone(), user.clone());
        Shared { source, source_name, database, opened: lock(opened).clone().into(), reading, drafts, user }
    }

    /// A fork in which a pipeline runs on the collection of this name.
    pub fn sourced(&self, name: &str) -> Result<Self> {
        Ok(Self(Shared { source: self.collection(name)?, source_name: Some(name.into()), ..self.forked() }.into()))
    }

    pub fn source_name(&self) -> Option<&str> {
        self.0.source_name.as_deref()
    }

    pub fn reading(&self) -> &Arc<ReadOptions> {
        &self.0.reading
    }

    /// The collection that the pipeline runs on.
    pub fn source(&self) -> &Arc<Collection> {
        &self.0.source
    }

    /// A collection of the source's database.
    pub fn collection(&self, name: &str) -> Result<Arc<Collection>> {
        let mut opened = lock(&self.0.opened);
        if !opened.contains_key(name) {
            opened.insert(name.into(), self.find(name)?.into());
        }
        Ok(opened[name].clone())
    }

    /// A view runs as a query of its own each time that it is read.
    fn find(&self, name: &str) -> Result<Collection> {
        let Shared { database, reading, user, .. } = &*self.0;
        let collection = database.collection(name, reading)?;
        let Some((engine, query)) = user.clone() else { return Ok(collection) };
        if view(&engine, database, name, &collection)?.is_none() {
            return Ok(fresh_cells(&engine, database, &collection, &query)?.unwrap_or(collection));
        }
        let source = Source::Collection { database: database.0.to_string().into(), name: name.into() };
        let query = Query { source, pipeline: Value::Array(Document::EMPTY).into(), ..query };
        Ok(computed(name, engine, query))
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
        let reach = self.0.user.as_ref().map(|(_, query)| query.reach).unwrap_or_default();
        let database = target.database.as_deref().filter(|name| *name != self.0.database.name());
        ensure!(!reach.is_read_only, code::UNAUTHORIZED, "not authorized to write to {target}");
        ensure!(
            !reach.is_confined || database.is_none(),
            code::UNAUTHORIZED,
            "not authorized to write to another database"
        );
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
