//! Joins, facets and samples, at sizes that the corpus does not reach.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::fs;
use std::path::Path;

use aggrow::{Document, Engine, Import, Query, Result, Settings, Value, code};
use common::{collection, engine, run, show};

const ROWS: usize = 6000;

/// A database whose collection `c` has `_id` from zero, `g` of three values and `next`, which leads on by 1000.
fn database() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let document = |id: usize| {
        format!("{{_id: {id}, g: 'g{}', next: {}, text: '{}'}}\n", id % 3, id + 1000, id.to_string().repeat(40))
    };
    fs::write(folder.path().join("c.json"), (0..ROWS).map(document).collect::<String>()).unwrap();
    let import =
        Import { sources: vec![folder.path().join("c.json")], database: folder.path().join("db"), ..Import::default() };
    engine().import(&import).unwrap();
    folder
}

fn query(engine: &Engine, folder: &Path, name: &str, pipeline: &str) -> Result<String> {
    run(engine, &collection(&folder.join("db"), name), pipeline).map(|found| show(&found))
}

fn with_little_memory() -> Engine {
    let (threads, batch_rows) = (2.try_into().unwrap(), 256.try_into().unwrap());
    Engine::new(Settings { memory_limit: Some(1 << 20), threads, batch_rows, ..Settings::default() }).unwrap()
}

#[test]
fn a_side_larger_than_memory_spills() {
    let folder = database();
    let join = "{$lookup: {from: 'c', localField: 'next', foreignField: '_id', as: 'v'}}";
    for pipeline in [
        format!("[{join}]"),
        format!("[{join}, {{$unwind: {{path: '$v', preserveNullAndEmptyArrays: true}}}}]"),
        "[{$graphLookup: {from: 'c', startWith: '$next', connectFromField: 'next', connectToField: '_id', as: 'v'}}]"
            .into(),
    ] {
        let [expected, found] =
            [engine(), with_little_memory()].map(|engine| query(&engine, folder.path(), "c", &pipeline).unwrap());
        assert!(found == expected, "{pipeline}");
    }
}

#[test]
fn large_joins_give_the_sums_that_arithmetic_does() {
    let folder = database();
    let correlated = |test| format!("let: {{id: '$_id', g: '$g'}}, pipeline: [{{$match: {{$expr: {test}}}}}]");
    let by_g = "localField: 'g', foreignField: 'g'";
    for (options, value, total) in [
        (
            correlated("{$eq: [{$multiply: ['$next', NumberLong(99991)]}, {$multiply: ['$$id', NumberLong(99991)]}]}"),
            "{$size: '$v'}",
            ROWS - 1000,
        ),
        (by_g.into(), "{$size: '$v'}", ROWS * ROWS / 3),
        (format!("{by_g}, pipeline: [{{$count: 'n'}}]"), "{$first: '$v.n'}", ROWS * ROWS / 3),
        (
            format!("{by_g}, pipeline: [{{$facet: {{a: [{{$sort: {{_id: -1}}}}, {{$skip: 1998}}]}}}}]"),
            "{$size: {$first: '$v.a'}}",
            2 * ROWS,
        ),
        (
            correlated("{$and: [{$gte: ['$next', '$$id']}, {$lt: ['$next', {$add: ['$$id', 1]}]}]}"),
            "{$size: '$v'}",
            ROWS - 1000,
        ),
        (
            correlated("{$and: [{$eq: ['$g', '$$g']}, {$gt: ['$_id', {$add: ['$$id', 5990]}]}]}"),
            "{$size: '$v'}",
            9 + 6 + 3,
        ),
    ] {
        let pipeline =
            format!("[{{$lookup: {{from: 'c', {options}, as: 'v'}}}}, {{$group: {{_id: 0, n: {{$sum: {value}}}}}}}]");
        assert_eq!(
            query(&engine(), folder.path(), "c", &pipeline).unwrap(),
            format!("{{_id: 0, n: {total}}}"),
            "{options}"
        );
    }
}

