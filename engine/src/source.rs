//! Where a query's documents come from.

use std::path::PathBuf;
use std::sync::Arc;

use aggrow_document::{Result, Shape};
use aggrow_storage::{Collection, DataFile, ReadOptions, locate};

use crate::Engine;
use crate::run::{Task, fold};

/// A collection to read.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file, a folder or a glob.
    Path(PathBuf),
    /// A collection of the database in a folder. One that does not exist is empty.
    Collection { database: PathBuf, name: String },
}

impl Source {
    pub(crate) fn open(&self, task: &Task, options: &ReadOptions) -> Result<Arc<Collection>> {
        let paths = match self {
            Self::Path(path) => locate::files(path)?,
            Self::Collection { database, name } => match locate::in_database(database, name)? {
                Some(path) => locate::files(&path)?,
                None => Vec::new(),
            },
        };
        let opened = fold(
            task,
            paths.into_iter().map(Ok),
            |_| Vec::new(),
            |files, index, path| {
                files.push((index, DataFile::open(path, options)?));
                Ok(())
            },
        );
        let mut files: Vec<_> = opened?.into_iter().flatten().collect();
        files.sort_by_key(|(index, _)| *index);
        Ok(Arc::new(Collection::new(files.into_iter().map(|(_, file)| file).collect())))
    }
}

impl Engine {
    /// The types that occur at each path of a collection.
    pub fn shape(&self, source: &Source, options: &ReadOptions) -> Result<Shape> {
        source.open(&Task::new(self.0.clone()), options)?.shape()
    }
}
