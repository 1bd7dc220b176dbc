//! Checks an expression and folds its constant parts.

use std::collections::HashSet;
use std::sync::Arc;

use aggrow_document::{Column, Document, Path, Result, Value, code, ensure, fail};

use super::operator::Prepared;
use super::{CURRENT, Call, Context, Expr, Operator, Scope};
use crate::Family;
use crate::functions::operators;
use crate::functions::structure::{DROP_MISSING, may_leave_missing};

impl Expr {
    pub fn parse(source: Value, context: &Context) -> Result<Self> {
        Self::parse_operand(source, context)?.completed(context)
    }

    /// Parses an expression whose value goes to another.
    pub(crate) fn parse_operand(source: Value, context: &Context) -> Result<Self> {
        match source {
            Value::Document(document) => match document.entries().next() {
                Some((name, _)) if name.starts_with('$') => {
                    Self::parse_call(document, code::INVALID_PIPELINE_OPERATOR, context)
                }
                _ => Self::parse_object(document, context),
            },
            Value::Array(items) => {
                Self::Array(items.values().map(|item| Self::parse_operand(item, context)).collect::<Result<_>>()?)
                    .fold(context)
            }
            _ => match source.as_str().and_then(|text| text.strip_prefix('$')) {
                Some(reference) => Self::parse_reference(reference, context),
                None => Ok(Self::constant(source)),
            },
        }
    }

    /// Makes sure that the value holds nothing that BSON cannot.
    pub(crate) fn completed(self, context: &Context) -> Result<Self> {
        match self {
            _ if !self.contains(&may_leave_missing) => Ok(self),
            Self::Object(fields) => {
                let complete = |(name, field): (_, Self)| Ok((name, field.completed(context)?));
                fields.into_iter().map(complete).collect::<Result<_>>().map(Self::Object)
            }
            _ => Self::call(&DROP_MISSING, vec![self], context),
        }
    }

    /// Parses `{$operator: operand}`. The code for an unknown operator depends on where it stands.
    pub(crate) fn parse_call(document: Document, unknown: i32, context: &Context) -> Result<Self> {
        let mut entries = document.entries();
        let (Some((name, operand)), None) = (entries.next(), entries.next()) else {
            fail!(15983, "an expression has exactly one field, not {}", Value::Document(document));
        };
        if matches!(name, "$literal" | "$const") {
            return Ok(Self::constant(operand));
        }
        let Some(operator) = Operator::named(name) else {
            let supported = operators().map(|operator| operator.name).chain(["$literal"]);
            return Err(Family::Expression.unknown(name, unknown, supported));
        };
        let within = if operator.optimizes_arguments { context } else { &context.unoptimized() };
        Self::call(operator, operator.signature.parse(name, operand, within)?, context)
    }

    pub(crate) fn call(operator: &'static Operator, mut arguments: Vec<Self>, context: &Context) -> Result<Self> {
        (operator.rewrite)(&mut arguments, context)?;
        let prepared = match operator.kernel.prepare(&arguments, context) {
            Err(error) if !context.is_optimized() => Some(Prepared::columns(move |_, _| Err(error.clone()))),
            prepared => prepared?,
        };
        let call = Self::Call(Call { operator, arguments, prepared, memo: Default::default() });
        if operator.is_folded { call.fold(context) } else { Ok(call) }
    }

    /// A call of an operator that is known to be in the table.
    pub(crate) fn call_of(name: &str, arguments: Vec<Self>, context: &Context) -> Result<Self> {
        Self::call(Operator::named(name).expect("the operator is in the table"), arguments, context)
    }

    fn parse_object(document: Document, context: &Context) -> Result<Self> {
        let mut names = HashSet::new();
        let field = |(name, source)| {
            Path::check_name(name)?;
            ensure!(names.insert(name), 16406, "the field '{name}' is given twice");
            Ok((Arc::from(name), Self::parse_operand(source, context)?))
        };
        Self::Object(document.entries().map(field).collect::<Result<_>>()?).fold(context)
    }

    /// Parses what follows a `$`: a path, or another `$` and a variable.
    fn parse_reference(reference: &str, context: &Context) -> Result<Self> {
        ensure!(!reference.is_empty(), 16872, "'$' by itself is not a field path");
        let (variable, path) = match reference.strip_prefix('$') {
            Some(dotted) => {
                let variable = context.look_up(dotted.split('.').next().unwrap_or_default())?;
                (variable, Path::parse(dotted)?[1..].iter().cloned().collect())
            }
            None => (context.look_up(CURRENT)?, Path::parse(reference)?),
        };
        Ok(match variable {
            Self::Constant(value) => Self::Path(path).evaluate_once(value.get())?,
            Self::Path(start) => Self::Path(start.join(&path)),
            Self::Variable(name, _) => Self::Variable(name.clone(), path),
            _ => unreachable!("a name stands for a constant, a path or a variable"),
        })
    }

    /// Evaluates now what no document can change, so that its errors come even from an empty collection.
    fn fold(self, context: &Context) -> Result<Self> {
        if !self.children().iter().all(|child| child.as_constant().is_some()) {
            return Ok(self);
        }
        match self.evaluate_once(Value::Missing) {
            Err(_) if !context.is_optimized() => Ok(self),
            folded => folded,
        }
    }

    pub(super) fn evaluate_once(&self, root: Value) -> Result<Self> {
        Ok(Self::constant(self.evaluate(&Scope::new(&Column::constant(root, 1)))?.values().get(0)))
    }
}

impl Operator {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        operators().chain(crate::query::INTERNAL_OPERATORS).find(|operator| operator.name == name)
    }
}
