//! Databases and their collections, as things to list, create and write to.

mod collection;
mod editor;
mod lookup;
mod modify;
pub(crate) mod views;

use std::path::{Path, PathBuf};

use aggrow_document::{Result, code, ensure};
use aggrow_storage::store::{Nature, if_found};
pub use aggrow_storage::stored::{Found, Properties};
use aggrow_storage::{check_name, dump};
pub use collection::{Collection, Description};
pub use editor::Editor;
pub use modify::{Returning, Selection, Update, Write, Written, check_stage};

use crate::Engine;
use crate::store::Keeper;

/// What a pipeline's stages may touch, beside reading the database of its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// `$out` and `$merge` are refused.
    pub is_read_only: bool,
    /// A stage that names another database, which is a folder beside the source's, is refused.
    pub is_confined: bool,
}

/// A folder of collections. It need not exist until something is written to it.
#[derive(Clone)]
pub struct Database {
    engine: Engine,
    path: PathBuf,
    pub(crate) folder: aggrow_storage::Database,
}

impl Engine {
    /// The path may also be an `s3://` URL or a mongodump archive.
    pub fn database(&self, path: impl AsRef<Path>) -> Result<Database> {
        let (path, location) = (path.as_ref().to_owned(), self.locate(path.as_ref())?);
        Ok(Database { engine: self.clone(), path, folder: aggrow_storage::Database(location) })
    }

    /// Turns the write logs that this engine has added to into files now. They are safe without that.
    pub fn flush(&self) -> Result<()> {
        Keeper::settle_all(&self.0)
    }
}

impl Database {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The name of its folder.
    pub fn name(&self) -> String {
        self.folder.name()
    }

    /// The database in a folder of this one.
    pub fn child(&self, name: &str) -> Result<Self> {
        Ok(Self { engine: self.engine.clone(), folder: self.folder.child(name)?, path: self.path.join(name) })
    }

    /// The names of its folders, in order.
    pub fn children(&self) -> Result<Vec<String>> {
        let entries = if_found(self.folder.entries())?.into_iter().flatten();
        Ok(entries
            .filter(|(.., nature)| *nature == Nature::Folder)
            .map(|(_, folder, _)| folder.name().into())
            .collect())
    }

    /// The collection need not exist.
    pub fn collection(&self, name: &str) -> Result<Collection> {
        check_name(name).map(|()| Collection { database: self.clone(), name: name.into() })
    }

    /// The names of its collections and views, in order.
    pub fn collections(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = match if_found(self.folder.0.nature())? {
            None => Vec::new(),
            Some(Nature::Folder) => {
                // One that cannot be read is still there.
                let exists = |name: &String| self.collection(name).and_then(|found| found.exists()).unwrap_or(true);
                self.folder.entries()?.into_iter().map(|(name, ..)| name).filter(exists).collect()
            }
            Some(_) => {
                let members = dump::members(&self.folder.0, &self.engine.reading(&Default::default()))?;
                members.into_iter().filter_map(|member| member.name).collect()
            }
        };
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Drops all of its collections, or none if it has files that we did not write.
    pub fn remove(&self) -> Result<()> {
        let is_folder = if_found(self.folder.0.nature())?.is_none_or(|nature| nature == Nature::Folder);
        ensure!(is_folder, code::ILLEGAL_OPERATION, "{} was not stored by aggrow, so it is read-only", self.folder.0);
        let names = self.collections()?;
        names.iter().try_for_each(|name| self.folder.writable(name).map(drop))?;
        names.iter().try_for_each(|name| self.collection(name)?.remove().map(drop))?;
        // It stays if anything else is in it.
        drop(self.folder.0.remove());
        Ok(())
    }

    /// Drops the partitions whose retention period is over. A collection also does so whenever it gains a file.
    pub fn expire(&self) -> Result<()> {
        self.collections()?.iter().map(|name| self.collection(name)?.expire()).fold(Ok(()), Result::and)
    }
}
