//! The files of a collection, in natural order.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::{Need, Result, Shape};
use aggrow_operators::query::Predicate;

use crate::Supply;
use crate::file::{DataFile, Parts, Producer};
use crate::scan::Scan;
use crate::stored::Version;

/// A row group is shared among threads only in pieces of at least this many rows, since each decodes its dictionaries.
const SMALLEST_PIECE: usize = 1 << 18;

#[derive(Default)]
pub struct Collection {
    files: Vec<Arc<DataFile>>,
    exists: bool,
    bytes_read: Arc<AtomicU64>,
    /// They keep the files of stored collections from being cleaned away.
    versions: Vec<Arc<Version>>,
    /// Whether it is all of its one version, and nothing else.
    is_version: bool,
}

impl Collection {
    pub(crate) fn new(files: impl IntoIterator<Item = DataFile>) -> Self {
        Self { files: files.into_iter().map(Arc::new).collect(), exists: true, ..Self::default() }
    }

    pub fn supplied(supply: Arc<dyn Supply>) -> Self {
        Self::new([DataFile::supplied("the supplied documents", supply, &Arc::default())])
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
        let (mut slice, mut start) = (Self::new([]), 0);
        for file in &self.files {
            let own = from.saturating_sub(start)..to.saturating_sub(start).min(file.size().max(1));
            start += file.size().max(1);
            if !own.is_empty() {
                slice.files.extend(file.share(own.start..own.end.min(file.size()))?);
            }
        }
        Ok(slice)
    }

    /// The documents of one collection after another.
    pub fn concat(collections: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::new([]);
        for Self { files, versions, is_version, .. } in
            collections.into_iter().filter(|it| it.is_version || !it.files.is_empty())
        {
            all.is_version = is_version && all.files.is_empty() && all.versions.is_empty();
            all.files.extend(files);
            all.versions.extend(versions);
        }
        all
    }

    /// False for a name that a database does not have. Such a collection reads as empty.
    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn files(&self) -> &[Arc<DataFile>] {
        &self.files
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// The size of the files. A pipe counts as nothing.
    pub fn byte_size(&self) -> u64 {
        self.files.iter().map(|file| file.size()).sum()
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
        for file in &self.files {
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
