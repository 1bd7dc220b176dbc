//! A folder of collections, or an archive of them.

use std::sync::Arc;

use aggrow_document::{Result, code, ensure, fail};
use percent_encoding::percent_decode_str;

use crate::store::{Location, Nature, if_found};
use crate::{Collection, ReadOptions, dump, locate, stored};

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

    fn find(&self, name: &str) -> Result<Option<(Location, Nature)>> {
        check_name(name)?;
        let mut found = self.0.list()?;
        found.retain(|(entry, nature)| {
            entry.name() == name && *nature == Nature::Folder
                || collection_name(entry, *nature).as_deref() == Some(name)
        });
        if let [(first, _), (second, _), ..] = &found[..] {
            fail!(code::NAMESPACE_EXISTS, "both {first} and {second} claim to be the collection '{name}'");
        }
        Ok(found.pop())
    }

    pub fn collection(&self, name: &str, options: &Arc<ReadOptions>) -> Result<Collection> {
        if self.0.nature()? != Nature::Folder {
            return dump::archived_collection(&self.0, name, options);
        }
        match self.find(name)? {
            Some((folder, Nature::Folder)) if stored::is_among(&folder.list()?) => stored::collection(&folder, options),
            Some((location, _)) => locate::collection(&location, options),
            None => Ok(Collection::default()),
        }
    }

    /// The folder in which the collection is or can be stored. Files that we did not write are never in its way.
    pub fn writable(&self, name: &str) -> Result<Location> {
        if let Some((location, nature)) = if_found(self.find(name))?.flatten() {
            let is_ours = nature == Nature::Folder
                && if_found(location.list())?.is_none_or(|entries| entries.is_empty() || stored::is_among(&entries));
            ensure!(
                is_ours,
                code::ILLEGAL_OPERATION,
                "{location} was not stored by aggrow, so it is read-only; choose another name"
            );
            return Ok(location);
        }
        Ok(self.0.join(name))
    }
}
