//! What `$merge` leaves in its target. The expected documents are those that MongoDB 8.3.7 leaves.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use aggrow::text::{self, Purpose};
use aggrow::{Query, Result};
use common::{collection, engine, run, show};

fn merged(stored: &str, new: &str, options: &str, collation: &str) -> Result<String> {
    let (folder, engine) = (tempfile::tempdir()?, engine());
    let nothing = collection(folder.path(), "absent");
    run(&engine, &nothing, &format!("[{{$documents: [{stored}]}}, {{$out: 't'}}]"))?;
    let pipeline = format!("[{{$documents: {{$literal: [{new}]}}}}, {{$merge: {{into: 't', {options}}}}}]");
    let query = Query { collation: text::parse(collation, Purpose::Query)?, ..Query::parse(nothing, &pipeline)? };
    engine.plan(&query)?.run(|_| Ok(()))?.collect::<Result<()>>()?;
    run(&engine, &collection(folder.path(), "t"), "[]").map(|found| show(&found))
}

#[test]
fn fields_are_set_as_an_update_sets_them() {
    let found = merged("{_id: 0, b: {x: 1}}", "{_id: 0, 'b.y': 1, B: 1, '10': 1, '9': 1}", "", "{}");
    assert_eq!(found.unwrap(), "{_id: 0, b: {x: 1, y: 1}, 9: 1, 10: 1, B: 1}");
}

#[test]
fn documents_match_under_the_collation() {
    let found = merged("{_id: 0, k: 'a'}", "{k: 'A', z: 1}", "on: 'k'", "{locale: 'en', strength: 1}");
    assert_eq!(found.unwrap(), r#"{_id: 0, k: "A", z: 1}"#);
}

#[test]
fn a_faulty_update_fails_once_a_document_arrives() {
    for (options, code) in
        [("whenMatched: [{$match: {}}]", 72), ("let: {v: '$v'}, whenMatched: [{$set: {a: '$$v'}}]", 17276)]
    {
        assert_eq!(merged("{_id: 0}", "", options, "{}").unwrap(), "{_id: 0}");
        assert_eq!(merged("{_id: 0}", "{_id: 1}", options, "{}").unwrap_err().code(), code);
    }
}
