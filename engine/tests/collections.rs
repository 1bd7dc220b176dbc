//! Creating, dropping and renaming collections; views, partitions and indexes.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::fs;

use aggrow::text::{self, Purpose};
use aggrow::{Collection, Database, Engine, Existing, Import, Properties, Query, Result, Settings, Value, code};
use common::{engine, run, show};
use tempfile::TempDir;

fn database() -> (TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    let database = engine().database(folder.path().join("db")).unwrap();
    (folder, database)
}

/// The codes of the refusals.
fn insert(collection: &Collection, documents: &str) -> Result<Vec<i32>> {
    let documents = text::parse(documents, Purpose::Query)?;
    let Value::Array(documents) = documents.get() else { unreachable!() };
    let documents = documents.values().map(|value| if let Value::Document(one) = value { one } else { unreachable!() });
    Ok(collection.insert(&documents.collect::<Vec<_>>(), false)?.iter().map(|(_, error)| error.code()).collect())
}

fn create(database: &Database, name: &str, property: &str, value: &str) -> Result<Collection> {
    let (collection, mut properties) = (database.collection(name)?, Properties::default());
    properties.set(property, text::parse(value, Purpose::Query)?.get());
    collection.create(properties).map(|()| collection)
}

fn query(collection: &Collection, pipeline: &str) -> String {
    show(&run(collection.engine(), &collection.source(), pipeline).unwrap())
}

fn analysis(collection: &Collection, pipeline: &str) -> String {
    collection.engine().plan(&Query::parse(collection.source(), pipeline).unwrap()).unwrap().analyze().unwrap()
}

