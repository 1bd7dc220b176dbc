//! Removes the manifests that nobody reads, and the files that no manifest lists and no writer is about to commit.

use std::collections::HashSet;

use aggrow_document::Result;

use super::transaction::{LEASE, writer_of};
use super::{CONTROL, Manifest, Series};
use crate::store::{Location, if_found};

/// The order of the steps makes this safe beside any readers, writers and other clean-ups. A failure only stops it.
///
/// The folder of a dropped collection goes too, if the caller keeps all writers out. Returns false if readers are in the way.
pub fn remove_garbage(folder: &Location, is_alone: bool) -> Result<bool> {
    for pair in Series::Manifests.numbers(folder)?.windows(2) {
        let [old, successor] = [pair[0], pair[1]].map(|number| Series::Manifests.location(folder, number));
        let Some(_claim) = old.attempt(|store, path| store.claim(path, &successor.path))? else { break };
        old.remove()?;
    }

    // A writer of these files that has gone by the time its lease is tried has published all that it ever will.
    let files = folder.list()?;
    let control = folder.join(CONTROL).list()?;
    let (mut living, mut claims) = (HashSet::new(), Vec::new());
    for (lease, _) in control.iter().filter(|(entry, _)| entry.name().ends_with(LEASE)) {
        match if_found(lease.attempt(|store, path| store.claim(path, path)))? {
            Some(None) => living.extend(writer_of(lease.name())),
            claim => claims.push(claim),
        }
    }

    let locations =
        Series::Manifests.numbers(folder)?.into_iter().map(|number| Series::Manifests.location(folder, number));
    let manifests = locations.map(|location| Ok((Manifest::read(&location)?, location))).collect::<Result<Vec<_>>>()?;
    let Some((oldest, location)) = manifests.first() else { return Ok(true) };
    let listed: HashSet<&str> = manifests.iter().flat_map(|(manifest, _)| manifest.names()).collect();
    let is_garbage =
        |name: &str| writer_of(name).is_some_and(|writer| !living.contains(writer)) && !listed.contains(name);
    files
        .iter()
        .chain(&control)
        .filter(|(entry, _)| is_garbage(entry.name()))
        .try_for_each(|(entry, _)| entry.remove())?;
    let mut absorbed = Series::Logs.numbers(folder)?.into_iter().filter(|&log| log < oldest.first_log);
    absorbed.try_for_each(|log| Series::Logs.location(folder, log).remove())?;

    if manifests.len() > 1 || !oldest.is_dropped || !folder.store.is_local() {
        return Ok(manifests.len() == 1 || !folder.store.is_local());
    }
    let claim = location.attempt(|store, path| store.claim(path, path))?.filter(|_| is_alone);
    if claim.is_some() {
        // A folder stays if a writer has begun in it.
        [location, &folder.join(CONTROL), folder].into_iter().try_for_each(Location::remove)?;
    }
    Ok(claim.is_some())
}
