//! `aggrow._native`, which the package's Python half wraps. Documents cross as BSON, and tables as Arrow C streams.

mod engine;
mod query;
mod reads;
mod source;
mod wait;

use pyo3::prelude::*;

/// It serves only this module's own allocations. Python's and other modules' are untouched.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::import_exception!(pymongo.errors, OperationFailure);

/// The exception that pymongo would raise.
fn failure(error: aggrow::Error) -> PyErr {
    OperationFailure::new_err((error.to_string(), error.code()))
}

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        engine::Engine,
        query::{Batches, Plan, Table},
        reads::{count_pipeline, distinct_pipeline, find_pipeline},
        source::Source,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| aggrow_cli::main(words))
    }
}
