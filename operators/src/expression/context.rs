//! What an expression can refer to: variables and the collation.

use std::collections::HashMap;

use aggrow_document::{Document, Name, OwnedValue, Path, Result, Value, code, ensure, fail};

use super::Expr;
use crate::collation::Collation;

/// The variable that field paths start from.
pub(crate) const CURRENT: &str = "CURRENT";

#[derive(Clone, Debug)]
pub struct Context {
    /// What each name stands for: a constant, a path or a variable that is bound at run time.
    variables: HashMap<Name, Expr>,
    collation: Collation,
    is_optimized: bool,
}

impl Context {
    /// Fixes `$$NOW`, and evaluates the definitions of the `let` option in order.
    pub fn new(definitions: Document, collation: Document) -> Result<Self> {
        let variables = [
            ("ROOT", Expr::Path(Path::default())),
            (CURRENT, Expr::Path(Path::default())),
            ("NOW", Expr::constant(Value::Date(jiff::Timestamp::now().as_millisecond()))),
            ("REMOVE", Expr::constant(Value::Missing)),
            ("USER_ROLES", Expr::constant(Value::Array(Document::EMPTY))),
        ];
        let variables = variables.into_iter().map(|(name, meaning)| (name.into(), meaning)).collect();
        let mut context = Self { variables, collation: Collation::parse(collation)?, is_optimized: true };
        for (name, definition) in definitions.entries() {
            let is_fixed = matches!(name, "NOW" | "CLUSTER_TIME" | "JS_SCOPE" | "IS_MR" | "USER_ROLES");
            ensure!(!is_fixed, 4738901, "the system variable $${name} cannot be set");
            Self::check_definition(name)?;
            let definition = Expr::parse(definition, &context).map_err(|error| error.in_field(name))?;
            ensure!(!definition.reads_document(), 4890500, "the variable '{name}' cannot refer to a document's fields");
            if name != CURRENT {
                context.variables.insert(name.into(), definition.evaluate_once(Value::Missing)?);
            }
        }
        Ok(context)
    }

    /// The variables whose values are settled, `$$NOW` among them.
    pub fn constants(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.variables.iter().filter_map(|(name, meaning)| Some((&**name, meaning.as_constant()?)))
    }

    /// Takes over the constants of another context. Each stands alone in a document, since it may be missing.
    #[must_use]
    pub fn with_constants(self, constants: Document) -> Self {
        constants.entries().fold(self, |context, (name, holder)| match holder {
            Value::Document(holder) => context.with(name, Expr::constant(holder.get("value"))),
            _ => context,
        })
    }

    pub fn collation(&self) -> &Collation {
        &self.collation
    }

    /// For a place that MongoDB's optimizer does not visit, where an invalid constant fails only if it is evaluated.
    #[must_use]
    pub fn unoptimized(&self) -> Self {
        Self { is_optimized: false, ..self.clone() }
    }

    pub fn is_optimized(&self) -> bool {
        self.is_optimized
    }

    pub fn with_constant(&self, name: &str, value: OwnedValue) -> Result<Self> {
        Self::check_definition(name).map(|()| self.with(name, Expr::Constant(value)))
    }

    /// Makes the variable stand for a path in the current document.
    pub fn with_path(&self, name: &str, path: Path) -> Result<Self> {
        Self::check_definition(name).map(|()| self.with(name, Expr::Path(path)))
    }

    /// Adds a variable that [`Scope::bind`](super::Scope::bind) gives its values.
    pub fn declare(&self, name: &str) -> Result<Self> {
        Self::check_definition(name).map(|()| self.declare_system(name))
    }

    pub(crate) fn declare_system(&self, name: &str) -> Self {
        self.with(name, Expr::Variable(name.into(), Path::default()))
    }

    pub(crate) fn with(&self, name: &str, meaning: Expr) -> Self {
        let mut context = self.clone();
        context.variables.insert(name.into(), meaning);
        context
    }

    /// Checks a name that a pipeline gives to a variable of its own.
    pub fn check_definition(name: &str) -> Result<()> {
        check_name(name, name == CURRENT)
    }

    pub(super) fn look_up(&self, name: &str) -> Result<&Expr> {
        check_name(name, true)?;
        match (self.variables.get(name), name) {
            (Some(meaning), _) => Ok(meaning),
            (None, "CLUSTER_TIME") => fail!(10071200, "$$CLUSTER_TIME has no value outside a replica set"),
            (None, "SEARCH_META") => fail!(6347902, "$$SEARCH_META has no value without a $search stage"),
            (None, "JS_SCOPE" | "IS_MR") => fail!(51144, "$${name} has no value outside mapReduce"),
            (None, _) => fail!(17276, "the variable $${name} is not defined"),
        }
    }
}

fn check_name(name: &str, may_be_system: bool) -> Result<()> {
    let may_start =
        |first: char| first.is_ascii_lowercase() || !first.is_ascii() || (may_be_system && first.is_ascii_uppercase());
    let may_follow = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || !letter.is_ascii();
    let is_valid = name.starts_with(may_start) && name.chars().all(may_follow);
    ensure!(is_valid, code::FAILED_TO_PARSE, "'{name}' is not a valid name for a variable");
    Ok(())
}
