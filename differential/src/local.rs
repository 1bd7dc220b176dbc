//! aggrow, in this process, over a database of its own.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use aggrow::{Batch, Engine, Existing, Import, Query, Result, Settings, Source, Value, code};
use aggrow_document::error;
use tempfile::{Builder, TempDir};

use crate::answer::Answer;
use crate::case::{DATABASE, Request, TARGET};
use crate::tree::Tree;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    JsonLines,
    Imported,
}

pub struct Local {
    engine: Engine,
    storage: Storage,
    database: PathBuf,
    _scratch: TempDir,
}

const PATIENCE: Duration = Duration::from_secs(120);

impl Local {
    pub fn new(settings: Settings, storage: Storage) -> Result<Self> {
        Self::open(settings, storage, None)
    }

    /// Without a folder, the collections are temporary.
    pub fn open(settings: Settings, storage: Storage, folder: Option<&Path>) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        // A stage may write to the databases beside this one.
        let database = folder.unwrap_or(scratch.path()).join(DATABASE);
        std::fs::create_dir_all(&database)?;
        Ok(Self { engine: Engine::new(settings)?, storage, database, _scratch: scratch })
    }

    /// Replaces a collection.
    pub fn load(&self, collection: &str, documents: impl IntoIterator<Item = Tree>) -> Result<()> {
        self.write(collection, documents, Existing::Replace)
    }

    /// Only an imported collection can be appended to.
    pub fn write(&self, collection: &str, documents: impl IntoIterator<Item = Tree>, existing: Existing) -> Result<()> {
        let mut file = BufWriter::new(Builder::new().suffix(".jsonl").tempfile()?);
        documents.into_iter().try_for_each(|document| writeln!(file, "{}", document.canonical()))?;
        let file = file.into_inner().map_err(|error| error.into_error())?;
        if self.storage == Storage::JsonLines && collection != TARGET {
            return Ok(std::fs::rename(file.path(), self.database.join(format!("{collection}.jsonl")))?);
        }
        let import = Import {
            sources: vec![file.path().into()],
            database: self.database.clone(),
            collection: Some(collection.into()),
            existing,
            ..Import::default()
        };
        self.engine.import(&import).map(drop)
    }

    /// Runs on a thread of its own, so that a query that hangs is reported as a failure.
    pub fn aggregate(&self, request: &Request) -> Answer {
        let (engine, query, (sender, receiver)) = (self.engine.clone(), self.query(request)?, mpsc::channel());
        std::thread::spawn(move || sender.send(run(&engine, &query)));
        receiver.recv_timeout(PATIENCE).unwrap_or_else(|error| Err(error!(code::INTERNAL, "no answer: {error}")))
    }

    /// Runs on this thread, as starting one takes longer than the shortest queries do.
    pub fn aggregate_unwatched(&self, request: &Request) -> Answer {
        run(&self.engine, &self.query(request)?)
    }

    fn query(&self, request: &Request) -> Result<Query> {
        let source = Source::Collection { database: self.database.clone(), name: request.collection.clone() };
        let [pipeline, variables, collation] =
            [&request.pipeline, &request.variables, &request.collation].map(Tree::bson);
        Ok(Query { variables, collation, ..Query::new(source, pipeline) })
    }
}

fn run(engine: &Engine, query: &Query) -> Answer {
    let trees = |batch: Batch| Ok(batch.iter().map(|document| Value::Document(document).into()).collect::<Vec<Tree>>());
    Ok(engine.plan(query)?.run(trees)?.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
