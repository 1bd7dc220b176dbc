//! Runs every recorded case in several ways.

mod cases;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use aggrow::{Engine, Import, Settings};
use cases::files;

#[test]
fn json_as_planned() {
    run_all(Settings { threads: count(3), ..Settings::default() }, false);
}

#[test]
fn json_without_rewrites_a_row_at_a_time() {
    run_all(Settings { threads: count(1), batch_rows: count(1), rewrites: false, ..Settings::default() }, false);
}

#[test]
fn stored_as_planned() {
    run_all(Settings { threads: count(1), ..Settings::default() }, true);
}

#[test]
fn stored_in_small_batches() {
    run_all(Settings { threads: count(3), batch_rows: count(4), ..Settings::default() }, true);
}

#[test]
fn stored_with_no_memory_at_all() {
    run_all(Settings { threads: count(2), batch_rows: count(4), memory_limit: Some(0), ..Settings::default() }, true);
}

fn count(number: usize) -> NonZeroUsize {
    number.try_into().unwrap()
}

fn run_all(settings: Settings, is_stored: bool) {
    let (engine, scratch) = (Engine::new(settings).unwrap(), tempfile::tempdir().unwrap());
    let database = |json: PathBuf, name: &str| {
        let (sources, database) = (files(&json), scratch.path().join(name));
        if !is_stored || sources.is_empty() {
            return json;
        }
        engine.import(&Import { sources, database: database.clone(), ..Import::default() }).unwrap();
        database
    };
    cases::run(&engine, 1, scratch.path(), &database);
}
