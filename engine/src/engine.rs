//! An engine, and the memory and threads that its queries share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use aggrow_document::{Error, Result, code};
use aggrow_storage::Cache;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::pool::Pool;
use crate::shards::Workers;
use crate::store::Keeper;

/// How an [`Engine`] uses the machine.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The bytes that all queries together may hold before they spill. `None` is half of the machine's or container's.
    pub memory_limit: Option<usize>,
    /// Where spill files go.
    pub temp_dir: PathBuf,
    /// How many threads one query works on.
    pub threads: NonZeroUsize,
    /// The most documents that are read at a time.
    pub batch_rows: NonZeroUsize,
    /// Whether pipelines are rewritten. Without it they run stage for stage, on whole documents.
    pub rewrites: bool,
    /// Whether Parquet columns that are read twice stay in memory, decompressed, in up to a quarter of the memory limit.
    pub keeps_pages: bool,
    /// A canonical path. Symbolic links that lead out of it are not followed, and pipes are not read.
    pub boundary: Option<PathBuf>,
    /// They run the pipelines over collections of their folder.
    pub workers: Option<Workers>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            memory_limit: None,
            temp_dir: std::env::temp_dir(),
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            batch_rows: const { NonZeroUsize::new(8192).unwrap() },
            rewrites: true,
            keeps_pages: false,
            boundary: None,
            workers: None,
        }
    }
}

/// Runs pipelines. Its clones share one memory pool.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Resources>);

pub struct Resources {
    pub settings: Settings,
    pub memory_limit: usize,
    pub pool: Arc<Pool>,
    /// What is kept of files and stored collections from one query to the next.
    pub cache: Arc<Cache>,
    pub keeper: Keeper,
    /// It starts when a file is first written.
    encoders: OnceLock<Result<ThreadPool>>,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Self> {
        let memory_limit = settings.memory_limit.unwrap_or_else(|| available_memory() / 2);
        let cache = Cache::new(memory_limit / 4, settings.keeps_pages);
        let pool = Arc::new(Pool::new(memory_limit, cache.clone()));
        Ok(Self(Arc::new(Resources {
            settings,
            memory_limit,
            pool,
            cache,
            keeper: Keeper::default(),
            encoders: OnceLock::new(),
        })))
    }
}

fn available_memory() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as usize
}

impl Resources {
    pub fn encoders(&self) -> Result<&ThreadPool> {
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.settings.threads.get())
                .build()
                .map_err(|cause| Error::new(code::INTERNAL, cause))
        };
        self.encoders.get_or_init(start).as_ref().map_err(Error::clone)
    }
}