#[test]
fn foreign_documents_that_no_local_key_wants_are_dropped_early() {
    let folder = database();
    let query = |name, pipeline: &str| query(&engine(), folder.path(), name, pipeline);
    // Noise makes the collection large enough for 1,100 local documents to be few. Some keys are doubles or arrays.
    let fill = "[{$set: {copy: {$range: [0, 8]}}}, {$unwind: '$copy'}, {$unset: '_id'},
        {$set: {noise: {$map: {input: {$range: [0, 4]}, in: {$rand: {}}}},
            key: {$arrayElemAt: [[{$multiply: ['$next', 99991.0]}, [null, {$multiply: ['$next', 99991]}]], {$mod: ['$copy', 2]}]}}},
        {$out: 'large'}]";
    query("c", fill).unwrap();
    let join = "[{$match: {_id: {$gte: 500, $lt: 1600}}}, {$set: {key: {$multiply: ['$_id', 99991]}}},
        {$lookup: {from: 'large', localField: 'key', foreignField: 'key', as: 'v'}},
        {$group: {_id: null, n: {$sum: {$size: '$v'}}}}]";
    assert_eq!(query("c", join).unwrap(), format!("{{_id: null, n: {}}}", 600 * 8));
    let plan = engine().plan(&Query::parse(collection(&folder.path().join("db"), "c"), join).unwrap()).unwrap();
    assert!(plan.explain().contains("narrowed"));
}

#[test]
fn a_left_join_leaves_the_unmatched_bare() {
    let pipeline = "[{$lookup: {from: 'c', localField: 'next', foreignField: '_id', as: 'v'}},
        {$unwind: {path: '$v', preserveNullAndEmptyArrays: true}},
        {$group: {_id: {$ifNull: ['$v.g', {$type: '$v'}]}, n: {$sum: 1}}}, {$sort: {_id: 1}}]";
    let expected = r#"{_id: "g0", n: 1666}, {_id: "g1", n: 1667}, {_id: "g2", n: 1667}, {_id: "missing", n: 1000}"#;
    assert_eq!(query(&engine(), database().path(), "c", pipeline).unwrap(), expected);
}

#[test]
fn facets_share_one_scan_whenever_each_stops() {
    let (folder, engine) = (database(), with_little_memory());
    let facets = |last| {
        format!(
            "[{{$facet: {{a: [{{$limit: 1}}, {{$project: {{g: 1}}}}], b: [{{$match: {{text: /^59/}}}}, {{$count: 'n'}}], c: [{last}]}}}}]"
        )
    };
    let pipeline = facets("{$skip: 5999}, {$project: {_id: 1}}");
    let expected = r#"{a: [{_id: 0, g: "g0"}], b: [{n: 111}], c: [{_id: 5999}]}"#;
    assert_eq!(query(&engine, folder.path(), "c", &pipeline).unwrap(), expected);
    let plan = engine.plan(&Query::parse(collection(&folder.path().join("db"), "c"), &pipeline).unwrap()).unwrap();
    assert_eq!(plan.explain().matches("Scan:").count(), 1);
    let failure = query(&engine, folder.path(), "c", &facets("{$project: {q: {$divide: [1, '$_id']}}}")).unwrap_err();
    assert_eq!(failure.code(), code::BAD_VALUE);
}

#[test]
fn a_page_is_chosen_by_its_keys_and_then_fetched() {
    let (folder, engine) = (database(), engine());
    let page = "{$skip: 1}, {$limit: 1}, {$unset: 'text'}";
    for (pipeline, keys, expected) in [
        (
            format!("[{{$sort: {{next: -1}}}}, {{$facet: {{all: [{{$count: 'n'}}], page: [{page}]}}}}]"),
            "[next]",
            r#"{all: [{n: 6000}], page: [{_id: 5998, g: "g1", next: 6998}]}"#,
        ),
        (
            format!("[{{$set: {{h: {{$toUpper: '$g'}}}}}}, {{$sort: {{h: -1}}}}, {page}]"),
            "[g, h]",
            r#"{_id: 5, g: "g2", next: 1005, h: "G2"}"#,
        ),
    ] {
        assert_eq!(query(&engine, folder.path(), "c", &pipeline).unwrap(), expected);
        let plan = engine.plan(&Query::parse(collection(&folder.path().join("db"), "c"), &pipeline).unwrap()).unwrap();
        let plan = plan.explain();
        assert!(plan.matches("Scan:").count() == 1 && plan.contains(&format!("files=1, fields={keys}")), "{plan}");
    }
}

