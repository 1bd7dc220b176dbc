//! No damage to a file or a text makes one of our parsers panic, hang or allocate without bound.
//!
//! `ROUNDS=1000000` makes a long run of it.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::{Arc, Once};

use aggrow_document::text::{self, Purpose, Style};
use aggrow_document::{Document, Need};
use aggrow_operators::query::Predicate;
use aggrow_storage::{ReadOptions, Scan};
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float64Array, ListArray, NullArray, RecordBatch, StringArray, StructArray,
};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};

const MAX_ALLOCATION: usize = 1 << 30;

const JSON: &str = r#"{"_id": {"$oid": "507f1f77bcf86cd799439011"}, "a": [1, -2.5e3, {"b": null}], "s": "é\u00e9\ud83d\ude00\n"}
{"_id": 2, "d": {"$date": "2020-01-02T03:04:05.006+01:00"}, "e": {"$date": {"$numberLong": "-1"}}, "n": {"$numberDecimal": "1E-3"}}
{"b": {"$binary": {"base64": "AQID", "subType": "80"}}, "r": {"$regularExpression": {"pattern": "a", "options": "i"}}}
{"t": {"$timestamp": {"t": 1, "i": 2}}, "c": {"$code": "f", "$scope": {"x": true}}, "m": {"$minKey": 1}, "y": {"$symbol": "s"}}
{"u": {"$uuid": "00112233-4455-6677-8899-aabbccddeeff"}, "p": {"$dbPointer": {"$ref": "c", "$id": {"$oid": "507f1f77bcf86cd799439011"}}}}"#;

const SHELL: &str = r#"[{$match: {a: /x[/]\/y/im, 'b.c': {$in: [NumberLong("12"), NumberInt(3), -Infinity, NaN, .5,]}}}, // why
    /* and */ {$set: {d: new Date("2020-01-01"), e: ISODate('2020-01-01T00:00:00Z'), o: ObjectId("507f1f77bcf86cd799439011"),
    n: NumberDecimal('1.5'), t: Timestamp(1, 2), b: BinData(0, "AQID"), u: UUID("00112233-4455-6677-8899-aabbccddeeff")}}]"#;

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
    static OWN_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

struct Watching;

#[global_allocator]
static ALLOCATOR: Watching = Watching;

// SAFETY: the system's allocator does all the work, with the same arguments.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn damaged(original: &[u8], random: &mut Rng) -> Vec<u8> {
    const EXTREMES: [&[u8]; 8] = [
        &[0],
        &[0xff],
        &[0xff, 0xff, 0xff, 0x7f],
        &[0xfe, 0xff, 0xff, 0xff, 0x07],
        &[0xff; 8],
        &[0; 4],
        b"1e999",
        b"\\",
    ];
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let (at, from) = (random.usize(..bytes.len()), random.usize(..original.len()));
        let (extreme, borrowed) =
            (EXTREMES[random.usize(..8)], &original[from..original.len().min(from + random.usize(1..20))]);
        match random.u8(..8) {
            0 | 1 => bytes[at] ^= 1 << random.u8(..8),
            2 => bytes[at] = random.u8(..),
            3 | 4 => bytes[at..].iter_mut().zip(extreme).for_each(|(byte, new)| *byte = *new),
            5 => bytes[at..].iter_mut().zip(borrowed).for_each(|(byte, new)| *byte = *new),
            6 => drop(bytes.splice(at..at + random.usize(..2), borrowed.iter().copied())),
            _ => drop(bytes.drain(at + 1..bytes.len().min(at + random.usize(1..40)))),
        }
    }
    bytes
}

/// A library's panic is reported as damage, but one of ours is a fault.
fn fuzz(name: &str, original: &[u8], read: impl Fn(&[u8]) -> bool) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let show = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if panic.location().is_some_and(|place| !place.file().starts_with('/')) {
                OWN_PANIC.set(Some(panic.to_string()));
                show(panic);
            }
        }));
    });
    assert!(read(original), "{name}");
    for seed in 0..std::env::var("ROUNDS").map_or(400, |rounds| rounds.parse().unwrap()) {
        read(&damaged(original, &mut Rng::with_seed(seed)));
        assert_eq!(OWN_PANIC.take(), None, "{name}, seed {seed}");
        assert!(LARGEST.get() <= MAX_ALLOCATION, "{name}, seed {seed}: {} bytes", LARGEST.get());
    }
}

