//! The conditions that a join can answer from an index.

use std::fmt;

use aggrow_document::{Column, Kind, Name, Need, Path, Result, fail};

use super::Keys;
use crate::expression::{Expr, Scope};
use crate::query::Predicate;

/// A local expression reads only variables, and a foreign one only the foreign document.
#[derive(Clone, Debug)]
pub enum Condition {
    /// `localField` and `foreignField`.
    Fields {
        local: Path,
        foreign: Path,
    },
    Equal {
        local: Expr,
        foreign: Expr,
    },
    /// The local array holds the foreign value.
    InLocal {
        local: Expr,
        foreign: Expr,
    },
    /// The foreign array holds the local value.
    InForeign {
        local: Expr,
        foreign: Expr,
    },
}

impl Condition {
    /// The condition that a term of a correlated `$match` amounts to, if any.
    pub fn of(term: &Predicate, variables: &[Name]) -> Option<Self> {
        let Predicate::Expr(expr) = term else { return None };
        let (name, [a, b]) = expr.as_call().filter(|_| !expr.is_volatile())? else { return None };
        let splits = |local: &Expr, foreign: &Expr| {
            !local.reads_document() && !variables.iter().any(|name| foreign.reads_variable(name))
        };
        Some(match name {
            "$eq" if splits(a, b) => Self::Equal { local: a.clone(), foreign: b.clone() },
            "$eq" if splits(b, a) => Self::Equal { local: b.clone(), foreign: a.clone() },
            "$in" if splits(a, b) => Self::InForeign { local: a.clone(), foreign: b.clone() },
            "$in" if splits(b, a) => Self::InLocal { local: b.clone(), foreign: a.clone() },
            _ => return None,
        })
    }

    /// Whether it gives one key for each document, and no foreign document can make it fail.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Equal { foreign, .. } if !foreign.can_fail())
    }

    pub fn add_local_need(&self, need: &mut Need) {
        if let Self::Fields { local, .. } = self {
            need.add_positional(local, &Need::Whole);
        }
    }

    pub fn add_foreign_need(&self, need: &mut Need) {
        match self {
            Self::Fields { foreign, .. } => need.add_positional(foreign, &Need::Whole),
            Self::Equal { foreign, .. } | Self::InLocal { foreign, .. } | Self::InForeign { foreign, .. } => {
                foreign.add_need(&Need::Whole, need)
            }
        }
    }

    /// The keys of the local documents, whose variables `scope` has.
    pub fn local_keys(&self, documents: &Column, scope: &Scope) -> Result<Keys> {
        match self {
            Self::Fields { local, .. } => Ok(Keys::at(documents, local).present_or_null()),
            Self::Equal { local, .. } | Self::InForeign { local, .. } => local.evaluate(scope).map(Keys::single),
            Self::InLocal { local, .. } => elements(local, scope),
        }
    }

    pub fn foreign_keys(&self, documents: &Column) -> Result<Keys> {
        let scope = &Scope::new(documents);
        match self {
            Self::Fields { foreign, .. } => Ok(Keys::queried(documents, foreign).or_null()),
            Self::Equal { foreign, .. } | Self::InLocal { foreign, .. } => foreign.evaluate(scope).map(Keys::single),
            Self::InForeign { foreign, .. } => elements(foreign, scope),
        }
    }
}

fn elements(array: &Expr, scope: &Scope) -> Result<Keys> {
    let arrays = array.evaluate(scope)?;
    if let Some(row) = arrays.has_kind(|kind| kind != Kind::Array).set_indices().next() {
        fail!(40081, "$in needs an array to search, but {array} is {}", arrays.outline().values().get(row).kind());
    }
    Ok(Keys::elements(&arrays))
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fields { local, foreign } => write!(f, "localField: \"{local}\", foreignField: \"{foreign}\""),
            Self::Equal { local, foreign } => write!(f, "{{$eq: [{foreign}, {local}]}}"),
            Self::InLocal { local, foreign } => write!(f, "{{$in: [{foreign}, {local}]}}"),
            Self::InForeign { local, foreign } => write!(f, "{{$in: [{local}, {foreign}]}}"),
        }
    }
}
