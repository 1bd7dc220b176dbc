//! Removes the manifests that nobody reads, and the files that no manifest lists and no writer is about to commit.

use std::collections::HashSet;

use aggrow_document::Result;

use super::transaction::{LEASE, writer_of};
use super::{CONTROL, manifest, manifest_location, versions};
use crate::store::{Location, if_found};

/// The order of the steps makes this safe beside any readers, writers and other clean-ups. A failure only stops it.
pub fn remove_garbage(folder: &Location) -> Result<()> {
    for pair in versions(folder)?.windows(2) {
        let [old, successor] = [pair[0], pair[1]].map(|version| manifest_location(folder, version));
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

    let (versions, mut listed) = (versions(folder)?, HashSet::new());
    for &version in &versions {
        listed.extend(manifest::read(&manifest_location(folder, version))?.into_iter().map(|file| file.name));
    }
    let is_garbage =
        |name: &str| writer_of(name).is_some_and(|writer| !living.contains(writer)) && !listed.contains(name);
    let mut garbage =
        files.iter().chain(&control).filter(|(entry, _)| !versions.is_empty() && is_garbage(entry.name()));
    garbage.try_for_each(|(entry, _)| entry.remove())
}
