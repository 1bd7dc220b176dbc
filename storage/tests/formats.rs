//! Files as people really save them give the clean file's documents, or a message that names the cause.

use std::io::Write;
use std::path::Path;

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Document, Kind, Need, Value};
use aggrow_operators::query::Predicate;
use aggrow_storage::{ReadOptions, Scan};

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

fn shown(path: &Path, need: Need, options: ReadOptions) -> String {
    match common::scan(path, &Scan::new(Predicate::ALWAYS, need, 8192), options) {
        Ok(documents) => text::join(documents.iter().map(|bytes| Value::Document(Document::new(bytes)))),
        Err(error) => error.to_string().replace(&path.parent().unwrap().display().to_string(), ""),
    }
}

fn read_with(name: &str, bytes: impl AsRef<[u8]>, need: Need, options: ReadOptions) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    shown(&folder.path().join(name), need, options)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> String {
    read_with(name, bytes, Need::Whole, ReadOptions::default())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn bson(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    text::parse(text, Purpose::Data).unwrap().get().encode(&mut bytes);
    bytes
}

#[test]
fn every_layout_of_json_gives_the_same_documents() {
    let utf16: Vec<u8> = "\u{feff}{\"a\":1}\r\n{\"a\":[\"é\"]}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        "{\"a\":1}\n{\"a\":[\"é\"]}\n".as_bytes(),
        "\u{feff}{\"a\":1}\r\n\r\n{\"a\":[\"\\u00e9\"]}".as_bytes(),
        "[\n  {\n    \"a\": {\"$numberInt\": \"1\"}\n  },\n  {\"a\": [\"é\"]}\n]".as_bytes(),
        "// two\n{a: NumberInt(1)}, {a: ['é',]};".as_bytes(),
        &gzip("{\"a\":1}{\"a\":[\"é\"]}".as_bytes()),
        &utf16,
    ] {
        assert_eq!(read("a.json", bytes), r#"{a: 1}, {a: ["é"]}"#);
    }
    assert_eq!(read("a.js", "{\"a\": -0}\n{a: -0}"), "{a: 0}, {a: -0.0}");
}

#[test]
fn a_bad_record_is_named_even_if_no_field_of_it_is_needed() {
    for need in [Need::Whole, Need::OUTLINE] {
        let read = |name, bytes: &[u8]| read_with(name, bytes, need.clone(), ReadOptions::default());
        assert_eq!(
            read("a.json", b"{\"a\":1}\n{\"a\":[1,}\n"),
            "/a.json, line 2, column 9: expected a value, found '}'"
        );
        assert!(read("a.json", b"[{\"a\":1},\n{\"a\":2}").contains("no closing ']'"));
        assert_eq!(
            read("a.bson", &[bson("{a: 1}"), bson("{a: 2}")].concat()[..20]),
            "/a.bson, offset 12: the file ends in the middle of a document"
        );
        assert_eq!(
            read("a.csv", b"a,b\r\n1,2\r\n3\r\n4,5"),
            "/a.csv, line 3: this row has 1 cells, but the header has 2"
        );
        assert_eq!(read("a.csv", b"a,b\n1,\"2\n3,4\n"), "/a.csv, line 2: this cell has no closing quote");
        assert!(read("a.parquet", b"").contains("it is empty"));
        assert!(read("a.parquet", b"PAR1 and no more").contains("not a whole Parquet file"));
        assert!(read("a.json.gz", &gzip(b"{\"a\":1}\n")[..20]).starts_with("/a.json.gz: "));
    }
}

#[test]
fn every_dialect_of_csv_gives_the_same_documents() {
    for text in [
        "id,at.city,price,ok,day\n007,\"a,;b\",1.5,true,2024-03-01T00:00:00.000Z\n8,,,false,\n",
        "\u{feff}id;at.city;price;ok;day\r\n\r\n007;\"a,;b\";1,5;TRUE;2024-03-01\r\n;;;;\r\n8;;;False;\r\n",
        "Orders, March\n\nid\tat.city\tprice\tok\tday\n007\ta,;b\t1.5\ttrue\t2024-03-01 00:00:00\n8\t\t\tfalse\t",
        "Orders,,,,\nid, at.city ,price,ok,day\n007,\"a,;b\",1.5,true,2024-03-01\n8,,,false,\n",
        "sep=;\nid;at.city;price;ok;day;\n007;\"a,;b\";1.5;true;2024-03-01;\n8;;;false;;\n",
    ] {
        let expected = r#"{id: "007", at: {city: "a,;b"}, price: 1.5, ok: true, day: ISODate("2024-03-01T00:00:00.000Z")}, {id: 8, ok: false}"#;
        assert_eq!(read("a.csv", text), expected, "{text}");
    }
    assert!(
        read("a.csv", "a;b\n1,234;x\n")
            .contains("line 2, field 'a': the mark in 1,234 may stand for decimals or thousands")
    );
    assert!(read("a.csv", "a;b\n1.200;0,5\n").contains("the mark in 1.200 may stand for decimals or thousands"));
    assert_eq!(read("a.csv", "a;b\n1.200;0.5\n"), "{a: 1.2, b: 0.5}");
    assert_eq!(read("a.csv", "a, b\n1, x\n"), r#"{a: 1, b: "x"}"#);
    assert!(
        read("a.csv", "a,b\n01/03/2024,x\n")
            .contains("line 2, field 'a': 01/03/2024 may have the day or the month first")
    );
    assert_eq!(read("a.csv", "_id,a\n\"1,234.5\",01/03/2024\n"), r#"{_id: "1,234.5", a: "01/03/2024"}"#);
    for day in ["2024/03/15", "15/3/2024", "3/15/2024 12:00 AM", "15.03.2024", "15 Mar 2024", "March 15, 2024"] {
        let expected = r#"{day: ISODate("2024-03-15T00:00:00.000Z"), n: 1234.5}"#;
        assert_eq!(read("a.csv", format!("day,n\n\"{day}\",\"1,234.5\"")), expected);
        assert_eq!(read("a.csv", format!("day;n\n{day};1.234,5")), expected);
    }
    assert!(read("a.csv", "a,a\n1,2\n").contains("two columns are named 'a'"));
}

#[test]
fn long_files_are_cut_between_records() {
    let rows = 30_000;
    let csv: String = (0..rows)
        .map(|row| format!("{row},5\" disk,\"a line\nand \"\"another\"\",{}\"\n", "x".repeat(row % 50)))
        .collect();
    let json: String = (0..rows)
        .map(|row| format!("{{\"n\": {row},\n\"s\": \"}}{{{}\", \"d\":\n{{}}\n}}", "x".repeat(row % 50)))
        .collect();
    for (name, text) in [("a.csv", format!("n,a,b\n{csv}")), ("a.json", json)] {
        let found = read_with(name, text, Need::Fields([("n".into(), Need::Whole)].into()), ReadOptions::default());
        assert!(found == text::join((0..rows).map(|row| format!("{{n: {row}}}"))), "{found:.200}");
    }
}

#[test]
fn a_field_can_be_given_a_type() {
    let types = |types: &[(&str, Kind)]| ReadOptions {
        types: types.iter().map(|(path, kind)| (aggrow_document::Path::parse(path).unwrap(), *kind)).collect(),
        ..ReadOptions::default()
    };
    let found = read_with(
        "a.json",
        "{a: [{id: '65f1a2b3c4d5e6f7a8000001'}, 5, {id: null}]}",
        Need::Whole,
        types(&[("a.id", Kind::ObjectId)]),
    );
    assert_eq!(found, r#"{a: [{id: ObjectId("65f1a2b3c4d5e6f7a8000001")}, 5, {id: null}]}"#);
    let found = read_with(
        "a.csv",
        "zip,total\n1.50,59.90\n",
        Need::Whole,
        types(&[("zip", Kind::String), ("total", Kind::Decimal)]),
    );
    assert_eq!(found, r#"{zip: "1.50", total: Decimal128("59.90")}"#);
}

#[test]
fn partition_folders_add_fields() {
    let root = tempfile::tempdir().unwrap();
    for (folder, text) in
        [("n=10/s=a%2Fb/d=2024-03-01", "{s: 'own'}"), ("n=__HIVE_DEFAULT_PARTITION__/s=07/d=2024-03-02", "{x: 1}")]
    {
        std::fs::create_dir_all(root.path().join(folder)).unwrap();
        std::fs::write(root.path().join(folder).join("part.json"), text).unwrap();
        std::fs::write(root.path().join(folder).join("_SUCCESS"), "not data").unwrap();
    }
    let expected = r#"{s: "own", n: Long("10"), d: ISODate("2024-03-01T00:00:00.000Z")}, {x: 1, n: null, s: "07", d: ISODate("2024-03-02T00:00:00.000Z")}"#;
    for source in [root.path().to_owned(), root.path().join("**/*.json")] {
        assert_eq!(shown(&source, Need::Whole, ReadOptions::default()), expected);
    }
}

#[test]
fn an_archive_must_be_whole() {
    let (end, documents) = (vec![0xff; 4], [bson("{a: 1}"), bson("{a: 2}")].concat());
    let mut checksum = crc64fast::Digest::new();
    checksum.write(&documents);
    let header = |rest: &str| bson(&format!("{{db: 'shop', collection: 'orders', {rest}}}"));
    let last = header(&format!("EOF: true, CRC: Long('{}')", checksum.sum64() as i64));
    let start = [vec![0x6d, 0xe2, 0x99, 0x81], bson("{version: '0.1'}"), header(""), end.clone(), header("EOF: false")]
        .concat();
    let mut archive = [start.clone(), documents, end.clone(), last.clone(), end].concat();
    assert_eq!(read("dump", gzip(&archive)), "{a: 1}, {a: 2}");
    assert!(read("dump", &archive[..archive.len() - last.len() - 4]).contains("cut short"));
    archive[start.len() + 7] = 9;
    assert!(read("dump", &archive).contains("orders fails its checksum"));
}
