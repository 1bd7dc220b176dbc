//! Runs the start of a pipeline on the workers that have its collections. `aggrow-cluster` connects them.
//!
//! The coordinator asks each worker what it holds, which also pins those versions. It then cuts the pipeline into
//! fragments, and reads their merged results as a collection. Every row that travels has a key for its place in natural
//! order, so the answer is the one that a single machine gives.

mod coordinator;
mod fragment;
mod gather;
mod job;
mod merge;
mod numbered;
mod rows;
mod split;
mod survey;
mod worker;

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use aggrow_document::Result;
use arrow_array::RecordBatch;
pub(crate) use coordinator::Coordinator;
pub use rows::{HASH, schema};
pub use worker::Worker;

/// A worker could not be reached, or stopped answering.
pub const HOST_UNREACHABLE: i32 = 6;
/// The data does not allow the split that was tried, such as a shuffle by a key that turns out to be an array.
const SPLIT_FAILED: i32 = 13388;

/// Batches of [`schema`]. Dropping it stops whatever makes them.
pub type Stream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Fails once the query has been cancelled.
pub type Check = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// The workers that a query may use.
#[derive(Clone, Debug)]
pub struct Workers {
    pub transport: Arc<dyn Transport>,
    /// The folder that stands here for each worker's own. A query's database is this or a folder in it.
    pub root: PathBuf,
}

/// What a worker says to a request.
pub struct Answer {
    pub bytes: Vec<u8>,
    /// The worker keeps what the request has pinned, and works on it, until this is dropped or its connection is lost.
    pub lease: Box<dyn Send>,
}

/// One fragment of a plan, as tasks that run side by side.
#[derive(Clone, Debug)]
pub struct Step {
    /// For [`Worker::run`].
    pub fragment: Vec<u8>,
    /// The worker of each task, of which there are at least two.
    pub workers: Vec<usize>,
    /// Their rows are dealt out to this step's tasks by the column [`HASH`].
    pub inputs: Vec<Step>,
}

/// The way to some workers, which it numbers. A fault of the way itself is [`HOST_UNREACHABLE`].
pub trait Transport: Debug + Send + Sync {
    fn addresses(&self) -> &[String];

    /// Has each of these workers [answer](Worker::answer) the request, side by side.
    fn ask(&self, workers: &[usize], request: &[u8]) -> Vec<Result<Answer>>;

    /// Gives the results of each of the step's tasks.
    fn start(&self, step: &Step, check: Check) -> Result<Vec<Stream>>;
}
