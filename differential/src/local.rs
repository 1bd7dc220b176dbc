//! aggrow, in this process, over a database in a temporary folder.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::mpsc;
use std::time::Duration;

use aggrow::{Batch, Engine, Query, Result, Settings, Source, Value, code};
use aggrow_document::error;
use tempfile::TempDir;

use crate::answer::Answer;
use crate::case::Request;
use crate::tree::Tree;

pub struct Local {
    pub engine: Engine,
    folder: TempDir,
}

const PATIENCE: Duration = Duration::from_secs(60);

impl Local {
    pub fn new() -> Result<Self> {
        Ok(Self { engine: Engine::new(Settings::default())?, folder: tempfile::tempdir()? })
    }

    /// Replaces a collection with a file of JSON lines.
    pub fn load(&self, collection: &str, documents: impl IntoIterator<Item = Tree>) -> Result<()> {
        let mut file = BufWriter::new(File::create(self.folder.path().join(format!("{collection}.jsonl")))?);
        documents.into_iter().try_for_each(|document| writeln!(file, "{}", document.canonical()))?;
        Ok(file.flush()?)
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
