//! Groupings whose states are stored beside the data, and that queries use by themselves.
//!
//! Each commit leaves every data file covered by a section of states. A query merges those with the states of whatever
//! they do not cover, such as the write buffer, so its answer is never stale.

mod definition;
mod extents;
mod gather;
mod maintain;
mod outline;
mod pieces;
mod reader;
mod resident;
mod rewrite;
mod section;

use aggrow_document::{OwnedValue, Result, Value, code, ensure, error, fail};
use aggrow_storage::stored::{Manifest, Scope};

pub(crate) use self::definition::{Declaration, check_steady};
pub(crate) use self::maintain::maintain;
pub(crate) use self::rewrite::Rewriter;
use self::section::Details;
use crate::run::catching;
use crate::store::check_takes_writes;
use crate::{Collection, Object, object};

const MAX_NAME_BYTES: usize = 127;
/// Each adds files to every commit.
const MAX_ROLLUPS: usize = 1024;

/// A rollup, and what is stored for it.
#[derive(Clone, Debug)]
pub struct Rollup {
    pub name: String,
    pub pipeline: OwnedValue,
    /// How many states there are. A group has one for each section of the collection that it occurs in.
    pub states: u64,
    pub bytes: u64,
    /// How the pipeline fails on some document. Queries read the files that have one.
    pub failure: Option<crate::Error>,
}

impl Rollup {
    fn new(declaration: Declaration, manifest: &Manifest) -> Self {
        let owner = declaration.owner();
        let sections = || manifest.derived.iter().filter(|derived| derived.owner == owner);
        let files = || sections().flat_map(|derived| &derived.files);
        Self {
            states: files().map(|file| file.rows).sum(),
            bytes: files().map(|file| file.bytes).sum(),
            failure: sections().find_map(|derived| Details::of(derived).failure()),
            name: declaration.name,
            pipeline: declaration.pipeline,
        }
    }

    pub fn describe(&self) -> Object {
        object! {
            "name": &self.name,
            "states": self.states as usize,
            "bytes": self.bytes as usize,
            "pipeline": &self.pipeline,
            "failure": self.failure.as_ref().map(ToString::to_string),
        }
    }
}

impl Collection {
    /// Declares a rollup and builds it from the documents so far. The collection is created if need be.
    ///
    /// Only the stages up to the first `$group` count. Declaring the same rollup again changes nothing.
    pub fn create_rollup(&self, name: &str, pipeline: Value) -> Result<Rollup> {
        let is_valid = (1..=MAX_NAME_BYTES).contains(&name.len())
            && !name.contains(|letter: char| letter == '/' || letter.is_control());
        ensure!(
            is_valid,
            code::BAD_VALUE,
            "a rollup's name has 1 to {MAX_NAME_BYTES} bytes, and no / or control character"
        );
        let new = Declaration::new(name, pipeline.into());
        new.check()?;
        self.check_stored()?;
        if self.describe()?.is_none() {
            self.stored()?.create_implicitly()?;
        }
        self.revise_rollups(|all| match all.iter().find(|old| old.name == name) {
            Some(old) if old.pipeline == new.pipeline => Ok(()),
            Some(_) => fail!(code::NAMESPACE_EXISTS, "the rollup '{name}' exists with another pipeline; drop it first"),
            None => {
                all.push(new.clone());
                Ok(())
            }
        })?;
        self.rollups()?.into_iter().find(|rollup| rollup.name == name).ok_or_else(|| self.has_no_rollup(name))
    }

    pub fn drop_rollup(&self, name: &str) -> Result<()> {
        self.revise_rollups(|all| {
            let position = all.iter().position(|old| old.name == name).ok_or_else(|| self.has_no_rollup(name))?;
            all.remove(position);
            Ok(())
        })
    }

    /// In the order in which they were declared.
    pub fn rollups(&self) -> Result<Vec<Rollup>> {
        let Some(version) = self.version()? else { return Ok(Vec::new()) };
        let manifest = version.manifest();
        Ok(Declaration::all(&manifest.properties)
            .into_iter()
            .map(|declaration| Rollup::new(declaration, manifest))
            .collect())
    }

    fn has_no_rollup(&self, name: &str) -> crate::Error {
        error!(code::INDEX_NOT_FOUND, "'{}' has no rollup '{name}'", self.name())
    }

    pub(crate) fn check_stored(&self) -> Result<()> {
        if self.table()?.is_some() {
            return Ok(());
        }
        let (database, name) = (&self.database().folder, self.name());
        let entries = database.entries().unwrap_or_default();
        let source = entries.iter().find(|(known, ..)| known == name).map_or(&database.0, |(_, location, _)| location);
        fail!(
            code::ILLEGAL_OPERATION,
            "rollups and cubes need a stored collection, which '{name}' is not; store it with: aggrow import {source} --db NEW_DIR"
        )
    }

    /// Changes the declarations and their states in one commit. It fails if a new one's pipeline fails on a document.
    pub(crate) fn revise_rollups(&self, mut revise: impl FnMut(&mut Vec<Declaration>) -> Result<()>) -> Result<()> {
        self.check_stored()?;
        let absent = || error!(code::NAMESPACE_NOT_FOUND, "the collection '{}' does not exist", self.name());
        self.version()?.ok_or_else(absent)?;
        catching(|| {
            let stored = self.stored()?;
            let custody = stored.table.custody(Scope::Files)?;
            stored.flush(&custody)?;
            custody.commit(stored.begin()?, |latest, transaction| {
                let mut manifest = latest.ok_or_else(absent)?.clone();
                check_takes_writes(&manifest.properties, self.name())?;
                let mut all = Declaration::all(&manifest.properties);
                let old: Vec<_> = all.iter().map(Declaration::owner).collect();
                revise(&mut all)?;
                ensure!(all.len() <= MAX_ROLLUPS, code::BAD_VALUE, "a collection has at most {MAX_ROLLUPS} rollups");
                Declaration::store(&all, &mut manifest.properties);
                maintain(&stored, &mut manifest, transaction)?;
                let mut new = manifest.derived.iter().filter(|derived| !old.contains(&derived.owner));
                new.find_map(|derived| Details::of(derived).failure()).map_or(Ok(()), Err)?;
                Ok(manifest)
            })
        })
    }
}
