//! What all the operators of one running query share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aggrow_document::{Error, Result, code, error};
use datafusion_common::DataFusionError;
use datafusion_execution::memory_pool::{MemoryConsumer, MemoryReservation};

use crate::Query;
use crate::engine::Resources;

pub struct Task {
    pub resources: Arc<Resources>,
    pub threads: usize,
    pub batch_rows: usize,
    /// Whether it is one of many small runs within a query, for which starting a thread would cost more than it gains.
    pub is_inline: bool,
    /// Whether it may use the disk when memory runs out.
    pub may_spill: bool,
    cancellation: Cancellation,
    /// The task's own end, which must not stop the others that share its cancellation.
    is_cancelled: Arc<AtomicBool>,
}

/// Stops the queries that were given it or a clone of it, from any thread.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Task {
    pub fn new(resources: Arc<Resources>) -> Self {
        let (threads, batch_rows) = (resources.settings.threads.get(), resources.settings.batch_rows.get());
        Self {
            resources,
            threads,
            batch_rows,
            is_inline: false,
            may_spill: true,
            cancellation: Cancellation::default(),
            is_cancelled: Arc::default(),
        }
    }

    pub fn of_query(resources: Arc<Resources>, query: &Query) -> Self {
        Self { may_spill: query.may_spill, cancellation: query.cancellation.clone(), ..Self::new(resources) }
    }

    /// The same task, for work that one of its threads does alone.
    #[must_use]
    pub fn inline(&self) -> Self {
        Self {
            resources: self.resources.clone(),
            threads: 1,
            is_inline: true,
            cancellation: self.cancellation.clone(),
            is_cancelled: self.is_cancelled.clone(),
            ..*self
        }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails once the query has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) || self.cancellation.is_cancelled() {
            Err(interrupted())
        } else {
            Ok(())
        }
    }

    pub fn reserve(&self, name: &str, can_spill: bool) -> MemoryReservation {
        MemoryConsumer::new(name).with_can_spill(can_spill).register(&self.resources.environment.memory_pool)
    }

    /// How many batches a thread may make before their turn comes. A whole row group's keep every thread busy.
    pub fn batches_ahead(&self) -> usize {
        (self.resources.memory_limit / self.threads / (64 << 20)).clamp(1, 16)
    }
}

/// What stops a worker whose results nobody wants any more.
pub fn interrupted() -> Error {
    error!(code::INTERRUPTED, "the query was interrupted")
}

pub fn from_datafusion(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(ours) if let Some(ours) = ours.downcast_ref::<Error>() => ours.clone(),
        DataFusionError::ResourcesExhausted(detail) => {
            error!(code::EXCEEDED_MEMORY_LIMIT, "the memory limit is too low for this pipeline ({detail})")
        }
        DataFusionError::IoError(cause) => error!(code::FILE_STREAM_FAILED, "{cause}"),
        DataFusionError::ArrowError(cause, _) => error!(code::FILE_STREAM_FAILED, "{cause}"),
        cause => error!(code::INTERNAL, "internal error: {cause}"),
    }
}
