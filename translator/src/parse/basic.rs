//! The stages that filter, reshape, group and order documents.

use aggrow_document::{Document, Path, Result, Value, ensure, error, fail};
use aggrow_operators::expression::Expr;
use aggrow_operators::group::Grouping;
use aggrow_operators::options::{Options, document, required};
use aggrow_operators::projection::Projection;
use aggrow_operators::query::Predicate;
use aggrow_operators::redact::Redact;
use aggrow_operators::sort::{SortKey, SortOrder};
use aggrow_operators::{ReplaceRoot, Unwind};

use super::Place;
use crate::{Action, Slice};

pub fn filter(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Match(Predicate::parse(document(operand, 15959)?, &place.context)?)])
}

pub fn group(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Group(Grouping::parse(document(operand, 15947)?, &place.context)?)])
}

pub fn sort(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Sort(SortOrder::parse(document(operand, 15973)?)?.collated(place.context.collation()))])
}

pub fn skip(operand: Value, _: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Slice(Slice { skip: natural(operand, 5107200)?, limit: None })])
}

fn natural(operand: Value, code: i32) -> Result<u64> {
    let number = operand.as_whole().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| error!(code, "expected a whole number that is not negative, found {operand}"))
}

pub fn limit(operand: Value, _: &Place) -> Result<Vec<Action>> {
    let limit = natural(operand, 5107201)?;
    ensure!(limit > 0, 15958, "the limit must be positive");
    Ok(vec![Action::Slice(Slice { skip: 0, limit: Some(limit) })])
}

pub fn project(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Project(Projection::parse_project(document(operand, 15969)?, &place.context)?)])
}

pub fn set(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Project(Projection::parse_set(document(operand, 40272)?, &place.context)?)])
}

pub fn unset(operand: Value, _: &Place) -> Result<Vec<Action>> {
    let paths: Option<Vec<&str>> = match operand {
        Value::Array(paths) => paths.values().map(Value::as_str).collect(),
        Value::String(_) => operand.as_str().map(|path| vec![path]),
        _ => fail!(31002, "expected a field's name or an array of them, found {}", operand.kind()),
    };
    let paths = paths.ok_or_else(|| error!(31120, "every field's name must be a string"))?;
    ensure!(!paths.iter().any(|path| path.contains('\0')), 9527900, "a field's name cannot contain a zero byte");
    ensure!(!paths.is_empty(), 31119, "expected at least one field");
    Ok(vec![Action::Project(Projection::parse_unset(&paths)?)])
}

pub fn replace_root(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let options = Options::new(document(operand, 40229)?, &["newRoot"])?;
    replace_with(required(options.raw("newRoot"), "newRoot")?, place)
}

pub fn replace_with(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::ReplaceRoot(ReplaceRoot(Expr::parse(operand, &place.context)?))])
}

pub fn unwind(operand: Value, _: &Place) -> Result<Vec<Action>> {
    let (mut path, mut index, mut preserves_empty) = (operand.as_str(), None, false);
    let options = if path.is_some() { Document::EMPTY } else { document(operand, 15981)? };
    for option in options.entries() {
        match option {
            ("path", value) => path = Some(value.as_str().ok_or_else(|| error!(28808, "the path must be a string"))?),
            ("preserveNullAndEmptyArrays", Value::Bool(flag)) => preserves_empty = flag,
            ("preserveNullAndEmptyArrays", _) => fail!(28809, "preserveNullAndEmptyArrays must be a boolean"),
            ("includeArrayIndex", value) => {
                let name = value.as_str().filter(|name| !name.is_empty());
                let name = name.ok_or_else(|| error!(28810, "includeArrayIndex must be a field's name"))?;
                ensure!(!name.starts_with('$'), 28822, "includeArrayIndex is a name, so it cannot start with '$'");
                index = Some(name);
            }
            (name, _) => fail!(28811, "unknown option '{name}'"),
        }
    }
    let path = path.filter(|path| !path.is_empty()).ok_or_else(|| error!(28812, "a path is required"))?;
    let path = path.strip_prefix('$').ok_or_else(|| error!(28818, "the path needs a '$', as in \"${path}\""))?;
    let (path, index) = (Path::parse(path)?, index.map(Path::parse).transpose()?);
    Ok(vec![Action::Unwind(Unwind { path, index, preserves_empty })])
}

pub fn count(operand: Value, _: &Place) -> Result<Vec<Action>> {
    let name = operand.as_str().ok_or_else(|| error!(40156, "expected a field's name, found {}", operand.kind()))?;
    ensure!(!name.is_empty(), 40157, "the field's name cannot be empty");
    ensure!(!name.starts_with('$'), 40158, "the field's name cannot start with '$'");
    ensure!(!name.contains('\0'), 40159, "the field's name cannot contain a zero byte");
    ensure!(!name.contains('.'), 40160, "the field's name cannot contain '.'");
    ensure!(name != "_id", 9039800, "the field's name cannot be _id");
    let grouping = Grouping::counting(Expr::constant(Value::Null), name);
    Ok(vec![Action::Group(grouping), Action::Project(Projection::parse_unset(&["_id"])?)])
}

pub fn sort_by_count(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let (start, code) = match operand {
        Value::Document(call) => (call.entries().next().map(|(name, _)| name), 40147),
        Value::String(_) => (operand.as_str(), 40148),
        _ => (None, 40149),
    };
    ensure!(
        start.is_some_and(|start| start.starts_with('$')),
        code,
        "expected a field path or an expression, found {operand}"
    );
    let by_count = SortOrder::new(vec![SortKey { path: Path::parse("count")?, descending: true }]);
    Ok(vec![
        Action::Group(
            Grouping::counting(Expr::parse(operand, &place.context)?, "count").collated(place.context.collation()),
        ),
        Action::Sort(by_count),
    ])
}

pub fn redact(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Redact(Redact::parse(operand, &place.context)?)])
}

/// The head of a random order is a uniform sample.
pub fn sample(operand: Value, _: &Place) -> Result<Vec<Action>> {
    let mut limit = None;
    for (name, value) in document(operand, 28745)?.entries() {
        ensure!(name == "size", 28748, "unknown option '{name}'; the only one is size");
        let size = value.as_f64().ok_or_else(|| error!(28746, "the size must be a number, not {}", value.kind()))?;
        ensure!(size >= 1.0, 28747, "the size must be at least 1");
        limit = Some(size as u64);
    }
    ensure!(limit.is_some(), 28749, "the option size is required");
    Ok(vec![Action::Sort(SortOrder::random()), Action::Slice(Slice { skip: 0, limit })])
}
