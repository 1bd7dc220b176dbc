//! Where a file's bytes come from.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use aggrow_document::{Result, code, error, fail};

use crate::blob::Blob;
use crate::store::Location;

pub type Input = Box<dyn Read + Send>;

pub enum Medium {
    File(Location, u64),
    /// A copy of our own, in memory or in a temporary file.
    Copy(Blob),
    Pipe(Mutex<Option<Input>>),
}

/// An unnamed file, which vanishes however the process ends.
pub fn temporary_file(folder: Option<&Path>) -> io::Result<File> {
    folder.map_or_else(tempfile::tempfile, tempfile::tempfile_in)
}

impl Medium {
    pub fn pipe(input: impl Read + Send + 'static) -> Self {
        Self::Pipe(Mutex::new(Some(Box::new(input))))
    }

    pub fn copy(mut input: Input, folder: Option<&Path>) -> Result<Self> {
        let mut file = temporary_file(folder)?;
        io::copy(&mut input, &mut file)?;
        Ok(Self::Copy(Blob::of_file(file)?))
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::File(_, len) => Some(*len),
            Self::Copy(blob) => Some(blob.size()),
            Self::Pipe(_) => None,
        }
    }

    pub fn blob(&self) -> Result<Blob> {
        match self {
            Self::File(location, len) => Ok(location.store.open(&location.path, *len)?),
            Self::Copy(blob) => Ok(blob.clone()),
            Self::Pipe(_) => fail!(code::ILLEGAL_OPERATION, "a pipe can be read only from front to back"),
        }
    }

    /// Gives a pipe back the stream that was taken from it, with nothing consumed.
    pub fn put_back(&self, input: Input) {
        if let Self::Pipe(slot) = self {
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(input);
        }
    }

    pub fn stream(&self) -> Result<Input> {
        match self {
            Self::File(location, len) => Ok(location.store.stream(&location.path, *len)?),
            Self::Copy(blob) => Ok(Box::new(BufReader::new(blob.reader(0)))),
            Self::Pipe(input) => {
                let input = input.lock().unwrap_or_else(PoisonError::into_inner).take();
                input.ok_or_else(|| error!(code::ILLEGAL_OPERATION, "a pipe can be read only once; save it to a file"))
            }
        }
    }
}
