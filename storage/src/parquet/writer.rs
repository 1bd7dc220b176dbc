//! Writes shredded documents as a sealed Parquet file, with the columns of a row group encoded side by side.

use std::io::Write;

use aggrow_document::{Column, Error, Result, code};
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use hashbrown::HashSet;
use parquet::arrow::arrow_writer::{ArrowLeafColumn, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use rayon::prelude::*;

use super::footer::CREATOR;
use super::seal::Sealer;
use crate::arrow::{hints, leaf_samples};
use crate::meaning::Meaning;
use crate::shred::{self, Chunks, Layout, Side};

/// A whole number of batches, so that few batches span pages.
const PAGE_ROWS: usize = 1 << 15;
const DICTIONARY_BYTES: usize = 4 << 20;
const SAMPLE_VALUES: usize = 4096;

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
    let mut groups = groups.peekable();
    let sample = groups.peek().and_then(|batches| batches.as_deref().ok()).unwrap_or_default();
    // Only a binary subtype needs the Arrow schema.
    let has_subtypes = hints(&schema).iter().any(|hint| matches!(hint, Some(Meaning::Binary { subtype: 1.. })));
    let options = ArrowWriterOptions::new()
        .with_properties(properties(&schema, sample, paths)?)
        .with_skip_arrow_metadata(!has_subtypes);
    let writer = ArrowWriter::try_new_with_options(Sealer::new(out), schema, options)
        .and_then(ArrowWriter::into_serialized_writer);
    let (mut file, factory) = writer.map_err(failure)?;

    for (index, batches) in groups.enumerate() {
        let leaves = batches?.into_par_iter().map(leaves).collect::<Result<Vec<_>, _>>().map_err(failure)?;
        let mut write_group = || {
            let columns = factory.create_column_writers(index)?.into_par_iter().with_max_len(1).enumerate().map(
                |(column, mut writer)| {
                    leaves.iter().try_for_each(|leaves| writer.write(&leaves[column])).and_then(|()| writer.close())
                },
            );
            let (columns, mut group) = (columns.collect::<Result<Vec<_>, _>>()?, file.next_row_group()?);
            columns.into_iter().try_for_each(|column| column.append_to_row_group(&mut group))?;
            group.close()
        };
        write_group().map_err(failure)?;
    }
    file.flush()?;
    file.inner_mut().expect_footer();
    Ok(file.into_inner().map_err(failure)?.finish()?)
}

fn leaves(batch: RecordBatch) -> Result<Vec<ArrowLeafColumn>, ParquetError> {
    let fields = batch.schema_ref().fields().iter().zip(batch.columns());
    Ok(fields
        .map(|(field, array)| compute_leaves(field, array))
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flatten()
        .collect())
}

fn properties(schema: &Schema, sample: &[RecordBatch], filtered: &[String]) -> Result<WriterProperties> {
    let mut properties = WriterProperties::builder()
        .set_created_by(format!("{CREATOR} {}", env!("CARGO_PKG_VERSION")))
        .set_key_value_metadata(Some(vec![KeyValue::new(shred::KEY.into(), shred::VERSION.to_owned())]))
        .set_compression(Compression::LZ4_RAW)
        .set_write_batch_size(PAGE_ROWS / 4)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES);
    let columns = ArrowSchemaConverter::new().convert(schema).map_err(failure)?;
    for (column, values) in columns.columns().iter().zip(leaf_samples(sample, SAMPLE_VALUES)?) {
        // Statistics read a side column's values from its dictionary.
        let is_side = column.path().parts().iter().any(|name| Side::parse(name).is_some());
        if !is_side && hardly_repeats(&values) {
            properties = properties.set_column_dictionary_enabled(column.path().clone(), false);
        }
        if filtered.contains(&column.path().string().replace(".list.item", "").replace(".list.element", "")) {
            let rows = sample.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
            properties = properties
                .set_column_bloom_filter_fpp(column.path().clone(), 0.01)
                .set_column_bloom_filter_max_ndv(column.path().clone(), rows);
        }
    }
    Ok(properties.build())
}

/// So few repeats in a sample mean that a dictionary would be about as long as its column.
fn hardly_repeats(sample: &Column) -> bool {
    let (mut seen, mut payload) = (HashSet::with_capacity(sample.len()), Vec::new());
    for row in 0..sample.len() {
        payload.clear();
        sample.encode_row(row, &mut payload);
        seen.insert(crc32fast::hash(&payload));
    }
    64 * (sample.len() - seen.len()) < sample.len() * sample.len() / SAMPLE_VALUES
}
