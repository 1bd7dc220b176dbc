//! The stages that bring documents in from elsewhere, or save them.

use aggrow_document::{Document, Result, Value, code, ensure, fail};
use aggrow_operators::expression::Expr;
use aggrow_operators::window::options::{Options, required};

use super::{Host, Place};
use crate::{Action, Source, Target};

pub const NO_STAGES: Value = Value::Array(Document::EMPTY);

fn collection_name(name: &str) -> Result<String> {
    let is_valid = !name.is_empty() && !name.starts_with('.') && !name.contains('\0');
    ensure!(is_valid, code::INVALID_NAMESPACE, "{} is not a valid name for a collection", Value::text(name));
    Ok(name.into())
}

/// What a sub-pipeline reads. Only one that starts with `$documents` can do without a collection.
pub fn source(collection: Option<&str>, stages: Value) -> Result<Source> {
    if let Some(name) = collection {
        return collection_name(name).map(Source::Collection);
    }
    let first = if let Value::Array(stages) = stages { stages.values().next() } else { None };
    ensure!(
        matches!(first, Some(Value::Document(stage)) if !stage.get("$documents").is_missing()),
        code::FAILED_TO_PARSE,
        "a collection is required, unless the pipeline starts with $documents"
    );
    Ok(Source::Nothing)
}

pub fn union_with(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let (collection, stages) = match operand {
        Value::String(_) => (operand.as_str(), NO_STAGES),
        Value::Document(options) => {
            let options = Options::new(options, &["coll", "pipeline"])?;
            (options.string("coll")?, options.raw("pipeline").unwrap_or(NO_STAGES))
        }
        _ => fail!(code::FAILED_TO_PARSE, "expected a collection's name or a document, found {}", operand.kind()),
    };
    Ok(vec![Action::Union(place.within(Host::Union)?.pipeline(source(collection, stages)?, stages)?)])
}

pub fn documents(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Documents(Expr::parse(operand, &place.context)?)])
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
    Ok(vec![Action::Out(target(database, collection, [17385, 31321])?)])
}

/// The codes are those for a system collection and for a system database.
fn target(database: Option<&str>, collection: &str, codes: [i32; 2]) -> Result<Target> {
    let collection = collection_name(collection)?;
    if let Some(name) = database {
        let is_valid = (1..64).contains(&name.len()) && !name.contains(['/', '\\', '.', ' ', '"', '$', '\0']);
        ensure!(is_valid, code::INVALID_NAMESPACE, "{} is not a valid name for a database", Value::text(name));
    }
    ensure!(!collection.starts_with("system."), codes[0], "the system collection '{collection}' cannot be written");
    ensure!(!matches!(database, Some("admin" | "config" | "local")), codes[1], "a system database cannot be written");
    ensure!(!collection.contains('$'), 20, "the name of a collection that is written cannot contain '$'");
    Ok(Target { database: database.map(String::from), collection })
}
