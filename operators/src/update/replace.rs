//! Puts a whole document in place of another.

use aggrow_document::order::equal;
use aggrow_document::{Document, Kind, Result, Value, ensure, write};

use super::rules::{self, ID, IMMUTABLE_FIELD};
use super::{Occasion, Revision};

/// Where a replacement comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Client,
    /// It may give names that start with `$`.
    Pipeline,
}

/// The new document with `_id` first, which is the old one's if it has none.
pub fn replace(old: Document, new: Document, author: Author, occasion: Occasion) -> Result<Revision> {
    let was = old.get("_id");
    // MongoDB counts any other replacement as a change, even if it only leaves out the `_id`.
    if new.as_bytes() == old.as_bytes() || (new.is_empty() && !was.is_missing() && old.len() == 1) {
        return Ok(None);
    }
    let id = Some(new.get("_id")).filter(|id| !id.is_missing()).unwrap_or(was);
    match occasion {
        Occasion::Insert => rules::check_upserted_id(id.kind() == Kind::Array)?,
        Occasion::Match => rules::check_id(id)?,
    }
    if (author, occasion) == (Author::Client, Occasion::Match) {
        rules::check_names(new)?;
    }
    rules::check_depth(rules::depth([Value::Document(new)]))?;
    let is_kept = if was.is_missing() { id.is_missing() || occasion == Occasion::Insert } else { equal(id, was) };
    ensure!(is_kept, IMMUTABLE_FIELD, "the _id cannot be changed from {was} to {id}");
    let mut bytes = Vec::with_capacity(new.as_bytes().len());
    write::document(&mut bytes, std::iter::once((ID, id)).chain(new.fields().filter(|(name, _)| *name != ID)));
    rules::check_size(bytes.len())?;
    Ok(Some(bytes))
}
