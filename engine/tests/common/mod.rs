//! What the engine's tests share.

use std::path::Path;
use std::sync::Arc;

use aggrow::{Engine, Query, Result, Settings, Source, Supply};
use aggrow_document::{Column, Document, Need, Value};

pub fn engine() -> Engine {
    Engine::new(Settings::default()).unwrap()
}

pub fn collection(database: &Path, name: &str) -> Source {
    Source::Collection { database: database.into(), name: name.into() }
}

/// The results as BSON.
pub fn run(engine: &Engine, source: &Source, pipeline: &str) -> Result<Vec<Vec<u8>>> {
    let bytes =
        |batch: aggrow::Batch| Ok(batch.iter().map(|document| document.as_bytes().to_vec()).collect::<Vec<_>>());
    Ok(engine.plan(&Query::parse(source.clone(), pipeline)?)?.run(bytes)?.collect::<Result<Vec<_>>>()?.concat())
}

pub fn show(documents: &[Vec<u8>]) -> String {
    aggrow::text::join(documents.iter().map(|bytes| Value::Document(Document::new(bytes))))
}

#[derive(Debug)]
struct InMemory(Vec<Vec<u8>>);

impl Supply for InMemory {
    fn block_count(&self) -> usize {
        1
    }

    fn block(&self, _: usize, _: &Need) -> Result<Column> {
        Ok(self.0.iter().map(|bytes| Value::Document(Document::new(bytes))).collect())
    }
}

pub fn supplied(documents: Vec<Vec<u8>>) -> Source {
    Source::Supplied(Arc::new(InMemory(documents)))
}
