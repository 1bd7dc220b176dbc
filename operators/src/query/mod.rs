//! The query language of `$match`: its checked form, and what a planner may ask about it.

mod allowed;
mod bits;
pub(crate) mod evaluate;
mod parse;
mod position;
mod prune;
mod schema;
mod test;

use std::fmt;

use aggrow_document::column::MemoKey;

use aggrow_document::text::join;
use aggrow_document::{Kind, Need, OwnedValue, Path};
pub(crate) use evaluate::spread;
pub use parse::{operators, read_as_operators};
pub(crate) use position::INTERNAL_OPERATORS;
use test::Test;

use crate::collation::Collation;
use crate::expression::Expr;

#[derive(Clone, Debug)]
pub enum Predicate {
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
    Not(Box<Predicate>),
    Expr(Expr),
    Field(FieldTest),
}

/// Holds if any value that the path reaches passes the test. With an empty path, it tests the row itself.
#[derive(Clone, Debug)]
pub struct FieldTest {
    path: Path,
    test: Test,
    memo: MemoKey,
}

impl Predicate {
    pub const ALWAYS: Self = Self::And(Vec::new());
    pub const NEVER: Self = Self::Or(Vec::new());

    fn field(path: &Path, test: Test) -> Self {
        Self::Field(FieldTest { path: path.clone(), test, memo: MemoKey::default() })
    }

    /// Joins the terms with those that can fail last, which lets the others guard them as they do in MongoDB.
    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        let mut terms: Vec<Self> = terms.into_iter().flat_map(Self::into_terms).collect();
        terms.sort_by_key(Self::can_fail);
        if terms.len() == 1 { terms.remove(0) } else { Self::And(terms) }
    }

    fn any(mut terms: Vec<Self>) -> Self {
        terms.sort_by_key(Self::can_fail);
        if terms.len() == 1 { terms.remove(0) } else { Self::Or(terms) }
    }

    fn negate(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// The predicates that must all hold.
    pub fn into_terms(self) -> Vec<Self> {
        match self {
            Self::And(terms) => terms,
            _ => vec![self],
        }
    }

    /// The predicates that must all hold, with an `$and` in an `$expr` taken apart too.
    pub fn into_conjuncts(self) -> Vec<Self> {
        match self {
            Self::And(terms) => terms.into_iter().flat_map(Self::into_conjuncts).collect(),
            Self::Expr(ref expr) => match expr.as_call() {
                Some(("$and", terms)) => {
                    terms.iter().flat_map(|term| Self::Expr(term.clone()).into_conjuncts()).collect()
                }
                _ => vec![self],
            },
            _ => vec![self],
        }
    }

    /// The two sides of `{$expr: {$eq: [a, b]}}`.
    pub fn as_equality(&self) -> Option<(&Expr, &Expr)> {
        match self {
            Self::Expr(expr) => expr.as_equality(),
            _ => None,
        }
    }

    /// The path, the comparison and the operand of `{path: {$lt: operand}}` and its kin.
    pub fn as_comparison(&self) -> Option<(&Path, crate::comparison::Comparison, aggrow_document::Value<'_>)> {
        let Self::Field(FieldTest { path, test: Test::Compare(comparison, operand), .. }) = self else { return None };
        Some((path, *comparison, operand.get()))
    }

    /// The path that it tests, if only a present scalar can pass, and then also any that equals it and any array of it.
    pub fn as_search(&self) -> Option<&Path> {
        let Self::Field(FieldTest { path, test, .. }) = self else { return None };
        let is_plain = |operand: &OwnedValue| {
            !operand.kind().is_nullish() && !matches!(operand.kind(), Kind::Array | Kind::MinKey | Kind::MaxKey)
        };
        match test {
            Test::Compare(_, operand) => is_plain(operand),
            Test::In(choices) => choices.iter().all(is_plain),
            _ => false,
        }
        .then_some(path)
    }

    pub fn is_always(&self) -> bool {
        matches!(self, Self::And(terms) if terms.is_empty())
    }

    pub fn can_fail(&self) -> bool {
        self.has_expr(&Expr::can_fail)
    }

    pub fn is_volatile(&self) -> bool {
        self.has_expr(&Expr::is_volatile)
    }

    pub fn reads_variables(&self) -> bool {
        self.has_expr(&Expr::reads_variables)
    }

    fn has_expr(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        match self {
            Self::And(terms) | Self::Or(terms) => terms.iter().any(|term| term.has_expr(test)),
            Self::Not(inner) => inner.has_expr(test),
            Self::Expr(expr) => test(expr),
            Self::Field(_) => false,
        }
    }

    /// Makes every comparison of strings go by the collation.
    fn collate(&mut self, collation: &Collation) {
        match self {
            Self::And(terms) | Self::Or(terms) => terms.iter_mut().for_each(|term| term.collate(collation)),
            Self::Not(inner) => inner.collate(collation),
            Self::Expr(_) => {}
            Self::Field(field) => field.test.collate(collation),
        }
    }

    /// What must be read of a document to test it.
    pub fn need(&self) -> Need {
        let mut need = Need::OUTLINE;
        match self {
            Self::And(terms) | Self::Or(terms) => terms.iter().for_each(|term| need.add(&[], &term.need())),
            Self::Not(inner) => return inner.need(),
            Self::Expr(expr) => expr.add_need(&Need::Whole, &mut need),
            Self::Field(FieldTest { path, test, .. }) => need.add_positional(path, &test.need()),
        }
        need
    }

    /// The predicate with each path replaced, if `rename` has a replacement for all of them.
    pub fn rename(&self, rename: &dyn Fn(&Path) -> Option<Path>) -> Option<Self> {
        let all = |terms: &[Self]| terms.iter().map(|term| term.rename(rename)).collect::<Option<Vec<_>>>();
        Some(match self {
            Self::And(terms) => Self::And(all(terms)?),
            Self::Or(terms) => Self::Or(all(terms)?),
            Self::Not(inner) => inner.rename(rename)?.negate(),
            Self::Expr(expr) => Self::Expr(expr.rename(rename)?),
            Self::Field(field) => Self::field(&rename(&field.path)?, field.test.clone()),
        })
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::And(terms) if terms.is_empty() => f.write_str("{}"),
            Self::Or(terms) if terms.is_empty() => f.write_str("{$alwaysFalse: 1}"),
            Self::And(terms) => write!(f, "{{$and: [{}]}}", join(terms)),
            Self::Or(terms) => write!(f, "{{$or: [{}]}}", join(terms)),
            Self::Not(inner) => write!(f, "{{$nor: [{inner}]}}"),
            Self::Expr(expr) => write!(f, "{{$expr: {expr}}}"),
            Self::Field(FieldTest { path, test, .. }) if path.is_empty() => write!(f, "{{{test}}}"),
            Self::Field(FieldTest { path, test, .. }) => write!(f, "{{\"{path}\": {{{test}}}}}"),
        }
    }
}
