//! The pipelines that `find`, `count_documents` and `distinct` stand for.

use aggrow::reads::{self, Find};
use aggrow::{Document, IntoBson, OwnedValue, Result, Value, code, error, fail, object};
use pyo3::prelude::*;

use crate::failure;
use crate::source::Encoded;

#[pyfunction]
pub fn find_pipeline(clauses: Encoded) -> PyResult<Vec<u8>> {
    translate(clauses, |find| find.pipeline()).map_err(failure)
}

#[pyfunction]
pub fn count_pipeline(clauses: Encoded) -> PyResult<Vec<u8>> {
    translate(clauses, |find| find.counting()).map_err(failure)
}

#[pyfunction]
pub fn distinct_pipeline(key: &str, clauses: Encoded) -> PyResult<Vec<u8>> {
    translate(clauses, |find| reads::distinct(key, find.filter)).map_err(failure)
}

fn translate(clauses: Encoded, pipeline: impl FnOnce(Find) -> Result<OwnedValue>) -> Result<Vec<u8>> {
    let clauses = clauses.into_bson()?;
    let Value::Document(clauses) = clauses.get() else { fail!(code::TYPE_MISMATCH, "the clauses must be a document") };
    let document = |name| match clauses.get(name) {
        Value::Document(document) => Ok(document),
        Value::Missing => Ok(Document::EMPTY),
        other => Err(error!(code::TYPE_MISMATCH, "the {name} must be a document, not {}", other.kind())),
    };
    let count = |name| match clauses.get(name) {
        Value::Missing => Ok(0),
        other => other.as_whole().ok_or_else(|| error!(code::TYPE_MISMATCH, "{name} must be an integer, not {other}")),
    };
    let find = Find {
        filter: document("filter")?,
        projection: document("projection")?,
        sort: document("sort")?,
        skip: count("skip")?,
        limit: count("limit")?,
    };
    Ok(object! {"": pipeline(find)?}.document().as_bytes().into())
}
