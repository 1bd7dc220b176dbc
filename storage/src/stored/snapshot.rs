//! One manifest, held so that its files and logs stay.

use std::sync::{Arc, OnceLock};

use aggrow_document::Result;

use super::locator::IdRanges;
use super::{Manifest, Series};
use crate::store::{Hold, Location, Stamp, if_found};

pub struct Snapshot {
    pub folder: Location,
    pub number: u64,
    pub manifest: Manifest,
    /// The position of each file's first row, and then of the first document that the log adds.
    pub starts: Vec<u64>,
    id_ranges: OnceLock<IdRanges>,
    /// Its manifest, and where the next one will be.
    locations: [Location; 2],
    stamp: Option<Stamp>,
    _hold: Hold,
}

impl Snapshot {
    /// `None` if nothing has been committed.
    pub fn latest(folder: &Location) -> Result<Option<Arc<Self>>> {
        let mut missed = None;
        while let Some(&number) = Series::Manifests.numbers(folder)?.last() {
            match Self::open(folder, number) {
                outcome if missed == Some(number) => return outcome.map(Some),
                // If clean-up has removed it since it was listed, there is a later one, or the collection has gone.
                outcome => match if_found(outcome)? {
                    None => missed = Some(number),
                    found => return Ok(found),
                },
            }
        }
        Ok(None)
    }

    fn open(folder: &Location, number: u64) -> Result<Arc<Self>> {
        let locations = [number, number.saturating_add(1)].map(|number| Series::Manifests.location(folder, number));
        let hold = locations[0].attempt(|store, path| store.hold(path))?;
        let (manifest, stamp) = (Manifest::read(&locations[0])?, locations[0].stamp());
        let mut starts = vec![0];
        manifest.files.iter().for_each(|file| starts.push(starts[starts.len() - 1] + file.rows));
        let (folder, id_ranges) = (folder.clone(), OnceLock::new());
        Ok(Arc::new(Self { folder, number, manifest, starts, id_ranges, locations, stamp, _hold: hold }))
    }

    /// Whether its manifest is known to be still there, and not another in a folder that was made anew.
    pub fn is_in_place(&self) -> bool {
        self.stamp.is_some() && self.locations[0].stamp() == self.stamp
    }

    /// While a manifest is held, no later one is cleaned away.
    pub fn is_latest(&self) -> bool {
        self.is_in_place() && self.locations[1].stamp().is_none()
    }

    pub fn rows(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// The file and the row in it. `None` for a position after all of the files.
    pub fn file_at(&self, position: u64) -> Option<(usize, u32)> {
        let file = self.starts.partition_point(|&start| start <= position) - 1;
        (file < self.manifest.files.len()).then(|| (file, (position - self.starts[file]) as u32))
    }

    pub fn id_ranges(&self) -> &IdRanges {
        self.id_ranges.get_or_init(|| IdRanges::of(&self.manifest.files))
    }
}
