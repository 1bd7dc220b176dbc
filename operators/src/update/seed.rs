//! The document that an upsert starts from: the fields that its filter fixes to one value.

use aggrow_document::{Document, Kind, Result, Value, code, ensure, fail};

use super::action::Action;
use super::path::{self, show};
use super::rules::{ID, MAX_DEPTH, NOT_SINGLE_VALUE};
use super::{Change, Changes};
use crate::collation::Collation;

/// Refuses a filter whose expressions could fix fields in ways that no seed would show.
pub fn check_upsert_filter(filter: Document) -> Result<()> {
    filter.fields().try_for_each(|term| match term {
        (b"$expr", _) => fail!(224, "the filter of an upsert cannot use $expr"),
        (b"$and" | b"$or" | b"$nor", Value::Array(queries)) => {
            queries.values().filter_map(as_document).try_for_each(check_upsert_filter)
        }
        _ => Ok(()),
    })
}

/// For operators or a pipeline, given a valid filter. The fields come in the order of their names.
pub fn seed(filter: Document, collation: &Collation) -> Result<Vec<u8>> {
    assemble(Implied::by_query(filter, collation).into_changes())
}

/// For a replacement, which takes only the `_id` from the filter.
pub fn seed_id(filter: Document, collation: &Collation) -> Result<Vec<u8>> {
    let mut changes = Implied::by_query(filter, collation).into_changes();
    changes.retain(|change| change.name_at(0) == ID);
    for Change { path, .. } in &changes {
        ensure!(*path == ID, 111, "an upserted replacement needs the whole _id in its filter, not '{}'", show(path));
    }
    assemble(changes)
}

fn assemble(mut list: Vec<Change>) -> Result<Vec<u8>> {
    let within = |error: aggrow_document::Error| error.within("the filter of an upsert");
    ensure!(list.iter().all(|change| !change.path.is_empty()), code::ILLEGAL_OPERATION, "an upsert cannot set ''");
    for Change { path, .. } in &list {
        ensure!(
            path::parts(path).count() <= MAX_DEPTH,
            5729100,
            "a path in the filter of an upsert has over {MAX_DEPTH} parts"
        );
    }
    path::arrange(&mut list, NOT_SINGLE_VALUE).map_err(within)?;
    Changes { list, collation: Collation::default() }.create().map_err(within)
}

/// What a query says of every document that it matches. MongoDB sees only what its own simplifications reveal.
enum Implied<'a> {
    /// It matches nothing.
    Never,
    /// It matches everything.
    Always,
    Equalities(Vec<(&'a [u8], Value<'a>)>),
}

impl<'a> Implied<'a> {
    const NOTHING: Self = Self::Equalities(Vec::new());

    fn by_query(query: Document<'a>, collation: &Collation) -> Self {
        Self::all(query.fields().map(|(name, operand)| {
            let queries = || match operand {
                Value::Array(queries) => queries.values().filter_map(as_document).collect(),
                _ => Vec::new(),
            };
            match (name, operand) {
                (b"$and", _) => Self::all(queries().into_iter().map(|query| Self::by_query(query, collation))),
                (b"$or", _) => Self::any(queries(), collation),
                (b"$nor", _) => match Self::any(queries(), collation) {
                    Self::Always => Self::Never,
                    Self::Never => Self::Always,
                    Self::Equalities(_) => Self::NOTHING,
                },
                (b"$alwaysFalse", _) => Self::Never,
                (b"$alwaysTrue" | b"$comment", _) => Self::Always,
                ([b'$', ..], _) if !matches!(name, b"$ref" | b"$id" | b"$db") => Self::NOTHING,
                (_, Value::Document(conditions)) if holds_operators(conditions) => {
                    Self::all(conditions.fields().map(|condition| Self::by_condition(name, condition, collation)))
                }
                _ => Self::by_value(name, operand),
            }
        }))
    }

    fn by_condition(path: &'a [u8], condition: (&[u8], Value<'a>), collation: &Collation) -> Self {
        match condition {
            (b"$eq", value) => Self::Equalities(vec![(path, value)]),
            (b"$in" | b"$all", Value::Array(values)) if values.is_empty() => Self::Never,
            (b"$in", Value::Array(choices)) => {
                let first = choices.get("0");
                let is_alone = choices.values().all(|choice| collation.compare(choice, first).is_eq());
                if is_alone { Self::by_value(path, first) } else { Self::NOTHING }
            }
            (b"$all", Value::Array(members)) => Self::all(members.values().map(|member| Self::by_value(path, member))),
            _ => Self::NOTHING,
        }
    }

    fn by_value(path: &'a [u8], value: Value<'a>) -> Self {
        let is_test = value.kind() == Kind::Regex || as_document(value).is_some_and(holds_operators);
        if is_test { Self::NOTHING } else { Self::Equalities(vec![(path, value)]) }
    }

    fn all(terms: impl Iterator<Item = Self>) -> Self {
        terms.fold(Self::Always, |all, term| match (all, term) {
            (Self::Never, _) | (_, Self::Never) => Self::Never,
            (Self::Always, other) | (other, Self::Always) => other,
            (Self::Equalities(mut all), Self::Equalities(more)) => {
                all.extend(more);
                Self::Equalities(all)
            }
        })
    }

    fn any(mut queries: Vec<Document<'a>>, collation: &Collation) -> Self {
        queries.dedup_by(|a, b| collation.compare(Value::Document(*a), Value::Document(*b)).is_eq());
        queries.into_iter().fold(Self::Never, |any, query| match (any, Self::by_query(query, collation)) {
            (Self::Always, _) | (_, Self::Always) => Self::Always,
            (Self::Never, other) | (other, Self::Never) => other,
            _ => Self::NOTHING,
        })
    }

    fn into_changes(self) -> Vec<Change<'a>> {
        let Self::Equalities(equalities) = self else { return Vec::new() };
        equalities.into_iter().map(|(path, value)| Change { path, action: Action::Set(value) }).collect()
    }
}

fn as_document(value: Value<'_>) -> Option<Document<'_>> {
    if let Value::Document(document) = value { Some(document) } else { None }
}

fn holds_operators(conditions: Document) -> bool {
    !super::is_replacement(conditions) && (conditions.get("$ref").is_missing() || conditions.get("$id").is_missing())
}
