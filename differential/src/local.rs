//! aggrow, in this process, over a database in a temporary folder.

use std::io::{BufWriter, Write};
use std::sync::mpsc;
use std::time::Duration;

use aggrow::{Batch, Engine, Existing, Import, Query, Result, Settings, Source, Value, code};
use aggrow_document::error;
use tempfile::{Builder, TempDir};

use crate::answer::Answer;
use crate::case::Request;
use crate::tree::Tree;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    JsonLines,
    Imported,
}

pub struct Local {
    engine: Engine,
    storage: Storage,
    folder: TempDir,
}

const PATIENCE: Duration = Duration::from_secs(120);

impl Local {
    pub fn new(settings: Settings, storage: Storage) -> Result<Self> {
        Ok(Self { engine: Engine::new(settings)?, storage, folder: tempfile::tempdir()? })
    }

    /// Replaces a collection.
    pub fn load(&self, collection: &str, documents: impl IntoIterator<Item = Tree>) -> Result<()> {
        let mut file = BufWriter::new(Builder::new().suffix(".jsonl").tempfile()?);
        documents.into_iter().try_for_each(|document| writeln!(file, "{}", document.canonical()))?;
        let file = file.into_inner().map_err(|error| error.into_error())?;
        if self.storage == Storage::JsonLines {
            return Ok(std::fs::rename(file.path(), self.folder.path().join(format!("{collection}.jsonl")))?);
        }
        let import = Import {
            sources: vec![file.path().into()],
            database: self.folder.path().into(),
            collection: Some(collection.into()),
            existing: Existing::Replace,
            ..Import::default()
        };
        self.engine.import(&import).map(drop)
    }

    /// Runs on a thread of its own, so that a query that hangs is reported as a failure.
    pub fn aggregate(&self, request: &Request) -> Answer {
        let source = Source::Collection { database: self.folder.path().into(), name: request.collection.clone() };
        let mut query = Query::parse(source, "[]")?;
        [query.pipeline, query.variables, query.collation] =
            [&request.pipeline, &request.variables, &request.collation].map(Tree::bson);
        let (engine, (sender, receiver)) = (self.engine.clone(), mpsc::channel());
        std::thread::spawn(move || sender.send(run(&engine, &query)));
        receiver.recv_timeout(PATIENCE).unwrap_or_else(|error| Err(error!(code::INTERNAL, "no answer: {error}")))
    }
}

fn run(engine: &Engine, query: &Query) -> Answer {
    let trees = |batch: Batch| Ok(batch.iter().map(|document| Value::Document(document).into()).collect::<Vec<Tree>>());
    Ok(engine.plan(query)?.run(trees)?.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
