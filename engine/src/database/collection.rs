//! A collection as a whole: whether it exists, what it is called, and its properties.

use std::sync::Arc;

use aggrow_document::{Error, Result, code, ensure, error};
use aggrow_storage::store::if_found;
use aggrow_storage::stored::{Custody, Manifest, Properties, Scope, Sharding, Table, Version};

use super::{Database, views};
use crate::run::{Task, catching};
use crate::store::{Partitioning, Stored};
use crate::{Engine, Source};

/// A name in a database. Files that we did not write can be read through it, and are never changed.
#[derive(Clone)]
pub struct Collection {
    pub(super) database: Database,
    pub(super) name: String,
}

/// What is known of a collection without reading its documents.
#[derive(Clone, Debug)]
pub struct Description {
    /// Whether we stored it, so that it takes writes.
    pub is_stored: bool,
    /// `None` unless it is stored.
    pub documents: Option<u64>,
    /// The size of its files.
    pub bytes: u64,
    /// About the size of its documents. Unless it is stored, that of its files.
    pub bson_bytes: u64,
    pub properties: Properties,
}

impl Collection {
    pub fn engine(&self) -> &Engine {
        self.database.engine()
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a query over it reads.
    pub fn source(&self) -> Source {
        Source::Collection { database: self.database.path.clone(), name: self.name.clone() }
    }

    pub(crate) fn stored(&self) -> Result<Stored> {
        Stored::open(&self.database.folder, &self.name, &Arc::new(Task::new(self.engine().0.clone())))
    }

    /// `None` for files that we did not write.
    pub(crate) fn table(&self) -> Result<Option<Arc<Table>>> {
        self.database.folder.table(&self.name, &self.engine().0.cache)
    }

    pub(crate) fn version(&self) -> Result<Option<Arc<Version>>> {
        self.table()?.map_or(Ok(None), |table| table.read())
    }

    pub(super) fn exists(&self) -> Result<bool> {
        self.table()?.map_or(Ok(true), |table| Ok(table.read()?.is_some()))
    }

    fn not_found(&self) -> Error {
        error!(code::NAMESPACE_NOT_FOUND, "the collection '{}' does not exist", self.name)
    }

    /// Runs `work` as the only one who may commit. `None` if there is no such collection.
    fn in_custody<T>(&self, scope: Scope, work: impl FnOnce(&Stored, &Custody) -> Result<T>) -> Result<Option<T>> {
        catching(|| {
            let stored = self.stored()?;
            let Some(custody) = if_found(stored.table.custody(scope))? else { return Ok(None) };
            let exists = custody.read()?.is_some();
            exists.then(|| work(&stored, &custody)).transpose()
        })
    }

    /// `None` if there is no such collection.
    pub fn describe(&self) -> Result<Option<Description>> {
        let files = self.database.folder.collection(&self.name, &self.engine().reading(&Default::default()));
        let Some(files) = if_found(files)?.filter(|files| files.exists()) else { return Ok(None) };
        let (version, bytes) = (files.version(), files.byte_size());
        Ok(Some(Description {
            is_stored: version.is_some(),
            documents: version.map(|version| version.documents()),
            bytes,
            bson_bytes: version.map_or(bytes, |version| version.bson_bytes()),
            properties: version.map(|version| version.manifest().properties.clone()).unwrap_or_default(),
        }))
    }

    /// Fails with error 48 if it exists. The engine reads these of the property `options`:
    ///
    /// - `viewOn` and `pipeline` make it a view.
    /// - `partitionBy`, such as `"time:month"`, keeps each file within an hour, day, month or year.
    /// - `expireAfterSeconds` drops a partition that long after it ends.
    pub fn create(&self, properties: Properties) -> Result<()> {
        let is_foreign = self.table()?.is_none();
        ensure!(
            !is_foreign,
            code::NAMESPACE_EXISTS,
            "the collection '{}' exists, as files that are read-only",
            self.name
        );
        views::check(self, &properties)?;
        catching(|| self.stored()?.create(&properties))
    }

    /// Changes its properties. Fails with error 26 if it does not exist.
    pub fn revise(&self, mut revise: impl FnMut(&mut Properties) -> Result<()>) -> Result<()> {
        let commit = |stored: &Stored, custody: &Custody| {
            stored.commit(custody, stored.begin()?, |latest| {
                let latest = latest.ok_or_else(|| self.not_found())?;
                let mut manifest = latest.clone();
                revise(&mut manifest.properties)?;
                let (old, new) = (&latest.properties, &manifest.properties);
                let layout =
                    |of: &Properties| (of.option("partitionBy").to_string(), Sharding::of(of), views::is_view(of));
                ensure!(
                    layout(old) == layout(new),
                    code::ILLEGAL_OPERATION,
                    "'{}' cannot change its partitions or shards, or whether it is a view",
                    self.name
                );
                Partitioning::of(new).and_then(|_| views::check(self, new)).map(|()| manifest)
            })
        };
        self.in_custody(Scope::Files, commit)?.ok_or_else(|| self.not_found())
    }

    /// Drops it, and returns whether it existed. Queries that have begun still read it.
    pub fn remove(&self) -> Result<bool> {
        Ok(self.in_custody(Scope::Everything, Stored::remove)?.is_some())
    }

    /// The target takes its place at once. A crash before the old name is dropped leaves both.
    pub fn rename(&self, target: &Self, replaces: bool) -> Result<()> {
        let (old, new) = (self.stored()?, target.stored()?);
        ensure!(old.table.read()?.is_some(), code::NAMESPACE_NOT_FOUND, "{}", self.not_found());
        let mut transaction = new.begin()?;
        let path = |stored: &Stored| {
            let path = &stored.table.folder().path;
            path.canonicalize().unwrap_or_else(|_| path.clone())
        };
        ensure!(path(&old) != path(&new), code::ILLEGAL_OPERATION, "'{}' cannot be renamed to itself", self.name);
        // Two renames that lock in one order cannot wait for each other.
        let is_old_first = path(&old) < path(&new);
        let [first, second] = if is_old_first { [&old, &new] } else { [&new, &old] };
        let (first, second) = (first.table.custody(Scope::Everything)?, second.table.custody(Scope::Everything)?);
        let (from, to) = if is_old_first { (first, second) } else { (second, first) };
        let check_free = |is_free: bool| {
            ensure!(replaces || is_free, code::NAMESPACE_EXISTS, "the collection '{}' exists", target.name);
            Ok(())
        };
        check_free(to.read()?.is_none())?;

        old.flush(&from)?;
        let Manifest { files, properties, .. } = from.read()?.ok_or_else(|| self.not_found())?.manifest().clone();
        let files = files.iter().map(|file| transaction.adopt(old.table.folder(), file)).collect::<Result<_>>()?;
        let manifest = Manifest { files, properties, first_log: to.unused_log()?, ..Manifest::default() };
        new.commit(&to, transaction, |latest| check_free(latest.is_none()).map(|()| manifest.clone()))?;
        old.remove(&from)
    }

    /// Turns its write log into files and merges small ones, as otherwise happens in the background.
    pub fn flush(&self) -> Result<()> {
        self.in_custody(Scope::Files, |stored, custody| stored.flush(custody).map(|()| stored.compact(custody)))
            .map(drop)
    }

    /// Drops the partitions that end by a moment, in milliseconds since 1970. Gives how many documents they had.
    pub fn drop_partitions(&self, before: i64) -> Result<u64> {
        let drop = |stored: &Stored, custody: &Custody| stored.drop_partitions(custody, before);
        self.in_custody(Scope::Everything, drop)?.ok_or_else(|| self.not_found())
    }

    pub(super) fn expire(&self) -> Result<()> {
        let Some(version) = self.version()? else { return Ok(()) };
        let Manifest { files, properties, .. } = version.manifest();
        if !Partitioning::of(properties)?.is_some_and(|by| files.iter().any(|file| by.has_expired(file))) {
            return Ok(());
        }
        drop(version);
        let expire = |stored: &Stored, custody: &Custody| {
            stored.flush(custody)?;
            let arrange =
                |latest: Option<&Manifest>| Partitioning::arrange(latest.ok_or_else(|| self.not_found())?.clone());
            stored.commit(custody, stored.begin()?, arrange)
        };
        self.in_custody(Scope::Files, expire).map(drop)
    }
}
