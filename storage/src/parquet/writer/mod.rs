//! Writes shredded documents as a sealed Parquet file, with the columns of a row group encoded side by side.
//!
//! The `parquet` crate writes page headers and the footer. We encode the pages, because its writer hashes and compares
//! strings one at a time, which took a third of an import.

mod chunk;
mod leaf;
mod pack;
mod values;

use std::io::Write;

use aggrow_document::{Error, Result, code};
use arrow_array::RecordBatch;
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use self::leaf::Leaf;
use super::footer::CREATOR;
use super::seal::Sealer;
use crate::arrow::hints;
use crate::meaning::Meaning;
use crate::shred::{self, Chunks, Layout};

fn failure(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) if cause.is::<std::io::Error>() => cause
            .downcast::<std::io::Error>()
            .map_or_else(|cause| Error::new(code::INTERNAL, cause), |cause| (*cause).into()),
        error => Error::new(code::FILE_STREAM_FAILED, error),
    }
}

pub fn write(out: impl Write + Send, layout: &Layout, chunks: &Chunks) -> Result<()> {
    write_with_bloom_filters(out, layout, chunks, &[])
}

/// Each of the dotted `paths` gets one, if it leads to a column.
pub fn write_with_bloom_filters(
    out: impl Write + Send,
    layout: &Layout,
    chunks: &Chunks,
    paths: &[String],
) -> Result<()> {
    let (schema, groups) = chunks.batches(layout)?;
    let mut properties = WriterProperties::builder()
        .set_created_by(format!("{CREATOR} {}", env!("CARGO_PKG_VERSION")))
        .set_key_value_metadata(Some(vec![KeyValue::new(shred::KEY.into(), shred::VERSION.to_owned())]))
        .build();
    // Only a binary subtype needs the Arrow schema.
    if hints(&schema).iter().any(|hint| matches!(hint, Some(Meaning::Binary { subtype: 1.. }))) {
        add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
    }
    let (columns, routes) =
        (ArrowSchemaConverter::new().convert(&schema).map_err(failure)?, leaf::routes(schema.fields()));
    let mut file =
        SerializedFileWriter::new(Sealer::new(out), columns.root_schema_ptr(), properties.into()).map_err(failure)?;

    let mut write_group = |batches: Vec<RecordBatch>| {
        let encoded = columns.columns().par_iter().zip(&routes).with_max_len(1).map(|(column, route)| {
            let is_filtered = paths.contains(&column.path().string().replace(".list.element", ""));
            chunk::encode(column, &Leaf::gather(&batches, route), is_filtered)
        });
        let (encoded, mut group) = (encoded.collect::<Result<Vec<_>, _>>()?, file.next_row_group()?);
        encoded.into_iter().try_for_each(|(bytes, summary)| group.append_column(&bytes, summary))?;
        group.close().map(drop)
    };
    for batches in groups {
        write_group(batches?).map_err(failure)?;
    }
    file.flush()?;
    file.inner_mut().expect_footer();
    Ok(file.into_inner().map_err(failure)?.finish()?)
}
