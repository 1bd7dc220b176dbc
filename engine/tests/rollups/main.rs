//! Rollups and cubes give the answers that the documents give.

mod cubes;
mod fitting;
mod random;
mod upkeep;

use std::path::Path;

use aggrow::text::{self, Purpose};
use aggrow::{Collection, Document, Engine, OwnedValue, Query, Result, Settings, Value};

fn parse(text: &str) -> OwnedValue {
    text::parse(text, Purpose::Query).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn open(folder: &Path, settings: Settings) -> Collection {
    Engine::new(settings).unwrap().database(folder).unwrap().collection("facts").unwrap()
}

/// A few padded documents then fill a file, so that sections are built and merged as they are at scale.
fn with_small_files() -> Settings {
    Settings { memory_limit: Some(2 << 20), threads: 1.try_into().unwrap(), ..Settings::default() }
}

fn insert(collection: &Collection, documents: impl IntoIterator<Item = impl AsRef<str>>) {
    let parsed: Vec<_> = documents.into_iter().map(|text| parse(text.as_ref())).collect();
    let documents: Vec<_> = parsed.iter().map(|parsed| document(parsed.get())).collect();
    assert_eq!(collection.insert(&documents, true).unwrap(), []);
}

fn document(value: Value<'_>) -> Document<'_> {
    if let Value::Document(document) = value { document } else { panic!("{value} is no document") }
}

fn declare(collection: &Collection, name: &str, pipeline: &str) {
    collection.create_rollup(name, parse(pipeline).get()).unwrap_or_else(|error| panic!("{pipeline}: {error}"));
}

/// The results in shell syntax, which shows every type.
fn results(collection: &Collection, pipeline: OwnedValue, uses_rollups: bool) -> Result<Vec<String>> {
    let query = Query { uses_rollups, ..Query::new(collection.source(), pipeline) };
    let print =
        |batch: aggrow::Batch| Ok(batch.iter().map(|each| Value::Document(each).to_string()).collect::<Vec<_>>());
    Ok(collection.engine().plan(&query)?.run(print)?.collect::<Result<Vec<_>>>()?.concat())
}

/// What `explain` says of the rollups.
fn notes(collection: &Collection, pipeline: &str) -> String {
    let explained = collection.engine().plan(&Query::new(collection.source(), parse(pipeline))).unwrap().explain();
    explained.split("\n\n").find(|part| part.starts_with("Rollups")).unwrap_or_default().into()
}

/// Checks that rollups change nothing, whether states are read from files, loaded, or found in memory.
fn check(collection: &Collection, pipeline: &str) {
    let answer = |uses_rollups| {
        let mut results = results(collection, parse(pipeline), uses_rollups).map_err(|error| error.code())?;
        results.sort();
        Ok::<_, i32>(results)
    };
    let expected = answer(false);
    for _ in 0..3 {
        assert_eq!(answer(true), expected, "{pipeline}\n{}", notes(collection, pipeline));
    }
}

/// Also checks which rollup answers.
fn check_uses(collection: &Collection, name: &str, pipeline: &str) {
    let notes = notes(collection, pipeline);
    assert!(notes.contains(&format!("{name}: used")), "{pipeline}\n{notes}");
    check(collection, pipeline);
}
