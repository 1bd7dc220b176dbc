//! What `$merge` makes of a stored document and one that matches it.

use aggrow_document::column::Builder;
use aggrow_document::order::equal;
use aggrow_document::{Column, Document, Kind, OwnedValue, Path, Result, Value, ensure, write};

const ID: &[u8] = b"_id";
const IMMUTABLE_FIELD: i32 = 66;

fn as_document(value: Value<'_>) -> Document<'_> {
    if let Value::Document(document) = value { document } else { Document::EMPTY }
}

fn pairwise(
    old: &Column,
    new: &Column,
    amend: impl Fn(&mut Vec<u8>, Document, Document) -> Result<()>,
) -> Result<Column> {
    let mut results = Builder::with_capacity(old.len());
    for (old, new) in old.values().iter().map(as_document).zip(new.values().iter().map(as_document)) {
        if let Some((name, _)) = new.entries().find(|(name, _)| name.starts_with('$')) {
            ensure!(Path::check_name(name).is_ok(), 52, "an update cannot set the field '{name}'");
        }
        results.try_push_with(|out| amend(out, old, new).map(|()| Kind::Document))?;
    }
    Ok(results.finish())
}

/// The new documents, with the old `_id` where they have none.
pub fn replaced(old: &Column, new: &Column) -> Result<Column> {
    pairwise(old, new, |out, old, new| {
        let was = old.get("_id");
        let id = Some(new.get("_id")).filter(|id| !id.is_missing()).unwrap_or(was);
        ensure!(was.is_missing() || equal(id, was), IMMUTABLE_FIELD, "the _id {was} cannot be changed to {id}");
        write::document(out, std::iter::once((ID, id)).chain(new.fields().filter(|(name, _)| *name != ID)));
        Ok(())
    })
}

/// The old documents with the new ones' fields set. Those that are added come in the order of their names.
pub fn merged(old: &Column, new: &Column) -> Result<Column> {
    pairwise(old, new, |out, old, new| {
        let (was, id) = (old.get("_id"), new.get("_id"));
        let is_kept = id.is_missing() || was.is_missing() || OwnedValue::from(id) == OwnedValue::from(was);
        ensure!(is_kept, IMMUTABLE_FIELD, "the _id {was} cannot be changed to {id}");
        let mut changes: Vec<_> = new.fields().collect();
        changes.sort_by_key(|(name, _)| *name);
        ensure!(
            changes.first().is_none_or(|(name, _)| !name.is_empty()),
            56,
            "an update cannot set a field with no name"
        );
        let start = write::begin(out);
        for (name, value) in old.fields() {
            let change = changes.binary_search_by_key(&name, |(name, _)| *name);
            write::field(out, name, change.map_or(value, |at| std::mem::replace(&mut changes[at].1, Value::Missing)));
        }
        changes.into_iter().for_each(|(name, value)| write::field(out, name, value));
        write::end(out, start);
        Ok(())
    })
}
