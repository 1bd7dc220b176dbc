//! Our page-level reader must give the values that the `parquet` crate's Arrow reader gives.

mod common;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use aggrow_document::{Document, Need, Value};
use aggrow_operators::query::Predicate;
use aggrow_storage::{BatchReader, Cache, ReadOptions, Scan};
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, Type};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::properties::{WriterProperties, WriterVersion};

/// The Arrow reader's nanoseconds cannot hold every INT96, so it is asked for milliseconds.
fn through_arrow(path: &Path) -> Vec<Vec<u8>> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap()).unwrap();
    // It reads no more rows than the footer's total, which some writers leave at zero.
    let (old, rows) = (footer.file_metadata(), footer.row_groups().iter().map(|group| group.num_rows()).sum());
    let counted =
        FileMetaData::new(old.version(), rows, None, old.key_value_metadata().cloned(), old.schema_descr_ptr(), None);
    let footer = Arc::new(ParquetMetaData::new(counted, footer.row_groups().to_vec()));
    let open = |options| {
        ParquetRecordBatchReaderBuilder::new_with_metadata(
            File::open(path).unwrap(),
            ArrowReaderMetadata::try_new(footer.clone(), options).unwrap(),
        )
    };
    let mut builder = open(ArrowReaderOptions::new());
    let is_int96 = |name: &String| {
        builder
            .parquet_schema()
            .columns()
            .iter()
            .any(|leaf| leaf.physical_type() == Type::INT96 && leaf.path().string() == *name)
    };
    let in_millis = |field: &Arc<Field>| {
        if is_int96(field.name()) {
            (**field).clone().with_data_type(DataType::Timestamp(TimeUnit::Millisecond, None))
        } else {
            (**field).clone()
        }
    };
    let schema = Schema::new(builder.schema().fields().iter().map(in_millis).collect::<Vec<_>>());
    if schema.fields() != builder.schema().fields() {
        builder = open(ArrowReaderOptions::new().with_schema(schema.into()));
    }
    let reader = BatchReader::new(builder.schema(), &ReadOptions::default()).unwrap();
    builder
        .build()
        .unwrap()
        .flat_map(|batch| common::bytes_of(&reader.read(&batch.unwrap(), &Need::Whole).unwrap()))
        .collect()
}

fn difference(path: &Path, batch_rows: usize) -> Option<String> {
    if ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).is_err() {
        println!("the Arrow reader refuses {}", path.display());
        return common::read(path, batch_rows)
            .is_ok()
            .then(|| format!("{} has nothing to be compared with", path.display()));
    }
    let (ours, theirs) = (common::read(path, batch_rows).unwrap(), through_arrow(path));
    let show = |bytes: Option<&Vec<u8>>| bytes.map(|bytes| Value::Document(Document::new(bytes)).to_string());
    let row = (0..ours.len().max(theirs.len())).find(|&row| ours.get(row) != theirs.get(row))?;
    Some(format!("{}, row {row}: {:?}, but Arrow has {:?}", path.display(), show(ours.get(row)), show(theirs.get(row))))
}

fn random_array(random: &mut Rng, len: usize, depth: usize) -> ArrayRef {
    let share = [0, 0, 5, 50, 100][random.usize(..5)];
    let nulls = Some((0..len).map(|_| random.u32(..100) >= share).collect::<NullBuffer>());
    let range = [1, 7, 1000, i32::MAX][random.usize(..4)];
    let numbers: Vec<i32> = (0..len).map(|_| random.i32(-range..range)).collect();
    let field = |name: String, array: &ArrayRef| {
        Arc::new(Field::new(name, array.data_type().clone(), array.null_count() > 0 || !len.is_multiple_of(3)))
    };
    match random.u32(..if depth > 0 { 11 } else { 6 }) {
        0 => Arc::new(Int32Array::new(numbers.into(), nulls)),
        1 => Arc::new(Int64Array::new(numbers.iter().map(|&number| i64::from(number) << 20).collect(), nulls)),
        2 => Arc::new(Float64Array::new(numbers.iter().map(|&number| f64::from(number) / 8.0).collect(), nulls)),
        3 => Arc::new(BooleanArray::new(numbers.iter().map(|&number| number > 0).collect(), nulls)),
        4 => Arc::new(TimestampMicrosecondArray::new(numbers.iter().map(|&number| i64::from(number)).collect(), nulls)),
        5 => Arc::new(
            numbers
                .iter()
                .zip(nulls.iter().flatten())
                .map(|(number, is_set)| is_set.then(|| number.to_string().repeat(*number as usize % 3)))
                .collect::<StringArray>(),
        ),
        6 | 7 => {
            let arrays: Vec<_> = (0..random.usize(1..4)).map(|_| random_array(random, len, depth - 1)).collect();
            Arc::new(StructArray::new(
                arrays.iter().enumerate().map(|(index, array)| field(format!("f{index}"), array)).collect(),
                arrays,
                nulls,
            ))
        }
        _ => {
            let longest = [1, 4, 12][random.usize(..3)];
            let offsets = OffsetBuffer::<i32>::from_lengths((0..len).map(|_| random.usize(..=longest)));
            let elements = random_array(random, offsets[len] as usize, depth - 1);
            Arc::new(ListArray::new(field("element".into(), &elements), offsets, elements, nulls))
        }
    }
}

