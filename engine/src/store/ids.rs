//! Gives documents the `_id` that MongoDB requires of those that it stores.

use aggrow_document::column::{Builder, Data};
use aggrow_document::{Column, Document, Result, Value, code, ensure, write};
use aggrow_operators::update::check_id;

const MAX_DEPTH: usize = 180;
/// The least that a level of nesting takes: a type, an empty name, a size and an end.
const LEVEL_BYTES: usize = 7;

/// The document with `_id` first, and a new ObjectId if it has none. It is rewritten into `scratch` if need be.
pub fn storable<'a>(document: Document<'a>, scratch: &'a mut Vec<u8>) -> Result<Document<'a>> {
    let mut ids = document.fields().enumerate().filter(|(_, (name, _))| name == b"_id");
    let (first, second) = (ids.next(), ids.next());
    ensure!(second.is_none(), code::BAD_VALUE, "a document cannot have two _id fields");
    let id = first.map_or_else(|| Value::ObjectId(bson::oid::ObjectId::new().bytes()), |(_, (_, id))| id);
    check_id(id)?;
    let document = if matches!(first, Some((0, _))) {
        document
    } else {
        scratch.clear();
        write::document(
            scratch,
            [(&b"_id"[..], id)].into_iter().chain(document.fields().filter(|(name, _)| name != b"_id")),
        );
        Document::new(scratch)
    };
    let size = document.as_bytes().len();
    ensure!(
        size <= Document::MAX_BYTES,
        code::DOCUMENT_TOO_LARGE,
        "a document of {size} bytes is over the limit of 16 MiB"
    );
    ensure!(fits(document, MAX_DEPTH), code::OVERFLOW, "a stored document cannot be nested more than 180 levels deep");
    Ok(document)
}

fn fits(document: Document, levels: usize) -> bool {
    let fits_within = |value| match value {
        Value::Document(inner) | Value::Array(inner) => levels > 1 && fits(inner, levels - 1),
        _ => true,
    };
    document.as_bytes().len() < LEVEL_BYTES * levels || document.values().all(fits_within)
}

/// The documents as BSON, each of them [`storable`].
pub fn with_ids(documents: &Column) -> Result<Column> {
    // Documents that are BSON already may be a few among many, which they must not keep alive.
    let is_new_buffer = matches!(documents.data(), Data::Documents(_));
    let (values, mut scratch) = (documents.values(), Vec::new());
    let documents = values.iter().map(|value| match value {
        Value::Document(document) => document,
        _ => unreachable!("every stage gives documents"),
    });
    let starts_with_id = |document: Document| document.fields().next().is_some_and(|(name, _)| name == b"_id");
    if is_new_buffer && documents.clone().all(starts_with_id) {
        documents.into_iter().try_for_each(|document| storable(document, &mut scratch).map(drop))?;
        return Ok(values.into_column());
    }
    let mut stored = Builder::with_capacity(documents.len());
    for document in documents {
        stored.push(Value::Document(storable(document, &mut scratch)?));
    }
    Ok(stored.finish())
}
