//! A row of the operator table: how an operator is written, and how it runs.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result, Value};
use bumpalo::Bump;

use super::needs::NeedRule;
pub(crate) use super::signature::{Absent, Named, Signature};
use super::{Context, Expr, Scope, drivers};
use crate::collation::Collation;

#[derive(Debug)]
pub struct Operator {
    pub name: &'static str,
    pub(crate) signature: Signature,
    pub(crate) kernel: Kernel,
    pub(crate) can_fail: bool,
    pub(crate) is_volatile: bool,
    /// The decimals that it gives usually take all 34 digits.
    pub(crate) is_inexact: bool,
    pub(crate) needs: NeedRule,
    /// It gives null at the first null argument, without evaluating the rest.
    pub(crate) stops_at_null: bool,
    /// If one of this many leading arguments is null, it gives null without evaluating the rest.
    pub(crate) guards: usize,
    /// A call with constant arguments is evaluated when it is parsed.
    pub(crate) is_folded: bool,
    /// An invalid constant within its arguments fails when it is parsed.
    pub(crate) optimizes_arguments: bool,
    pub(crate) rewrite: Rewrite,
}

/// Checks or rearranges a call's arguments once they are parsed.
pub(crate) type Rewrite = fn(&mut Vec<Expr>, &Context) -> Result<()>;

/// An operator's meaning for one row. Whatever it builds goes into the arena.
pub(crate) type RowFunction = for<'a> fn(&[Value<'a>], &'a Bump) -> Result<Value<'a>>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    Rows(RowFunction),
    /// Works on whole columns, most often by handing a plain function to a typed driver.
    Columns(fn(&[Column]) -> Result<Column>),
    /// Works on whole columns and compares their values.
    Collated(fn(&[Column], &Collation) -> Result<Column>),
    /// Makes the function that runs once, when the call is parsed, so that it can digest its constant arguments.
    Prepared(fn(&[Expr], &Context) -> Result<Prepared>),
    /// Decides for itself which rows each argument is evaluated on.
    Lazy(fn(&[Expr], &Scope) -> Result<Column>),
}

/// A function of all of a call's arguments and the number of rows.
#[derive(Clone)]
pub(crate) struct Prepared(Arc<ColumnsFunction>);

type ColumnsFunction = dyn Fn(&[Column], usize) -> Result<Column> + Send + Sync;

/// How an operator's arguments are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameters {
    /// The least and the most that there may be.
    Positional(usize, usize),
    /// Each name, and whether it must be given.
    Named(Vec<(&'static str, bool)>),
    Custom,
}

impl Operator {
    pub(crate) const fn new(name: &'static str, signature: Signature, kernel: Kernel) -> Self {
        let needs: NeedRule = |arguments, _, needs| needs.add_all(arguments, &Need::Whole);
        Self {
            name,
            signature,
            kernel,
            can_fail: true,
            is_volatile: false,
            is_inexact: false,
            needs,
            stops_at_null: false,
            guards: 0,
            is_folded: true,
            optimizes_arguments: true,
            rewrite: |_, _| Ok(()),
        }
    }

    pub(crate) const fn infallible(self) -> Self {
        Self { can_fail: false, ..self }
    }

    pub(crate) const fn inexact(self) -> Self {
        Self { is_inexact: true, ..self }
    }

    /// It may give another value each time, so it is never folded, remembered or moved.
    pub(crate) const fn volatile(self) -> Self {
        Self { is_volatile: true, can_fail: true, is_folded: false, ..self }
    }

    /// MongoDB does not fold it, so it raises no error until a document reaches it.
    pub(crate) const fn unfolded(self) -> Self {
        Self { is_folded: false, ..self }
    }

    /// MongoDB folds neither it nor anything within its arguments.
    pub(crate) const fn unoptimized(self) -> Self {
        Self { optimizes_arguments: false, ..self.unfolded() }
    }

    pub(crate) const fn guarded_by(self, guards: usize) -> Self {
        Self { guards, ..self }
    }

    pub(crate) const fn rewriting(self, rewrite: Rewrite) -> Self {
        Self { rewrite, ..self }
    }

    pub(crate) const fn needing(self, needs: NeedRule) -> Self {
        Self { needs, ..self }
    }

    /// It looks at no more than its arguments' types and lengths.
    pub(crate) const fn reading_length(self) -> Self {
        self.needing(|arguments, _, needs| needs.add_all(arguments, &Need::Length))
    }

    pub(crate) const fn stopping_at_null(self) -> Self {
        Self { stops_at_null: true, ..self }
    }

    pub fn is_volatile(&self) -> bool {
        self.is_volatile
    }

    pub fn parameters(&self) -> Parameters {
        match self.signature {
            Signature::Positional(least, most) => Parameters::Positional(least, most),
            Signature::Named(named) | Signature::Written(named, _) => {
                let parameter = |(name, absent): &(&'static str, Absent)| (*name, matches!(absent, Absent::Fails(_)));
                Parameters::Named(named.parameters.iter().map(parameter).collect())
            }
            Signature::Custom(_) => Parameters::Custom,
        }
    }
}

impl Kernel {
    pub(super) fn prepare(self, arguments: &[Expr], context: &Context) -> Result<Option<Prepared>> {
        Ok(match self {
            Self::Prepared(prepare) => Some(prepare(arguments, context)?),
            Self::Collated(kernel) => {
                let collation = context.collation().clone();
                Some(Prepared::columns(move |columns, _| kernel(columns, &collation)))
            }
            Self::Rows(_) | Self::Columns(_) | Self::Lazy(_) => None,
        })
    }
}

impl Prepared {
    pub fn columns(function: impl Fn(&[Column], usize) -> Result<Column> + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }

    pub fn rows(
        function: impl for<'a> Fn(&[Value<'a>], &'a Bump) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Self {
        Self::columns(move |columns, len| drivers::rows(columns, len, &function))
    }

    pub fn run(&self, columns: &[Column], len: usize) -> Result<Column> {
        self.0(columns, len)
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prepared")
    }
}
