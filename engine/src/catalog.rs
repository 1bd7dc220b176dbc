//! The collections that one query can name.

use std::path::Path;
use std::sync::Arc;

use aggrow_document::Result;
use aggrow_storage::{Collection, ReadOptions};

use crate::Source;
use crate::run::Task;

#[derive(Clone)]
pub struct Catalog {
    source: Source,
    opened: Arc<Collection>,
    reading: ReadOptions,
    task: Arc<Task>,
}

impl Catalog {
    pub fn new(source: &Source, reading: &ReadOptions, task: &Arc<Task>) -> Result<Self> {
        Ok(Self {
            opened: source.open(task, reading)?,
            source: source.clone(),
            reading: reading.clone(),
            task: task.clone(),
        })
    }

    /// The collection that the pipeline runs on.
    pub fn source(&self) -> &Arc<Collection> {
        &self.opened
    }

    /// A collection of the source's database, which for a path is the folder that holds it.
    pub fn collection(&self, name: &str) -> Result<Arc<Collection>> {
        let database = match &self.source {
            Source::Collection { database, .. } => database.clone(),
            Source::Path(path) => Path::new(".").join(path).with_file_name(""),
        };
        Source::Collection { database, name: name.into() }.open(&self.task, &self.reading)
    }
}
