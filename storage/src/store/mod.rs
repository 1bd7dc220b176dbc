//! Where files are: on this machine or in an S3 bucket.

mod local;
mod s3;

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aggrow_document::{Error, Result, code, ensure};
use bytes::Bytes;
pub(crate) use local::sync_name;
pub use local::{Local, Stamp};

use crate::blob::Blob;

/// A path in a store.
#[derive(Clone, Debug)]
pub struct Location {
    pub store: Arc<dyn Store>,
    pub path: PathBuf,
    /// No symbolic link is followed out of this canonical path.
    pub boundary: Option<Arc<Path>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    Folder,
    File {
        len: u64,
    },
    /// It can be read once, from front to back.
    Pipe,
}

/// Keeps clean-up, in any process, away from a file for as long as it lives.
pub type Hold = Box<dyn Send + Sync>;

pub trait Store: fmt::Debug + Send + Sync {
    /// What stands before a path when it is shown.
    fn prefix(&self) -> &str;
    /// Whether its paths are this machine's, where files can be locked and added to.
    fn is_local(&self) -> bool {
        self.prefix().is_empty()
    }
    fn nature(&self, path: &Path) -> io::Result<Nature>;
    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Nature)>>;
    fn open(&self, path: &Path, len: u64) -> io::Result<Blob>;
    fn stream(&self, path: &Path, len: u64) -> io::Result<Box<dyn Read + Send>>;
    /// Writes a new file, which has reached the disk when this returns.
    fn put(&self, path: &Path, bytes: Bytes) -> io::Result<()>;
    /// Makes a whole file appear at once, and returns false if there is one already. It may be written to `draft` first.
    fn publish(&self, path: &Path, draft: &Path, bytes: Bytes) -> io::Result<bool>;
    /// Removes a file, or a folder that is empty.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Fails with `NotFound` if clean-up got there first.
    fn hold(&self, path: &Path) -> io::Result<Hold>;
    /// The right to remove a file, if nobody holds it. Nobody can have begun to after `successor` was written.
    fn claim(&self, path: &Path, successor: &Path) -> io::Result<Option<Hold>>;
}

impl Location {
    /// Reads a path or an `s3://` URL.
    pub fn parse(path: &Path) -> Result<Self> {
        let Some(url) = path.to_str().and_then(|text| text.strip_prefix("s3://")) else {
            return Ok(Self { store: Arc::new(Local), path: path.into(), boundary: None });
        };
        let (bucket, key) = url.split_once('/').unwrap_or((url, ""));
        let store = s3::Bucket::new(bucket).map_err(|error| Error::from(error).within(path.display()))?;
        Ok(Self { store: Arc::new(store), path: key.into(), boundary: None })
    }

    #[must_use]
    pub fn with_path(&self, path: PathBuf) -> Self {
        Self { store: self.store.clone(), path, boundary: self.boundary.clone() }
    }

    #[must_use]
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(self.path.join(name))
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The folder that holds this.
    pub fn parent(&self) -> Self {
        match self.path.parent().filter(|_| self.path.file_name().is_some()) {
            Some(parent) => self.with_path(parent.into()),
            None => self.join(".."),
        }
    }

    pub fn nature(&self) -> Result<Nature> {
        self.check_bounds()?;
        self.attempt(Store::nature)
    }

    /// The folders above it have been checked on the way here.
    pub(crate) fn check_bounds(&self) -> Result<()> {
        let is_within = |boundary: &Arc<Path>| {
            !self.path.is_symlink() || self.path.canonicalize().is_ok_and(|target| target.starts_with(boundary))
        };
        ensure!(
            self.boundary.as_ref().is_none_or(is_within),
            code::UNAUTHORIZED,
            "not authorized to follow {self} out of the served folder"
        );
        Ok(())
    }

    /// What is in the folder, in the order of the names.
    pub fn list(&self) -> Result<Vec<(Self, Nature)>> {
        self.check_bounds()?;
        let mut entries = self.attempt(Store::list)?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let is_allowed = |(entry, nature): &(Self, Nature)| {
            self.boundary.is_none() || (*nature != Nature::Pipe && entry.check_bounds().is_ok())
        };
        Ok(entries.into_iter().map(|(path, nature)| (self.with_path(path), nature)).filter(is_allowed).collect())
    }

    pub(crate) fn read(&self) -> Result<Bytes> {
        let len = if let Nature::File { len } = self.nature()? { len } else { 0 };
        self.attempt(|store, path| store.open(path, len)?.read(0..len))
    }

    /// `None` if there is no such file on this machine.
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        self.store.is_local().then(|| self.path.metadata().ok().map(|metadata| Stamp::of(&metadata)))?
    }

    /// Waits until nobody else has locked this folder. Only this machine's can be locked, and the others pass.
    pub(crate) fn lock(&self) -> Result<Hold> {
        self.attempt(|store, path| if store.is_local() { local::lock(path) } else { Ok(Box::new(())) })
    }

    /// Gives a file that never changes a second name, or failing that a copy.
    pub(crate) fn duplicate(&self, target: &Self) -> Result<()> {
        if self.store.is_local() && std::fs::hard_link(&self.path, &target.path).is_ok() {
            return target.attempt(|_, path| sync_name(path));
        }
        let bytes = self.read()?;
        target.attempt(|store, path| store.put(path, bytes))
    }

    /// Removes a file or an empty folder, unless it has gone already.
    pub fn remove(&self) -> Result<()> {
        if_found(self.attempt(Store::remove)).map(drop)
    }

    /// Runs an operation of the store on this path, which any failure then names.
    pub(crate) fn attempt<T>(
        &self,
        operation: impl FnOnce(&(dyn Store + 'static), &Path) -> io::Result<T>,
    ) -> Result<T> {
        operation(&*self.store, &self.path).map_err(|error| Error::from(error).within(self))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.store.prefix(), self.path.display())
    }
}

/// `None` in place of the failure to find a file.
pub fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code() == aggrow_document::code::NON_EXISTENT_PATH => Ok(None),
        outcome => outcome.map(Some),
    }
}
