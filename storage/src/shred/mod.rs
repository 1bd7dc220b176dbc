//! Turns documents into Arrow columns without losing a bit. `docs/format.md` specifies the layout.

mod columns;
mod layout;
mod survey;
mod walk;

use std::ops::Range;

use aggrow_document::column::Values;
use aggrow_document::{Column, Document, Result, Value, code, ensure};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
pub use layout::{Layout, Reader};
use rayon::prelude::*;
pub use survey::Survey;

use self::columns::Shredder;
use self::walk::At;

/// The property that marks a file as being in this layout, and its value.
pub const KEY: &str = "aggrow.layout";
pub const VERSION: &str = "1";

const CHUNK_BYTES: usize = 2 << 20;
const ALWAYS_SURVEYED: usize = 128;
/// No smaller document can be nested too deeply, which the survey checks.
const SHALLOW_BYTES: usize = 1024;
pub const GROUP_ROWS: usize = 1 << 18;
pub const GROUP_BYTES: usize = 64 << 20;
/// A sparse column takes as much memory as a full one, so many of them make for shorter row groups.
const GROUP_CELLS: usize = 16 << 20;

/// A column that holds what the typed ones cannot. Only these have names that start with `$`.
pub enum Side<'a> {
    /// The values of other types in a field, or among the elements of its lists at some depth.
    Exceptions {
        field: &'a str,
        depth: usize,
    },
    Rest {
        reorders: bool,
    },
}

impl<'a> Side<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        match name {
            "$rest" | "$order" => Some(Self::Rest { reorders: name == "$order" }),
            _ => {
                let (depth, field) = name.strip_prefix("$other")?.split_once('_')?;
                Some(Self::Exceptions { field, depth: depth.parse().unwrap_or_default() })
            }
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Exceptions { field, depth: 0 } => format!("$other_{field}"),
            Self::Exceptions { field, depth } => format!("$other{depth}_{field}"),
            Self::Rest { reorders } => if *reorders { "$order" } else { "$rest" }.into(),
        }
    }
}

/// A few megabytes of documents, and what is in them.
pub struct Chunk {
    pub documents: Values,
    pub survey: Survey,
    bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub rows: usize,
    pub bytes: usize,
}

impl std::ops::Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, bytes: self.bytes + other.bytes }
    }
}

fn documents(values: &Values) -> impl Iterator<Item = Document<'_>> {
    values.iter().map(|value| if let Value::Document(document) = value { document } else { Document::EMPTY })
}

impl Chunk {
    pub fn cut(batch: &Column, reader: Reader) -> Result<Vec<Self>> {
        let (values, mut chunks) = (batch.values(), Vec::new());
        let (mut survey, mut start, mut bytes) = (Survey::default(), 0, 0);
        for (document, end) in documents(&values).zip(1..) {
            let size = document.as_bytes().len();
            ensure!(
                size <= Document::MAX_BYTES,
                code::DOCUMENT_TOO_LARGE,
                "a document of {size} bytes is over the limit of 16 MiB"
            );
            // A type that the survey misses is only an exception, so our own files make do with a share of the documents.
            if reader == Reader::Others
                || end <= ALWAYS_SURVEYED
                || size > SHALLOW_BYTES
                || (end as u32).wrapping_mul(0x9e37_79b9) >> 29 == 0
            {
                survey.observe(document)?;
            }
            bytes += size;
            if bytes >= CHUNK_BYTES || end == batch.len() {
                let documents = values.slice(start, end - start);
                chunks.push(Self { documents, survey: std::mem::take(&mut survey), bytes: std::mem::take(&mut bytes) });
                start = end;
            }
        }
        Ok(chunks)
    }

    pub fn size(&self) -> Size {
        Size { rows: self.documents.iter().len(), bytes: self.bytes }
    }
}

/// The documents of a file that is to be written, which need not all be in memory.
pub struct Chunks<'a> {
    pub sizes: &'a [Size],
    pub load: &'a (dyn Fn(usize) -> Result<Values> + Sync),
}

impl Chunks<'_> {
    fn row_groups(&self, layout: &Layout) -> Vec<Range<usize>> {
        let most_rows = GROUP_ROWS.min(GROUP_CELLS / layout.cells_per_row());
        let (mut groups, mut start, mut size) = (Vec::new(), 0, Size::default());
        for (&chunk, end) in self.sizes.iter().zip(1..) {
            size = size + chunk;
            if size.rows >= most_rows || size.bytes >= GROUP_BYTES || end == self.sizes.len() {
                groups.push(std::mem::replace(&mut start, end)..end);
                size = Size::default();
            }
        }
        groups
    }

    fn shred<'a>(&self, layout: &'a Layout, chunk: usize) -> Result<Shredder<'a>> {
        let values = (self.load)(chunk)?;
        let shred = |checks_text| {
            let mut shredder = Shredder::new(&layout.root, self.sizes[chunk].rows, checks_text);
            documents(&values)
                .enumerate()
                .for_each(|(row, document)| _ = shredder.push(row, At::root(document.as_bytes())));
            shredder
        };
        // Strings are nearly always UTF-8, and a column of them is quicker to check than each one.
        Ok(Some(shred(false)).filter(Shredder::has_valid_text).unwrap_or_else(|| shred(true)))
    }

    /// The schema, and the record batches of one row group after another.
    pub fn batches<'a>(
        &'a self,
        layout: &'a Layout,
    ) -> Result<(SchemaRef, impl Iterator<Item = Result<Vec<RecordBatch>>>)> {
        let groups = self.row_groups(layout);
        let shred = |group: Range<usize>| {
            group.into_par_iter().map(|chunk| self.shred(layout, chunk)).collect::<Result<Vec<_>>>()
        };
        // Only shredding shows which side columns are needed. The first group's work is kept, and the rest is done twice.
        let mut first = Some(shred(groups.first().cloned().unwrap_or_default())?);
        groups.iter().skip(1).try_for_each(|group| {
            group.clone().into_par_iter().try_for_each(|chunk| self.shred(layout, chunk).map(drop))
        })?;
        let schema = Shredder::new(&layout.root, 0, false).into_batch().schema();
        let batches = move |group| {
            Ok(first.take().map_or_else(|| shred(group), Ok)?.into_par_iter().map(Shredder::into_batch).collect())
        };
        Ok((schema, groups.into_iter().map(batches)))
    }

    /// Writes an Arrow IPC file.
    pub fn write_arrow(&self, out: impl std::io::Write, layout: &Layout) -> Result<()> {
        let failure = |error| match error {
            arrow_schema::ArrowError::IoError(_, cause) => cause.into(),
            error => aggrow_document::Error::new(code::FILE_STREAM_FAILED, error),
        };
        let (schema, groups) = self.batches(layout)?;
        let mut writer = arrow_ipc::writer::FileWriter::try_new_buffered(out, &schema).map_err(failure)?;
        for batches in groups {
            batches?.iter().try_for_each(|batch| writer.write(batch)).map_err(failure)?;
        }
        writer.finish().map_err(failure)
    }
}
