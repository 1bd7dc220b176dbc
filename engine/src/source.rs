//! Where a query's documents come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use aggrow_document::{Result, Shape};
use aggrow_storage::store::Location;
use aggrow_storage::{Collection, Database, ReadOptions, Supply, locate};

use crate::{Engine, Settings};

/// A collection to read. A path may also be an `s3://` URL.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file, a folder, a glob, or `-` for standard input.
    Path(PathBuf),
    /// A collection of the database in a folder or an archive. One that does not exist is empty.
    Collection { database: PathBuf, name: String },
    /// Documents that the program has or makes.
    Supplied(Arc<dyn Supply>),
}

impl Source {
    /// The collection, and the database in which stages look for others. For a path, that is the folder that holds it.
    pub(crate) fn open(&self, engine: &Engine, options: &Arc<ReadOptions>) -> Result<(Collection, Database)> {
        match self {
            Self::Path(path) => {
                let location = engine.locate(path)?;
                Ok((locate::collection(&location, options)?, Database(locate::base(&location).parent())))
            }
            Self::Collection { database, name } => {
                let database = Database(engine.locate(database)?);
                Ok((database.collection(name, options)?, database))
            }
            Self::Supplied(supply) => Ok((
                Collection::supplied("the supplied documents", supply.clone()),
                Database(Location::parse("".as_ref())?),
            )),
        }
    }
}

impl Engine {
    /// The types that occur at each path of a collection.
    pub fn shape(&self, source: &Source, options: &ReadOptions) -> Result<Shape> {
        source.open(self, &self.reading(options))?.0.shape()
    }

    pub(crate) fn locate(&self, path: &Path) -> Result<Location> {
        let Settings { boundary, workers, .. } = &self.0.settings;
        // Within a boundary a database need not exist, and a coordinator needs no folder of its own.
        let boundary = boundary.as_deref().or(workers.as_ref().map(|_| Path::new("/")));
        Ok(Location { boundary: boundary.map(Arc::from), ..Location::parse(path)? })
    }

    pub(crate) fn reading(&self, options: &ReadOptions) -> Arc<ReadOptions> {
        let temp_dir = options.temp_dir.clone().or_else(|| Some(self.0.settings.temp_dir.clone()));
        Arc::new(ReadOptions { temp_dir, cache: Some(self.0.cache.clone()), ..options.clone() })
    }
}