fn fuzz_file(name: &str, original: &[u8]) {
    let (folder, mut some) = (tempfile::tempdir().unwrap(), Need::OUTLINE);
    some.add(&["a".into()], &Need::Whole);
    fuzz(name, original, |bytes| {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        drop(common::scan(&path, &Scan::new(Predicate::ALWAYS, some.clone(), 7), ReadOptions::default()));
        let whole = common::read(&path, 64);
        whole.iter().flatten().for_each(|document| assert!(Document::parse(document).is_ok(), "{name} gave bad BSON"));
        whole.is_ok()
    });
}

fn bson(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    text.lines().for_each(|line| text::parse(line, Purpose::Data).unwrap().get().encode(&mut bytes));
    bytes
}

fn batch() -> RecordBatch {
    let rows = || (0..40i64).map(|row| Some(row).filter(|row| row % 7 > 0));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(rows().map(|row| Some((0..row? % 4).map(Some))));
    let names: DictionaryArray<Int32Type> = rows().map(|row| Some(["x", "yy"][row? as usize % 2])).collect();
    let inner: [(_, ArrayRef); 2] =
        [("a", Arc::new(lists)), ("s", Arc::new(rows().map(|row| Some(row?.to_string())).collect::<StringArray>()))];
    let columns: [(_, ArrayRef); 5] = [
        ("a", Arc::new(StructArray::from(RecordBatch::try_from_iter(inner).unwrap()))),
        ("b", Arc::new(rows().map(|row| Some(row? % 3 == 0)).collect::<BooleanArray>())),
        ("d", Arc::new(rows().map(|row| Some(row? as f64)).collect::<Float64Array>())),
        ("k", Arc::new(names)),
        ("n", Arc::new(NullArray::new(40))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn text() {
    for original in [SHELL, &format!("[{}]", JSON.replace('\n', ","))] {
        fuzz("text", original.as_bytes(), |bytes| {
            let value = text::parse(&String::from_utf8_lossy(bytes), Purpose::Query);
            value.is_ok_and(|value| text::print(&mut String::new(), value.get(), Style::Relaxed).is_ok())
        });
    }
}

#[test]
fn json_and_csv() {
    fuzz_file("a.json", JSON.as_bytes());
    fuzz_file("array.json", format!("[{}]", JSON.replace('\n', ",\n")).as_bytes());
    fuzz_file("a.csv", b"a.b,a.c,d.int32(),e\r\n1,\"x,\"\"y\",3,2020-01-01\r\n-2.5,,4,true\n");
}

#[test]
fn bson_and_archives() {
    fuzz_file("a.bson", &bson(JSON));
    let header = |rest: &str| bson(&format!("{{db: 'shop', collection: 'orders', {rest}}}"));
    let (magic, end) = (vec![0x6d, 0xe2, 0x99, 0x81], || vec![0xff; 4]);
    let parts =
        [magic, bson("{}"), header(""), end(), header("EOF: false"), bson(JSON), end(), header("EOF: true"), end()];
    fuzz_file("dump", &parts.concat());
}

#[test]
fn parquet() {
    use {Compression::*, WriterVersion::*};
    for (version, compression, has_dictionary) in
        [(PARQUET_1_0, UNCOMPRESSED, true), (PARQUET_1_0, SNAPPY, false), (PARQUET_2_0, UNCOMPRESSED, false)]
    {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(compression)
            .set_dictionary_enabled(has_dictionary)
            .set_write_batch_size(20)
            .set_data_page_row_count_limit(20);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch().schema(), Some(properties.build())).unwrap();
        writer.write(&batch()).unwrap();
        fuzz_file(&format!("{version:?}-{compression}.parquet"), &writer.into_inner().unwrap());
    }
}

#[test]
fn arrow() {
    for compression in [None, Some(CompressionType::ZSTD)] {
        let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
        let mut file = FileWriter::try_new_with_options(Vec::new(), &batch().schema(), options.clone()).unwrap();
        let mut stream = StreamWriter::try_new_with_options(Vec::new(), &batch().schema(), options).unwrap();
        file.write(&batch()).and_then(|()| stream.write(&batch())).unwrap();
        fuzz_file("a.arrow", &file.into_inner().unwrap());
        fuzz_file("a.arrows", &stream.into_inner().unwrap());
    }
}
