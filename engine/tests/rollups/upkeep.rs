//! What becomes of the states as a collection changes.

use aggrow::{Object, Settings, Value, object};

use crate::{check_uses, declare, insert, notes, open, results, with_small_files};

const BY_KEY: &str = "[{$group: {_id: '$k', total: {$sum: '$v'}, first: {$first: '$_id'}, last: {$last: '$_id'}}}]";

fn insert_objects(collection: &aggrow::Collection, objects: impl Iterator<Item = Object>) {
    let objects: Vec<_> = objects.collect();
    assert_eq!(collection.insert(&objects.iter().map(Object::document).collect::<Vec<_>>(), true).unwrap(), []);
}

#[test]
fn every_commit_covers_its_files_with_few_sections() {
    let folder = tempfile::tempdir().unwrap();
    let facts = open(folder.path(), with_small_files());
    declare(&facts, "by_key", BY_KEY);
    let padding = " ".repeat(20_000);
    for batch in 0..40 {
        insert_objects(
            &facts,
            (0..8).map(|row| object! {"_id": 8 * batch + row, "k": row % 2, "v": batch, "padding": &padding}),
        );
        facts.flush().unwrap();
        assert!(notes(&facts, BY_KEY).contains(" 0 other documents"));
    }
    check_uses(&facts, "by_key", BY_KEY);
    assert!(facts.rollups().unwrap()[0].states <= 2 * 7);

    facts.drop_rollup("by_key").unwrap();
    assert_eq!(notes(&facts, BY_KEY), "");
    assert_eq!(facts.drop_rollup("by_key").unwrap_err().code(), 27);
}

#[test]
fn the_write_buffer_counts_at_once_however_it_changes() {
    let folder = tempfile::tempdir().unwrap();
    let facts = open(folder.path(), Settings::default());
    declare(&facts, "by_key", BY_KEY);
    let filtered = "[{$match: {k: {$in: [3, 50]}}}, {$group: {_id: null, total: {$sum: '$v'}, last: {$last: '$_id'}}}]";
    for (batch, rows) in [(0, 9000), (1, 60_000), (2, 3000)] {
        insert_objects(&facts, (0..rows).map(|row| object! {"_id": 100_000 * batch + row, "k": row % 97, "v": row}));
        check_uses(&facts, "by_key", filtered);
        facts
            .edit(|editor| {
                editor.find_id(Value::Int(3 + 97 * batch))?.unwrap().iter().try_for_each(|found| editor.delete(found))
            })
            .unwrap();
        check_uses(&facts, "by_key", filtered);
    }
    check_uses(&facts, "by_key", BY_KEY);
}

#[test]
fn a_document_that_a_rollup_fails_on_is_still_stored_and_counted() {
    let folder = tempfile::tempdir().unwrap();
    let facts = open(folder.path(), Settings::default());
    let by_year = "[{$group: {_id: {k: '$k', year: {$year: '$t'}}, n: {$sum: 1}}}]";
    declare(&facts, "by_year", by_year);
    insert(&facts, ["{k: 1, t: ISODate('2020-01-01')}", "{k: 2, t: 'yesterday'}"]);
    facts.flush().unwrap();
    assert_eq!(facts.rollups().unwrap()[0].failure.as_ref().unwrap().code(), 16006);
    check_uses(&facts, "by_year", "[{$sortByCount: '$k'}]");
    check_uses(&facts, "by_year", by_year);
    assert_eq!(results(&facts, crate::parse(by_year), true).unwrap_err().code(), 16006);
}

#[test]
fn a_set_may_outgrow_a_document() {
    let folder = tempfile::tempdir().unwrap();
    let facts = open(folder.path(), Settings::default());
    insert_objects(
        &facts,
        (0..2200).map(|row| object! {"_id": row, "k": row / 2100, "visitor": format!("{:10000}", row % 2000)}),
    );
    let group = "{$group: {_id: '$k', all: {$addToSet: '$visitor'}, n: {$sum: 1}, last: {$last: '$_id'}}}";
    declare(&facts, "uniques", &format!("[{group}]"));
    assert!(facts.rollups().unwrap()[0].states > 2);
    check_uses(&facts, "uniques", &format!("[{group}, {{$set: {{all: {{$size: '$all'}}}}}}]"));
}

#[test]
fn files_of_other_programs_get_the_import_command() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("facts.jsonl"), "{}").unwrap();
    let error = open(folder.path(), Settings::default()).create_rollup("n", crate::parse(BY_KEY).get()).unwrap_err();
    assert!(error.message().contains("aggrow import") && error.message().contains("facts.jsonl"), "{error}");
}

#[test]
fn damaged_states_fail_a_query_but_no_write() {
    let folder = tempfile::tempdir().unwrap();
    let facts = open(folder.path(), with_small_files());
    let add = |id: i32| {
        insert_objects(&facts, std::iter::once(object! {"_id": id, "k": 1, "padding": " ".repeat(200_000)}));
        facts.flush().unwrap();
    };
    let files = || std::fs::read_dir(folder.path().join("facts")).unwrap().map(|entry| entry.unwrap().path());
    add(0);
    let data: Vec<_> = files().collect();
    declare(&facts, "by_key", BY_KEY);
    files().filter(|file| !data.contains(file)).for_each(|file| std::fs::write(file, "damaged").unwrap());
    assert!(results(&facts, crate::parse(BY_KEY), true).is_err());
    (1..4).for_each(add);
    check_uses(&facts, "by_key", BY_KEY);
}