#[test]
fn an_id_is_checked_made_and_put_first() {
    let (_folder, database) = database();
    let c = database.collection("c").unwrap();
    let documents = "[{a: 1, _id: 1}, {_id: 1.0}, {_id: [1]}, {_id: {a: {$b: 1}}}, {_id: null}, {_id: null}, {a: 2}]";
    assert_eq!(insert(&c, documents).unwrap(), [11000, 53, 52, 11000]);
    let kinds = "[{$replaceWith: {$first: {$objectToArray: '$$ROOT'}}}, {$set: {v: {$type: '$v'}}}]";
    assert_eq!(query(&c, kinds), r#"{k: "_id", v: "int"}, {k: "_id", v: "null"}, {k: "_id", v: "objectId"}"#);
    c.flush().unwrap();
    assert_eq!(insert(&c, "[{_id: NumberDecimal('1.00')}, {_id: null}, {_id: 2}]").unwrap(), [11000, 11000]);
}

#[test]
fn imports_and_stages_see_the_write_log() {
    let (folder, database) = database();
    let c = database.collection("c").unwrap();
    let append = |text| {
        fs::write(folder.path().join("c.json"), text).unwrap();
        let (sources, database) = (vec![folder.path().join("c.json")], database.path().into());
        engine().import(&Import { sources, database, existing: Existing::Append, ..Import::default() })
    };
    insert(&c, "[{_id: 1}]").unwrap();
    assert_eq!(append("{_id: 1}").unwrap_err().code(), code::DUPLICATE_KEY);
    append("{_id: 2} {_id: [3, 4]} {_id: 2, again: true}").unwrap();
    insert(&c, "[{_id: 5}]").unwrap();
    assert_eq!([2, 4, 6].map(|id| c.find_by_id(Value::Int(id)).unwrap().len()), [2, 1, 0]);
    query(&c, "[{$match: {_id: 5}}, {$set: {merged: true}}, {$merge: 'c'}]");
    insert(&c, "[{_id: 6}]").unwrap();
    query(&c, "[{$match: {_id: {$gte: 5}}}, {$out: 'c'}]");
    assert_eq!(insert(&c, "[{_id: 1}, {_id: 6}]").unwrap(), [11000]);
    assert_eq!(query(&c, "[]"), "{_id: 5, merged: true}, {_id: 6}, {_id: 1}");
}

#[test]
fn a_query_outlives_a_rename_and_a_drop() {
    let (_folder, database) = database();
    let [a, b] = ["a", "a.parquet"].map(|name| database.collection(name).unwrap());
    insert(&a, "[{_id: 1}]").and_then(|_| a.flush()).and_then(|()| insert(&a, "[{_id: 2}]")).unwrap();
    insert(&b, "[{_id: 3}]").unwrap();
    let plan = a.engine().plan(&Query::parse(a.source(), "[]").unwrap()).unwrap();
    assert_eq!(a.rename(&b, false).unwrap_err().code(), code::NAMESPACE_EXISTS);
    a.rename(&b, true).unwrap();
    assert_eq!(
        (database.collections().unwrap(), query(&b, "[]")),
        (vec![b.name().into()], "{_id: 1}, {_id: 2}".into())
    );
    assert_eq!([b.remove().unwrap(), b.remove().unwrap()], [true, false]);
    assert_eq!(plan.run(|batch| Ok(batch.iter().len())).unwrap().sum::<Result<usize>>().unwrap(), 2);

    drop(plan);
    insert(&a, "[{_id: 1}]").unwrap();
    assert_eq!(query(&a, "[]"), "{_id: 1}");
    database.remove().unwrap();
    assert!(!database.path().exists());
}

#[test]
fn other_peoples_files_are_never_changed() {
    let (_folder, database) = database();
    let [ours, theirs] = ["ours", "theirs"].map(|name| database.collection(name).unwrap());
    insert(&ours, "[{_id: 1}]").unwrap();
    fs::write(database.path().join("theirs.json"), "{_id: 1}").unwrap();
    let outcomes = [
        insert(&theirs, "[{}]").map(drop),
        theirs.remove().map(drop),
        ours.rename(&theirs, true),
        theirs.rename(&ours, true),
        database.remove(),
    ];
    assert_eq!(outcomes.map(|outcome| outcome.unwrap_err().code()), [code::ILLEGAL_OPERATION; 5]);
    assert_eq!([&ours, &theirs].map(|collection| collection.find_by_id(Value::Int(1)).unwrap().len()), [1, 1]);
}

#[test]
fn no_link_leads_out_of_the_boundary() {
    let (folder, outside) = database();
    insert(&outside.collection("secret").unwrap(), "[{_id: 1}]").unwrap();
    let served = folder.path().canonicalize().unwrap().join("served");
    fs::create_dir_all(served.join("db")).unwrap();
    std::os::unix::fs::symlink(outside.path(), served.join("linked")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("secret"), served.join("db/secret")).unwrap();
    let engine = Engine::new(Settings { boundary: Some(served.clone()), ..Settings::default() }).unwrap();
    for name in ["db", "linked"] {
        let secret = engine.database(served.join(name)).unwrap().collection("secret").unwrap();
        assert!(run(&engine, &secret.source(), "[]").unwrap_or_default().is_empty());
        assert_eq!(insert(&secret, "[{}]").unwrap_err().code(), 13);
    }
}

#[test]
fn a_view_stands_for_its_pipeline() {
    let (_folder, database) = database();
    let c = database.collection("c").unwrap();
    insert(&c, "[{_id: 1, n: 2}, {_id: 2, n: 4}]").unwrap();
    let view = |name, options| create(&database, name, "options", options);
    view("halved", "{viewOn: 'c', pipeline: [{$set: {n: {$toInt: {$divide: ['$n', 2]}}}}]}").unwrap();
    let last = view("last", "{viewOn: 'halved', pipeline: [{$skip: 1}]}").unwrap();
    assert_eq!(query(&last, "[]"), "{_id: 2, n: 2}");
    let join = "[{$lookup: {from: 'halved', localField: 'n', foreignField: 'n', as: 'n'}}, {$set: {n: '$n._id'}}]";
    assert_eq!(query(&c, join), "{_id: 1, n: [2]}, {_id: 2, n: []}");
    assert_eq!(insert(&last, "[{}]").unwrap_err().code(), 166);
    view("x", "{viewOn: 'y'}").unwrap();
    assert_eq!(view("y", "{viewOn: 'c', pipeline: [{$unionWith: 'x'}]}").err().unwrap().code(), 5);
}

#[test]
fn partitions_are_pruned_and_dropped_whole() {
    let (_folder, database) = database();
    let c = create(&database, "c", "options", "{partitionBy: 'at:Month'}").unwrap();
    let documents = "[{_id: 1, at: ISODate('2011-03-01')}, {_id: 2, at: ISODate('2011-02-28T23:59:59.999Z')}, {_id: 3},
        {_id: 4, at: ISODate('2011-01-05')}, {_id: 5, at: ISODate('2011-01-06')}]";
    insert(&c, documents).and_then(|_| c.flush()).unwrap();
    assert!(analysis(&c, "[{$match: {at: {$gte: ISODate('2011-03-01')}}}]").contains("row_groups_read=1,"));

    let moved = text::parse("{_id: 5, at: ISODate('2012-01-01')}", Purpose::Query).unwrap();
    let Value::Document(moved) = moved.get() else { unreachable!() };
    c.edit(|editor| editor.find_id(Value::Int(5)).and_then(|found| editor.replace(&found.unwrap()[0], moved))).unwrap();
    let mid_march = 1_300_000_000_000;
    assert_eq!(c.drop_partitions(mid_march).unwrap(), 2);
    assert_eq!(query(&c, "[{$project: {_id: 1}}]"), "{_id: 3}, {_id: 1}, {_id: 5}");

    let day = text::parse("{partitionBy: 'at:Month', expireAfterSeconds: 86400}", Purpose::Query).unwrap();
    c.revise(|properties| Ok(day.get()).map(|options| properties.set("options", options))).unwrap();
    insert(&c, "[{_id: 6, at: ISODate('2999-01-01')}]").and_then(|_| database.expire()).unwrap();
    assert_eq!(query(&c, "[{$project: {_id: 1}}]"), "{_id: 3}, {_id: 6}");
    assert_eq!(create(&database, "d", "options", "{partitionBy: 'at'}").err().unwrap().code(), code::BAD_VALUE);
}

