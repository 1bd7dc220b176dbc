//! A planned query, and its results as BSON or as Arrow.

use std::sync::{Mutex, PoisonError};

use aggrow::{Batch, Cursor};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::SchemaRef;
use futures::TryStreamExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::source::ARROW_STREAM;
use crate::wait::Patience;

/// Python decodes this many documents at a time, which keeps their objects in the processor's cache.
const DOCUMENTS_AT_ONCE: usize = 256;

#[pyclass(frozen, module = "aggrow._native")]
pub struct Plan {
    /// Running it takes it.
    plan: Mutex<Option<aggrow::Plan>>,
    patience: Patience,
    #[pyo3(get)]
    is_silent: bool,
}

impl Plan {
    pub fn new(plan: aggrow::Plan, patience: Patience) -> Self {
        Self { is_silent: plan.is_silent(), plan: Mutex::new(Some(plan)), patience }
    }

    fn take(&self) -> PyResult<(aggrow::Plan, Patience)> {
        let plan = self.plan.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok((plan.ok_or_else(|| PyRuntimeError::new_err("a plan runs only once"))?, self.patience))
    }
}

#[pymethods]
impl Plan {
    fn explain(&self, py: Python, analyze: bool) -> PyResult<String> {
        let (plan, mut patience) = self.take()?;
        if analyze { patience.wait(py, plan.watch(aggrow::Plan::analyze)) } else { Ok(plan.explain()) }
    }

    fn batches(&self, py: Python) -> PyResult<Batches> {
        let (plan, mut patience) = self.take()?;
        let join = |batch: Batch| {
            let documents: Vec<_> = batch.iter().map(|document| document.as_bytes()).collect();
            documents.chunks(DOCUMENTS_AT_ONCE).map(|some| Ok(some.concat())).collect()
        };
        let cursor = patience.wait(py, plan.cursor(join))?;
        Ok(Batches(Mutex::new(Some((cursor, patience)))))
    }

    fn table(&self, py: Python) -> PyResult<Table> {
        let (plan, mut patience) = self.take()?;
        patience.wait(py, async {
            let (schema, batches) = plan.arrow().await?;
            Ok(Table { schema, batches: batches.try_collect().await? })
        })
    }
}

/// Runs of BSON documents. A failure or Ctrl-C ends it, and stops the query.
#[pyclass(module = "aggrow._native")]
pub struct Batches(Mutex<Option<(Cursor<Vec<u8>>, Patience)>>);

#[pymethods]
impl Batches {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Vec<u8>>> {
        let state = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some((mut cursor, mut patience)) = state.take() else { return Ok(None) };
        let batch = patience.wait(py, cursor.try_next())?;
        *state = batch.is_some().then_some((cursor, patience));
        Ok(batch)
    }

    fn close(&mut self) {
        self.0 = Mutex::default();
    }
}

#[pyclass(frozen, module = "aggrow._native")]
pub struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

#[pymethods]
impl Table {
    /// The protocol lets a producer keep its own schema, and leaves any cast to the consumer.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), ARROW_STREAM)
    }
}
