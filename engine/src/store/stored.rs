//! A stored collection's place, and the means to query its files and to commit to it.

use std::sync::Arc;

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Document, Result, Value, code, ensure};
use aggrow_operators::expression::Context;
use aggrow_storage::stored::{self, Custody, FileEntry, Manifest, Properties, Scope, Sharding, Table, Transaction};
use aggrow_storage::{Collection, Database, ReadOptions};
use aggrow_translator::Pipeline;

use super::{Partitioning, files};
use crate::catalog::Catalog;
use crate::run::{Flow, Task};
use crate::{exec, rollup};

const NOT_SUPPORTED_ON_VIEW: i32 = 166;

#[derive(Clone)]
pub struct Stored {
    pub database: Database,
    pub name: String,
    pub table: Arc<Table>,
    pub task: Arc<Task>,
}

/// A view and the cells of a cube are computed from other collections.
pub fn check_takes_writes(properties: &Properties, name: &str) -> Result<()> {
    for (kind, mark) in [("view", properties.option("viewOn")), ("cube", properties.get("cube"))] {
        ensure!(matches!(mark, Value::Missing), NOT_SUPPORTED_ON_VIEW, "'{name}' is a {kind}, so it takes no writes");
    }
    Ok(())
}

/// The places of a sharded collection's documents have no gaps, and its shards may be on other machines.
pub fn check_takes_changes(properties: &Properties, name: &str) -> Result<()> {
    ensure!(
        Sharding::of(properties)?.is_none(),
        code::ILLEGAL_OPERATION,
        "'{name}' is sharded, so only an import or $out can write it"
    );
    check_takes_writes(properties, name)
}

/// The fields of the declared indexes.
fn indexed_paths(properties: &Properties) -> Vec<String> {
    let keys = properties
        .indexes()
        .filter_map(|index| if let Value::Document(key) = index.get("key") { Some(key) } else { None });
    keys.flat_map(Document::entries).map(|(path, _)| path.into()).filter(|path| path != "_id").collect()
}

impl Stored {
    /// The collection must be one that we stored or a new one.
    pub fn open(database: &Database, name: &str, task: &Arc<Task>) -> Result<Self> {
        let cache = &task.resources.cache;
        let table = match database.known_table(name, cache) {
            Some(table) => table,
            None => Table::open(&database.writable(name)?, cache),
        };
        Ok(Self { database: database.clone(), name: name.into(), table, task: task.clone() })
    }

    pub fn reading(&self) -> Arc<ReadOptions> {
        Arc::new(ReadOptions { cache: Some(self.task.resources.cache.clone()), ..ReadOptions::default() })
    }

    pub fn files(&self, entries: &[FileEntry]) -> Collection {
        stored::files(self.table.folder(), entries, &self.reading())
    }

    /// Runs a pipeline over some documents. It can name some others as `old`.
    pub fn query(&self, pipeline: &str, documents: Collection, old: Collection) -> Result<Flow> {
        let catalog = Catalog::new(documents.into(), None, self.database.clone(), self.reading()).with("old", old);
        let context = Context::new(Document::EMPTY, Document::EMPTY)?;
        let pipeline = Pipeline::parse(text::parse(pipeline, Purpose::Query)?.get(), &context)?.rewritten();
        exec::plan(&pipeline.lower(), &catalog, &self.task)?.open(&self.task)
    }

    pub fn begin(&self) -> Result<Transaction> {
        Transaction::begin(self.table.folder().clone())
    }

    /// Writes data files, as a collection with these properties has them.
    pub fn write(&self, flow: Flow, properties: &Properties, transaction: &mut Transaction) -> Result<Vec<FileEntry>> {
        transaction.indexed = indexed_paths(properties);
        files::write(&self.task, flow, properties, transaction)
    }

    /// As [`Custody::commit`]. The collection's rollups are brought up to date in the same commit.
    pub fn commit(
        &self,
        custody: &Custody,
        transaction: Transaction,
        mut revise: impl FnMut(Option<&Manifest>) -> Result<Manifest>,
    ) -> Result<()> {
        custody.commit(transaction, |latest, transaction| {
            let mut manifest = revise(latest)?;
            if matches!(manifest.properties.get("uuid"), Value::Missing) {
                manifest.properties.set("uuid", Value::Binary(4, &bson::Uuid::new().bytes()));
            }
            let has_both = Sharding::of(&manifest.properties)?.is_some() && matches!(manifest.properties.get("rollups"), Value::Document(all) | Value::Array(all) if !all.is_empty());
ensure!(!has_both, code::NOT_SUPPORTED, "'{}' cannot have both shards and rollups", self.name);
rollup::maintain(self, &mut manifest, transaction)?;
            Ok(manifest)
        })
    }

    /// Fails with `NAMESPACE_EXISTS` if there is such a collection.
    pub fn create(&self, properties: &Properties) -> Result<()> {
        Partitioning::of(properties)?;
        let transaction = self.begin()?;
        self.commit(&self.table.custody(Scope::Everything)?, transaction, |latest| {
            ensure!(latest.is_none(), code::NAMESPACE_EXISTS, "the collection '{}' exists", self.name);
            Ok(Manifest { properties: properties.clone(), ..Manifest::default() })
        })
    }

    /// Creates the collection for its first write, unless another writer has just done so.
    pub fn create_implicitly(&self) -> Result<()> {
        self.create(&Properties::default())
            .or_else(|error| (error.code() == code::NAMESPACE_EXISTS).then_some(()).ok_or(error))
    }

    /// Its files go once nobody reads them.
    pub fn remove(&self, custody: &Custody) -> Result<()> {
        custody.commit(self.begin()?, |_, _| {
            Ok(Manifest { first_log: custody.unused_log()?, is_dropped: true, ..Manifest::default() })
        })
    }
}
