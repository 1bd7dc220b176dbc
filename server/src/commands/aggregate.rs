//! `aggregate`.

use aggrow::{Document, Kind, Object, Query, Result, Value, code, ensure, fail};

use super::{Access, Command, cursor, explain, indexes, operations};
use crate::options::*;
use crate::request::Request;
use crate::root::NO_COLLECTION;

pub const COMMANDS: &[Command] = &[Command::new(
    "aggregate",
    Access::Read,
    &[
        ("pipeline", ARRAY),
        ("cursor", DOCUMENT),
        ("explain", BOOL),
        ("allowDiskUse", BOOL),
        ("bypassDocumentValidation", NULLABLE_TRUTH),
        ("collation", NULLABLE_DOCUMENT),
        ("hint", ANY),
        ("let", NULLABLE_DOCUMENT),
    ],
    aggregate,
)];

fn collection_name<'a>(request: &Request<'a>) -> Result<&'a str> {
    match request.operand.as_f64() {
        Some(1.0) => Ok(NO_COLLECTION),
        Some(_) => fail!(code::BAD_VALUE, "aggregate takes the name of a collection, or 1"),
        None => request.collection_name(),
    }
}

pub fn query(request: &Request) -> Result<Query> {
    let collection = collection_name(request)?;
    let stages = request.documents("pipeline")?;
    let (first, operand) = stages.first().and_then(|stage| stage.entries().next()).unwrap_or(("", Value::Missing));
    let needs_collection = !matches!(first, "$documents" | "$currentOp");
    match collection {
        NO_COLLECTION if needs_collection => {
            fail!(code::INVALID_NAMESPACE, "without a collection, a pipeline starts with $documents or $currentOp")
        }
        NO_COLLECTION => {}
        _ if needs_collection => indexes::check_hint(request)?,
        _ => fail!(code::INVALID_NAMESPACE, "{first} cannot run on a collection; use {{aggregate: 1}}"),
    }
    // These stages tell of the server, which the engine does not know.
    let report = match first {
        "$currentOp" => operations::stage(request, operand)?,
        "$indexStats" => indexes::stage(request, operand)?,
        "$listSearchIndexes" => fail!(31082, "there are no search indexes"),
        _ => return request.query(collection, aggrow::Encode::to_value(&stages)),
    };
    ensure!(stages[0].len() == 1, 40323, "a stage has exactly one field");
    request.query(NO_COLLECTION, cursor::over(report, stages[1..].iter().map(|stage| Object::from(*stage))))
}

fn aggregate(request: &Request) -> Result<Object> {
    let size = cursor::batch_size(request)?;
    let query = query(request)?;
    let namespace = format!("{}.{}", request.database, collection_name(request)?);
    if request.options.is_set("explain") {
        return explain::describe(request, &namespace, &query, false);
    }
    let plan = request.service.engine.plan(&query)?;
    let mut stream = crate::cursors::Stream::new(plan.run(Ok)?);
    if request.options.has("cursor") {
        // A pipeline that writes has done so by the time of its reply, whatever the size of the batch.
        let size = if plan.is_silent() { 1 } else { size.unwrap_or(cursor::FIRST_BATCH) };
        return cursor::open(request, namespace, stream, size);
    }
    let (mut reply, mut written) = (Object::default(), Ok(()));
    reply.push_with("result", |out| {
        written = stream.write_batch(out, usize::MAX, Document::MAX_BYTES);
        Kind::Array
    });
    written?;
    ensure!(
        stream.has_ended() && reply.document().as_bytes().len() <= Document::MAX_BYTES,
        16389,
        "the result is over 16 MiB; ask for a cursor with {{cursor: {{}}}}, or save it with $out"
    );
    Ok(reply)
}