#[test]
fn an_index_gives_new_files_bloom_filters() {
    let (_folder, database) = database();
    let c = create(&database, "c", "indexes", "[{name: 'by_code', key: {'item.code': 1}}]").unwrap();
    let documents = (0..5000).map(|n| format!("{{item: {{code: {}}}}}", 2 * n));
    insert(&c, &format!("[{}]", text::join(documents))).and_then(|_| c.flush()).unwrap();
    assert!(analysis(&c, "[{$match: {'item.code': 4001}}]").contains("row_groups_read=0,"));
    assert_eq!(query(&c, "[{$match: {'item.code': 4002}}, {$count: 'n'}]"), "{n: 1}");
}

#[test]
fn a_changed_file_is_read_anew() {
    let (_folder, database) = database();
    let [c, export] = ["c", "export"].map(|name| database.collection(name).unwrap());
    for n in 0..2 {
        c.remove().and_then(|_| insert(&c, &format!("[{{_id: {n}}}]"))).and_then(|_| c.flush()).unwrap();
        let mut files = fs::read_dir(database.path().join("c")).unwrap().map(|entry| entry.unwrap().path());
        let path = database.path().join("export.parquet");
        fs::copy(files.find(|path| path.is_file()).unwrap(), &path).unwrap();
        let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(n);
        fs::File::open(path).unwrap().set_modified(long_ago).unwrap();
        assert_eq!(query(&export, &format!("[{{$match: {{_id: {n}}}}}]")), format!("{{_id: {n}}}"));
    }
}
