//! The collections that we store: a folder of immutable Parquet files, and numbered manifests that list them.

mod clean;
mod compaction;
mod manifest;
mod transaction;

use std::sync::Arc;

use aggrow_document::Result;
pub use compaction::files_to_merge;
pub use manifest::{FileEntry, Summary};
pub use transaction::Transaction;

use crate::file::DataFile;
use crate::medium::Medium;
use crate::store::{Hold, Location, Nature, if_found};
use crate::{Collection, ReadOptions};

/// The folder, within a collection's, of its manifests and its writers' leases. It marks the collection as ours.
const CONTROL: &str = "_aggrow";

/// One version of a collection. Its files stay for as long as it lives.
pub struct Snapshot {
    pub version: u64,
    pub files: Vec<FileEntry>,
    _hold: Hold,
}

/// Whether these are the entries of a stored collection's folder.
pub fn is_among(entries: &[(Location, Nature)]) -> bool {
    entries.iter().any(|(entry, nature)| entry.name() == CONTROL && *nature == Nature::Folder)
}

pub fn collection(folder: &Location, options: &Arc<ReadOptions>) -> Result<Collection> {
    Ok(Snapshot::latest(folder)?
        .map_or_else(Collection::default, |snapshot| files(folder, &snapshot.files, options).holding(snapshot)))
}

/// Some of a stored collection's files, which the caller keeps from being cleaned away.
pub fn files(folder: &Location, entries: &[FileEntry], options: &Arc<ReadOptions>) -> Collection {
    Collection::new(entries.iter().map(|entry| {
        let location = folder.join(&entry.name);
        DataFile::new(&location, Medium::File(location.clone(), entry.bytes), options).summarized(entry.summary.clone())
    }))
}

fn manifest_location(folder: &Location, version: u64) -> Location {
    folder.join(CONTROL).join(format!("{version:020}.manifest"))
}

/// The manifests' numbers, in rising order.
fn versions(folder: &Location) -> Result<Vec<u64>> {
    let entries = if_found(folder.join(CONTROL).list())?.unwrap_or_default();
    Ok(entries.iter().filter_map(|(entry, _)| entry.name().strip_suffix(".manifest")?.parse().ok()).collect())
}

impl Snapshot {
    /// `None` if nothing has been committed.
    pub fn latest(folder: &Location) -> Result<Option<Arc<Self>>> {
        let mut missed = None;
        while let Some(&version) = versions(folder)?.last() {
            match Self::open(folder, version) {
                // Clean-up has removed it since it was listed, so there is a later one.
                Err(error) if error.code() == aggrow_document::code::NON_EXISTENT_PATH && missed != Some(version) => {
                    missed = Some(version)
                }
                snapshot => return snapshot.map(|snapshot| Some(snapshot.into())),
            }
        }
        Ok(None)
    }

    fn open(folder: &Location, version: u64) -> Result<Self> {
        let location = manifest_location(folder, version);
        let hold = location.attempt(|store, path| store.hold(path))?;
        Ok(Self { version, files: manifest::read(&location)?, _hold: hold })
    }
}
