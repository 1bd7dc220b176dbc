//! Import and `$out`.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::fs;
use std::path::Path;

use aggrow::{Existing, Import, Query, Result, code};
use common::{collection, engine, run, show};

fn import(folder: &Path, text: &str, existing: Existing) -> Result<u64> {
    fs::write(folder.join("c.json"), text).unwrap();
    let import =
        Import { sources: vec![folder.join("c.json")], database: folder.join("db"), existing, ..Import::default() };
    Ok(engine().import(&import)?[0].documents)
}

fn query(folder: &Path, name: &str, pipeline: &str) -> Result<String> {
    run(&engine(), &collection(&folder.join("db"), name), pipeline).map(|found| show(&found))
}

fn data_files(folder: &Path) -> usize {
    fs::read_dir(folder.join("db/c")).unwrap().count() - 1
}

#[test]
fn importing_twice_never_doubles_the_data() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert_eq!(import(folder, "{_id: 1} {_id: 5}", Existing::Refuse), Ok(2));
    assert_eq!(import(folder, "{_id: 7}", Existing::Refuse).unwrap_err().code(), code::NAMESPACE_EXISTS);
    assert_eq!(import(folder, "{_id: 2} {_id: 5.0}", Existing::Append).unwrap_err().code(), code::DUPLICATE_KEY);
    assert_eq!(import(folder, "{_id: 3} {_id: ", Existing::Replace).unwrap_err().code(), code::FAILED_TO_PARSE);
    assert_eq!(import(folder, "{_id: 2} {a: 1}", Existing::Append), Ok(2));
    assert_eq!(query(folder, "c", "[]").unwrap(), "{_id: 1}, {_id: 5}, {_id: 2}, {a: 1}");
    assert_eq!(import(folder, "{_id: 1}", Existing::Replace), Ok(1));
    assert_eq!((query(folder, "c", "[]").unwrap().as_str(), data_files(folder)), ("{_id: 1}", 1));
}

#[test]
fn small_files_are_merged_under_a_reader_that_keeps_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, append) =
        (folder.path(), |id| import(folder.path(), &format!("{{_id: {id}}}"), Existing::Append).unwrap());
    (0..3).for_each(|id| _ = append(id));
    let reader = engine().plan(&Query::parse(collection(&folder.join("db"), "c"), "[]").unwrap()).unwrap();
    (3..40).for_each(|id| _ = append(id));
    assert_eq!(reader.run(|batch| Ok(batch.iter().len())).unwrap().sum::<Result<usize>>(), Ok(3));
    drop(reader);
    append(40);
    assert_eq!(query(folder, "c", "[]").unwrap(), aggrow::text::join((0..=40).map(|id| format!("{{_id: {id}}}"))));
    assert!(data_files(folder) < 8);
}

#[test]
fn a_manifest_rules_files_out_unopened() {
    let folder = tempfile::tempdir().unwrap();
    ["{_id: 1}", "{_id: 2}"].into_iter().for_each(|text| _ = import(folder.path(), text, Existing::Append).unwrap());
    let query = Query::parse(collection(&folder.path().join("db"), "c"), "[{$match: {_id: 2}}]").unwrap();
    assert!(engine().plan(&query).unwrap().analyze().unwrap().contains("files_skipped=1, row_groups_read=1"));
}

