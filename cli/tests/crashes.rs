//! Processes that die, race or run out of disk leave the old collection or the new one.

mod common;

use std::process::{Command, Stdio};
use std::time::Instant;

use common::Scratch;

const BATCH: usize = 200;
const APPEND: [&str; 6] = ["import", "--db", "db", "--collection", "c", "--append"];

fn append(scratch: &Scratch, batch: usize) -> Command {
    let name = format!("{batch}.json");
    scratch.write(
        &name,
        (0..BATCH).map(|row| format!("{{_id: {}, batch: {batch}}}\n", batch * BATCH + row)).collect::<String>(),
    );
    let mut command = scratch.command(&APPEND);
    command.arg(name).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// The batches that are stored, each of which must be whole.
fn batches(scratch: &Scratch) -> Vec<usize> {
    let counts = scratch.run(&[
        "query",
        "--db",
        "db",
        "c",
        "[{$group: {_id: '$batch', n: {$sum: 1}}}, {$sort: {_id: 1}}]",
        "--format",
        "csv",
    ]);
    counts
        .lines()
        .skip(1)
        .map(|line| line.strip_suffix(&format!(",{BATCH}")).unwrap_or_else(|| panic!("{counts}")).parse().unwrap())
        .collect()
}

#[test]
fn a_kill_at_any_moment_loses_nothing_and_shows_no_half() {
    let (scratch, mut random, mut stored, start) =
        (Scratch::new(), fastrand::Rng::with_seed(1), vec![0], Instant::now());
    assert!(append(&scratch, 0).status().unwrap().success());
    // The window follows the time that an import takes, so that kills fall on both sides of the commit.
    let mut window = start.elapsed();
    for batch in 1..=200 {
        let mut child = append(&scratch, batch).spawn().unwrap();
        std::thread::sleep(window.mul_f64(0.3 + random.f64()));
        child.kill().unwrap();
        let (has_succeeded, found) = (child.wait().unwrap().success(), batches(&scratch));
        let is_stored = has_succeeded || found.len() > stored.len();
        stored.extend(is_stored.then_some(batch));
        assert_eq!(found, stored);
        window = window.mul_f64(if is_stored { 0.9 } else { 1.1 });
    }
    assert!((20..180).contains(&stored.len()));
    assert!(append(&scratch, 201).status().unwrap().success());
    assert_eq!(std::fs::read_dir(scratch.path("db/c/_aggrow")).unwrap().count(), 1);
}

#[test]
fn racing_writers_store_each_batch_once_beside_a_reader() {
    let scratch = Scratch::new();
    assert!(append(&scratch, 0).status().unwrap().success());
    for round in 0..12 {
        let mut commands = [2 * round + 1, 2 * round + 2, 2 * round + 2].map(|batch| append(&scratch, batch));
        let children = commands.each_mut().map(|command| command.spawn().unwrap());
        assert!(batches(&scratch).len() > 2 * round);
        let [alone, first, second] = children.map(|mut child| child.wait().unwrap().success());
        assert!(alone && first != second);
    }
    assert!(batches(&scratch).into_iter().eq(0..=24));
}

#[test]
fn a_reader_in_another_process_outlasts_its_files_being_replaced() {
    let scratch = Scratch::new();
    (0..3).for_each(|batch| assert!(append(&scratch, batch).status().unwrap().success()));
    // Its first results fill the pipe, and it opens the collection's files again only after those.
    let pipeline = "[{$project: {n: {$range: [0, 1000]}}}, {$unwind: '$n'}, {$unionWith: 'c'}]";
    let mut reader = scratch
        .command(&["query", "--db", "db", "c", pipeline, "--threads", "1", "--memory-limit", "32MiB"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(reader.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    (3..9).for_each(|batch| assert!(append(&scratch, batch).status().unwrap().success()));
    scratch.run(&["import", "--db", "db", "--collection", "c", "--drop", "8.json"]);
    assert_eq!(common::succeeded(reader.wait_with_output().unwrap()).matches("batch").count(), 3 * BATCH);
    assert_eq!(batches(&scratch), [8]);
}

#[test]
fn a_full_disk_is_an_error_that_changes_nothing() {
    let scratch = Scratch::new();
    assert!(append(&scratch, 0).status().unwrap().success());
    scratch.run(&["generate", "hits", "--rows", "2000", "--output", "hits.json"]);
    let script = format!(
        "trap '' XFSZ; ulimit -f 8; exec '{}' import hits.json --db db --collection c --drop",
        env!("CARGO_BIN_EXE_aggrow")
    );
    let output = Command::new("sh").args(["-c", &script]).current_dir(scratch.path("")).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().starts_with("error[39]: db/c/"));
    assert_eq!((batches(&scratch), std::fs::read_dir(scratch.path("db/c")).unwrap().count()), (vec![0], 2));
}
