//! Aggregation expressions: their checked form, and what a planner may ask about them.

pub(crate) mod drivers;
mod evaluate;
pub(crate) mod operator;
mod parse;

use std::fmt;

use aggrow_document::column::MemoKey;
use aggrow_document::text::join;
use aggrow_document::{Name, Need, OwnedValue, Path, Value};
pub use evaluate::Scope;
pub use operator::Operator;
pub use parse::Context;

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(OwnedValue),
    /// A path in the current document.
    Path(Path),
    Object(Vec<(Name, Expr)>),
    Array(Vec<Expr>),
    Call(Call),
}

#[derive(Clone, Debug)]
pub struct Call {
    operator: &'static Operator,
    arguments: Vec<Expr>,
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

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Constant(_) | Self::Path(_) => Vec::new(),
            Self::Object(fields) => fields.iter().map(|(_, field)| field).collect(),
            Self::Array(items) | Self::Call(Call { arguments: items, .. }) => items.iter().collect(),
        }
    }

    /// Whether some document could make it fail. If so, it must run on exactly the rows that MongoDB runs it on.
    pub fn can_fail(&self) -> bool {
        matches!(self, Self::Call(call) if call.operator.can_fail) || self.children().into_iter().any(Self::can_fail)
    }

    /// Adds to `input` what must be read to give the `result` parts of this expression's value.
    pub fn add_need(&self, result: &Need, input: &mut Need) {
        match self {
            Self::Constant(_) => {}
            Self::Path(path) => input.add(path, result),
            Self::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(name, field)| field.add_need(result.field(name).unwrap_or(&Need::OUTLINE), input));
            }
            Self::Array(items) => items.iter().for_each(|item| item.add_need(result, input)),
            Self::Call(call) => {
                let need = if call.operator.reads_length { Need::Length } else { Need::Whole };
                call.arguments.iter().for_each(|argument| argument.add_need(&need, input));
            }
        }
    }

    /// The expression with each path replaced, if `rename` has a replacement for all of them.
    pub fn rename(&self, rename: &dyn Fn(&Path) -> Option<Path>) -> Option<Self> {
        let all = |items: &[Self]| items.iter().map(|item| item.rename(rename)).collect::<Option<Vec<_>>>();
        Some(match self {
            Self::Constant(_) => self.clone(),
            Self::Path(path) => Self::Path(rename(path)?),
            Self::Object(fields) => Self::Object(
                fields
                    .iter()
                    .map(|(name, field)| Some((name.clone(), field.rename(rename)?)))
                    .collect::<Option<_>>()?,
            ),
            Self::Array(items) => Self::Array(all(items)?),
            Self::Call(call) => Self::Call(Call { arguments: all(&call.arguments)?, ..*call }),
        })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value) if value.get().is_missing() => f.write_str("\"$$REMOVE\""),
            Self::Constant(value) => value.fmt(f),
            Self::Path(path) if path.is_empty() => f.write_str("\"$$ROOT\""),
            Self::Path(path) => write!(f, "\"${path}\""),
            Self::Object(fields) => {
                write!(f, "{{{}}}", join(fields.iter().map(|(name, field)| format!("{name}: {field}"))))
            }
            Self::Array(items) => write!(f, "[{}]", join(items)),
            Self::Call(call) => {
                write!(f, "{{{}: {}}}", call.operator.name, call.operator.signature.describe(&call.arguments))
            }
        }
    }
}
