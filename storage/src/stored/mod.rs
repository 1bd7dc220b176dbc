//! The collections that we store: immutable Parquet files, numbered manifests that list them, and a log of later writes.

mod change;
mod clean;
mod compaction;
mod custody;
mod locator;
mod log;
mod manifest;
mod page;
mod patch;
mod properties;
pub mod shards;
mod snapshot;
mod state;
mod summary;
mod table;
mod transaction;
mod version;
mod writer;

use std::sync::Arc;

use aggrow_document::Result;
pub use compaction::files_to_merge;
pub use custody::{Custody, Scope};
pub use locator::Found;

pub use manifest::{Derived, FileEntry, Manifest, PatchEntry};
pub use page::Page;
pub(crate) use page::column_of;
pub use patch::Patch;
pub(crate) use patch::Patches;
pub use properties::Properties;
pub use shards::Sharding;
pub use summary::Summary;
pub use table::Table;
pub use transaction::Transaction;
pub use version::Version;
pub use writer::{Receipt, Writer};

use crate::file::DataFile;
use crate::medium::Medium;
use crate::store::{Location, Nature};
use crate::{Collection, ReadOptions};

/// The folder, within a collection's, of its manifests, logs and leases. It marks the collection as ours.
pub(crate) const CONTROL: &str = "_aggrow";

/// Whether these are the entries of a stored collection's folder.
pub fn is_among(entries: &[(Location, Nature)]) -> bool {
    entries.iter().any(|(entry, nature)| entry.name() == CONTROL && *nature == Nature::Folder)
}

pub fn collection(folder: &Location, options: &Arc<ReadOptions>) -> Result<Collection> {
    let table = Table::open(folder, &options.cache.clone().unwrap_or_default());
    Ok(table.read()?.map_or_else(Collection::default, |version| version.collection(options)))
}

/// Some of a stored collection's files, which the caller keeps from being cleaned away.
pub fn files(folder: &Location, entries: &[FileEntry], options: &Arc<ReadOptions>) -> Collection {
    Collection::new(entries.iter().map(|entry| data_file(folder, entry, None, options)))
}

fn data_file(folder: &Location, entry: &FileEntry, edits: Option<Arc<Patch>>, options: &Arc<ReadOptions>) -> DataFile {
    let location = folder.join(&entry.name);
    let file = DataFile::new(&location, Medium::File(location.clone(), entry.bytes), options);
    match (entry.patch.as_ref().map(|patch| folder.join(&patch.name)), edits) {
        (None, None) => file.summarized(entry.summary.clone()),
        (stored, edits) => file.patched(Patches { stored, edits }),
    }
}

/// The files of the control folder that are named by a number.
#[derive(Clone, Copy)]
enum Series {
    Manifests,
    Logs,
}

impl Series {
    fn suffix(self) -> &'static str {
        match self {
            Self::Manifests => ".manifest",
            Self::Logs => ".log",
        }
    }

    fn location(self, folder: &Location, number: u64) -> Location {
        folder.join(format!("{CONTROL}/{number:020}{}", self.suffix()))
    }

    /// In rising order.
    fn numbers(self, folder: &Location) -> Result<Vec<u64>> {
        let entries = crate::store::if_found(folder.join(CONTROL).list())?.unwrap_or_default();
        Ok(entries.iter().filter_map(|(entry, _)| entry.name().strip_suffix(self.suffix())?.parse().ok()).collect())
    }
}
