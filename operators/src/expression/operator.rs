//! A row of the operator table: how an operator is written, and how it runs.

use std::fmt;
use std::sync::Arc;

use aggrow_document::text::join;
use aggrow_document::{Column, Document, Need, Result, Value, ensure, fail};
use bumpalo::Bump;

use super::needs::NeedRule;
use super::{Context, Expr, Scope, drivers};
use crate::collation::Collation;

#[derive(Debug)]
pub struct Operator {
    pub name: &'static str,
    pub(crate) signature: Signature,
    pub(crate) kernel: Kernel,
    pub(crate) can_fail: bool,
    pub(crate) is_volatile: bool,
    pub(crate) needs: NeedRule,
    /// It gives null at the first null argument, without evaluating the rest.
    pub(crate) stops_at_null: bool,
}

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

#[derive(Clone, Copy, Debug)]
pub(crate) enum Signature {
    /// An array of arguments, with the least and the most there may be. A single one needs no array.
    Positional(usize, usize),
    Named(&'static Named),
    /// Turns the operand into a list of arguments in a way of its own.
    Custom(fn(&str, Value, &Context) -> Result<Vec<Expr>>),
}

/// A document of named arguments, which reach the kernel in the order of `parameters`.
#[derive(Debug)]
pub(crate) struct Named {
    pub parameters: &'static [(&'static str, Absent)],
    /// MongoDB's code for an operand that is not a document.
    pub not_a_document: i32,
    /// MongoDB's code for a name that is not a parameter.
    pub unknown: i32,
}

/// What happens when a named argument is not given.
#[derive(Debug)]
pub(crate) enum Absent {
    Fails(i32),
    Means(Value<'static>),
    /// The kernel gets one argument fewer, so this suits only the last parameter.
    Omitted,
}

impl Operator {
    pub(crate) const fn new(name: &'static str, signature: Signature, kernel: Kernel) -> Self {
        let needs: NeedRule = |arguments, _, needs| needs.add_all(arguments, &Need::Whole);
        Self { name, signature, kernel, can_fail: true, is_volatile: false, needs, stops_at_null: false }
    }

    pub(crate) const fn infallible(self) -> Self {
        Self { can_fail: false, ..self }
    }

    /// It may give another value each time, so it is never folded, remembered or moved.
    pub(crate) const fn volatile(self) -> Self {
        Self { is_volatile: true, can_fail: true, ..self }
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
            Signature::Named(named) => {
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

impl Signature {
    pub const ANY: Self = Self::Positional(0, usize::MAX);

    pub const fn exactly(count: usize) -> Self {
        Self::Positional(count, count)
    }

    pub fn parse(self, name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
        match (self, operand) {
            (Self::Custom(parse), _) => parse(name, operand, context),
            (Self::Named(named), Value::Document(arguments)) => named.parse(name, arguments, context),
            (Self::Named(named), _) => fail!(named.not_a_document, "{name} needs a document, not {}", operand.kind()),
            (Self::Positional(least, most), _) => {
                let arguments: Vec<Expr> = match operand {
                    Value::Array(items) => {
                        items.values().map(|item| Expr::parse(item, context)).collect::<Result<_>>()?
                    }
                    _ => vec![Expr::parse(operand, context)?],
                };
                let count = arguments.len();
                ensure!(least < most || count == least, 16020, "{name} takes exactly {least} arguments, not {count}");
                ensure!(
                    (least..=most).contains(&count),
                    28667,
                    "{name} takes {least} to {most} arguments, not {count}"
                );
                Ok(arguments)
            }
        }
    }

    pub fn describe(self, arguments: &[Expr]) -> String {
        match self {
            Self::Named(named) => {
                let pairs = named.parameters.iter().zip(arguments).map(|((name, _), value)| format!("{name}: {value}"));
                format!("{{{}}}", join(pairs))
            }
            _ => format!("[{}]", join(arguments)),
        }
    }
}

impl Named {
    pub fn parse(&self, operator: &str, arguments: Document, context: &Context) -> Result<Vec<Expr>> {
        let mut given = vec![None; self.parameters.len()];
        for (name, value) in arguments.entries() {
            let Some(position) = self.parameters.iter().position(|(parameter, _)| *parameter == name) else {
                let known = join(self.parameters.iter().map(|(parameter, _)| parameter));
                fail!(self.unknown, "{operator} has no argument '{name}'; it takes {known}");
            };
            given[position] = Some(Expr::parse(value, context)?);
        }
        let mut arguments = Vec::new();
        for (given, (name, absent)) in given.into_iter().zip(self.parameters) {
            match (given, absent) {
                (Some(argument), _) => arguments.push(argument),
                (None, Absent::Means(value)) => arguments.push(Expr::constant(*value)),
                (None, Absent::Fails(code)) => fail!(*code, "{operator} needs the argument '{name}'"),
                (None, Absent::Omitted) => {}
            }
        }
        Ok(arguments)
    }
}
