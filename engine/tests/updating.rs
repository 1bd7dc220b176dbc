//! What a comparison with mongod cannot show of updates: our own choices, imported documents, and large inputs.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use aggrow::text::{self, Purpose};
use aggrow::{Collection, Document, Import, OwnedValue, Result, Selection, Update, Value, Written, code};
use common::{engine, run, show};
use tempfile::TempDir;

fn bson(source: &str) -> OwnedValue {
    text::parse(source, Purpose::Query).unwrap()
}

fn document(value: &OwnedValue) -> Document<'_> {
    let Value::Document(document) = value.get() else { panic!("{value} is no document") };
    document
}

/// A collection imported from these lines, or none.
fn collection(lines: &str) -> (TempDir, Collection) {
    let (folder, engine) = (tempfile::tempdir().unwrap(), engine());
    let (source, database) = (folder.path().join("c.json"), folder.path().join("db"));
    if !lines.is_empty() {
        std::fs::write(&source, lines).unwrap();
        engine.import(&Import { sources: vec![source], database: database.clone(), ..Import::default() }).unwrap();
    }
    (folder, engine.database(database).unwrap().collection("c").unwrap())
}

fn update_many(collection: &Collection, filter: &str, change: &str) -> Result<Written> {
    collection.update(Update::new(Selection::many(document(&bson(filter))), bson(change).get()))
}

fn upsert(collection: &Collection, filter: &str, change: &str) -> Result<Written> {
    collection.update(Update::new(Selection::one(document(&bson(filter))), bson(change).get()).or_insert())
}

fn read(collection: &Collection, pipeline: &str) -> String {
    show(&run(collection.engine(), &collection.source(), pipeline).unwrap())
}

#[test]
fn an_upsert_takes_its_filters_fields_in_the_order_of_their_names() {
    let (_folder, c) = collection("");
    upsert(&c, "{site: 'a', 'day.10': 1, _id: 7, $and: [{'day.9': {$eq: 2}}], n: {$gt: 0}}", "{$inc: {b: 1}}").unwrap();
    assert_eq!(read(&c, "[]"), r#"{_id: 7, day: {9: 2, 10: 1}, site: "a", b: 1}"#);
}

#[test]
fn a_write_that_stores_nothing_creates_no_collection() {
    let (_folder, c) = collection("");
    assert_eq!(update_many(&c, "{}", "{$set: {a: 1}}").unwrap().matched, 0);
    assert_eq!(c.delete(Selection::many(Document::EMPTY)).unwrap(), 0);
    assert_eq!(upsert(&c, "{_id: [1]}", "{$set: {a: 1}}").unwrap_err().code(), 53);
    assert!(c.describe().unwrap().is_none());
}

#[test]
fn imported_documents_may_lack_or_share_an_id() {
    let (_folder, c) = collection("{\"a\": 1}\n{\"a\": 2, \"_id\": 5}\n{\"a\": 3, \"_id\": 5}\n{\"a\": 4}");
    assert_eq!(update_many(&c, "{_id: 5}", "{$inc: {a: 10}}").unwrap().modified, 2);
    assert_eq!(update_many(&c, "{_id: null, a: 1}", "{$set: {b: 1}}").unwrap().modified, 1);
    assert_eq!(upsert(&c, "{a: 4}", "{c: 1}").unwrap().modified, 1);
    // It would be beyond the reach of the check for duplicates.
    assert_eq!(update_many(&c, "{b: 1}", "{$set: {_id: 5}}").unwrap_err().code(), 66);
    assert_eq!(upsert(&c, "{b: 1}", "{_id: 5}").unwrap_err().code(), 66);
    assert_eq!(c.delete(Selection::one(document(&bson("{_id: 5}")))).unwrap(), 1);
    let expected = "{a: 1, b: 1}, {a: 13, _id: 5}, {c: 1}";
    assert_eq!(read(&c, "[]"), expected);
    c.flush().unwrap();
    assert_eq!(read(&c, "[]"), expected);
}

#[test]
fn other_peoples_files_are_never_changed() {
    let (folder, c) = collection("");
    std::fs::write(folder.path().join("own.json"), "{\"_id\": 1}").unwrap();
    let own = c.engine().database(folder.path()).unwrap().collection("own").unwrap();
    assert_eq!(update_many(&own, "{}", "{$set: {a: 1}}").unwrap_err().code(), code::ILLEGAL_OPERATION);
    assert_eq!(own.delete(Selection::many(Document::EMPTY)).unwrap_err().code(), code::ILLEGAL_OPERATION);
    assert_eq!(read(&own, "[]"), "{_id: 1}");
}

#[test]
fn a_sort_finds_the_first_of_many_matches() {
    let lines: String = (0..3000).map(|id| format!("{{\"_id\": {id}, \"rank\": {}}}\n", (id + 700) % 1200)).collect();
    let ((_folder, c), sort) = (collection(&lines), bson("{rank: 1}"));
    for _ in 0..2 {
        assert_eq!(c.delete(Selection { sort: document(&sort), ..Selection::one(Document::EMPTY) }).unwrap(), 1);
    }
    assert_eq!(read(&c, "[{$match: {rank: 0}}]"), "{_id: 2900, rank: 0}");
}

#[test]
fn operators_that_are_left_out_are_named_and_change_nothing() {
    let (_folder, c) = collection("{\"_id\": 1, \"a\": [1]}");
    for (change, name) in [
        ("{$pop: {a: 1}}", "$pop"),
        ("{$set: {b: 1}, $rename: {a: 'c'}}", "$rename"),
        ("{$inc: {'a.$[]': 1}}", "a.$[]"),
    ] {
        let error = update_many(&c, "{}", change).unwrap_err();
        assert!(error.code() == code::NOT_SUPPORTED && error.message().contains(name), "{error}");
    }
    assert_eq!(read(&c, "[]"), "{_id: 1, a: [1]}");
}

#[test]
fn a_document_cannot_outgrow_the_limit() {
    let (_folder, c) = collection("{\"_id\": 1, \"a\": [], \"b\": [], \"c\": []}");
    let large = format!("'{}'", "x".repeat(9 << 20));
    update_many(&c, "{}", &format!("{{$set: {{text: {large}}}}}")).unwrap();
    for change in [&format!("{{$push: {{a: {large}}}}}"), "[{$set: {copy: '$text'}}]", "{$set: {'a.1000000': 1}}"] {
        assert_eq!(update_many(&c, "{}", change).unwrap_err().code(), code::DOCUMENT_TOO_LARGE);
    }
    assert_eq!(read(&c, "[{$unset: 'text'}]"), "{_id: 1, a: [], b: [], c: []}");
}
