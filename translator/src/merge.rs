//! The checked form of `$merge`.

use aggrow_document::{Column, Error, Kind, Name, Path, Result, code, ensure};
use aggrow_operators::collation::Collation;
use aggrow_operators::expression::{Expr, Scope};
use aggrow_operators::query::read_as_operators;

use crate::{Pipeline, Target};

#[derive(Clone, Debug)]
pub struct Merge {
    pub target: Target,
    pub on: Vec<Path>,
    pub collation: Collation,
    /// What a `whenMatched` pipeline knows of the new document.
    pub variables: Vec<(Name, Expr)>,
    /// Those of the variables that the pipeline reads.
    pub(crate) used: Vec<Name>,
    /// What is wrong with the pipeline, which MongoDB finds when the first document arrives.
    pub(crate) failure: Option<Error>,
    pub when_matched: WhenMatched,
    pub when_not_matched: WhenNotMatched,
}

impl Merge {
    /// Raises the errors that new documents bring about even if they match nothing.
    pub fn check(&self, documents: &Column) -> Result<()> {
        for (name, definition) in &self.variables {
            let is_missing = definition.evaluate(&Scope::new(documents))?.has_kind(|kind| kind == Kind::Missing);
            ensure!(!(is_missing.has_true() && self.used.contains(name)), 17276, "the variable $${name} has no value");
        }
        if self.when_not_matched != WhenNotMatched::Insert && self.on.iter().any(is_id) {
            let is_query = read_as_operators(&documents.field("_id"));
            ensure!(!is_query.has_true(), code::BAD_VALUE, "an _id to match cannot start with a name that has '$'");
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

pub fn is_id(path: &Path) -> bool {
    matches!(&path[..], [name] if &**name == "_id")
}

#[derive(Clone, Debug)]
pub enum WhenMatched {
    Replace,
    KeepExisting,
    Merge,
    Fail,
    /// Its stages only reshape.
    Pipeline(Pipeline),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenNotMatched {
    Insert,
    Discard,
    Fail,
}
