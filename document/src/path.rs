//! Dotted field paths.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Result, code, ensure};

/// A field's name.
pub type Name = Arc<str>;

/// The names that lead to a nested field. The empty path is the document itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(Vec<Name>);

impl Path {
    const MAX_DEPTH: usize = 200;

    /// Reads a path of the aggregation language, in which no name is empty or starts with `$`.
    pub fn parse(dotted: &str) -> Result<Self> {
        ensure!(!dotted.is_empty(), 40352, "a field path cannot be empty");
        ensure!(!dotted.ends_with('.'), 40353, "the field path '{dotted}' must not end with a '.'");
        let path = Self::parse_lenient(dotted)?;
        path.iter().try_for_each(|name| Self::check_name(name))?;
        Ok(path)
    }

    /// Reads a path of the query language, in which any name is allowed.
    pub fn parse_lenient(dotted: &str) -> Result<Self> {
        let path: Self = dotted.split('.').map(Name::from).collect();
        ensure!(path.len() <= Self::MAX_DEPTH, code::OVERFLOW, "a field path has at most {} parts", Self::MAX_DEPTH);
        Ok(path)
    }

    pub fn check_name(name: &str) -> Result<()> {
        ensure!(!name.is_empty(), 15998, "a field name cannot be empty");
        let is_reference = matches!(name, "$db" | "$ref" | "$id");
        ensure!(!name.starts_with('$') || is_reference, 16410, "the field name '{name}' may not start with '$'");
        ensure!(!name.contains('\0'), 16411, "a field name may not contain a zero byte");
        ensure!(!name.contains('.'), 16412, "the field name '{name}' may not contain '.'");
        Ok(())
    }

    /// The array position that a name also stands for in queries and sorts. `"01"` is only a name.
    pub fn position(name: &str) -> Option<usize> {
        let canonical = name == "0" || name.starts_with(|first| matches!(first, '1'..='9'));
        name.parse().ok().filter(|_| canonical)
    }

    /// Whether one path leads to or into the other.
    pub fn overlaps(&self, other: &[Name]) -> bool {
        self.iter().zip(other).all(|(a, b)| a == b)
    }

    #[must_use]
    pub fn join(&self, rest: &[Name]) -> Self {
        self.iter().chain(rest).cloned().collect()
    }
}

impl Deref for Path {
    type Target = [Name];

    fn deref(&self) -> &[Name] {
        &self.0
    }
}

impl FromIterator<Name> for Path {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        Self(names.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}
