//! What a query reads, and the values that Python sends.

use std::ffi::CStr;
use std::path::PathBuf;

use aggrow::{Document, Error, IntoBson, OwnedValue, ReadOptions, Result, Value, code};
use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::ArrowArrayStreamReader;
use arrow_schema::ArrowError;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyCapsule;

use crate::failure;

pub const ARROW_STREAM: &CStr = c"arrow_array_stream";

/// Any value: as text, or as the only field of a BSON document.
#[derive(FromPyObject)]
pub enum Encoded {
    Bson(PyBackedBytes),
    Text(PyBackedStr),
}

impl IntoBson for Encoded {
    fn into_bson(self) -> Result<OwnedValue> {
        match self {
            Self::Bson(bytes) => Ok(unwrap(&bytes)?.into()),
            Self::Text(text) => (*text).into_bson(),
        }
    }
}

fn unwrap(bytes: &[u8]) -> Result<Value<'_>> {
    Ok(Document::parse(bytes)?.values().next().unwrap_or(Value::Missing))
}

/// The elements of some wrapped arrays. Python encodes a whole array in one call.
pub fn documents(arrays: &[PyBackedBytes]) -> Result<Vec<Document<'_>>> {
    let mut documents = Vec::new();
    for array in arrays {
        let Value::Array(array) = unwrap(array)? else { return Err(Error::new(code::TYPE_MISMATCH, "not an array")) };
        for value in array.values() {
            let Value::Document(document) = value else {
                let fault = format!("item {} is of type {}, and not a document", documents.len(), value.kind());
                return Err(Error::new(code::TYPE_MISMATCH, fault));
            };
            documents.push(document);
        }
    }
    Ok(documents)
}

pub fn reading(keeps_nulls: bool) -> ReadOptions {
    ReadOptions { keeps_nulls, ..ReadOptions::default() }
}

#[pyclass(frozen, from_py_object, module = "aggrow._native")]
#[derive(Clone)]
pub struct Source(pub aggrow::Source);

#[pymethods]
impl Source {
    #[staticmethod]
    fn path(path: PathBuf) -> Self {
        Self(path.into())
    }

    #[staticmethod]
    fn collection(database: PathBuf, name: String) -> Self {
        Self(aggrow::Source::Collection { database, name })
    }

    #[staticmethod]
    fn documents(py: Python, arrays: Vec<PyBackedBytes>) -> PyResult<Self> {
        py.detach(|| Ok(Self(aggrow::Source::bson(&documents(&arrays)?)))).map_err(failure)
    }

    /// Takes over the stream's batches, whose buffers stay where they are.
    #[staticmethod]
    fn arrow(py: Python, stream: &Bound<PyCapsule>, keeps_nulls: bool) -> PyResult<Self> {
        let unreadable =
            |cause: ArrowError| failure(Error::new(code::FILE_STREAM_FAILED, cause).within("the Arrow stream"));
        let stream = stream.pointer_checked(Some(ARROW_STREAM))?;
        // SAFETY: a capsule of this name holds an `ArrowArrayStream`, which its consumer may move out.
        let mut stream = unsafe { ArrowArrayStreamReader::from_raw(stream.as_ptr().cast()) }
            .map_err(|cause| PyTypeError::new_err(format!("an Arrow source must be a stream of tables ({cause})")))?;
        let mut batches = Vec::new();
        while let Some(batch) = py.detach(|| stream.next()) {
            py.check_signals()?;
            batches.push(batch.map_err(unreadable)?);
        }
        aggrow::Source::record_batches(&stream.schema(), batches, &reading(keeps_nulls)).map(Self).map_err(failure)
    }
}
