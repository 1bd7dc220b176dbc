//! Aggregation expressions: their checked form, and what a planner may ask about them.

mod context;
pub(crate) mod drivers;
mod evaluate;
mod needs;
pub(crate) mod operator;
mod parse;
mod resolution;
mod scope;
mod signature;
mod watch;

use std::fmt;

use aggrow_document::column::MemoKey;
use aggrow_document::text::join;
use aggrow_document::{Name, OwnedValue, Path, Value};
pub(crate) use context::CURRENT;
pub use context::Context;
pub(crate) use evaluate::{check_bytes, check_size, check_weight};
pub(crate) use needs::Needs;
use operator::Prepared;
pub use operator::{Operator, Parameters};
pub use resolution::Resolution;
pub use scope::Scope;
pub use watch::Watch;

pub use crate::functions::operators;

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(OwnedValue),
    /// A path in the current document.
    Path(Path),
    /// A path in a variable that is bound at run time.
    Variable(Name, Path),
    Object(Vec<(Name, Expr)>),
    Array(Vec<Expr>),
    Call(Call),
    /// An argument that its operator evaluates with more variables bound.
    Lambda(Box<Lambda>),
}

#[derive(Clone, Debug)]
pub struct Lambda {
    pub(crate) parameters: Vec<Name>,
    pub(crate) body: Expr,
}

#[derive(Clone, Debug)]
pub struct Call {
    operator: &'static Operator,
    arguments: Vec<Expr>,
    prepared: Option<Prepared>,
    memo: MemoKey,
}

impl Expr {
    pub fn constant(value: Value) -> Self {
        Self::Constant(value.into())
    }

    pub fn as_constant(&self) -> Option<Value<'_>> {
        match self {
            Self::Constant(value) => Some(value.get()),
            _ => None,
        }
    }

    pub(crate) fn lambda(parameters: Vec<Name>, body: Self) -> Self {
        Self::Lambda(Box::new(Lambda { parameters, body }))
    }

    pub(crate) fn as_lambda(&self) -> &Lambda {
        let Self::Lambda(lambda) = self else { unreachable!("an operator knows which of its arguments is a body") };
        lambda
    }

    /// The path, if it just reads a field of the document.
    pub fn as_field(&self) -> Option<&Path> {
        match self {
            Self::Path(path) if !path.is_empty() => Some(path),
            _ => None,
        }
    }

    /// The operator's name and its arguments.
    pub fn as_call(&self) -> Option<(&'static str, &[Self])> {
        match self {
            Self::Call(call) => Some((call.operator.name, &call.arguments)),
            _ => None,
        }
    }

    /// The two sides of an `$eq`.
    pub fn as_equality(&self) -> Option<(&Self, &Self)> {
        match self.as_call()? {
            ("$eq", [a, b]) => Some((a, b)),
            _ => None,
        }
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Constant(_) | Self::Path(_) | Self::Variable(..) => Vec::new(),
            Self::Object(fields) => fields.iter().map(|(_, field)| field).collect(),
            Self::Array(items) | Self::Call(Call { arguments: items, .. }) => items.iter().collect(),
            Self::Lambda(lambda) => vec![&lambda.body],
        }
    }

    fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    /// Whether some document could make it fail. If so, it must run on exactly the rows that MongoDB runs it on.
    pub fn can_fail(&self) -> bool {
        self.contains(&|part| matches!(part, Self::Call(call) if call.operator.can_fail))
    }

    /// Whether it may give another value each time that it is evaluated.
    pub fn is_volatile(&self) -> bool {
        self.contains(&|part| matches!(part, Self::Call(call) if call.operator.is_volatile))
    }

    /// Whether it may compute decimals so long that their sum depends on their order.
    pub(crate) fn is_inexact(&self) -> bool {
        self.contains(&|part| matches!(part, Self::Call(call) if call.operator.is_inexact))
    }

    pub fn reads_document(&self) -> bool {
        self.contains(&|part| matches!(part, Self::Path(_)))
    }

    /// Whether it reads a variable of this name that is bound outside it.
    pub fn reads_variable(&self, name: &str) -> bool {
        self.has_free_variable(&|variable| variable == name)
    }

    /// Whether it reads any variable that is bound outside it at run time.
    pub fn reads_variables(&self) -> bool {
        self.has_free_variable(&|_| true)
    }

    fn has_free_variable(&self, test: &dyn Fn(&str) -> bool) -> bool {
        match self {
            Self::Variable(name, _) => test(name),
            Self::Lambda(lambda) => lambda
                .body
                .has_free_variable(&|name| test(name) && lambda.parameters.iter().all(|bound| **bound != *name)),
            _ => self.children().into_iter().any(|child| child.has_free_variable(test)),
        }
    }

    /// The expression with each path replaced, if `rename` has a replacement for all of them.
    pub fn rename(&self, rename: &dyn Fn(&Path) -> Option<Path>) -> Option<Self> {
        self.substitute(&|part| if let Self::Path(path) = part { rename(path).map(Self::Path) } else { None })
    }

    /// The expression with its outermost parts that have a replacement replaced, if those hold all of its paths.
    pub fn substitute(&self, replace: &dyn Fn(&Self) -> Option<Self>) -> Option<Self> {
        let all = |items: &[Self]| items.iter().map(|item| item.substitute(replace)).collect::<Option<Vec<_>>>();
        Some(match self {
            Self::Constant(_) | Self::Variable(..) => self.clone(),
            _ if let Some(replacement) = replace(self) => replacement,
            Self::Path(_) => return None,
            Self::Object(fields) => Self::Object(
                fields
                    .iter()
                    .map(|(name, field)| Some((name.clone(), field.substitute(replace)?)))
                    .collect::<Option<_>>()?,
            ),
            Self::Array(items) => Self::Array(all(items)?),
            Self::Call(call) if call.operator.is_volatile => return None,
            Self::Call(call) => {
                Self::Call(Call { arguments: all(&call.arguments)?, prepared: call.prepared.clone(), ..*call })
            }
            Self::Lambda(lambda) => Self::lambda(lambda.parameters.clone(), lambda.body.substitute(replace)?),
        })
    }
}

/// Two that print alike mean the same, which is how a query finds its keys in a rollup.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value) if value.get().is_missing() => f.write_str("\"$$REMOVE\""),
            Self::Constant(value) if value.to_string().contains('$') => write!(f, "{{$literal: {value}}}"),
            Self::Constant(value) => value.fmt(f),
            Self::Path(path) if path.is_empty() => f.write_str("\"$$ROOT\""),
            Self::Path(path) => write!(f, "\"${path}\""),
            Self::Object(fields) => {
                write!(f, "{{{}}}", join(fields.iter().map(|(name, field)| format!("{name}: {field}"))))
            }
            Self::Variable(name, path) if path.is_empty() => write!(f, "\"$${name}\""),
            Self::Variable(name, path) => write!(f, "\"$${name}.{path}\""),
            Self::Lambda(lambda) => write!(f, "({}) => {}", join(&lambda.parameters), lambda.body),
            Self::Array(items) => write!(f, "[{}]", join(items)),
            Self::Call(call) => {
                write!(f, "{{{}: {}}}", call.operator.name, call.operator.signature.describe(&call.arguments))
            }
        }
    }
}
