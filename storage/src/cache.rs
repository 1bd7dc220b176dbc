//! What is kept of files and stored collections from one query to the next.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use aggrow_document::Result;

use crate::lock;
use crate::store::Location;
use crate::stored::Table;

/// A table holds a manifest, which keeps other processes from cleaning up, so an idle one is soon closed.
const TABLE_IDLE: Duration = Duration::from_secs(10);
/// Each has up to three files open.
const MAX_TABLES: usize = 128;

pub trait Cached: Any + Send + Sync {
    fn size(&self) -> usize;
}

/// The mark of a name that has been asked about.
struct Asked;

impl Cached for Asked {
    fn size(&self) -> usize {
        0
    }
}

/// A thing's type, and a name that is never used for other contents.
type Key = (TypeId, String);

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<Key, Arc<dyn Cached>> for BySize {
    fn weight(&self, key: &Key, value: &Arc<dyn Cached>) -> u64 {
        (256 + key.1.len() + value.size()) as u64
    }
}

pub struct Cache {
    contents: quick_cache::sync::Cache<Key, Arc<dyn Cached>, BySize>,
    /// Each with when it was last opened.
    tables: Mutex<HashMap<PathBuf, (Arc<Table>, Instant)>>,
    sweeper: Once,
    keeps_pages: bool,
}

impl Cache {
    pub fn new(capacity: usize, keeps_pages: bool) -> Arc<Self> {
        Arc::new(Self { keeps_pages, ..Self::with_capacity(capacity) })
    }

    pub(crate) fn keeps_pages(&self) -> bool {
        self.keeps_pages
    }

    fn with_capacity(capacity: usize) -> Self {
        // With several shards, nothing larger than one of them would be kept.
        let mut options = quick_cache::OptionsBuilder::new();
        let options = options.shards(1).estimated_items_capacity(1024).weight_capacity(capacity as u64).build();
        let options = options.expect("every option is given");
        let contents = quick_cache::sync::Cache::with_options(options, BySize, Default::default(), Default::default());
        Self { contents, tables: Mutex::default(), sweeper: Once::new(), keeps_pages: false }
    }

    /// The bytes that it holds now, with the writes that are in no file yet.
    pub fn size(&self) -> usize {
        self.contents.weight() as usize + self.open_tables().iter().map(|table| table.buffered_bytes()).sum::<usize>()
    }

    pub fn get<T: Cached>(&self, name: String) -> Option<Arc<T>> {
        self.contents.get(&(TypeId::of::<T>(), name)).map(downcast)
    }

    /// Those who ask for the same thing meanwhile wait for it.
    pub fn get_or_make<T: Cached>(&self, name: String, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let make = || make().map(|made| Arc::new(made) as Arc<dyn Cached>);
        self.contents.get_or_insert_with(&(TypeId::of::<T>(), name), make).map(downcast)
    }

    /// Whether something large is worth making. Once the cache is full that is rare, so that it adapts without thrashing.
    pub fn admits(&self, size: usize) -> bool {
        self.admits_within(size, self.contents.capacity() as usize)
    }

    fn admits_within(&self, size: usize, capacity: usize) -> bool {
        size <= capacity / 2 && (self.contents.weight() as usize + size <= capacity || fastrand::u8(..64) == 0)
    }

    /// Like [`Cache::admits`], with the cache full at one part in `parts`, for what has been asked about before.
    pub fn wants(&self, name: &str, size: usize, parts: usize) -> bool {
        let mut is_new = false;
        drop(self.get_or_make(name.into(), || Ok(Asked).inspect(|_| is_new = true)));
        !is_new && self.admits_within(size, self.contents.capacity() as usize / parts)
    }

    fn open_tables(&self) -> Vec<Arc<Table>> {
        lock(&self.tables).values().map(|(table, _)| table.clone()).collect()
    }

    /// The table of a folder, if that has been opened lately.
    pub(crate) fn known_table(&self, folder: &Location) -> Option<Arc<Table>> {
        let mut tables = lock(&self.tables);
        let (table, opened) = tables.get_mut(&folder.path).filter(|_| folder.store.is_local())?;
        *opened = Instant::now();
        Some(table.clone())
    }

    pub(crate) fn table(self: &Arc<Self>, folder: &Location, new: impl FnOnce() -> Table) -> Arc<Table> {
        if self.contents.capacity() == 0 || !folder.store.is_local() {
            return new().into();
        }
        self.sweeper.call_once(|| self.start_sweeper());
        let mut tables = lock(&self.tables);
        if tables.len() >= MAX_TABLES && !tables.contains_key(&folder.path) {
            let oldest = tables.values().map(|(_, opened)| *opened).min();
            tables.retain(|_, (_, opened)| Some(*opened) != oldest);
        }
        let (table, opened) = tables.entry(folder.path.clone()).or_insert_with(|| (new().into(), Instant::now()));
        *opened = Instant::now();
        table.clone()
    }

    fn start_sweeper(self: &Arc<Self>) {
        let cache = Arc::downgrade(self);
        let sweep = move || {
            std::thread::sleep(TABLE_IDLE / 2);
            let cache = cache.upgrade()?;
            cache.open_tables().iter().for_each(|table| table.tidy());
            let is_wanted = |table: &Arc<Table>| table.has_garbage() || Arc::strong_count(table) > 1;
            lock(&cache.tables).retain(|_, (table, opened)| opened.elapsed() < TABLE_IDLE || is_wanted(table));
            Some(())
        };
        // Without the thread, tables are still closed when there are too many.
        drop(std::thread::Builder::new().name("aggrow-sweeper".into()).spawn(move || while sweep().is_some() {}));
    }
}

fn downcast<T: Cached>(value: Arc<dyn Cached>) -> Arc<T> {
    (value as Arc<dyn Any + Send + Sync>).downcast().expect("its key has its type")
}

/// A cache that keeps nothing.
impl Default for Cache {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cache")
    }
}
