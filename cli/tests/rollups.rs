//! The `rollup` and `cube` commands.

mod common;

use std::process::Stdio;
use std::time::Instant;

use common::Scratch;

const BY_REGION: &str = "[{$group: {_id: '$region', n: {$sum: 1}}}, {$sort: {_id: 1}}]";
const MODEL: &str = "{cubes: [{name: 'spending', fact: 'entries', dimensions: ['fiscal_year', 'region'],
    aggregates: [{name: 'COUNT', function: 'count'}]}], dimensions: ['fiscal_year', 'region']}";

fn with_entries() -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&["generate", "entries", "--rows", "2000", "--output", "entries.bson"]);
    scratch.run(&["import", "entries.bson", "--db", "db"]);
    scratch
}

fn run(scratch: &Scratch, arguments: &[&str]) -> String {
    scratch.run(&[arguments, &["--db", "db"]].concat())
}

fn failure(scratch: &Scratch, arguments: &[&str]) -> String {
    let output = scratch.command(&[arguments, &["--db", "db"]].concat()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_rollup_is_created_used_listed_and_dropped() {
    let scratch = with_entries();
    let expected = run(&scratch, &["query", "entries", BY_REGION]);
    run(&scratch, &["rollup", "create", "regions", "entries", BY_REGION]);
    assert_eq!(run(&scratch, &["query", "entries", BY_REGION]), expected);
    assert!(run(&scratch, &["explain", "entries", BY_REGION]).contains("regions: used"));
    assert!(!run(&scratch, &["explain", "entries", BY_REGION, "--no-rollups"]).contains("regions"));
    assert!(run(&scratch, &["rollup", "list"]).starts_with(r#"{"name":"regions","states":12,"#));

    run(&scratch, &["rollup", "drop", "regions"]);
    assert_eq!(run(&scratch, &["rollup", "list"]), "");
    assert!(failure(&scratch, &["rollup", "drop", "regions"]).contains("no rollup 'regions'"));
    assert!(failure(&scratch, &["rollup", "create", "regions", "entires", BY_REGION]).contains("no collection"));
}

#[test]
fn a_cube_is_built_queried_and_dropped() {
    let scratch = with_entries();
    scratch.write("model.json", MODEL);
    run(&scratch, &["cube", "build", "model.json"]);
    assert_eq!(run(&scratch, &["cube", "query", "spending"]), "{\"COUNT\":2000}\n");
    let asked = ["--cut", "fiscal_year:2018-2020", "--drilldown", "fiscal_year", "--order", "fiscal_year:desc"];
    let paged = [&["cube", "query", "spending", "--page", "1", "--page-size", "2"], &asked[..]].concat();
    let direct =
        "[{$match: {fiscal_year: 2018}}, {$count: 'COUNT'}, {$project: {fiscal_year: {$literal: 2018}, n: '$COUNT'}}]";
    assert_eq!(run(&scratch, &paged), run(&scratch, &["query", "entries", direct]).replace("\"n\"", "\"COUNT\""));
    assert!(run(&scratch, &["cube", "list"]).contains("spending"));
    run(&scratch, &["cube", "drop", "spending"]);
    assert!(failure(&scratch, &["cube", "query", "spending"]).contains("no cube 'spending'"));
}

#[test]
fn a_kill_during_a_build_leaves_the_old_cube_or_the_new() {
    let (scratch, mut random) = (with_entries(), fastrand::Rng::with_seed(1));
    let build = |round: usize| {
        // Each round has other states to build.
        let filled = format!(
            "function: 'count'}}, {{name: 'm', function: 'min', measure: 'v{round}'}}], measures: ['v{round}']"
        );
        scratch
            .write("model.json", MODEL.replace("COUNT", &format!("n{round}")).replace("function: 'count'}]", &filled));
        scratch.command(&["cube", "build", "model.json", "--db", "db"]).stderr(Stdio::null()).spawn().unwrap()
    };
    let (start, scanned) = (Instant::now(), run(&scratch, &["query", "entries", BY_REGION]));
    assert!(build(0).wait().unwrap().success());
    // The window follows the time that a build takes, so that kills fall on both sides of its commits.
    let (mut window, mut built) = (start.elapsed(), 0);
    for round in 1..=30 {
        let mut child = build(round);
        std::thread::sleep(window.mul_f64(0.1 + random.f64()));
        child.kill().unwrap();
        let has_succeeded = child.wait().unwrap().success();
        let total = run(&scratch, &["query", "spending", "[{$match: {_id: {}}}, {$replaceWith: '$value'}]"]);
        built = if has_succeeded || total.contains(&format!("\"n{round}\"")) { round } else { built };
        assert_eq!(total, format!("{{\"n{built}\":2000,\"m\":null}}\n"));
        assert_eq!(run(&scratch, &["cube", "query", "spending"]), total);
        assert_eq!(run(&scratch, &["query", "entries", BY_REGION]), scanned);
        window = window.mul_f64(if built == round { 0.85 } else { 1.1 });
    }
}
