//! A stored collection as it changes. Any number of tables, in any processes, may share one folder.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use aggrow_document::{Kind, Result, Value};

use super::locator::{Found, Locator, hash_id};
use super::state::State;
use super::{Properties, Scope, Sharding, Version};
use crate::store::Location;
use crate::{Cache, lock};

pub struct Table {
    pub(super) folder: Location,
    cache: Weak<Cache>,
    state: Mutex<Option<State>>,
    /// A writer of this table has caught up and keeps all others out, so the state is the latest.
    pub(super) is_written: AtomicBool,
    /// Readers kept its last commit from cleaning up.
    pub(super) has_garbage: AtomicBool,
}

impl Table {
    /// The cache's table for the folder, which need not exist.
    pub fn open(folder: &Location, cache: &Arc<Cache>) -> Arc<Self> {
        cache.table(folder, || Self {
            folder: folder.clone(),
            cache: Arc::downgrade(cache),
            state: Mutex::default(),
            is_written: false.into(),
            has_garbage: false.into(),
        })
    }

    pub fn folder(&self) -> &Location {
        &self.folder
    }

    /// The state as it was last known. A failure or panic halfway through a change must clear it.
    pub(super) fn known(&self) -> MutexGuard<'_, Option<State>> {
        lock(&self.state)
    }

    pub(super) fn current(&self) -> Result<MutexGuard<'_, Option<State>>> {
        let mut state = self.known();
        if state.is_none() || !self.is_written.load(Relaxed) {
            *state = State::current(state.take(), &self.folder)?;
        }
        Ok(state)
    }

    /// Whether the collection existed when it was last read.
    pub(crate) fn is_open(&self) -> bool {
        self.known().is_some()
    }

    /// The collection with every write that has been acknowledged. `None` if there is none.
    pub fn read(&self) -> Result<Option<Arc<Version>>> {
        Ok(self.current()?.as_ref().map(|state| state.version.clone()))
    }

    pub(super) fn locator(&self, state: &State) -> Locator {
        Locator::new(state.version.snapshot.clone(), self.cache.upgrade().unwrap_or_default())
    }

    /// The collection's properties, and its documents with an `_id`. Only imported ones can be several.
    ///
    /// Shards have no index, and give none.
    pub fn find(&self, id: Value) -> Result<Option<(Properties, Vec<Found>)>> {
        loop {
            let Some(mut locator) = self.current()?.as_ref().map(|state| self.locator(state)) else { return Ok(None) };
            if Sharding::of(locator.properties())?.is_some() {
                return Ok(Some((locator.properties().clone(), Vec::new())));
            }
            if let Some(found) = self.find_with(&mut locator, id)? {
                return Ok(Some((locator.properties().clone(), found)));
            }
        }
    }

    /// `None` if the locator's manifest is no longer the table's. Files are read while others use the state.
    pub(super) fn find_with(&self, locator: &mut Locator, id: Value) -> Result<Option<Vec<Found>>> {
        let hash = hash_id(id, &mut locator.key);
        let candidates = locator.candidates(id, hash)?;
        let (edited, inserted) = {
            let mut state = self.known();
            let Some(state) = state.as_mut().filter(|state| locator.is_of(&state.version)) else { return Ok(None) };
            let edited: Vec<_> = candidates.iter().map(|&position| state.version.buffered(position).cloned()).collect();
            (edited, state.find_inserted(id, hash))
        };
        let mut found = Vec::new();
        for (position, edited) in candidates.into_iter().zip(edited) {
            let candidate = Found { position, document: edited.map_or_else(|| locator.fetch(position), Ok)? };
            found.extend((candidate.document.kind() != Kind::Missing && candidate.has_id(id)).then_some(candidate));
        }
        found.extend(inserted);
        Ok(Some(found))
    }

    /// The memory that the changes of its log take, as far as this process has read them.
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.known().as_ref().map_or(0, |state| state.version.buffered_bytes())
    }

    pub(crate) fn has_garbage(&self) -> bool {
        self.has_garbage.load(Relaxed)
    }

    /// Finishes the clean-up of its last commit, if readers now let it.
    pub(crate) fn tidy(&self) {
        if self.has_garbage.swap(false, Relaxed)
            && let Ok(custody) = self.custody(Scope::Everything)
        {
            custody.clean();
        }
    }
}
