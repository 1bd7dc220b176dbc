//! Spill files. They have no name, so nobody else can open them and they vanish however the process ends.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once, OnceLock, Weak};

use aggrow_document::{Error, Result, code, error};
use datafusion_physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};

use super::lock;
use crate::engine::Resources;

/// A file is freed only as a whole, so an operator moves on to a new one now and then.
const FILE_BYTES: usize = 1 << 30;

/// One operator's way to the disk.
pub struct Spiller {
    resources: Arc<Resources>,
    /// Whether the query may use the disk at all.
    is_allowed: bool,
    warning: Arc<Once>,
    metrics: ExecutionPlanMetricsSet,
    /// How often it has spilled, and how many bytes.
    counts: OnceLock<(Count, Count)>,
    file: Mutex<Weak<SpillFile>>,
}

pub struct SpillFile {
    file: File,
    len: AtomicU64,
}

impl Spiller {
    pub fn new(resources: Arc<Resources>) -> Self {
        let (metrics, warning) = (ExecutionPlanMetricsSet::new(), Arc::new(Once::new()));
        Self { resources, is_allowed: true, warning, metrics, counts: OnceLock::new(), file: Mutex::default() }
    }

    /// That of another operator of the same query.
    pub fn reporting_to(&self, metrics: &ExecutionPlanMetricsSet, is_allowed: bool) -> Self {
        let (metrics, warning) = (metrics.clone(), self.warning.clone());
        Self { metrics, warning, is_allowed, ..Self::new(self.resources.clone()) }
    }

    pub fn has_spilled(&self) -> bool {
        self.counts.get().is_some()
    }

    pub fn refusal() -> Error {
        error!(292, "the query outgrew the memory limit, and allowDiskUse: false forbids it to spill")
    }

    /// Begins one spill, and gives a file for it that others may be appending to as well.
    pub fn begin(&self) -> Result<Arc<SpillFile>> {
        let mut current = lock(&self.file);
        let written = self.counts.get().map_or(0, |(_, bytes)| bytes.value());
        let file = match current.upgrade().filter(|file| file.len.load(Relaxed) < FILE_BYTES.max(written / 8) as u64) {
            Some(file) => file,
            None => self.create()?,
        };
        *current = Arc::downgrade(&file);
        self.counts().0.add(1);
        Ok(file)
    }

    /// Like [`Spiller::begin`], with a file that nobody else writes.
    pub fn begin_alone(&self) -> Result<Arc<SpillFile>> {
        self.create().inspect(|_| self.counts().0.add(1))
    }

    fn create(&self) -> Result<Arc<SpillFile>> {
        if !self.is_allowed {
            return Err(Self::refusal());
        }
        let folder = &self.resources.settings.temp_dir;
        self.warning.call_once(|| {
            let limit = self.resources.memory_limit >> 20;
            tracing::warn!("the memory limit of {limit} MiB is reached, so a query spills to {}", folder.display());
        });
        let file = tempfile::tempfile_in(folder).map_err(|cause| self.failure(&cause))?;
        Ok(Arc::new(SpillFile { file, len: 0.into() }))
    }

    /// Returns where the bytes start.
    pub fn append(&self, file: &SpillFile, bytes: &[u8]) -> Result<u64> {
        let start = file.len.fetch_add(bytes.len() as u64, Relaxed);
        file.file.write_all_at(bytes, start).map_err(|cause| self.failure(&cause))?;
        self.counts().1.add(bytes.len());
        Ok(start)
    }

    fn counts(&self) -> &(Count, Count) {
        let metric = || MetricBuilder::new(&self.metrics);
        self.counts.get_or_init(|| (metric().spill_count(0), metric().spilled_bytes(0)))
    }

    fn failure(&self, cause: &io::Error) -> Error {
        let is_full = matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let (code, folder) =
            (if is_full { 14031 } else { code::FILE_STREAM_FAILED }, &self.resources.settings.temp_dir);
        error!(code, "cannot spill to {}: {cause}", folder.display())
    }
}

impl SpillFile {
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes)
    }
}