#[test]
fn out_saves_all_of_its_input_if_the_whole_pipeline_succeeds() {
    let folder = tempfile::tempdir().unwrap();
    let query = |name, pipeline| query(folder.path(), name, pipeline);
    import(folder.path(), "{a: 1, _id: 1} {a: 0, _id: 2} {a: 1, _id: 3}", Existing::Refuse).unwrap();
    assert_eq!(query("c", "[{$out: 'd'}, {$match: {a: 1}}, {$limit: 1}]").unwrap(), "{a: 1, _id: 1}");
    let saved = "{_id: 1, a: 1}, {_id: 2, a: 0}, {_id: 3, a: 1}";
    assert_eq!(query("d", "[]").unwrap(), saved);

    assert_eq!(
        query("c", "[{$skip: 1}, {$out: 'd'}, {$set: {b: {$divide: [1, '$a']}}}]").unwrap_err().code(),
        code::BAD_VALUE
    );
    assert_eq!(query("c", "[{$set: {_id: '$a'}}, {$out: 'd'}]").unwrap_err().code(), code::DUPLICATE_KEY);
    assert_eq!(query("d", "[]").unwrap(), saved);

    assert_eq!(query("d", "[{$match: {a: 0}}, {$unset: '_id'}, {$out: 'd'}]").unwrap(), "");
    assert_eq!(query("d", "[{$set: {_id: {$type: '$_id'}}}]").unwrap(), r#"{_id: "objectId", a: 0}"#);
}

#[test]
fn files_that_we_did_not_write_are_read_only() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("db/c")).unwrap();
    ["db/c/part.json", "db/d.json"].into_iter().for_each(|name| fs::write(folder.path().join(name), "{a: 1}").unwrap());
    assert_eq!(import(folder.path(), "{a: 2}", Existing::Replace).unwrap_err().code(), code::ILLEGAL_OPERATION);
    assert_eq!(query(folder.path(), "c", "[{$out: 'd'}]").unwrap_err().code(), code::ILLEGAL_OPERATION);
    assert_eq!(query(folder.path(), "c", "[{$out: '../d'}]").unwrap_err().code(), code::INVALID_NAMESPACE);
    assert_eq!(query(folder.path(), "c", "[{$unionWith: 'd'}]").unwrap(), "{a: 1}, {a: 1}");
}

#[test]
fn a_dump_brings_all_of_its_collections_or_none() {
    let folder = tempfile::tempdir().unwrap();
    let one = b"\x0c\0\0\0\x10a\0\x01\0\0\0\0";
    for (name, bytes) in
        [("admin/system.version", &one[..]), ("shop/a", one), ("shop/empty", b""), ("shop/z", &one[..9])]
    {
        let path = folder.path().join("dump").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path.with_added_extension("bson"), bytes)
            .and_then(|()| fs::write(path.with_added_extension("metadata.json"), "{}"))
            .unwrap();
    }
    let import =
        Import { sources: vec![folder.path().join("dump")], database: folder.path().join("db"), ..Import::default() };
    assert!(engine().import(&import).unwrap_err().to_string().contains("z.bson, offset 0"));
    assert_eq!(fs::read_dir(folder.path().join("db")).unwrap().count(), 0);
    fs::write(folder.path().join("dump/shop/z.bson"), one).unwrap();
    let imported: Vec<_> =
        engine().import(&import).unwrap().into_iter().map(|one| format!("{} {}", one.name, one.documents)).collect();
    assert_eq!(imported, ["a 1", "empty 0", "z 1"]);
}

#[test]
fn dates_go_unread_where_statistics_give_the_parts_in_use() {
    let folder = tempfile::tempdir().unwrap();
    import(folder.path(), "{at: ISODate('2024-03-01T05:00Z')} {at: ISODate('2024-03-31T06:00Z')}", Existing::Refuse)
        .unwrap();
    for (group, expected, is_read) in [
        ("_id: {$month: '$at'}, year: {$max: {$year: '$at'}}", "{_id: 3, year: 2024}", false),
        ("_id: {$month: '$at'}, day: {$max: {$dayOfMonth: '$at'}}", "{_id: 3, day: 31}", true),
        ("_id: {$year: '$at'}, last: {$max: '$at'}", r#"{_id: 2024, last: ISODate("2024-03-31T06:00:00.000Z")}"#, true),
        ("_id: 0, month: {$max: {$month: {date: '$at', timezone: '+23'}}}", "{_id: 0, month: 4}", true),
    ] {
        let pipeline = format!("[{{$group: {{{group}}}}}]");
        assert_eq!(
            run(&engine(), &collection(&folder.path().join("db"), "c"), &pipeline).map(|found| show(&found)).unwrap(),
            expected
        );
        let plan =
            engine().plan(&Query::parse(collection(&folder.path().join("db"), "c"), &pipeline).unwrap()).unwrap();
        assert_eq!(plan.analyze().unwrap().contains("leaves_read=[at]"), is_read, "{pipeline}");
    }
}
