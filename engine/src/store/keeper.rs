//! Decides when write logs become files, and does that in the background.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::Thread;
use std::time::{Duration, Instant};

use aggrow_document::Result;
use aggrow_storage::Database;
use aggrow_storage::store::if_found;
use aggrow_storage::stored::Scope;

use super::{Stored, file_bytes};
use crate::engine::Resources;
use crate::run::{Task, catching, lock, worker_thread};

/// Files scan faster than a log, so one is taken in once it has been left alone for this long...
const IDLE: Duration = Duration::from_secs(2);
/// ...or has been written to for this long.
const BUSY: Duration = Duration::from_secs(60);
/// Writers wait once the logs would fill this many files.
const BACKLOG_FILES: usize = 3;

#[derive(Default)]
pub struct Keeper {
    backlog: Mutex<Backlog>,
    thread: OnceLock<Option<Thread>>,
}

#[derive(Default)]
struct Backlog {
    logs: HashMap<PathBuf, Pending>,
    bytes: usize,
}

#[derive(Clone)]
struct Pending {
    database: Database,
    name: String,
    bytes: usize,
    first_write: Instant,
    last_write: Instant,
}

impl Backlog {
    fn largest(&self) -> Option<Pending> {
        self.logs.values().max_by_key(|log| log.bytes).cloned()
    }

    fn due(&self, limit: usize) -> Option<Pending> {
        let is_old = |log: &&Pending| log.last_write.elapsed() >= IDLE || log.first_write.elapsed() >= BUSY;
        if self.bytes >= limit { self.largest() } else { self.logs.values().find(is_old).cloned() }
    }

    fn set(&mut self, stored: &Stored, bytes: usize) {
        let (folder, now) = (&stored.table.folder().path, Instant::now());
        if !self.logs.contains_key(folder) {
            let (database, name) = (stored.database.clone(), stored.name.clone());
            self.logs.insert(folder.clone(), Pending { database, name, bytes: 0, first_write: now, last_write: now });
        }
        let log = self.logs.get_mut(folder).expect("it has just been added");
        self.bytes = self.bytes - log.bytes + bytes;
        (log.bytes, log.last_write) = (bytes, now);
    }

    fn forget(&mut self, log: &Pending) {
        self.bytes -= self.logs.remove(&log.database.0.path.join(&log.name)).map_or(0, |log| log.bytes);
    }
}

impl Keeper {
    /// Takes note of a write, after which the collection has `bytes` that are in no file. The caller holds no lock.
    pub fn note(stored: &Stored, bytes: usize) {
        let (resources, limit) = (&stored.task.resources, file_bytes(&stored.task));
        let thread = resources.keeper.thread.get_or_init(|| start(Arc::downgrade(resources), limit));
        let mut backlog = lock(&resources.keeper.backlog);
        backlog.set(stored, bytes);
        if backlog.bytes >= limit {
            thread.iter().for_each(Thread::unpark);
        }
        let overdue = (backlog.bytes >= BACKLOG_FILES * limit).then(|| backlog.largest()).flatten();
        drop(backlog);
        overdue.inspect(|log| log.settle_or_warn(resources, limit));
    }

    /// Takes in every log that has been written to.
    pub fn settle_all(resources: &Arc<Resources>) -> Result<()> {
        let logs: Vec<_> = lock(&resources.keeper.backlog).logs.values().cloned().collect();
        logs.iter().map(|log| log.settle(resources, 0)).fold(Ok(()), Result::and)
    }
}

/// Without the thread, writers still take their logs in when those grow long.
fn start(resources: Weak<Resources>, limit: usize) -> Option<Thread> {
    let keep = move || {
        while let Some(resources) = resources.upgrade() {
            let due = lock(&resources.keeper.backlog).due(limit);
            match due {
                Some(log) => log.settle_or_warn(&resources, 0),
                None => {
                    drop(resources);
                    std::thread::park_timeout(IDLE / 4);
                }
            }
        }
    };
    worker_thread().spawn(keep).ok().map(|handle| handle.thread().clone())
}

impl Pending {
    /// The log is safe where it is, and the next write tries again.
    fn settle_or_warn(&self, resources: &Arc<Resources>, least: usize) {
        if let Err(error) = self.settle(resources, least) {
            tracing::warn!("the write log of '{}' did not become files: {error}", self.name);
        }
    }

    /// Does nothing if others have meanwhile brought the backlog below `least`.
    fn settle(&self, resources: &Arc<Resources>, least: usize) -> Result<()> {
        let backlog = || lock(&resources.keeper.backlog);
        let settle = || {
            let stored = Stored::open(&self.database, &self.name, &Arc::new(Task::new(resources.clone())))?;
            let custody = stored.table.custody(Scope::Files)?;
            if backlog().bytes >= least {
                stored.flush(&custody)?;
                stored.compact(&custody);
                backlog().forget(self);
                // Inserts have gone on meanwhile.
                if let Some(version) = custody.read()?.filter(|version| !version.is_settled()) {
                    backlog().set(&stored, version.buffered_bytes());
                }
            }
            Ok(())
        };
        if_found(catching(settle).inspect_err(|_| backlog().forget(self))).map(drop)
    }
}
