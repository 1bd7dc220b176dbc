//! Our physical operators.

mod documents;
mod facet;
mod fetch;
mod group;
mod head;
mod join;
mod node;
mod out;
mod paging;
mod planner;
mod record_batches;
mod replay;
mod sample;
mod scan;
mod slice;
mod sort;
mod stats;
mod streaming;
mod top_k;
mod union;
mod window;

use std::fmt::Display;
use std::sync::Arc;

use aggrow_document::Result;
use datafusion_physical_plan::metrics::ExecutionPlanMetricsSet;
pub use node::Input;
pub use planner::{plan, plan_over};
pub use streaming::Streaming;

use crate::run::{Flow, Task};

/// One step of a plan. It prints as its line in `explain`.
pub trait Operator: Display + Send + Sync {
    /// Gives the results. A blocking operator consumes its input here, and a streaming one only wraps its morsels.
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow>;

    /// What `explain --analyze` adds to the line.
    fn report(&self) -> Option<String> {
        None
    }
}

/// An operator's place in a running query.
pub struct Site {
    pub task: Arc<Task>,
    pub inputs: Vec<Input>,
    pub metrics: ExecutionPlanMetricsSet,
}

impl Site {
    fn open_input(&self) -> Result<Flow> {
        self.inputs[0].open(&self.task)
    }
}
