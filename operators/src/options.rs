//! Reads the named options of a stage or an operator.

use aggrow_document::text::join;
use aggrow_document::{Document, Result, Value, code, ensure, error, fail};

pub fn document(operand: Value<'_>, code: i32) -> Result<Document<'_>> {
    let Value::Document(operand) = operand else { fail!(code, "expected a document, found {}", operand.kind()) };
    Ok(operand)
}

/// Named options, each known and given once. One that is null counts as absent.
#[derive(Clone, Copy)]
pub struct Options<'a>(Document<'a>);

impl<'a> Options<'a> {
    pub fn new(options: Document<'a>, known: &[&str]) -> Result<Self> {
        Self::checked(options, known, 40415)?;
        for (position, (name, _)) in options.entries().enumerate() {
            let is_repeated = options.entries().take(position).any(|(earlier, _)| earlier == name);
            ensure!(!is_repeated, 40413, "the option {name} is given twice");
        }
        Ok(Self(options))
    }

    /// Options that may be repeated, and have a code of their own for an `unknown` one.
    pub fn checked(options: Document<'a>, known: &[&str], unknown: i32) -> Result<Self> {
        for (name, _) in options.entries() {
            ensure!(known.contains(&name), unknown, "unknown option '{name}'; expected one of {}", join(known));
        }
        Ok(Self(options))
    }

    /// The option as it was written, even if it is null.
    pub fn raw(self, name: &str) -> Option<Value<'a>> {
        Some(self.0.get(name)).filter(|value| !value.is_missing())
    }

    /// Like [`Options::raw`], for an option whose absence has this code.
    pub fn needed(self, name: &str, code: i32) -> Result<Value<'a>> {
        self.raw(name).ok_or_else(|| error!(code, "the option {name} is required"))
    }

    pub fn typed<T>(self, name: &str, expected: &str, read: impl Fn(Value<'a>) -> Option<T>) -> Result<Option<T>> {
        let mismatch = |value: Value| error!(code::TYPE_MISMATCH, "{name} must be {expected}, not {}", value.kind());
        let given = self.raw(name).filter(|value| !value.is_nullish());
        given.map(|value| read(value).ok_or_else(|| mismatch(value))).transpose()
    }

    pub fn string(self, name: &str) -> Result<Option<&'a str>> {
        self.typed(name, "a string", Value::as_str)
    }

    pub fn strings(self, name: &str) -> Result<Option<Vec<&'a str>>> {
        self.typed(name, "an array of strings", |value| match value {
            Value::Array(items) => items.values().filter(|item| !item.is_nullish()).map(Value::as_str).collect(),
            _ => None,
        })
    }

    pub fn document(self, name: &str) -> Result<Option<Document<'a>>> {
        self.typed(name, "a document", |value| if let Value::Document(inner) = value { Some(inner) } else { None })
    }
}

pub fn required<T>(option: Option<T>, name: &str) -> Result<T> {
    option.ok_or_else(|| error!(40414, "the option {name} is required"))
}
