//! Checks and reads the named options of a command, or of a document inside one.

use aggrow::text::join;
use aggrow::{Document, Kind, Result, Value, code, ensure, error, fail};

/// The types that an option may have. With `NULLABLE_`, null counts as absent, which MongoDB allows only for some.
pub type Kinds = &'static [Kind];

pub const ANY: Kinds = &Kind::ALL;
pub const BOOL: Kinds = &[Kind::Bool];
pub const NULLABLE_BOOL: Kinds = &[Kind::Bool, Kind::Null];
/// A boolean, or a number that stands for one.
pub const TRUTH: Kinds = &[Kind::Bool, Kind::Int, Kind::Long, Kind::Double, Kind::Decimal];
pub const NULLABLE_TRUTH: Kinds = &[Kind::Bool, Kind::Int, Kind::Long, Kind::Double, Kind::Decimal, Kind::Null];
pub const NULLABLE_NUMBER: Kinds = &[Kind::Int, Kind::Long, Kind::Double, Kind::Decimal, Kind::Null];
pub const NULLABLE_LONG: Kinds = &[Kind::Long, Kind::Null];
pub const NULLABLE_STRING: Kinds = &[Kind::String, Kind::Null];
pub const DOCUMENT: Kinds = &[Kind::Document];
pub const NULLABLE_DOCUMENT: Kinds = &[Kind::Document, Kind::Null];
pub const ARRAY: Kinds = &[Kind::Array];
pub const NULLABLE_ARRAY: Kinds = &[Kind::Array, Kind::Null];

pub type Known = [(&'static str, Kinds)];

/// Options that are known, of the right types, and each given once. Reading one that is absent gives `None`.
#[derive(Clone, Copy)]
pub struct Options<'a>(Document<'a>);

impl<'a> Options<'a> {
    pub fn new(options: Document<'a>, known: &Known) -> Result<Self> {
        Self::check(options.entries(), |name| kinds_of(name, known))?;
        Ok(Self(options))
    }

    /// A command, whose first field is its name and may have any value.
    pub fn of_command(command: Document<'a>, own: &Known, common: &Known) -> Result<Self> {
        let name = command.entries().next().map_or("", |(name, _)| name);
        let kinds =
            |option: &str| kinds_of(option, own).or(kinds_of(option, common)).or((option == name).then_some(ANY));
        Self::check(command.entries(), kinds)?;
        Ok(Self(command))
    }

    pub fn unchecked(options: Document<'a>) -> Self {
        Self(options)
    }

    fn check(
        entries: impl Iterator<Item = (&'a str, Value<'a>)>,
        kinds_of: impl Fn(&str) -> Option<Kinds>,
    ) -> Result<()> {
        let mut seen = Vec::with_capacity(8);
        for (name, value) in entries {
            let Some(kinds) = kinds_of(name) else { fail!(40415, "unknown option '{name}'") };
            ensure!(!seen.contains(&name), 40413, "the option {name} is given twice");
            check_kind(name, value, kinds)?;
            seen.push(name);
        }
        Ok(())
    }

    pub fn all(self) -> Document<'a> {
        self.0
    }

    /// Missing if it is absent or null.
    pub fn get(self, name: &str) -> Value<'a> {
        Some(self.0.get(name)).filter(|value| !value.is_nullish()).unwrap_or(Value::Missing)
    }

    pub fn has(self, name: &str) -> bool {
        !self.get(name).is_missing()
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        self.has(name).then(|| self.get(name).is_truthy())
    }

    pub fn is_set(self, name: &str) -> bool {
        self.get(name).is_truthy()
    }

    pub fn string(self, name: &str) -> Option<&'a str> {
        self.get(name).as_str()
    }

    pub fn document(self, name: &str) -> Option<Document<'a>> {
        if let Value::Document(document) = self.get(name) { Some(document) } else { None }
    }

    pub fn document_or_empty(self, name: &str) -> Document<'a> {
        self.document(name).unwrap_or(Document::EMPTY)
    }

    /// The options in a document that is itself an option.
    pub fn nested(self, name: &str, known: &Known) -> Result<Self> {
        Self::new(self.document_or_empty(name), known).map_err(|error| error.within(name))
    }

    /// The items of an array, all of which must have one of the types.
    pub fn items(self, name: &str, kinds: Kinds) -> Result<Option<Vec<Value<'a>>>> {
        let Value::Array(items) = self.get(name) else { return Ok(None) };
        items.values().try_for_each(|item| check_kind(format_args!("each item of {name}"), item, kinds))?;
        Ok(Some(items.values().collect()))
    }

    /// A number without its fraction, which must be at least `least`.
    pub fn at_least(self, name: &str, least: i64) -> Result<Option<i64>> {
        let value = self.get(name);
        let number = value.as_integer().or(value.as_f64().map(|number| number as i64));
        ensure!(number.is_none_or(|number| number >= least), code::BAD_VALUE, "{name} must be at least {least}");
        Ok(number)
    }
}

fn kinds_of(name: &str, known: &Known) -> Option<Kinds> {
    known.iter().find(|(known, _)| *known == name).map(|(_, kinds)| *kinds)
}

pub fn check_kind(name: impl std::fmt::Display, value: Value, kinds: Kinds) -> Result<()> {
    let expected = || join(kinds.iter().filter(|kind| **kind != Kind::Null)).replace(", ", " or ");
    ensure!(kinds.contains(&value.kind()), code::TYPE_MISMATCH, "{name} must be {}, not {}", expected(), value.kind());
    Ok(())
}

pub fn required<T>(option: Option<T>, name: &str) -> Result<T> {
    option.ok_or_else(|| error!(40414, "the option {name} is required"))
}
