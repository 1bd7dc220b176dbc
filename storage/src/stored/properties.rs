//! What a collection keeps beside its documents.

use aggrow_document::{Document, Kind, OwnedValue, Value, write};

/// Named values, such as a collection's `options` and `indexes`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(pub(super) OwnedValue);

impl Properties {
    fn all(&self) -> Document<'_> {
        if let Value::Document(all) = self.0.get() { all } else { Document::EMPTY }
    }

    pub fn get(&self, name: &str) -> Value<'_> {
        self.all().get(name)
    }

    /// A missing value removes the property.
    pub fn set(&mut self, name: &str, value: Value) {
        self.0 = document(self.all().entries().filter(|(other, _)| *other != name).chain([(name, value)]));
    }

    /// The specifications of the indexes that have been declared.
    pub fn indexes(&self) -> impl Iterator<Item = Document<'_>> {
        let indexes = if let Value::Array(indexes) = self.get("indexes") { indexes } else { Document::EMPTY };
        indexes.values().filter_map(|index| if let Value::Document(index) = index { Some(index) } else { None })
    }

    /// One of the options that the collection was created with.
    pub fn option(&self, name: &str) -> Value<'_> {
        if let Value::Document(options) = self.get("options") { options.get(name) } else { Value::Missing }
    }
}

pub(super) fn document<'a>(fields: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> OwnedValue {
    let mut bytes = Vec::new();
    write::document(&mut bytes, fields.into_iter().map(|(name, value)| (name.as_bytes(), value)));
    OwnedValue::from_payload(Kind::Document, &bytes)
}

pub(super) fn array(values: impl Iterator<Item = OwnedValue>) -> OwnedValue {
    let mut bytes = Vec::new();
    write::array(&mut bytes, values.collect::<Vec<_>>().iter().map(OwnedValue::get));
    OwnedValue::from_payload(Kind::Array, &bytes)
}
