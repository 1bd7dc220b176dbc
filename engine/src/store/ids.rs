//! Gives documents the `_id` that MongoDB requires of those that a stage stores.

use aggrow_document::column::Builder;
use aggrow_document::{Column, Kind, Result, Value, fail};

/// The documents with `_id` first, and a new ObjectId where they have none.
pub fn with_ids(documents: &Column) -> Result<Column> {
    let ids = documents.field("_id");
    if let Some(row) =
        ids.has_kind(|kind| matches!(kind, Kind::Array | Kind::Regex | Kind::Undefined)).set_indices().next()
    {
        fail!(53, "an _id cannot be of type {}", ids.outline().values().get(row).kind());
    }
    let absent = ids.has_kind(|kind| kind == Kind::Missing);
    let fresh: Column = absent.set_indices().map(|_| Value::ObjectId(bson::oid::ObjectId::new().bytes())).collect();
    let ids = Column::merge(&absent, &fresh, &ids.filter(&!&absent)).values();
    let mut stored = Builder::with_capacity(documents.len());
    for (id, document) in ids.iter().zip(documents.values().iter()) {
        let Value::Document(document) = document else { unreachable!("every stage gives documents") };
        stored.push_with(|out| {
            let others = document.fields().filter(|(name, _)| name != b"_id");
            aggrow_document::write::document(out, [(&b"_id"[..], id)].into_iter().chain(others));
            Kind::Document
        });
    }
    Ok(stored.finish())
}
