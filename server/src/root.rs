//! The served folder, and the names by which clients reach into it.

use std::path::PathBuf;

use aggrow::{Engine, Error, Result, Value, code, ensure};

/// What a server serves.
#[derive(Clone, Debug)]
pub enum Folder {
    /// Each folder in it is a database.
    OfDatabases(PathBuf),
    /// One database, named after the folder.
    Database(PathBuf),
}

pub struct Root {
    path: PathBuf,
    /// The name of the folder itself, if it is the one database.
    only: Option<String>,
}

/// The collection that a command without one runs on. No client can create it.
pub const NO_COLLECTION: &str = "$cmd.aggregate";

const NOT_IN_DATABASE_NAMES: [char; 6] = ['/', '\\', '.', ' ', '"', '\0'];
const MAX_DATABASE_NAME: usize = 63;

impl Root {
    /// A folder that does not exist is created, if it may be written.
    pub fn new(folder: Folder, is_read_only: bool) -> Result<Self> {
        let (Folder::OfDatabases(given) | Folder::Database(given)) = &folder;
        let resolve = || {
            if !is_read_only && !given.exists() {
                std::fs::create_dir_all(given)?;
            }
            given.canonicalize()
        };
        let path = if given.starts_with("s3:") { Ok(given.clone()) } else { resolve() };
        let path = path.map_err(|cause| Error::from(cause).within(given.display()))?;
        let name = path.file_name().unwrap_or("root".as_ref()).to_string_lossy().replace(NOT_IN_DATABASE_NAMES, "_");
        let name = name[..name.floor_char_boundary(MAX_DATABASE_NAME)].to_owned();
        Ok(Self { path, only: matches!(folder, Folder::Database(_)).then_some(name) })
    }

    /// What no symbolic link may lead out of. A bucket has no links.
    pub fn boundary(&self) -> Option<PathBuf> {
        self.path.is_absolute().then(|| self.path.clone())
    }

    pub fn is_one_database(&self) -> bool {
        self.only.is_some()
    }

    pub fn names(&self, engine: &Engine) -> Result<Vec<String>> {
        if let Some(only) = &self.only {
            return Ok(vec![only.clone()]);
        }
        let mut names = engine.database(&self.path)?.children()?;
        names.retain(|name| self.path(name).is_ok());
        Ok(names)
    }

    pub fn path(&self, database: &str) -> Result<PathBuf> {
        check_database_name(database)?;
        Ok(match &self.only {
            None => self.path.join(database),
            Some(only) if only == database => self.path.clone(),
            // Clients read `admin` and `config` as they connect, and must find them empty.
            Some(_) => self.path.join(".absent").join(database),
        })
    }

    pub fn check_writing(&self, database: &str) -> Result<()> {
        let only = self.only.as_deref().unwrap_or(database);
        ensure!(only == database, code::UNAUTHORIZED, "not authorized: this server has only the database '{only}'");
        ensure!(!database.contains('$'), code::INVALID_NAMESPACE, "the name of a database cannot hold a $");
        Ok(())
    }
}

pub fn check_database_name(name: &str) -> Result<()> {
    let is_valid = (1..=MAX_DATABASE_NAME).contains(&name.len()) && !name.contains(NOT_IN_DATABASE_NAMES);
    ensure!(is_valid, code::INVALID_NAMESPACE, "{} cannot be the name of a database", Value::text(name));
    Ok(())
}

pub fn check_collection_name(name: &str) -> Result<()> {
    let is_valid = !name.is_empty() && !name.starts_with('.') && !name.contains(['$', '\0']) || name == NO_COLLECTION;
    ensure!(is_valid, code::INVALID_NAMESPACE, "{} cannot be the name of a collection", Value::text(name));
    Ok(())
}

/// A name must pass this, too, to be written to.
pub fn check_target_name(database: &str, name: &str) -> Result<()> {
    let is_reserved = name == NO_COLLECTION || name.starts_with("system.");
    ensure!(!is_reserved, code::INVALID_NAMESPACE, "the name '{name}' is reserved");
    ensure!(database.len() + name.len() < 255, code::INVALID_NAMESPACE, "a namespace has at most 255 bytes");
    check_collection_name(name)
}
