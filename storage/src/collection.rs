//! The files of a collection, in natural order.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aggrow_document::{Need, Result, Shape};

use crate::blob::Blob;
use crate::parquet::{self, ParquetFile};
use crate::part::Part;
use crate::{ReadOptions, guarded, in_file, json};

/// A row group is shared among threads only in pieces of at least this many rows, since each decodes its dictionaries.
const SMALLEST_PIECE: usize = 1 << 17;

pub enum DataFile {
    Parquet(Arc<ParquetFile>),
    Json(Arc<Path>),
}

#[derive(Default)]
pub struct Collection {
    files: Vec<DataFile>,
}

pub type Parts = Box<dyn Iterator<Item = Result<Part>> + Send>;

impl DataFile {
    /// Tells the format from the content, and reads the footer if there is one.
    pub fn open(path: PathBuf, options: &ReadOptions) -> Result<Self> {
        guarded(&path.clone(), || {
            let (blob, mut start) = (Blob::open(&path)?, Vec::new());
            blob.reader(0).take(parquet::MAGIC.len() as u64).read_to_end(&mut start)?;
            let is_named_parquet = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"));
            if start == parquet::MAGIC || is_named_parquet {
                return Ok(Self::Parquet(Arc::new(ParquetFile::open(path, &blob, options)?)));
            }
            Ok(Self::Json(path.into()))
        })
    }

    fn parts(&self, rows_per_part: usize) -> Parts {
        match self {
            Self::Parquet(file) => {
                let groups = file.row_groups().flat_map(move |group| group.split(rows_per_part));
                Box::new(groups.map(|group| Ok(Part::Rows(group))))
            }
            Self::Json(path) => {
                let path = path.clone();
                match std::fs::File::open(&path) {
                    Ok(file) => Box::new(json::blocks(Box::new(file)).map(move |block| match block {
                        Ok(decode) => Ok(Part::Block(path.clone(), decode)),
                        Err(error) => Err(in_file(error, &path)),
                    })),
                    Err(error) => Box::new(std::iter::once(Err(in_file(error.into(), &path)))),
                }
            }
        }
    }
}

impl Collection {
    pub fn new(files: Vec<DataFile>) -> Self {
        Self { files }
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// Whether every part can be read again.
    pub fn is_seekable(&self) -> bool {
        self.files.iter().all(|file| matches!(file, DataFile::Parquet(_)))
    }

    /// The parts in natural order, small enough to keep `threads` busy.
    pub fn parts(self: &Arc<Self>, threads: usize) -> Parts {
        let rows = |file: &DataFile| match file {
            DataFile::Parquet(file) => file.row_groups().map(|group| group.rows.len()).sum(),
            DataFile::Json(_) => 0,
        };
        let share = self.files.iter().map(rows).sum::<usize>() / (4 * threads);
        let (collection, rows_per_part) = (self.clone(), share.max(SMALLEST_PIECE).next_power_of_two());
        Box::new((0..self.files.len()).flat_map(move |file| collection.files[file].parts(rows_per_part)))
    }

    /// The types at each path, from the footers where there are any and otherwise from every document.
    pub fn shape(&self) -> Result<Shape> {
        let mut shape = Shape::default();
        for file in &self.files {
            if let DataFile::Parquet(file) = file {
                file.describe(&mut shape);
                continue;
            }
            for part in file.parts(usize::MAX) {
                if let Part::Block(path, decode) = part? {
                    guarded(&path, || decode(&Need::Whole))?
                        .values()
                        .iter()
                        .for_each(|document| shape.observe(document));
                }
            }
        }
        Ok(shape)
    }
}
