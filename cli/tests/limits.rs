//! Input past a limit is refused with its own error, by a process whose memory and processor time are capped.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::process::{Command, Output, Stdio};

use common::Scratch;

const NUMBERS: &str = "{$set: {a: {$range: [0, 100000]}}}";

fn capped(scratch: &Scratch, source: &str, pipeline: &str) -> Output {
    scratch.write("pipeline.js", format!("[{pipeline}]"));
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "ulimit -d 3000000; ulimit -t 60; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_aggrow"),
        "query",
        source,
    ]);
    shell.args(["@pipeline.js", "--memory-limit", "256MiB", "--threads", "2"]).current_dir(scratch.path(""));
    shell.stdout(Stdio::null()).output().unwrap()
}

fn assert_refused(output: &Output, code: i32, input: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.starts_with(&format!("error[{code}]")), "{input:.200}: {} {message:.300}", output.status);
}

fn nested(depth: usize, open: &str, core: &str, close: &str) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

#[test]
fn pipelines_past_a_limit_are_refused() {
    let scratch = Scratch::new();
    scratch.write("c.json", format!("{{_id: 1, s: '{}!'}}", "a".repeat(40)));
    let wrap = |depth| format!("{{$replaceWith: {}}},", nested(depth, "{x: ", "'$$ROOT'", "}"));
    let mapped = |body: &str| {
        format!(
            "{NUMBERS}, {{$set: {{t: {{$toString: '$a'}}}}}}, {{$set: {{b: {{$map: {{input: '$a', in: {body}}}}}}}}}"
        )
    };
    for (pipeline, code) in [
        ("{$skip: 0},".repeat(1001), 7749501),
        (format!("{{$set: {{a: {}}}}}", nested(5000, "{$abs: ", "1", "}")), 9),
        (nested(21, "{$unionWith: {coll: 'c', pipeline: [", "", "]}}"), 232),
        (wrap(100).repeat(2), 15),
        (wrap(150).repeat(900), 15),
        ("{$set: {a: {$range: [0, 2000000000]}}}".into(), 146),
        ("{$set: {a: {$range: [0, 2000000]}}}".into(), 10334),
        (r"{$set: {a: {$regexMatch: {input: '$s', regex: /^(a+)+\1$/}}}}".into(), 51156),
        ("{$densify: {field: '_id', range: {step: 1, bounds: [0, 1000000000]}}}".into(), 5897900),
        (mapped("'$a'"), 146),
        (mapped("['$t', '$$this']"), 146),
        (mapped("{$cond: [{$mod: ['$$this', 2]}, '$t', 0]}"), 146),
        (mapped("{$concat: ['$t', {$toString: '$$this'}]}"), 146),
        ("{$set: {s: {$concat: ['$s', '$s']}}},".repeat(60), 10334),
        ("{$set: {s: ['$s', '$s']}},".repeat(60), 146),
        ("{$set: {s: {x: '$s', y: '$s'}}},".repeat(60), 10334),
        ("{$set: {x: '$$ROOT', y: '$$ROOT'}},".repeat(60), 10334),
        (
            format!(
                "{NUMBERS}, {{$set: {{t: {{$toString: '$a'}}}}}}, {{$unwind: '$a'}}, {{$group: {{_id: 0, all: {{$push: '$t'}}}}}}"
            ),
            146,
        ),
    ] {
        assert_refused(&capped(&scratch, "c.json", &pipeline), code, &pipeline);
    }

    assert!(capped(&scratch, "c.json", &(wrap(100) + &wrap(99))).status.success());
}

#[test]
fn files_past_a_limit_are_refused() {
    let scratch = Scratch::new();
    for (name, bytes, code) in [
        ("deep.json", nested(100_000, "{\"a\":", "1", "}").into_bytes(), 9),
        ("large.json", format!("{{\"a\": \"{}\"}}", "x".repeat(17 << 20)).into_bytes(), 9),
        ("claim.bson", vec![0xff, 0xff, 0xff, 0x7f, 0], 22),
        ("claim.parquet", b"PAR1\xff\xff\xff\x7fPAR1".to_vec(), 376),
        ("claim.arrows", b"\xff\xff\xff\xff\xff\xff\xff\x7f".to_vec(), 376),
    ] {
        scratch.write(name, bytes);
        assert_refused(&capped(&scratch, name, ""), code, name);
    }
}

#[test]
fn an_interrupt_leaves_no_file_behind() {
    let scratch = Scratch::new();
    let mut command =
        scratch.command(&["query", "-", "[{$sort: {a: 1}}]", "--output", "out.json", "--memory-limit", "1MiB"]);
    let mut child = command.args(["--temp-dir", "."]).stdin(Stdio::piped()).spawn().unwrap();
    // This much is taken only once the query has begun, and its draft is there.
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), "{\"a\": 1}\n".repeat(500_000).as_bytes()).unwrap();
    let _open = child.stdin.take();
    assert!(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap().success());
    assert!(!child.wait().unwrap().success());
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 0);
}

#[test]
fn a_disk_that_takes_no_more_spills_is_named() {
    let scratch = Scratch::new();
    scratch.write("c.json", "{\"a\": 1}\n".repeat(50_000));
    let script =
        "trap '' XFSZ; ulimit -f 8; exec \"$0\" query c.json '[{$sort: {a: 1}}]' --memory-limit 100KiB --temp-dir .";
    let mut shell = Command::new("sh");
    let output =
        shell.args(["-c", script, env!("CARGO_BIN_EXE_aggrow")]).current_dir(scratch.path("")).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().starts_with("error[39]: cannot spill to .: "));
    assert_eq!((output.stdout.len(), std::fs::read_dir(scratch.path("")).unwrap().count()), (0, 1));
}