#[test]
fn random_files_read_as_arrow_reads_them() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..300 {
        let (mut random, path) = (Rng::with_seed(seed), folder.path().join(format!("{seed}.parquet")));
        let rows = random.usize(1..200);
        let batch =
            RecordBatch::try_from_iter((0..3).map(|column| (format!("c{column}"), random_array(&mut random, rows, 3))))
                .unwrap();
        // Small dictionaries overflow, so that plain pages follow coded ones within a chunk.
        let properties = WriterProperties::builder()
            .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][random.usize(..2)])
            .set_compression([Compression::UNCOMPRESSED, Compression::SNAPPY][random.usize(..2)])
            .set_dictionary_enabled(random.u32(..4) > 0)
            .set_dictionary_page_size_limit([40, 400, 1 << 20][random.usize(..3)])
            .set_write_batch_size(random.usize(1..30))
            .set_data_page_row_count_limit(random.usize(1..100))
            .set_max_row_group_row_count(Some(random.usize(30..300)));
        let mut writer =
            ArrowWriter::try_new(File::create(&path).unwrap(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();
        assert_eq!(difference(&path, [1, 8, 64, 8192][random.usize(..4)]), None);
    }
}

#[test]
fn long_pages_are_read_piece_by_piece_and_kept_whole() {
    const ROWS: usize = 60_000;
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let (path, noise) = (folder.path().join("long.parquet"), |random: &mut Rng| random.u64(..).to_string());
    let texts = (0..ROWS).map(|row| (row % 7 > 0).then(|| noise(&mut random).repeat(row % 3))).collect::<StringArray>();
    let columns: [(_, ArrayRef); 3] = [
        ("text", Arc::new(texts)),
        ("noise", Arc::new((0..ROWS).map(|_| random.f64()).collect::<Float64Array>())),
        ("rising", Arc::new((0..ROWS as i64).map(|row| 31_536 * row).collect::<Int64Array>())),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_data_page_row_count_limit(ROWS);
    let mut writer =
        ArrowWriter::try_new(File::create(&path).unwrap(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    let expected = through_arrow(&path);
    assert!(common::read(&path, 1024).unwrap() == expected);

    // Only a file that has not changed for a while is kept.
    File::open(&path).and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH)).unwrap();
    let (cache, scan) = (Cache::new(64 << 20, true), Scan::new(Predicate::ALWAYS, Need::Whole, ROWS));
    for is_kept in [false, true, true] {
        let options = ReadOptions { cache: Some(cache.clone()), ..ReadOptions::default() };
        assert!(common::scan(&path, &scan, options).unwrap() == expected);
        assert_eq!(cache.size() > 16 * ROWS, is_kept);
    }
}

/// Run it with `PARQUET_FILES` naming a folder, such as `data` of the apache/parquet-testing repository.
#[test]
#[ignore = "needs a folder of Parquet files"]
fn given_files_read_as_arrow_reads_them() {
    let paths = glob::glob(&format!("{}/*.parquet", std::env::var("PARQUET_FILES").unwrap())).unwrap();
    let paths: Vec<_> = paths.map(Result::unwrap).collect();
    let differences: Vec<_> =
        paths.iter().flat_map(|path| [7, 8192].map(|rows| difference(path, rows))).flatten().collect();
    assert!(!paths.is_empty() && differences.is_empty(), "{}", differences.join("\n"));
}
