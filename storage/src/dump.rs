//! The collections in a source that is to be imported, which for a dump may be many.

use std::sync::Arc;

use aggrow_document::{Result, code, ensure, fail};

use crate::database::collection_name;
use crate::store::{Location, Nature};
use crate::{Collection, ReadOptions, locate};

/// These hold a server's users and settings, and no data of its users.
const SERVER_DATABASES: [&str; 4] = ["admin", "config", "local", ""];

pub struct Member {
    /// Only a dump has one.
    pub database: Option<String>,
    /// A glob or a pipe has none.
    pub name: Option<String>,
    pub collection: Collection,
}

/// The collections of a dump or an archive, or else the one collection that the source is.
pub fn members(source: &Location, options: &Arc<ReadOptions>) -> Result<Vec<Member>> {
    let nature = source.nature().ok();
    let mut members = if nature == Some(Nature::Folder) { dumped(source, true, options)? } else { Vec::new() };
    if members.is_empty() {
        let collection = locate::collection(source, options)?;
        let archived = match collection.files() {
            [only] => only.archived()?,
            _ => None,
        };
        let Some(archived) = archived else {
            let stem = || source.path.file_stem().map(|stem| stem.to_string_lossy().into());
            let name = nature
                .filter(|&nature| nature != Nature::Pipe)
                .and_then(|nature| collection_name(source, nature).or_else(stem));
            return Ok(vec![Member { database: None, name, collection }]);
        };
        let mut whole = Some(collection);
        for (namespace, file) in archived {
            let collection = file.map(|file| Collection::new([file])).or_else(|| whole.take()).unwrap_or_default();
            members.push(Member { database: Some(namespace.database), name: Some(namespace.collection), collection });
        }
    }
    let is_server_data =
        |member: &Member| member.database.as_deref().is_some_and(|name| SERVER_DATABASES.contains(&name));
    if !members.iter().all(is_server_data) {
        members.retain(|member| !is_server_data(member));
    }
    Ok(members)
}

/// The collections that mongodump wrote in the folder, or in the folders just below the top one.
fn dumped(folder: &Location, is_top: bool, options: &Arc<ReadOptions>) -> Result<Vec<Member>> {
    let (entries, mut members) = (folder.list()?, Vec::new());
    let is_database = entries.iter().any(|(entry, _)| locate::described_collection(entry.name()).is_some());
    for (entry, nature) in entries {
        if is_database && entry.name().trim_end_matches(".gz").ends_with(".bson") {
            let (database, name) = (Some(folder.name().into()), collection_name(&entry, nature));
            members.push(Member { database, name, collection: locate::collection(&entry, options)? });
        } else if is_top && !is_database && nature == Nature::Folder {
            members.extend(dumped(&entry, false, options)?);
        }
    }
    Ok(members)
}

pub fn archived_collection(archive: &Location, name: &str, options: &Arc<ReadOptions>) -> Result<Collection> {
    let mut members = members(archive, options)?;
    let is_archive = members.iter().all(|member| member.database.is_some());
    ensure!(
        is_archive,
        code::INVALID_NAMESPACE,
        "{archive} is neither a folder nor an archive, so it is not a database"
    );
    members.retain(|member| {
        let (database, collection) =
            (member.database.as_deref().unwrap_or_default(), member.name.as_deref().unwrap_or_default());
        name == collection || name == format!("{database}.{collection}")
    });
    if members.len() > 1 {
        fail!(code::NAMESPACE_EXISTS, "several databases in {archive} have '{name}'; write it as DATABASE.{name}");
    }
    Ok(members.pop().map(|member| member.collection).unwrap_or_default())
}
