//! The engine, and its databases.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use aggrow::{Existing, Import, Settings};
use aggrow_cluster::Credentials;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::failure;
use crate::query::Plan;
use crate::source::{Encoded, Source, documents, reading};
use crate::wait::{Patience, call};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    variables: Option<Encoded>,
    collation: Option<Encoded>,
    registered: Vec<(String, Source)>,
    keeps_nulls: bool,
    may_spill: bool,
    uses_rollups: bool,
    max_millis: Option<u64>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Files {
    sources: Vec<PathBuf>,
    collection: Option<String>,
    existing: String,
    sort_by: Vec<String>,
    partition_by: Option<String>,
    shards: Option<(String, u32)>,
    keeps_nulls: bool,
}

#[pyclass(frozen, module = "aggrow._native")]
pub struct Engine(aggrow::Engine);

#[pymethods]
impl Engine {
    #[new]
    fn new(
        memory_limit: Option<&str>,
        temp_dir: Option<PathBuf>,
        threads: Option<NonZeroUsize>,
        cluster: Option<(Vec<String>, PathBuf)>,
    ) -> PyResult<Self> {
        let unreadable =
            |_| PyValueError::new_err("memory_limit must be a number of bytes, or a size such as '256MiB'");
        let memory_limit =
            memory_limit.map(parse_size::parse_size).transpose().map_err(unreadable)?.map(|bytes| bytes as usize);
        let usual = Settings::default();
        let (temp_dir, threads) = (temp_dir.unwrap_or(usual.temp_dir), threads.unwrap_or(usual.threads));
        let connect = |(addresses, root): (Vec<String>, PathBuf)| {
            aggrow_cluster::connect(&addresses, &Credentials::from_environment()?, &root)
        };
        let workers = cluster.map(connect).transpose().map_err(failure)?;
        aggrow::Engine::new(Settings { memory_limit, temp_dir, threads, workers, ..usual }).map(Self).map_err(failure)
    }

    fn plan(&self, py: Python, source: Source, pipeline: Encoded, options: Options) -> PyResult<Plan> {
        let mut query = self.0.aggregate(source.0, pipeline).reading(reading(options.keeps_nulls));
        query = query.allow_disk_use(options.may_spill).use_rollups(options.uses_rollups);
        query = options.variables.into_iter().fold(query, |query, variables| query.let_vars(variables));
        query = options.collation.into_iter().fold(query, |query, collation| query.collation(collation));
        query = options.registered.into_iter().fold(query, |query, (name, source)| query.register(name, source.0));
        let limit = options.max_millis.filter(|&millis| millis > 0).map(Duration::from_millis);
        let mut patience = limit.map_or(Patience::ENDLESS, Patience);
        Ok(Plan::new(patience.wait(py, query.plan())?, patience))
    }

    fn import_files(&self, py: Python, database: PathBuf, files: Files) -> PyResult<Vec<(String, u64)>> {
        let Files { sources, collection, existing, sort_by, partition_by, shards, keeps_nulls } = files;
        let existing = match &*existing {
            "refuse" => Existing::Refuse,
            "append" => Existing::Append,
            "replace" => Existing::Replace,
            _ => return Err(PyValueError::new_err("existing must be 'refuse', 'append' or 'replace'")),
        };
        let reading = reading(keeps_nulls);
        let import = Import {
            sources,
            database,
            collection,
            existing,
            sort_by,
            partition_by,
            shards,
            reading,
            ..Import::default()
        };
        let engine = self.0.clone();
        Ok(call(py, move || engine.import(&import))?.into_iter().map(|one| (one.name, one.documents)).collect())
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        let engine = self.0.clone();
        call(py, move || engine.flush())
    }

    fn collection_names(&self, py: Python, database: PathBuf) -> PyResult<Vec<String>> {
        let engine = self.0.clone();
        call(py, move || engine.database(&database)?.collections())
    }

    /// Gives the position, error code and message of each document that was refused.
    fn insert(
        &self,
        py: Python,
        database: PathBuf,
        name: String,
        arrays: Vec<PyBackedBytes>,
        is_ordered: bool,
    ) -> PyResult<Vec<(usize, i32, String)>> {
        let engine = self.0.clone();
        let refused =
            call(py, move || engine.database(&database)?.collection(&name)?.insert(&documents(&arrays)?, is_ordered))?;
        Ok(refused.into_iter().map(|(index, error)| (index, error.code(), error.to_string())).collect())
    }

    fn remove(&self, py: Python, database: PathBuf, name: String) -> PyResult<()> {
        let engine = self.0.clone();
        call(py, move || engine.database(&database)?.collection(&name)?.remove().map(drop))
    }
}
