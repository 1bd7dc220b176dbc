//! `$limit` and `$sample` of a stored collection, which read only the rows that they give.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::path::Path;

use aggrow::Source;
use common::{collection, engine, run, show};

const ROWS: usize = 40_000;

fn stored(folder: &Path) -> Source {
    let documents = format!("{{$map: {{input: {{$range: [0, {ROWS}]}}, in: {{_id: '$$this'}}}}}}");
    run(&engine(), &collection(folder, "absent"), &format!("[{{$documents: {documents}}}, {{$out: 'c'}}]")).unwrap();
    collection(folder, "c")
}

#[test]
fn a_limit_gives_the_first_rows() {
    let folder = tempfile::tempdir().unwrap();
    let (engine, source) = (engine(), stored(folder.path()));
    for (skip, limit) in [(0, 1), (3, 2), (64, 64), (8000, 192), (8000, 193), (ROWS - 1, 5)] {
        let found = run(&engine, &source, &format!("[{{$skip: {skip}}}, {{$limit: {limit}}}]")).unwrap();
        let expected = (skip..ROWS).take(limit).map(|id| format!("{{_id: {id}}}"));
        assert_eq!(show(&found), aggrow::text::join(expected));
    }
}

#[test]
fn a_sample_is_distinct_and_even_over_the_rows_that_pass() {
    let folder = tempfile::tempdir().unwrap();
    let (engine, source) = (engine(), stored(folder.path()));
    // Each quarter expects 500 with a deviation of 19, so chance never takes one 150 away.
    let pipeline = "[{$match: {_id: {$mod: [2, 1]}}}, {$sample: {size: 2000}}, {$group: {_id: '$_id'}},
        {$group: {_id: [{$mod: ['$_id', 2]}, {$floor: {$divide: ['$_id', 10000]}}], n: {$sum: 1}}},
        {$group: {_id: {$lt: [{$abs: {$subtract: ['$n', 500]}}, 150]}, quarters: {$sum: 1}, n: {$sum: '$n'}}}]";
    assert_eq!(show(&run(&engine, &source, pipeline).unwrap()), "{_id: true, quarters: 4, n: 2000}");
    let few = "[{$match: {_id: {$lt: 3}}}, {$sample: {size: 9}}, {$sort: {_id: 1}}]";
    assert_eq!(show(&run(&engine, &source, few).unwrap()), "{_id: 0}, {_id: 1}, {_id: 2}");
}
