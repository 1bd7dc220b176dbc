//! The files of a collection, in natural order.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use aggrow_document::{Need, Result, Shape};
use aggrow_operators::query::Predicate;

use crate::Supply;
use crate::file::{DataFile, Parts, Producer};
use crate::scan::Scan;
use crate::stored::Version;

/// A row group is shared among threads only in pieces of at least this many rows, since each decodes its dictionaries.
const SMALLEST_PIECE: usize = 1 << 18;

type Files = Vec<Arc<DataFile>>;

pub struct Collection {
    /// A query that a rollup answers never looks at them, and a stored collection may have thousands.
    files: LazyLock<Files, Box<dyn FnOnce() -> Files + Send>>,
    file_count: usize,
    byte_size: u64,
    exists: bool,
    bytes_read: Arc<AtomicU64>,
    /// They keep the files of stored collections from being cleaned away.
    versions: Vec<Arc<Version>>,
    /// Whether it is all of its one version, and nothing else.
    is_version: bool,
}

impl Default for Collection {
    fn default() -> Self {
        let empty = Self::new([]);
        Self { exists: false, ..empty }
    }
}

impl Collection {
    pub(crate) fn new(files: impl IntoIterator<Item = DataFile>) -> Self {
        Self::of_files(files.into_iter().map(Arc::new).collect())
    }

    fn of_files(files: Files) -> Self {
        Self::lazy(files.len(), files.iter().map(|file| file.size()).sum(), move || files)
    }

    pub(crate) fn lazy(file_count: usize, byte_size: u64, files: impl FnOnce() -> Files + Send + 'static) -> Self {
        let files = LazyLock::new(Box::new(files) as Box<_>);
        Self {
            files,
            file_count,
            byte_size,
            exists: true,
            bytes_read: Arc::default(),
            versions: Vec::new(),
            is_version: false,
        }
    }

    pub fn supplied(name: &str, supply: Arc<dyn Supply>) -> Self {
        Self::new([DataFile::supplied(name, supply, &Arc::default())])
    }

    pub fn produced(name: &str, producer: Producer) -> Self {
        Self::new([DataFile::produced(name, producer)])
    }

    pub(crate) fn of_version(self, version: Arc<Version>) -> Self {
        Self { versions: vec![version], is_version: true, ..self }
    }

    /// The stored collection that this is the whole of.
    pub fn version(&self) -> Option<&Arc<Version>> {
        self.versions.first().filter(|_| self.is_version)
    }

    /// Whether its documents come from a program or a view, and not from files.
    pub fn is_computed(&self) -> bool {
        !self.is_version && self.files.iter().any(|file| file.is_computed())
    }

    /// One of `count` consecutive parts of about the same size. The caller keeps the whole alive.
    pub fn slice(&self, index: u32, count: u32) -> Result<Self> {
        let total: u128 = self.files.iter().map(|file| u128::from(file.size().max(1))).sum();
        let [from, to] = [index, index + 1].map(|index| (total * u128::from(index) / u128::from(count.max(1))) as u64);
        let (mut slice, mut start) = (Vec::new(), 0);
        for file in self.files() {
            let own = from.saturating_sub(start)..to.saturating_sub(start).min(file.size().max(1));
            start += file.size().max(1);
            if !own.is_empty() {
                slice.extend(file.share(own.start..own.end.min(file.size()))?);
            }
        }
        Ok(Self::of_files(slice))
    }

    /// The documents of one collection after another.
    pub fn concat(collections: impl IntoIterator<Item = Self>) -> Self {
        let (mut files, mut versions, mut is_version) = (Vec::new(), Vec::new(), false);
        for one in collections.into_iter().filter(|one| one.is_version || one.file_count > 0) {
            is_version = one.is_version && files.is_empty() && versions.is_empty();
            files.extend_from_slice(one.files());
            versions.extend(one.versions);
        }
        Self { versions, is_version, ..Self::of_files(files) }
    }

    /// False for a name that a database does not have. Such a collection reads as empty.
    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn files(&self) -> &[Arc<DataFile>] {
        &self.files
    }

    pub fn file_count(&self) -> usize {
        self.file_count
    }

    /// The size of the files. A pipe counts as nothing.
    pub fn byte_size(&self) -> u64 {
        self.byte_size
    }

    /// About how much of the files has been handed to scans.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    /// Whether every part can be read again.
    pub fn is_seekable(&self) -> bool {
        self.files.iter().all(|file| file.is_seekable())
    }

    /// The parts of some of the files, small enough to keep `threads` busy.
    pub fn parts(&self, files: Vec<Arc<DataFile>>, threads: usize) -> Parts {
        let rows: usize = files.iter().filter_map(|file| file.parquet()).map(|file| file.rows()).sum();
        let (rows_per_part, progress) =
            ((rows / (4 * threads)).max(SMALLEST_PIECE).next_power_of_two(), self.bytes_read.clone());
        let parts = move |file: Arc<DataFile>| {
            file.parts(rows_per_part, &progress).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        };
        Box::new(files.into_iter().flat_map(parts))
    }

    /// The types at each path, from the footers that show them all and otherwise from every document.
    pub fn shape(&self) -> Result<Shape> {
        let (mut shape, scan) = (Shape::default(), Scan::new(Predicate::ALWAYS, Need::Whole, 8192));
        for file in self.files() {
            match file
                .parquet()
                .filter(|_| !file.is_patched())
                .filter(|file| file.root().is_regular() && file.amendments.types.is_empty())
            {
                Some(file) => {
                    file.root().describe(&mut shape);
                    file.amendments.fields.iter().for_each(|(name, value)| shape.field_mut(name).allow(value.kind()));
                }
                None => file.parts(usize::MAX, &self.bytes_read)?.try_for_each(|part| {
                    scan.run(part?, &mut |batch| {
                        batch.documents.values().iter().for_each(|document| shape.observe(document));
                        Ok(())
                    })
                })?,
            }
        }
        Ok(shape)
    }
}
