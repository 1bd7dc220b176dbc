//! What `$merge` makes of a stored document and one that matches it.

use aggrow_document::column::Builder;
use aggrow_document::{Column, Document, Result, Value, write};
use aggrow_operators::collation::Collation;
use aggrow_operators::update::{self, Author, Changes, Occasion, Revision};

fn as_document(value: Value<'_>) -> Document<'_> {
    if let Value::Document(document) = value { document } else { Document::EMPTY }
}

fn pairwise(
    old: &Column,
    new: &Column,
    mut revise: impl FnMut(Document, Document) -> Result<Revision>,
) -> Result<Column> {
    let (mut results, old) = (Builder::with_capacity(old.len()), old.values());
    results.reserve_bytes(old.iter().map(|old| as_document(old).as_bytes().len()).sum::<usize>() * 9 / 8);
    for (old, new) in old.iter().map(as_document).zip(new.values().iter().map(as_document)) {
        results.push(Value::Document(revise(old, new)?.as_deref().map_or(old, Document::new)));
    }
    Ok(results.finish())
}

/// The new documents, with the old `_id` where they have none.
pub fn replaced(old: &Column, new: &Column, author: Author) -> Result<Column> {
    pairwise(old, new, |old, new| update::replace(old, new, author, Occasion::Match))
}

/// The old documents after a `$set` of the new ones' fields, in which a name with dots is a path.
pub fn merged(old: &Column, new: &Column) -> Result<Column> {
    let mut update = Vec::new();
    pairwise(old, new, |old, new| {
        update.clear();
        write::document(&mut update, [(&b"$set"[..], Value::Document(new))]);
        Changes::parse(Document::new(&update), &Collation::default())?.apply(old, Occasion::Match)
    })
}
