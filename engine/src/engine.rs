//! An engine, and the memory and threads that its queries share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use aggrow_document::{Error, Result, code};
use aggrow_storage::Cache;
use datafusion_execution::TaskContext;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::DiskManagerBuilder;

use datafusion_execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::runtime::{Handle, Runtime};

use crate::pool::Pool;
use crate::run::{SpillFolder, from_datafusion, lock};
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
    /// A canonical path. Symbolic links that lead out of it are not followed, and pipes are not read.
    pub boundary: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            memory_limit: None,
            temp_dir: std::env::temp_dir(),
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            batch_rows: const { NonZeroUsize::new(8192).unwrap() },
            rewrites: true,
            boundary: None,
        }
    }
}

/// Runs pipelines. Its clones share one memory pool.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Resources>);

pub struct Resources {
    pub settings: Settings,
    pub memory_limit: usize,
    pub environment: Arc<RuntimeEnv>,
    pub spill_folder: Arc<SpillFolder>,
    /// What is kept of files and stored collections from one query to the next.
    pub cache: Arc<Cache>,
    pub keeper: Keeper,
    /// It starts when a plan first has one of DataFusion's own nodes.
    runtime: Mutex<Option<Runtime>>,
    /// It starts when a file is first written.
    encoders: OnceLock<Result<ThreadPool>>,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Self> {
        let memory_limit = settings.memory_limit.unwrap_or_else(|| available_memory() / 2);
        let spill_folder = Arc::new(SpillFolder(settings.temp_dir.clone()));
        let disk = DiskManagerBuilder::default()
            .with_temp_file_factory(spill_folder.clone())
            .with_max_temp_directory_size(u64::MAX);
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(Pool::new(memory_limit)))
            .with_disk_manager_builder(disk)
            .build_arc()
            .map_err(from_datafusion)?;
        Ok(Self(Arc::new(Resources {
            settings,
            memory_limit,
            environment,
            spill_folder,
            cache: Cache::new(memory_limit / 4),
            runtime: Mutex::default(),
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
    pub fn runtime(&self) -> Result<Handle> {
        let mut runtime = lock(&self.runtime);
        let runtime = match &mut *runtime {
            Some(runtime) => runtime,
            None => runtime.insert(
                tokio::runtime::Builder::new_multi_thread().worker_threads(self.settings.threads.get()).build()?,
            ),
        };
        Ok(runtime.handle().clone())
    }

    pub fn encoders(&self) -> Result<&ThreadPool> {
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.settings.threads.get())
                .build()
                .map_err(|cause| Error::new(code::INTERNAL, cause))
        };
        self.encoders.get_or_init(start).as_ref().map_err(Error::clone)
    }

    pub fn task_context(&self) -> Arc<TaskContext> {
        // What a sort sets aside for merging must leave it something to sort with under a low limit.
        let for_merging = (self.memory_limit / self.settings.threads / 16).min(10 << 20);
        let config = SessionConfig::new()
            .with_batch_size(self.settings.batch_rows.get())
            .with_sort_spill_reservation_bytes(for_merging);
        Arc::new(TaskContext::default().with_session_config(config).with_runtime(self.environment.clone()))
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        // The last handle may go on one of the runtime's own threads, which cannot wait for the others.
        if let Some(runtime) = lock(&self.runtime).take() {
            runtime.shutdown_background();
        }
    }
}
