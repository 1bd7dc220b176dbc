//! `findAndModify`.

use aggrow::{Kind, Object, Result, Returning, Write, code, ensure, object};

use super::statements::{self, ARRAY_FILTERS, COLLATION, HINT, SORT};
use super::{BYPASS, KEEPS_EMPTY_TIMESTAMPS, LET, affected, check_hint};
use crate::errors;
use crate::options::*;
use crate::request::Request;

pub const OPTIONS: &Known = &[
    ("query", NULLABLE_DOCUMENT),
    ("update", ANY),
    ("remove", NULLABLE_TRUTH),
    ("upsert", NULLABLE_TRUTH),
    ("new", NULLABLE_TRUTH),
    ("fields", NULLABLE_DOCUMENT),
    SORT,
    COLLATION,
    HINT,
    ARRAY_FILTERS,
    LET,
    BYPASS,
    KEEPS_EMPTY_TIMESTAMPS,
];

pub fn run(request: &Request) -> Result<Object> {
    let (collection, options) = (request.target()?, request.options);
    let selection = statements::selection(request, options, options.document_or_empty("query"));
    let (removes, updates) = (options.is_set("remove"), !options.all().get("update").is_missing());
    ensure!(removes != updates, code::FAILED_TO_PARSE, "findAndModify needs either an update or remove: true");
    let write = if removes {
        let is_plain = !(options.is_set("new") || options.is_set("upsert") || options.has("arrayFilters"));
        ensure!(is_plain, code::FAILED_TO_PARSE, "remove cannot go with new, upsert or arrayFilters");
        Write::Delete(selection)
    } else {
        let is_pipeline = options.get("update").kind() == Kind::Array;
        ensure!(
            !(is_pipeline && options.has("arrayFilters")),
            code::FAILED_TO_PARSE,
            "a pipeline takes no arrayFilters"
        );
        Write::Update(statements::update(options, selection, "update")?)
    };
    check_hint(request, &collection, statements::hint(options)?)?;
    let returning = Returning { is_new: options.is_set("new"), projection: options.document_or_empty("fields") };
    let stamped = statements::stamped(request, write);
    let (written, document) =
        collection.find_and_modify(statements::with_document(write, &stamped), returning, &request.cancellation)?;
    match written.error {
        Some(error) if error.code() == code::DUPLICATE_KEY => {
            let reply = errors::reply(&error).with("keyPattern", object! {"_id": 1});
            return Ok(reply.with("keyValue", object! {"_id": written.id}));
        }
        Some(error) => return Err(error),
        None => {}
    }
    let last = object! {
        "n": affected(&written),
        "updatedExisting": updates.then_some(written.matched > 0),
        "upserted": written.inserted_id(),
    };
    Ok(object! {"lastErrorObject": last, "value": document.get().or_null()})
}
