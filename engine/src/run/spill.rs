//! Spill files. They have no name, so nobody else can open them and they vanish however the process ends.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use datafusion_execution::{SpillWriter, TempFileFactory};
use futures::Stream;

const READ_BYTES: u64 = 256 << 10;

#[derive(Debug)]
pub struct SpillFolder(pub PathBuf);

#[derive(Clone)]
pub struct SpillFile(Arc<Shared>);

struct Shared {
    file: File,
    len: AtomicU64,
    folder: PathBuf,
}

fn naming(folder: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot spill to {}: {error}", folder.display()))
}

impl SpillFolder {
    pub fn create(&self) -> io::Result<SpillFile> {
        let file = tempfile::tempfile_in(&self.0).map_err(|error| naming(&self.0, &error))?;
        Ok(SpillFile(Arc::new(Shared { file, len: AtomicU64::new(0), folder: self.0.clone() })))
    }
}

impl SpillFile {
    /// Returns where the bytes went.
    pub fn append(&self, bytes: &[u8]) -> io::Result<std::ops::Range<u64>> {
        let start = self.0.len.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.0.file.write_all_at(bytes, start).map_err(|error| naming(&self.0.folder, &error))?;
        Ok(start..start + bytes.len() as u64)
    }

    pub fn read(&self, range: std::ops::Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.0.file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
    }
}

impl TempFileFactory for SpillFolder {
    fn create_temp_file(&self, _: &str) -> datafusion_common::Result<Arc<dyn datafusion_execution::SpillFile>> {
        Ok(Arc::new(self.create()?))
    }
}

impl datafusion_execution::SpillFile for SpillFile {
    fn size(&self) -> Option<u64> {
        Some(self.0.len.load(Ordering::Relaxed))
    }

    fn read_stream(
        &self,
    ) -> datafusion_common::Result<Pin<Box<dyn Stream<Item = datafusion_common::Result<Bytes>> + Send>>> {
        let (file, len) = (self.clone(), self.0.len.load(Ordering::Relaxed));
        let read = move |start: u64| Ok(file.read(start..len.min(start + READ_BYTES))?.into());
        Ok(Box::pin(futures::stream::iter((0..len).step_by(READ_BYTES as usize).map(read))))
    }

    fn open_writer(&self) -> datafusion_common::Result<Box<dyn SpillWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for SpillFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|_| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for SpillFile {
    fn finish(&mut self) -> datafusion_common::Result<()> {
        Ok(())
    }
}
