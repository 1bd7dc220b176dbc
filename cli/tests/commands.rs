//! The command as a user meets it.

mod common;

use std::io::{Read, Write};
use std::process::Stdio;

use common::{Scratch, succeeded};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/orders.parquet");

fn failure(scratch: &Scratch, arguments: &[&str]) -> (i32, String) {
    let output = scratch.command(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let readme = include_str!("../../README.md");
    let pipeline = readme.split_once("samples/orders.parquet '").unwrap().1.split_once("]'").unwrap().0;
    let table = Scratch::new().run(&["query", SAMPLE, &format!("{pipeline}]"), "--format", "table"]);
    assert!(table.lines().count() > 4 && readme.contains(&table), "{table}");
}

#[test]
fn the_first_frameworks_group_key_still_runs() {
    let scratch = Scratch::new();
    scratch.write("a.json", "{author: 'ann', tags: ['x']} {author: 'ann', tags: ['x']}");
    scratch.write("p.js", r#"[{$project: {author: 1, tags: 1}}, {$unwind: "$tags"}, {$group: {_id: {tags: 1}, authors: {$addToSet: "$author"}}}]"#);
    assert_eq!(scratch.run(&["query", "a.json", "@p.js"]), "{\"_id\":{\"tags\":\"x\"},\"authors\":[\"ann\"]}\n");
}

#[test]
fn a_failure_names_its_cause() {
    let scratch = Scratch::new();
    let misspelt = "error[168]: stage 2 ($set), field 'a': unknown expression $mulitply; did you mean $multiply?\n";
    assert_eq!(
        failure(&scratch, &["query", SAMPLE, "[{$limit: 1}, {$set: {a: {$mulitply: [1]}}}]"]),
        (1, misspelt.into())
    );
    assert!(failure(&scratch, &["query", "absent.parquet", "[]"]).1.starts_with("error[29]: absent.parquet: "));
    assert_eq!(failure(&scratch, &["query", SAMPLE]).0, 2);
}

#[test]
fn explain_shows_the_rewritten_pipeline_and_what_was_read() {
    let pipeline = "[{$unwind: '$items'}, {$match: {status: 'paid'}}, {$group: {_id: '$items.sku'}}]";
    let plan = Scratch::new().run(&["explain", SAMPLE, pipeline, "--analyze"]);
    assert!(plan.find("{$match") < plan.find("{$unwind"), "{plan}");
    assert!(plan.contains("leaves_read=[items.list.element.sku, status]") && plan.contains("output_rows="), "{plan}");
}

#[test]
fn schema_lists_each_path_with_its_types() {
    let scratch = Scratch::new();
    scratch.write("a.json", "{a: 1, b: [{c: 'x'}]} {a: null}");
    scratch.run(&["import", "a.json", "--db", "db"]);
    assert_eq!(
        scratch.run(&["schema", "--db", "db", "a"]),
        "a      null | int\nb      array\nb[]    object\nb[].c  string\n"
    );
}

#[test]
fn every_format_goes_through_a_pipe_and_back() {
    let scratch = Scratch::new();
    let expected = scratch.run(&["query", SAMPLE, "[{$limit: 20}]", "--format", "canonical"]);
    for format in ["canonical", "bson", "parquet", "arrow"] {
        let bytes = scratch.command(&["query", SAMPLE, "[{$limit: 20}]", "--format", format]).output().unwrap().stdout;
        let mut reader = scratch
            .command(&["query", "-", "[]", "--format", "canonical"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        reader.stdin.take().unwrap().write_all(&bytes).unwrap();
        assert_eq!(succeeded(reader.wait_with_output().unwrap()), expected);
    }
}

#[test]
fn a_csv_cell_never_becomes_a_formula() {
    let scratch = Scratch::new();
    scratch.write("a.json", "{'=a': '=1+1', n: -5, d: {e: '@x', f: [1, 'y']}} {n: 2.0, z: ' -1'}");
    let expected = "'=a,n,d.e,d.f,z\n'=1+1,-5,'@x,\"[1,\"\"y\"\"]\",\n,2.0,,,' -1\n";
    assert_eq!(scratch.run(&["query", "a.json", "[]", "--format", "csv"]), expected);
}

#[test]
fn the_output_is_replaced_whole_and_is_never_an_input() {
    let scratch = Scratch::new();
    scratch.write("a.json", "{a: 1} {a: 0}");
    scratch.write("b.json", "old");
    assert_eq!(
        failure(&scratch, &["query", "a.json", "[{$set: {a: {$divide: [1, '$a']}}}]", "--output", "b.json"]).0,
        1
    );
    assert!(
        failure(&scratch, &["query", "a.json", "[]", "--output", "./a.json"]).1.contains("the query reads this file")
    );
    assert_eq!(std::fs::read_to_string(scratch.path("b.json")).unwrap(), "old");
    scratch.run(&["query", "a.json", "[{$limit: 1}]", "--output", "b.json"]);
    assert_eq!(std::fs::read_to_string(scratch.path("b.json")).unwrap(), "{\"a\":1}\n");
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 2);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let scratch = Scratch::new();
    let mut child =
        scratch.command(&["query", SAMPLE, "[]"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn sort_by_orders_what_is_stored() {
    let scratch = Scratch::new();
    scratch.run(&["generate", "entries", "--rows", "50", "--untidy", "--output", "e.bson"]);
    assert_eq!(scratch.run(&["import", "e.bson", "--db", "db", "--sort-by", "payer.name,amount"]), "e: 50 documents\n");
    assert_eq!(
        scratch.run(&["query", "--db", "db", "e", "[]"]),
        scratch.run(&["query", "e.bson", "[{$sort: {'payer.name': 1, amount: 1}}]"])
    );
}
