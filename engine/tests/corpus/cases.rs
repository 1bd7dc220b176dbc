//! Runs recorded cases, each of which must give the answer that MongoDB gave.
//!
//! `CASE=text` runs only the cases whose names contain the text.

use std::fs;
use std::path::{Path, PathBuf};

use aggrow::text::{self, Purpose, Style};
use aggrow::{Document, Engine, OwnedValue, Query, Source, Value};

fn corpus() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../engine/tests/corpus")
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Runs one case in every `step`. `database` makes a database with a new name of a folder of JSON files.
pub fn run(engine: &Engine, step: usize, scratch: &Path, database: &dyn Fn(PathBuf, &str) -> PathBuf) {
    let fixtures = database(corpus().join("fixtures"), "fixtures");
    let wanted = std::env::var("CASE").unwrap_or_default();
    let (mut ran, mut failures) = (0, Vec::new());
    for lines in files(&corpus().join("cases")).iter().map(|file| fs::read_to_string(file).unwrap()) {
        for line in lines.lines().filter(|line| line.contains(&wanted)).step_by(step) {
            let case = text::parse(line, Purpose::Query).unwrap();
            let case = document(case.get());
            ran += 1;
            let own = |collections| {
                database(write_collections(collections, &scratch.join(format!("{ran}.json"))), &ran.to_string())
            };
            let database = if let Value::Document(collections) = case.get("documents") {
                own(collections)
            } else {
                fixtures.clone()
            };
            failures
                .extend(check(engine, case, database).err().map(|fault| format!("{}: {fault:.600}", case.get("name"))));
        }
    }
    assert!(ran > 0);
    assert!(
        failures.is_empty(),
        "{} of {ran} cases failed:\n{}",
        failures.len(),
        failures[..failures.len().min(25)].join("\n")
    );
}

fn document(value: Value) -> Document {
    match value {
        Value::Document(document) | Value::Array(document) => document,
        _ => Document::EMPTY,
    }
}

fn write_collections(collections: Document, folder: &Path) -> PathBuf {
    fs::create_dir(folder).unwrap();
    for (name, documents) in collections.entries() {
        let mut lines = String::new();
        for value in document(documents).values() {
            text::print(&mut lines, value, Style::Canonical).unwrap();
            lines.push('\n');
        }
        fs::write(folder.join(format!("{name}.jsonl")), lines).unwrap();
    }
    folder.into()
}

fn check(engine: &Engine, case: Document, database: PathBuf) -> Result<(), String> {
    let options = document(case.get("options"));
    let source = Source::Collection { database, name: case.get("collection").as_str().unwrap().into() };
    let query = Query {
        variables: options.get("let").into(),
        collation: options.get("collation").into(),
        ..Query::new(source, case.get("pipeline").into())
    };
    let owned = |batch: aggrow::Batch| {
        Ok(batch.iter().map(|document| OwnedValue::from(Value::Document(document))).collect::<Vec<_>>())
    };
    let outcome = engine.plan(&query).and_then(|plan| plan.run(owned)?.collect::<Result<Vec<_>, _>>());
    let results = match (outcome, case.get("error").as_integer()) {
        (Err(error), code) if code == Some(error.code().into()) => return Ok(()),
        (Err(error), code) => return Err(format!("expected error {code:?}, got error[{}]: {error}", error.code())),
        (Ok(_), Some(code)) => return Err(format!("expected error {code}, got documents")),
        (Ok(batches), None) => batches.concat(),
    };
    let mut unordered: Vec<&str> = document(case.get("unordered_arrays")).values().filter_map(Value::as_str).collect();
    unordered.extend((!case.get("ordered").is_truthy()).then_some(""));
    let expected: Vec<Value> = document(case.get("expect")).values().collect();
    if same_items(&expected, results.iter().map(OwnedValue::get).collect(), "", &unordered) {
        return Ok(());
    }
    Err(format!("expected {:.280}\n    got [{}]", text::join(expected), text::join(results)))
}

fn same_items(expected: &[Value], mut found: Vec<Value>, path: &str, unordered: &[&str]) -> bool {
    let inner: Vec<&str> = unordered.iter().copied().filter(|other| *other != path).collect();
    let reach = if unordered.contains(&path) { usize::MAX } else { 1 };
    expected.len() == found.len()
        && expected.iter().all(|&item| {
            let position = found.iter().take(reach).position(|&other| same(item, other, path, &inner));
            position.map(|position| found.remove(position)).is_some()
        })
}

/// Strict on types, field order and a decimal's digits. Doubles may differ in their last few bits.
fn same(expected: Value, found: Value, path: &str, unordered: &[&str]) -> bool {
    match (expected, found) {
        (Value::Array(a), Value::Array(b)) => {
            same_items(&a.values().collect::<Vec<_>>(), b.values().collect(), path, unordered)
        }
        (Value::Document(a), Value::Document(b)) => {
            let same_field = |((name, a), (other, b))| {
                name == other && same(a, b, format!("{path}.{name}").trim_start_matches('.'), unordered)
            };
            a.len() == b.len() && a.entries().zip(b.entries()).all(same_field)
        }
        (Value::Double(a), Value::Double(b)) if a.is_finite() && b.is_finite() => {
            (a - b).abs() <= 1e-12 * a.abs().max(b.abs())
        }
        _ => expected.kind() == found.kind() && expected.to_string() == found.to_string(),
    }
}
