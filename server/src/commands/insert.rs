//! `insert`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use aggrow::{Document, Object, Result, Value, object, write};

use super::{Access, Command};
use crate::errors::{NOT_SUPPORTED_ON_VIEW, write_errors};
use crate::options::*;
use crate::request::Request;

pub const COMMANDS: &[Command] = &[Command::new(
    "insert",
    Access::Write,
    &[
        ("documents", NULLABLE_ARRAY),
        ("ordered", NULLABLE_BOOL),
        ("bypassDocumentValidation", NULLABLE_TRUTH),
        ("bypassEmptyTsReplacement", BOOL),
    ],
    insert,
)];

fn insert(request: &Request) -> Result<Object> {
    let (collection, mut documents) = (request.target()?, request.statements("documents")?);
    let is_ordered = request.options.flag("ordered").unwrap_or(true);
    let stamps = !request.options.is_set("bypassEmptyTsReplacement");
    let stamped: Vec<_> = documents
        .iter()
        .enumerate()
        .filter(|_| stamps)
        .filter_map(|(at, document)| Some((at, stamped(*document)?)))
        .collect();
    stamped.iter().for_each(|(at, document)| documents[*at] = Document::new(document));
    let failures = match collection.insert(&documents, is_ordered) {
        Err(error) if error.code() == NOT_SUPPORTED_ON_VIEW => {
            (0..if is_ordered { 1 } else { documents.len() }).map(|index| (index, error.clone())).collect()
        }
        failures => failures?,
    };
    let count = match failures.first() {
        Some((first, _)) if is_ordered => *first,
        _ => documents.len() - failures.len(),
    };
    request.service.tally.inserted.add(count);
    Ok(object! {"n": count, "writeErrors": write_errors(&failures, |index| documents[index].get("_id"))})
}

/// As in MongoDB, a top-level `Timestamp(0, 0)` other than the `_id` asks for the time. `None` if there is none.
pub fn stamped(document: Document) -> Option<Vec<u8>> {
    let is_empty = |(name, value): (&[u8], Value)| matches!(value, Value::Timestamp(0)) && name != b"_id";
    document.fields().any(is_empty).then(|| {
        let fill = |(name, value)| (name, if is_empty((name, value)) { next_timestamp() } else { value });
        let mut bytes = Vec::new();
        write::document(&mut bytes, document.fields().map(fill));
        bytes
    })
}

fn next_timestamp() -> Value<'static> {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_max(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() << 32, Ordering::Relaxed);
    Value::Timestamp(LAST.fetch_add(1, Ordering::Relaxed) + 1)
}
