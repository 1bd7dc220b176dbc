//! A value in a model's document that knows where it is, so that an error can name the key at fault.

use std::fmt::Display;

use aggrow_document::text::join;
use aggrow_document::{Error, Result, Value, code};

use super::model::About;

/// The keys that any part may have, and those that only say how other programs present it.
const COMMON_KEYS: [&str; 12] = [
    "name",
    "label",
    "description",
    "info",
    "cardinality",
    "category",
    "format",
    "locale",
    "locales",
    "missing_value",
    "nonadditive",
    "store",
];

#[derive(Clone)]
pub struct Node<'a> {
    pub value: Value<'a>,
    place: String,
}

impl<'a> Node<'a> {
    pub fn root(value: Value<'a>) -> Self {
        Self { value, place: String::new() }
    }

    pub fn blame(&self, error: Error) -> Error {
        error.within(if self.place.is_empty() { "the model" } else { &self.place })
    }

    pub fn fault(&self, message: impl Display) -> Error {
        self.blame(Error::new(code::BAD_VALUE, message))
    }

    fn expected(&self, what: &str) -> Error {
        match self.value {
            Value::Missing => self.fault("it is required"),
            other => self.fault(format_args!("expected {what}, found {}", other.kind())),
        }
    }

    pub fn get(&self, key: &str) -> Self {
        let value = if let Value::Document(fields) = self.value { fields.get(key) } else { Value::Missing };
        Self { value, place: if self.place.is_empty() { key.into() } else { format!("{}.{key}", self.place) } }
    }

    /// `None` if it is absent or null.
    pub fn given(self) -> Option<Self> {
        (!self.value.is_nullish()).then_some(self)
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    pub fn optional_text(self) -> Result<Option<&'a str>> {
        self.given().map(|node| node.text()).transpose()
    }

    pub fn keys(&self) -> Result<impl Iterator<Item = &'a str> + use<'a>> {
        let Value::Document(fields) = self.value else { return Err(self.expected("a document")) };
        Ok(fields.entries().map(|(key, _)| key))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let Value::Array(items) = self.value else { return Err(self.expected("an array")) };
        Ok(items.values().zip(0..).map(|(value, at)| Self { value, place: format!("{}[{at}]", self.place) }).collect())
    }

    pub fn optional_items(self) -> Result<Vec<Self>> {
        self.given().map_or(Ok(Vec::new()), |node| node.items())
    }

    pub fn some_items(&self) -> Result<Vec<Self>> {
        Some(self.items()?).filter(|items| !items.is_empty()).ok_or_else(|| self.fault("it cannot be empty"))
    }

    /// Checks that it has only the common keys and its `own`.
    pub fn check_keys(&self, own: &[&str]) -> Result<()> {
        let Some(key) = self.keys()?.find(|key| !own.contains(key) && !COMMON_KEYS.contains(key)) else {
            return Ok(());
        };
        Err(match key {
            "joins" => {
                self.get(key).fault("joins are not supported; embed the fields in the facts, and map their paths")
            }
            "expression" => {
                self.get(key).fault("expression strings are not supported; map it to an aggregation expression")
            }
            _ => self.get(key).fault(format_args!("unknown key; the keys are name, label, {}", join(own))),
        })
    }

    /// Reads a part that is a document with a name, or just the name.
    pub fn about(&self, own: &[&str]) -> Result<About> {
        let name = match self.value {
            Value::String(_) => self.clone(),
            _ => self.check_keys(own).map(|()| self.get("name"))?,
        };
        // Cuts, drill-downs and cells could not hold these.
        const RESERVED: [char; 9] = ['.', ':', '|', '@', '!', ',', '$', '\\', '\0'];
        let text = name.text()?;
        if text.is_empty() || text.contains(RESERVED) {
            return Err(name.fault("a name cannot be empty, or hold any of . : | @ ! , $ \\"));
        }
        Ok(About {
            name: text.into(),
            label: self.get("label").optional_text()?.unwrap_or(text).into(),
            description: self.get("description").value.into(),
            info: self.get("info").value.into(),
        })
    }

    /// Fails on the first of the names that is there twice.
    pub fn check_distinct<T: AsRef<str>>(&self, names: impl IntoIterator<Item = T>) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        match names.into_iter().find(|name| !seen.insert(name.as_ref().to_owned())) {
            Some(name) => Err(self.fault(format_args!("'{}' is there twice", name.as_ref()))),
            None => Ok(()),
        }
    }
}
