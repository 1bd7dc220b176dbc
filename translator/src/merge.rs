//! The checked form of `$merge`.

use aggrow_document::{Name, Path};
use aggrow_operators::expression::Expr;

use crate::{Pipeline, Target};

#[derive(Clone, Debug)]
pub struct Merge {
    pub target: Target,
    pub on: Vec<Path>,
    /// What a `whenMatched` pipeline knows of the new document.
    pub variables: Vec<(Name, Expr)>,
    pub when_matched: WhenMatched,
    pub when_not_matched: WhenNotMatched,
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
