//! `$out` and `$merge`.

use aggrow_document::{Document, Path, Result, Value, code, ensure, error, fail};
use aggrow_operators::expression::Expr;
use aggrow_operators::options::{Options, required};

use super::collections::collection_name;
use super::decorrelate::mentions;
use super::{Host, Place, look_up};
use crate::{Action, Merge, Pipeline, Source, Target, WhenMatched, WhenNotMatched};

/// MongoDB's codes for what a stage may not write.
struct Refusals {
    system_collection: i32,
    system_database: i32,
    dollar: i32,
}

const OUT: Refusals = Refusals { system_collection: 17385, system_database: 31321, dollar: 20 };
const MERGE: Refusals = Refusals { system_collection: 31319, system_database: 31320, dollar: code::INVALID_NAMESPACE };

fn target(database: Option<&str>, collection: &str, codes: Refusals) -> Result<Target> {
    let collection = collection_name(collection)?;
    if let Some(name) = database {
        let is_valid = (1..64).contains(&name.len()) && !name.contains(['/', '\\', '.', ' ', '"', '$', '\0']);
        ensure!(is_valid, code::INVALID_NAMESPACE, "{} is not a valid name for a database", Value::text(name));
    }
    ensure!(!collection.starts_with("system."), codes.system_collection, "a system collection cannot be written");
    let is_system = matches!(database, Some("admin" | "config" | "local"));
    ensure!(!is_system, codes.system_database, "a system database cannot be written");
    ensure!(!collection.contains('$'), codes.dollar, "the name of a collection that is written cannot contain '$'");
    Ok(Target { database: database.map(String::from), collection })
}

pub fn out(operand: Value, _: &Place) -> Result<Vec<Action>> {
    let (database, collection) = match operand {
        Value::String(_) => (None, operand.as_str().unwrap_or_default()),
        Value::Document(options) => {
            let options = Options::new(options, &["db", "coll", "timeseries"])?;
            let (database, collection) = (options.string("db")?, options.string("coll")?);
            let is_time_series = options.document("timeseries")?.is_some();
            let (collection, database) = (required(collection, "coll")?, required(database, "db")?);
            ensure!(!is_time_series, code::NOT_SUPPORTED, "time series collections are not supported");
            (Some(database), collection)
        }
        _ => fail!(16990, "expected a collection's name or a document, found {}", operand.kind()),
    };
    Ok(vec![Action::Out(target(database, collection, OUT)?)])
}

pub fn merge(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let (into, options) = match operand {
        Value::String([]) => fail!(code::INVALID_NAMESPACE, "a collection's name cannot be empty"),
        Value::String(_) => (operand, Document::EMPTY),
        Value::Document(options) => (options.get("into"), options),
        _ => fail!(code::TYPE_MISMATCH, "expected a collection's name or a document, found {}", operand.kind()),
    };
    let options = Options::new(options, &["into", "on", "let", "whenMatched", "whenNotMatched"])?;
    let target = merge_target(required(Some(into).filter(|into| !into.is_missing()), "into")?)?;
    let on = join_fields(options.raw("on").unwrap_or(Value::text("_id")))?;
    let when_not_matched = match options.string("whenNotMatched")? {
        None | Some("insert") => WhenNotMatched::Insert,
        Some("discard") => WhenNotMatched::Discard,
        Some("fail") => WhenNotMatched::Fail,
        Some(other) => fail!(code::BAD_VALUE, "whenNotMatched is insert, discard or fail, not '{other}'"),
    };
    let (definitions, mut variables, mut failure) = (options.document("let")?, Vec::new(), None);
    let mode = options.raw("whenMatched").unwrap_or(Value::text("merge"));
    let when_matched = match (mode, mode.as_str()) {
        (Value::Array(stages), _) => {
            stages.values().try_for_each(|stage| look_up(stage).map(drop))?;
            let mut place = place.within(Host::Merge, Source::Given)?;
            let new = definitions.map_or(Value::Missing, |definitions| definitions.get("new"));
            ensure!(new.is_missing() || new.as_str() == Some("$$ROOT"), 51273, "the variable new can only be $$ROOT");
            variables = place.define(definitions.unwrap_or(Document::EMPTY))?;
            if definitions.is_none() || when_not_matched == WhenNotMatched::Insert {
                place.context = place.context.declare("new")?;
                variables.push(("new".into(), Expr::Path(Path::default())));
            }
            let pipeline = place.pipeline(mode).map_err(|error| failure = Some(error));
            WhenMatched::Pipeline(pipeline.unwrap_or_else(|()| Pipeline::new(Source::Given)))
        }
        (_, Some("replace")) => WhenMatched::Replace,
        (_, Some("keepExisting")) => WhenMatched::KeepExisting,
        (_, Some("merge")) => WhenMatched::Merge,
        (_, Some("fail")) => WhenMatched::Fail,
        (_, Some(_)) => {
            fail!(code::BAD_VALUE, "whenMatched is replace, keepExisting, merge, fail or a pipeline, not {mode}")
        }
        _ => fail!(51191, "whenMatched must be a string or a pipeline, not {}", mode.kind()),
    };
    let updates = !matches!(when_matched, WhenMatched::KeepExisting | WhenMatched::Fail);
    ensure!(
        updates || when_not_matched == WhenNotMatched::Insert,
        51181,
        "whenMatched: {mode} needs whenNotMatched: insert"
    );
    ensure!(definitions.is_none() || matches!(mode, Value::Array(_)), 51199, "let needs a pipeline for whenMatched");
    let used = variables.iter().map(|(name, _)| name.clone()).filter(|name| mentions(mode, name)).collect();
    let collation = place.context.collation().clone();
    Ok(vec![Action::Merge(
        Merge { target, on, collation, variables, used, failure, when_matched, when_not_matched }.into(),
    )])
}

fn merge_target(into: Value) -> Result<Target> {
    match into {
        Value::String([]) => fail!(5786800, "into cannot be empty"),
        Value::String(_) => target(None, into.as_str().unwrap_or_default(), MERGE),
        Value::Document(options) => {
            let options = Options::new(options, &["db", "coll"])?;
            let collection = options.string("coll")?.filter(|name| !name.is_empty());
            let collection = collection.ok_or_else(|| error!(5786801, "into needs a collection's name as coll"))?;
            target(options.string("db")?.filter(|name| !name.is_empty()), collection, MERGE)
        }
        _ => fail!(51178, "into must be a collection's name or a document, not {}", into.kind()),
    }
}

fn join_fields(on: Value) -> Result<Vec<Path>> {
    let names: Vec<Value> = match on {
        Value::String(_) => vec![on],
        Value::Array(names) => names.values().collect(),
        _ => fail!(51186, "on must be a field's name or an array of them, not {}", on.kind()),
    };
    ensure!(!names.is_empty(), 51187, "on needs at least one field");
    let mut paths = Vec::new();
    for name in names {
        let path =
            Path::parse(name.as_str().ok_or_else(|| error!(51134, "every field's name in on must be a string"))?)?;
        ensure!(!paths.contains(&path), 31465, "on has the field '{path}' twice");
        paths.push(path);
    }
    Ok(paths)
}
