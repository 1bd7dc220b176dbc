//! This machine's files. Holds are advisory locks, which end with their process however it ends.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Hold, Nature, Store};
use crate::blob::Blob;

#[derive(Debug)]
pub struct Local;

/// It changes when a file is written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    file: (u64, u64),
    len: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self { file: (metadata.dev(), metadata.ino()), len: metadata.len(), modified: metadata.modified().ok() }
    }

    /// A file's time has coarse ticks, so another write within the same tick would go unnoticed.
    pub(crate) fn is_settled(&self) -> bool {
        self.modified.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > Duration::from_secs(2))
    }
}

/// It is released outright, since closing would not do if the process had forked meanwhile.
struct Locked(File);

impl Drop for Locked {
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}

pub fn lock(folder: &Path) -> io::Result<Hold> {
    loop {
        let file = File::open(folder)?;
        file.lock()?;
        // The holder before may have removed it.
        if file.metadata()?.nlink() > 0 {
            return Ok(Box::new(Locked(file)));
        }
    }
}

/// The folder that holds a bare name is the empty path, which the system does not take for the current one.
fn spelt_out(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

fn parent(path: &Path) -> &Path {
    spelt_out(path.parent().unwrap_or(path))
}

/// A new name lasts only once its folder has reached the disk.
pub fn sync_name(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    make_folder(parent(folder))?;
    fs::create_dir_all(folder).and_then(|()| sync_name(folder))
}

fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    make_folder(parent(path))?;
    let mut file = File::create_new(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all())
}

impl Store for Local {
    fn prefix(&self) -> &str {
        ""
    }

    fn nature(&self, path: &Path) -> io::Result<Nature> {
        fs::metadata(spelt_out(path)).map(|metadata| match metadata {
            _ if metadata.is_dir() => Nature::Folder,
            _ if metadata.is_file() => Nature::File { len: metadata.len() },
            _ => Nature::Pipe,
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Nature)>> {
        let entry = |entry: io::Result<fs::DirEntry>| {
            let path = folder.join(entry?.file_name());
            // A file that has just gone, or a broken link, fails when somebody opens it.
            let nature = self.nature(&path).unwrap_or(Nature::File { len: 0 });
            Ok((path, nature))
        };
        fs::read_dir(spelt_out(folder))?.map(entry).collect()
    }

    fn open(&self, path: &Path, _: u64) -> io::Result<Blob> {
        Blob::of_file(File::open(path)?)
    }

    fn stream(&self, path: &Path, _: u64) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(path)?))
    }

    fn put(&self, path: &Path, bytes: Bytes) -> io::Result<()> {
        write_new(path, &bytes).and_then(|()| sync_name(path))
    }

    fn publish(&self, path: &Path, draft: &Path, bytes: Bytes) -> io::Result<bool> {
        let linked = write_new(draft, &bytes).and_then(|()| fs::hard_link(draft, path));
        drop(fs::remove_file(draft));
        match linked {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            linked => linked.and_then(|()| sync_name(path)).map(|()| true),
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if path.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
    }

    fn hold(&self, path: &Path) -> io::Result<Hold> {
        let file = File::open(path)?;
        file.lock_shared()?;
        if file.metadata()?.nlink() == 0 { Err(ErrorKind::NotFound.into()) } else { Ok(Box::new(file)) }
    }

    fn claim(&self, path: &Path, _: &Path) -> io::Result<Option<Hold>> {
        let file = File::options().write(true).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}
