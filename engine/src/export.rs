//! The formats that need one schema, which only the last result can settle.

use std::io::Write;
use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_storage::shred::{Chunk, Chunks, Layout, Reader, Survey};
use aggrow_storage::{CsvColumns, write_parquet};

use crate::run::{Spool, catching, in_order};
use crate::{Batch, Plan};

/// A file format that has columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tabular {
    /// Lossless, and its regular fields are ordinary columns.
    Parquet,
    /// An IPC file in the same layout.
    Arrow,
    Csv,
}

impl Plan {
    /// Runs the query and writes its results as one file. Returns how many there were.
    pub fn export(&self, format: Tabular, out: &mut (dyn Write + Send)) -> Result<usize> {
        catching(|| match format {
            Tabular::Csv => self.export_csv(out),
            _ => self.export_shredded(format, out),
        })
    }

    fn export_shredded(&self, format: Tabular, out: &mut (dyn Write + Send)) -> Result<usize> {
        let (mut spool, mut survey, mut sizes) = (Spool::new(&self.task), Survey::default(), Vec::new());
        for chunks in self.run(|batch| Chunk::cut(&batch.0.into_column(), Reader::Others))? {
            for chunk in chunks? {
                survey.merge(&chunk.survey);
                sizes.push(chunk.size());
                spool.push(chunk.documents.into_column())?;
            }
        }
        let (layout, load) =
            (Layout::new(&survey, Reader::Others), |index| spool.batch(index).map(|batch: Column| batch.values()));
        let chunks = Chunks { sizes: &sizes, load: &load };
        self.task.resources.encoders()?.install(|| match format {
            Tabular::Parquet => write_parquet(out, &layout, &chunks),
            _ => chunks.write_arrow(out, &layout),
        })?;
        Ok(spool.row_count())
    }

    fn export_csv(&self, out: &mut dyn Write) -> Result<usize> {
        let (mut spool, mut columns) = (Spool::new(&self.task), CsvColumns::default());
        for found in self.run(|batch| Ok((CsvColumns::of(batch.iter())?, batch)))? {
            let (found, batch) = found?;
            columns.merge(found)?;
            spool.push(batch.0.into_column())?;
        }
        columns.write_header(out)?;
        let spool = Arc::new(spool);
        let flow = spool.flow();
        for rows in in_order(&self.task, || Ok(flow), move |batch| columns.rows(Batch(batch.values()).iter()))? {
            out.write_all(&rows?)?;
        }
        Ok(spool.row_count())
    }
}
