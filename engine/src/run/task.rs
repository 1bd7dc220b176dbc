//! What all the operators of one running query share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aggrow_document::{Error, Result, code, error};
use aggrow_operators::expression::Watch;
use aggrow_storage::Collection;
use aggrow_translator::{Action, Pipeline};
use datafusion_common::DataFusionError;
use datafusion_execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion_physical_plan::metrics::ExecutionPlanMetricsSet;

use super::spill::Spiller;
use crate::Query;
use crate::engine::Resources;
use crate::pool::Allowance;

/// What each thread decodes and prints needs about this much of the limit, so a low one is worked on by few threads.
const BYTES_PER_THREAD: usize = 96 << 20;
/// A collection of this much for each row of one batch is read in about the time that threads take to start.
const SMALL_BYTES_PER_ROW: usize = 32;
const MIN_THREADS: usize = 3;
/// More than this at a time gains nothing, as it is far beyond the cache.
const MAX_WORKING_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Task {
    pub resources: Arc<Resources>,
    pub threads: usize,
    pub batch_rows: usize,
    /// Whether it is so small that it runs on the thread that reads its results.
    pub is_inline: bool,
    /// Whether its operators may use the disk when memory runs out. Finished results always may.
    pub may_spill: bool,
    pub spiller: Arc<Spiller>,
    allowance: Arc<dyn MemoryPool>,
    /// It covers the operator's pages if they may not spill.
    pages: Option<Arc<MemoryReservation>>,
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

    /// Lets it stop the expressions that this thread evaluates.
    pub(crate) fn watch(&self) -> Watch {
        let cancellation = self.clone();
        Watch::new(move || if cancellation.is_cancelled() { Err(interrupted()) } else { Ok(()) })
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Task {
    pub fn new(resources: Arc<Resources>) -> Self {
        Self::with_options(resources, true, Cancellation::default())
    }

    pub fn of_query(resources: Arc<Resources>, query: &Query) -> Self {
        Self::with_options(resources, query.may_spill, query.cancellation.clone())
    }

    fn with_options(resources: Arc<Resources>, may_spill: bool, cancellation: Cancellation) -> Self {
        Self {
            threads: resources.settings.threads.get().min(MIN_THREADS.max(resources.memory_limit / BYTES_PER_THREAD)),
            batch_rows: resources.settings.batch_rows.get(),
            is_inline: false,
            may_spill,
            spiller: Arc::new(Spiller::new(resources.clone())),
            pages: None,
            allowance: Arc::new(Allowance { pool: resources.pool.clone(), may_spill }),
            resources,
            cancellation,
            is_cancelled: Arc::default(),
        }
    }

    /// The same task for one operator, whose spills go into its own metrics.
    #[must_use]
    pub fn of_operator(&self, metrics: &ExecutionPlanMetricsSet) -> Self {
        let pages = (!self.may_spill).then(|| self.reserve("pages", true).into());
        Self { spiller: self.spiller.reporting_to(metrics, self.may_spill).into(), pages, ..self.clone() }
    }

    /// The same task, for work that one of its threads does alone.
    #[must_use]
    pub fn inline(&self) -> Self {
        Self { threads: 1, is_inline: true, ..self.clone() }
    }

    /// The same task, inline if the pipeline has so little to do that starting a thread would cost more.
    #[must_use]
    pub fn fitted_to(self, pipeline: &Pipeline, source: &Collection) -> Self {
        use Action::{CollectionStats, Documents, Group, Match, Project, ReplaceRoot, Slice, Sort, TopK, Unwind};
        let actions = || pipeline.stages.iter().map(|stage| &stage.action);
        let is_plain = |action: &&Action| {
            matches!(
                action,
                Documents(_) | Group(_) | Match(_) | Project(_) | ReplaceRoot(_) | Slice(_) | Sort(_) | TopK(..)
            )
        };
        let mut others = actions().filter(|action| !is_plain(action) && !matches!(action, CollectionStats(_)));
        let stays_small = matches!((others.next(), others.next()), (None | Some(Unwind(_)), None));
        // A pipe has no size, and a compressed text may be far larger than it seems.
        let is_small = (1..=SMALL_BYTES_PER_ROW * self.batch_rows).contains(&(source.byte_size() as usize));
        let reads_little = match actions().next() {
            Some(Slice(slice)) if slice.short_end().is_some() => source.is_seekable(),
            Some(CollectionStats(_)) => source.version().is_some(),
            _ => is_small && source.is_seekable(),
        };
        if stays_small && (source.file_count() == 0 || reads_little) { self.inline() } else { self }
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

    /// One that `can_spill` is refused when the pool runs short. Any other is refused only if it alone is too large.
    pub fn reserve(&self, name: &str, can_spill: bool) -> MemoryReservation {
        MemoryConsumer::new(name).with_can_spill(can_spill).register(&self.allowance)
    }

    pub(super) fn unspillable_pages(&self) -> Option<&MemoryReservation> {
        self.pages.as_deref()
    }

    /// The weight that a thread should now take on at a time, which leaves room for a few copies.
    pub fn working_bytes(&self) -> usize {
        (self.resources.pool.room().max(self.resources.memory_limit / 64) / self.threads / 8)
            .clamp(1 << 10, MAX_WORKING_BYTES)
    }
}

/// What stops a worker whose results nobody wants any more.
pub fn interrupted() -> Error {
    error!(code::INTERRUPTED, "the query was interrupted")
}

pub fn from_datafusion(error: DataFusionError) -> Error {
    match error {
        DataFusionError::ResourcesExhausted(detail) => {
            error!(code::EXCEEDED_MEMORY_LIMIT, "{detail}, which the memory limit does not allow")
        }
        cause => error!(code::INTERNAL, "internal error: {cause}"),
    }
}