#[test]
fn a_sample_is_distinct_and_spread_evenly() {
    let folder = database();
    let pipeline = "[{$sample: {size: 3000}}, {$group: {_id: '$_id'}}, {$group: {_id: {$trunc: {$divide: ['$_id', 1000]}}, n: {$sum: 1}}}]";
    let found = run(&engine(), &collection(&folder.path().join("db"), "c"), pipeline).unwrap();
    let counts: Vec<i64> =
        found.iter().map(|group| Document::new(group).get("n")).filter_map(Value::as_integer).collect();
    assert_eq!((counts.len(), counts.iter().sum::<i64>()), (6, 3000));
    // The standard deviation is about 14, so chance never comes near this.
    assert!(counts.iter().all(|count| count.abs_diff(500) < 120), "{counts:?}");
}

#[test]
fn merge_applies_each_document_in_order_or_none_at_all() {
    let (folder, engine) = (database(), engine());
    let query = |name, pipeline: &str| query(&engine, folder.path(), name, pipeline);
    let tally = "[{$project: {_id: '$g', n: {$literal: 1}, last: '$_id'}},
        {$merge: {into: 't', whenMatched: [{$set: {n: {$add: ['$n', '$$new.n']}, last: '$$new.last'}}]}}]";
    assert_eq!([query("c", tally), query("c", tally)], [Ok(String::new()), Ok(String::new())]);
    let tallied =
        r#"{_id: "g0", n: 4000, last: 5997}, {_id: "g1", n: 4000, last: 5998}, {_id: "g2", n: 4000, last: 5999}"#;
    let merge = |documents, options| {
        query(
            "none",
            &format!(
                "[{{$unionWith: {{pipeline: [{{$documents: {documents}}}]}}}}, {{$merge: {{into: 't', {options}}}}}]"
            ),
        )
    };
    for (documents, options, code) in [
        ("[{_id: 'g0', n: 0}, {_id: 'new'}]", "whenNotMatched: 'fail'", 13113),
        ("[{_id: 'new'}, {_id: 'g1'}]", "whenMatched: 'fail'", code::DUPLICATE_KEY),
        ("[{_id: 'g0', last: 1}]", "on: 'last'", code::DUPLICATE_KEY),
        ("[{_id: 'other', last: 5997}]", "on: 'last'", 66),
        ("[{n: 4000}]", "on: 'n'", 51183),
        ("[{n: [1]}]", "on: 'n'", 51185),
    ] {
        assert_eq!(merge(documents, options).unwrap_err().code(), code, "{options}");
        assert_eq!(query("t", "[]").unwrap(), tallied);
    }
    merge("[{z: 1, _id: 'g0', n: 0, a: 1}]", "whenNotMatched: 'discard'").unwrap();
    merge("[{last: 5998}]", "on: 'last', whenMatched: 'replace'").unwrap();
    merge("[{_id: 'g2'}, {b: 1, _id: 'new'}, {_id: 'new', b: 2}]", "whenMatched: 'keepExisting'").unwrap();
    let expected = r#"{_id: "g0", n: 0, last: 5997, a: 1, z: 1}, {_id: "g1", last: 5998}, {_id: "g2", n: 4000, last: 5999}, {_id: "new", b: 1}"#;
    assert_eq!(query("t", "[]").unwrap(), expected);
}

#[test]
fn collection_stats_count_what_exists() {
    let folder = database();
    let pipeline = "[{$collStats: {count: {}, storageStats: {}}}, {$project: {ns: 1, count: 1, big: {$gt: ['$storageStats.size', 1000]}}}]";
    assert_eq!(query(&engine(), folder.path(), "c", pipeline).unwrap(), r#"{ns: "db.c", count: 6000, big: true}"#);
    assert_eq!(query(&engine(), folder.path(), "none", pipeline).unwrap_err().code(), 26);
}
