//! The stages that bring documents in from elsewhere.

use aggrow_document::{Document, Result, Value, code, ensure, fail};
use aggrow_operators::expression::Expr;
use aggrow_operators::options::{Options, document};

use super::{Host, Place};
use crate::{Action, CollectionStats, Source};

pub const NO_STAGES: Value = Value::Array(Document::EMPTY);

pub fn collection_name(name: &str) -> Result<String> {
    let is_valid = !name.is_empty() && !name.starts_with('.') && !name.contains('\0');
    ensure!(is_valid, code::INVALID_NAMESPACE, "{} is not a valid name for a collection", Value::text(name));
    Ok(name.into())
}

pub fn starts_with_documents(stages: Value) -> bool {
    let first = if let Value::Array(stages) = stages { stages.values().next() } else { None };
    matches!(first, Some(Value::Document(stage)) if !stage.get("$documents").is_missing())
}

/// What a sub-pipeline reads. Only one that starts with `$documents` can do without a collection.
pub fn source(collection: Option<&str>, stages: Value) -> Result<Source> {
    if let Some(name) = collection {
        return collection_name(name).map(Source::Collection);
    }
    ensure!(
        starts_with_documents(stages),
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
    Ok(vec![Action::Union(place.within(Host::Union, source(collection, stages)?)?.pipeline(stages)?)])
}

pub fn documents(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Documents(Expr::parse(operand, &place.context)?)])
}

fn flag(options: Document, name: &str) -> Result<bool> {
    match options.get(name) {
        value @ (Value::Bool(_) | Value::Missing) => Ok(value.is_truthy()),
        other => fail!(code::TYPE_MISMATCH, "{name} must be a boolean, not {}", other.kind()),
    }
}

pub fn collection_stats(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let fields = document(operand, 5447000)?;
    let options = Options::new(fields, &["count", "storageStats", "latencyStats", "queryExecStats", "targetAllNodes"])?;
    ensure!(!flag(fields, "targetAllNodes")?, code::FAILED_TO_PARSE, "targetAllNodes needs a sharded cluster");
    for name in ["latencyStats", "queryExecStats"] {
        ensure!(options.document(name)?.is_none(), code::NOT_SUPPORTED, "{name} is not supported");
    }
    let count = options.document("count")?;
    ensure!(count.is_none_or(Document::is_empty), 31170, "count takes no options");
    let scale = |storage: Document| {
        ["verbose", "waitForLock", "numericOnly"].into_iter().try_for_each(|name| flag(storage, name).map(drop))?;
        let scale = storage.get("scale");
        ensure!(
            scale.is_number() || scale.is_nullish(),
            code::TYPE_MISMATCH,
            "scale must be a number, not {}",
            scale.kind()
        );
        let scale = scale.as_f64().unwrap_or(1.0) as i32;
        ensure!(scale >= 1, code::BAD_VALUE, "scale must be at least 1");
        Ok(scale.into())
    };
    let storage_scale = options.document("storageStats")?.map(scale).transpose()?;
    let now = Expr::parse(Value::text("$$NOW"), &place.context)?.as_constant().map(Into::into).unwrap_or_default();
    Ok(vec![Action::CollectionStats(CollectionStats {
        source: place.source.clone(),
        count: count.is_some(),
        storage_scale,
        now,
    })])
}
