//! `$lookup` and `$graphLookup`.

use aggrow_document::{Document, Name, Path, Result, Value, code, ensure, error, fail};
use aggrow_operators::expression::Expr;
use aggrow_operators::join::Condition;
use aggrow_operators::options::{Options, document, required};
use aggrow_operators::query::Predicate;

use super::collections::{NO_STAGES, source};
use super::decorrelate::{Failure, mentions};
use super::{Host, Place};
use crate::{Action, GraphLookup, Lookup, Origin, Pipeline, Source, Stage};

fn from(options: Document<'_>) -> Result<Option<&str>> {
    match options.get("from") {
        Value::Missing => Ok(None),
        name @ Value::String(_) => Ok(name.as_str()),
        other => fail!(code::FAILED_TO_PARSE, "from must be a collection's name, not {}", other.kind()),
    }
}

pub fn lookup(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let operand = document(operand, code::FAILED_TO_PARSE)?;
    if let Value::Document(namespace) = operand.get("from") {
        Options::new(namespace, &["db", "coll"])?;
    }
    let stages = Some(operand.get("pipeline")).filter(|stages| !stages.is_missing());
    let source = source(from(operand)?, stages.unwrap_or(NO_STAGES))?;
    let options = Options::new(operand, &["from", "localField", "foreignField", "let", "pipeline", "as"])?;
    let field = |name| options.string(name).map(|path| path.filter(|path| !path.is_empty()));
    let (fields, definitions) = ((field("localField")?, field("foreignField")?), options.document("let")?);
    let into = Path::parse(required(options.string("as")?, "as")?)?;
    let conditions = match fields {
        (Some(local), Some(foreign)) => {
            vec![Condition::Fields { local: Path::parse(local)?, foreign: Path::parse(foreign)? }]
        }
        (None, None) if stages.is_some() => Vec::new(),
        _ => fail!(code::FAILED_TO_PARSE, "expected both localField and foreignField, or a pipeline and neither"),
    };
    ensure!(definitions.is_none() || stages.is_some(), code::FAILED_TO_PARSE, "let needs a pipeline");
    let stages = stages.unwrap_or(NO_STAGES);
    let mut inner = place.within(Host::Lookup, source)?;
    let mut variables = inner.define(definitions.unwrap_or(Document::EMPTY))?;
    // The variables of an enclosing `$lookup` are handed down like its own.
    let is_inherited = |name: &&Name| mentions(stages, name) && variables.iter().all(|(own, _)| own != *name);
    for name in place.variables.iter().filter(is_inherited).collect::<Vec<_>>() {
        variables.push((name.clone(), Expr::parse(Value::text(&format!("$${name}")), &place.context)?));
    }
    inner.variables = variables.iter().map(|(name, _)| name.clone()).collect();
    let (foreign, failure) = match inner.pipeline(stages) {
        Err(error) if inner.context.is_optimized() => {
            let failure = Failure::new(error, stages, inner.clone());
            inner = inner.unoptimized();
            (inner.pipeline(stages)?, Some(failure))
        }
        foreign => (foreign?, None),
    };
    let mut lookup = Lookup {
        foreign,
        failure,
        variables,
        conditions,
        collation: place.context.collation().clone(),
        band: None,
        each: Pipeline::new(Source::Given),
        rest: None,
        is_volatile: false,
        into,
        unwind: None,
    };
    lookup.decorrelate(stages, inner)?;
    Ok(vec![Action::Lookup(lookup.into())])
}

pub fn graph_lookup(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let options = document(operand, code::FAILED_TO_PARSE)?;
    let collection = from(options)?.ok_or_else(|| error!(code::FAILED_TO_PARSE, "the option from is required"))?;
    let mut foreign = Pipeline::new(source(Some(collection), NO_STAGES)?);
    let (mut start, mut max_depth, mut depth) = (None, None, None);
    for (name, value) in options.entries() {
        match (name, value) {
            ("from", _) | ("as" | "connectFromField" | "connectToField", Value::String(_)) => {}
            ("depthField", Value::String(_)) => depth = value.as_str().map(Path::parse).transpose()?,
            ("as" | "connectFromField" | "connectToField" | "depthField", _) => {
                fail!(40103, "{name} must be a string, not {}", value.kind())
            }
            ("startWith", _) => start = Some(Expr::parse(value, &place.context.unoptimized())?),
            ("maxDepth", _) => {
                let rough =
                    value.as_f64().ok_or_else(|| error!(40100, "maxDepth must be a number, not {}", value.kind()))?;
                ensure!(rough > -1.0 || rough.is_nan(), 40101, "maxDepth cannot be negative");
                let whole = value.as_whole().or((rough == i64::MAX as f64).then_some(i64::MAX));
                max_depth = Some(whole.ok_or_else(|| error!(40102, "maxDepth must be a whole number"))?);
            }
            ("restrictSearchWithMatch", _) => {
                let filter = Action::Match(Predicate::parse(document(value, 40185)?, &place.context)?);
                foreign.stages = vec![Stage::new(filter, Origin { number: 1, name: "$match" })];
            }
            _ => fail!(40104, "unknown option '{name}'"),
        }
    }
    let path = |name| options.get(name).as_str().filter(|path| !path.is_empty());
    let (Some(start), Some(from), Some(to), Some(into)) =
        (start, path("connectFromField"), path("connectToField"), path("as"))
    else {
        fail!(40105, "startWith, connectFromField, connectToField and as are all required");
    };
    let (into, from, to) = (Path::parse(into)?, Path::parse(from)?, Path::parse(to)?);
    let collation = place.context.collation().clone();
    Ok(vec![Action::GraphLookup(GraphLookup { foreign, start, from, to, collation, max_depth, depth, into }.into())])
}
