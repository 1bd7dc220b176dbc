//! A program's own values as BSON, and back.

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Document, Error, Kind, OwnedValue, Result, Value, code};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A pipeline, a filter or another part of a query: [`bson::doc!`]s, or text in Extended JSON or mongosh syntax.
pub trait IntoBson {
    fn into_bson(self) -> Result<OwnedValue>;
}

impl IntoBson for OwnedValue {
    fn into_bson(self) -> Result<OwnedValue> {
        Ok(self)
    }
}

impl IntoBson for &str {
    fn into_bson(self) -> Result<OwnedValue> {
        text::parse(self, Purpose::Query)
    }
}

impl IntoBson for String {
    fn into_bson(self) -> Result<OwnedValue> {
        self.as_str().into_bson()
    }
}

impl IntoBson for bson::Document {
    fn into_bson(self) -> Result<OwnedValue> {
        checked(Kind::Document, &self)
    }
}

impl IntoBson for Vec<bson::Document> {
    fn into_bson(self) -> Result<OwnedValue> {
        let stages = self.into_iter().enumerate().map(|(index, stage)| (index.to_string(), stage.into()));
        checked(Kind::Array, &stages.collect())
    }
}

impl<const N: usize> IntoBson for [bson::Document; N] {
    fn into_bson(self) -> Result<OwnedValue> {
        Vec::from(self).into_bson()
    }
}

fn checked(kind: Kind, members: &bson::Document) -> Result<OwnedValue> {
    let bytes = members.to_vec().map_err(|cause| Error::new(code::INVALID_BSON, cause))?;
    Value::parse(kind as u8, &bytes).map(OwnedValue::from)
}

/// The bytes of each document, which are well formed.
pub fn serialize(documents: impl IntoIterator<Item: Serialize>) -> Result<Vec<Vec<u8>>> {
    let serialize = |document| {
        let bytes = bson::serialize_to_vec(&document).map_err(|cause| Error::new(code::INVALID_BSON, cause))?;
        Document::parse(&bytes)?;
        Ok(bytes)
    };
    let named =
        |(index, bytes): (usize, Result<_>)| bytes.map_err(|error| error.within(format_args!("document {index}")));
    documents.into_iter().map(serialize).enumerate().map(named).collect()
}

pub fn deserialize<T: DeserializeOwned>(document: Document) -> Result<T> {
    bson::deserialize_from_slice(document.as_bytes())
        .map_err(|cause| Error::new(code::TYPE_MISMATCH, cause).within(std::any::type_name::<T>()))
}
