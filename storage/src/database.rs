//! A folder of collections, or an archive of them.

use std::sync::Arc;

use aggrow_document::{Result, code, ensure, fail};
use percent_encoding::percent_decode_str;

use crate::store::{Location, Nature, if_found};
use crate::stored::Table;
use crate::{Cache, Collection, ReadOptions, dump, locate, stored};

const EXTENSIONS: [&str; 14] = [
    "parquet", "pq", "json", "jsonl", "ndjson", "js", "bson", "archive", "csv", "tsv", "arrow", "arrows", "feather",
    "ipc",
];

#[derive(Clone, Debug)]
pub struct Database(pub Location);

/// The collection that a file or folder stands for.
pub fn collection_name(location: &Location, nature: Nature) -> Option<String> {
    let name =
        Some(location.name()).filter(|name| locate::is_data(name.trim_start_matches('_')) && !name.is_empty())?;
    match name.trim_end_matches(".gz").rsplit_once('.') {
        // mongodump escapes what a file name cannot hold.
        Some((stem, "bson")) if nature != Nature::Folder => Some(percent_decode_str(stem).decode_utf8_lossy().into()),
        Some((stem, "parquet")) => Some(stem.into()),
        _ if nature == Nature::Folder => Some(name.into()),
        Some((stem, extension)) => {
            EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension)).then(|| stem.into())
        }
        None => None,
    }
}

fn is_stored(folder: &Location) -> bool {
    folder.join(stored::CONTROL).nature() == Ok(Nature::Folder)
}

/// A folder that is empty or has just gone may be one that a collection is being created in or dropped from.
fn is_ours(folder: &Location) -> Result<bool> {
    Ok(if_found(folder.list())?.is_none_or(|entries| entries.is_empty() || stored::is_among(&entries)))
}

/// No name may lead out of the folder that it is looked up in.
pub fn check_name(name: &str) -> Result<()> {
    let is_valid = (1..=255).contains(&name.len()) && !name.starts_with('.') && !name.contains(['/', '\\', '\0']);
    ensure!(is_valid, code::INVALID_NAMESPACE, "'{name}' cannot be the name of a collection or database");
    Ok(())
}

impl Database {
    /// The database of that name beside this one.
    pub fn sibling(&self, name: &str) -> Result<Self> {
        Self(self.0.parent()).child(name)
    }

    pub fn child(&self, name: &str) -> Result<Self> {
        check_name(name).map(|()| Self(self.0.join(name)))
    }

    /// The name that MongoDB would know it by.
    pub fn name(&self) -> String {
        let absolute = std::path::absolute(&self.0.path).unwrap_or_default();
        absolute.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Every file or folder that stands for a collection, with that name. A folder that does not exist has none.
    pub fn entries(&self) -> Result<Vec<(String, Location, Nature)>> {
        let named = |(entry, nature): (Location, Nature)| {
            let plain = collection_name(&entry, nature);
            // A stored collection may have any name, such as `logs.parquet`.
            let is_stored = nature == Nature::Folder && plain.as_deref() != Some(entry.name()) && is_stored(&entry);
            Some((if is_stored { entry.name().into() } else { plain? }, entry, nature))
        };
        Ok(self.0.list()?.into_iter().filter_map(named).collect())
    }

    fn find(&self, name: &str) -> Result<Option<(Location, Nature)>> {
        check_name(name)?;
        let mut found = self.entries()?;
        found.retain(|(own, entry, nature)| own == name || (entry.name() == name && *nature == Nature::Folder));
        if let [(_, first, _), (_, second, _), ..] = &found[..] {
            fail!(code::NAMESPACE_EXISTS, "both {first} and {second} claim to be the collection '{name}'");
        }
        Ok(found.pop().map(|(_, entry, nature)| (entry, nature)))
    }

    /// The table of a collection that is in use and still there, which saves listing the database.
    pub fn known_table(&self, name: &str, cache: &Cache) -> Option<Arc<Table>> {
        check_name(name).ok().and_then(|()| cache.known_table(&self.0.join(name))).filter(|table| table.is_open())
    }

    pub fn collection(&self, name: &str, options: &Arc<ReadOptions>) -> Result<Collection> {
        if let Some(table) = options.cache.as_ref().and_then(|cache| self.known_table(name, cache))
            && let Some(version) = table.read()?
        {
            return Ok(version.collection(options));
        }
        // A served database need not exist yet.
        let nature = if self.0.boundary.is_some() { if_found(self.0.nature())? } else { Some(self.0.nature()?) };
        let Some(nature) = nature else { return Ok(Collection::default()) };
        if nature != Nature::Folder {
            return dump::archived_collection(&self.0, name, options);
        }
        match self.find(name)? {
            Some((folder, Nature::Folder)) if is_ours(&folder)? => stored::collection(&folder, options),
            Some((location, _)) => locate::collection(&location, options),
            None => Ok(Collection::default()),
        }
    }

    /// The folder in which the collection is or can be stored. Files that we did not write are never in its way.
    pub fn writable(&self, name: &str) -> Result<Location> {
        if let Some((location, nature)) = if_found(self.find(name))?.flatten() {
            ensure!(
                nature == Nature::Folder && is_ours(&location)?,
                code::ILLEGAL_OPERATION,
                "{location} was not stored by aggrow, so it is read-only; choose another name"
            );
            return Ok(location);
        }
        let folder = self.0.join(name);
        folder.check_bounds().map(|()| folder)
    }

    /// The table of a collection that is stored or can be. `None` for files that we did not write.
    pub fn table(&self, name: &str, cache: &Arc<Cache>) -> Result<Option<Arc<Table>>> {
        if let Some(table) = self.known_table(name, cache) {
            return Ok(Some(table));
        }
        if if_found(self.0.nature())?.is_some_and(|nature| nature != Nature::Folder) {
            return Ok(None);
        }
        match self.writable(name) {
            Err(error) if error.code() == code::ILLEGAL_OPERATION => Ok(None),
            folder => Ok(Some(Table::open(&folder?, cache))),
        }
    }
}
