//! Checks an expression and folds its constant parts.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use aggrow_document::{Column, Document, Name, OwnedValue, Path, Result, Value, code, ensure, fail};

use super::{Call, Expr, Operator, Scope};
use crate::Family;
use crate::functions::operators;

/// The variables that a pipeline's expressions can name.
#[derive(Clone, Debug)]
pub struct Context {
    variables: HashMap<Name, OwnedValue>,
}

impl Context {
    /// Fixes `$$NOW`, and evaluates the definitions of the `let` option in order.
    pub fn new(definitions: Document, _collation: Document) -> Result<Self> {
        let now = Value::Date(jiff::Timestamp::now().as_millisecond());
        let variables = [("NOW".into(), now.into()), ("REMOVE".into(), OwnedValue::MISSING)].into();
        let mut context = Self { variables };
        for (name, definition) in definitions.entries() {
            check_variable_name(name, true)?;
            let Expr::Constant(value) = Expr::parse(definition, &context).map_err(|error| error.in_field(name))? else {
                fail!(4890500, "the variable '{name}' cannot refer to a document's fields");
            };
            context.variables.insert(name.into(), value);
        }
        Ok(context)
    }
}

fn check_variable_name(name: &str, is_definition: bool) -> Result<()> {
    let may_start =
        |first: char| first.is_ascii_lowercase() || !first.is_ascii() || (!is_definition && first.is_ascii_uppercase());
    let may_follow = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || !letter.is_ascii();
    let is_valid = name.starts_with(may_start) && name.chars().all(may_follow);
    ensure!(is_valid, code::FAILED_TO_PARSE, "'{name}' is not a valid name for a variable");
    Ok(())
}

impl Expr {
    pub fn parse(source: Value, context: &Context) -> Result<Self> {
        match source {
            Value::Document(document) => match document.entries().next() {
                Some((name, _)) if name.starts_with('$') => {
                    Self::parse_call(document, code::INVALID_PIPELINE_OPERATOR, context)
                }
                _ => Self::parse_object(document, context),
            },
            Value::Array(items) => {
                Self::Array(items.values().map(|item| Self::parse(item, context)).collect::<Result<_>>()?).fold()
            }
            _ => match source.as_str().and_then(|text| text.strip_prefix('$')) {
                Some(reference) => Self::parse_reference(reference, context),
                None => Ok(Self::constant(source)),
            },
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
        let arguments = operator.signature.parse(name, operand, context)?;
        Self::Call(Call { operator, arguments, memo: Default::default() }).fold()
    }

    fn parse_object(document: Document, context: &Context) -> Result<Self> {
        let mut names = HashSet::new();
        let field = |(name, source)| {
            Path::check_name(name)?;
            ensure!(names.insert(name), 16406, "the field '{name}' is given twice");
            Ok((Arc::from(name), Self::parse(source, context)?))
        };
        Self::Object(document.entries().map(field).collect::<Result<_>>()?).fold()
    }

    /// Parses what follows a `$`: a path, or another `$` and a variable.
    fn parse_reference(reference: &str, context: &Context) -> Result<Self> {
        ensure!(!reference.is_empty(), 16872, "'$' by itself is not a field path");
        let Some(dotted) = reference.strip_prefix('$') else { return Path::parse(reference).map(Self::Path) };
        let variable = dotted.split('.').next().unwrap_or_default();
        check_variable_name(variable, false)?;
        let value = context.variables.get(variable);
        ensure!(
            value.is_some() || matches!(variable, "ROOT" | "CURRENT"),
            17276,
            "the variable $${variable} is not defined"
        );
        let path = Self::Path(Path::parse(dotted)?[1..].iter().cloned().collect());
        value.map_or(Ok(path.clone()), |value| path.evaluate_once(value.get()))
    }

    /// Evaluates now what no document can change, so that its errors come even from an empty collection.
    fn fold(self) -> Result<Self> {
        if self.children().iter().all(|child| child.as_constant().is_some()) {
            return self.evaluate_once(Value::Missing);
        }
        Ok(self)
    }

    fn evaluate_once(&self, root: Value) -> Result<Self> {
        Ok(Self::constant(self.evaluate(&Scope::new(&Column::constant(root, 1)))?.values().get(0)))
    }
}

impl Operator {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        operators().find(|operator| operator.name == name)
    }
}
