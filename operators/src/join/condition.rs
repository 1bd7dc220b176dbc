//! The conditions that a join can answer from an index.

use std::fmt;

use aggrow_document::{Column, Document, Kind, Need, Path, Result, Value, fail, write};

use super::Keys;
use crate::collation::Collation;
use crate::expression::{Context, Expr, Scope};
use crate::group::canonical;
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

/// An operator with one local argument and one foreign.
pub(super) struct Sides {
    pub operator: &'static str,
    pub local: Expr,
    pub foreign: Expr,
    pub is_local_first: bool,
}

pub(super) fn sides(term: &Predicate) -> Option<Sides> {
    let Predicate::Expr(expr) = term else { return None };
    let (operator, [a, b]) = expr.as_call().filter(|_| !expr.is_volatile())? else { return None };

    let (local, foreign) = if a.reads_variables() { (a, b) } else { (b, a) };
    (local.reads_variables() && !local.reads_document() && !foreign.reads_variables()).then(|| Sides {
        operator,
        local: local.clone(),
        foreign: foreign.clone(),
        is_local_first: a.reads_variables(),
    })
}

impl Condition {
    /// The condition that a term of a correlated `$match` amounts to, if any.
    pub fn of(term: &Predicate) -> Option<Self> {
        let Sides { operator, local, foreign, is_local_first } = sides(term)?;
        match operator {
            "$eq" => Some(Self::Equal { local, foreign }),
            "$in" if is_local_first => Some(Self::InForeign { local, foreign }),
            "$in" => Some(Self::InLocal { local, foreign }),
            _ => None,
        }
    }

    /// The foreign field that has one of the local keys in every match, as a query sees it.
    pub fn foreign_path(&self) -> Option<&Path> {
        match self {
            Self::Fields { foreign: path, .. }
            | Self::Equal { foreign: Expr::Path(path), .. }
            | Self::InLocal { foreign: Expr::Path(path), .. } => Some(path).filter(|path| !path.is_empty()),
            _ => None,
        }
    }

    /// A query that every match of these local keys passes, unless a query would read one of them another way.
    pub fn foreign_filter(&self, keys: &Keys) -> Option<Predicate> {
        let is_odd = |kind| matches!(kind, Kind::Array | Kind::Document | Kind::Regex | Kind::Undefined);
        let path = self.foreign_path().filter(|_| !keys.values.has_kind(is_odd).has_true())?.to_string();
        let (mut choices, mut test, mut query) = (Vec::new(), Vec::new(), Vec::new());
        write::array(&mut choices, keys.values.values().iter());
        write::document(&mut test, [(&b"$in"[..], Value::Array(Document::new(&choices)))]);
        write::document(&mut query, [(path.as_bytes(), Value::Document(Document::new(&test)))]);
        Predicate::parse(Document::new(&query), &Context::new(Document::EMPTY, Document::EMPTY).ok()?).ok()
    }

    /// Whether it gives one key for each document, and no foreign document can make it fail.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Equal { foreign, .. } if !foreign.can_fail())
    }

    pub fn is_of_fields(&self) -> bool {
        matches!(self, Self::Fields { .. })
    }

    /// For each local or foreign document, a byte that all its matches share. `None` if one has several keys.
    pub fn shares(&self, documents: &Column, are_local: bool, collation: &Collation) -> Option<Vec<u8>> {
        let keys =
            if are_local { self.local_keys(documents, &Scope::new(documents)) } else { self.foreign_keys(documents) };
        let Keys { owners: None, values, .. } = keys.ok()?.collated(collation) else { return None };
        // Undefined matches in ways of its own.
        (!values.has_kind(|kind| kind == Kind::Undefined).has_true()).then(|| canonical::partition(&[values], 0))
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
