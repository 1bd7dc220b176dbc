//! `find`, `count` and `distinct`.

use aggrow::reads::{self, Find};
use aggrow::{Document, Object, Query, Result, Value, code, ensure, fail, object};

use super::{Access, Command, cursor, indexes};
use crate::options::*;
use crate::request::Request;
use crate::root::NO_COLLECTION;

pub const COMMANDS: &[Command] = &[
    Command::new(
        "find",
        Access::Read,
        &[
            ("filter", DOCUMENT),
            ("projection", DOCUMENT),
            ("sort", DOCUMENT),
            ("skip", NULLABLE_NUMBER),
            ("limit", NULLABLE_NUMBER),
            ("batchSize", NULLABLE_NUMBER),
            ("singleBatch", BOOL),
            ("hint", ANY),
            ("collation", DOCUMENT),
            ("let", NULLABLE_DOCUMENT),
            ("allowDiskUse", BOOL),
            ("noCursorTimeout", BOOL),
            ("allowPartialResults", BOOL),
            ("oplogReplay", BOOL),
            ("min", DOCUMENT),
            ("max", DOCUMENT),
            ("returnKey", BOOL),
            ("showRecordId", BOOL),
            ("tailable", BOOL),
            ("awaitData", BOOL),
        ],
        find,
    ),
    Command::new(
        "count",
        Access::Read,
        &[
            ("query", NULLABLE_DOCUMENT),
            ("skip", NULLABLE_NUMBER),
            ("limit", ANY),
            ("hint", ANY),
            ("collation", NULLABLE_DOCUMENT),
            ("fields", ANY),
        ],
        count,
    ),
    Command::new(
        "distinct",
        Access::Read,
        &[("key", NULLABLE_STRING), ("query", NULLABLE_DOCUMENT), ("hint", ANY), ("collation", NULLABLE_DOCUMENT)],
        distinct,
    ),
];

fn find_arguments<'a>(request: &Request<'a>) -> Result<Find<'a>> {
    let options = request.options;
    ensure!(!options.is_set("tailable"), code::BAD_VALUE, "a tailable cursor needs a capped collection");
    ensure!(!options.is_set("awaitData"), code::FAILED_TO_PARSE, "awaitData needs a tailable cursor");
    for name in ["min", "max"] {
        ensure!(options.document_or_empty(name).is_empty(), 291, "{name} is not supported; use a filter");
    }
    for name in ["returnKey", "showRecordId"] {
        ensure!(!options.is_set(name), code::NOT_SUPPORTED, "{name} is not supported");
    }
    indexes::check_hint(request)?;
    let natural = options.document("hint").filter(|hint| !hint.get("$natural").is_missing());
    Ok(Find {
        filter: options.document_or_empty("filter"),
        projection: options.document_or_empty("projection"),
        sort: options.document("sort").filter(|sort| !sort.is_empty()).or(natural).unwrap_or(Document::EMPTY),
        skip: options.at_least("skip", 0)?.unwrap_or(0),
        limit: options.at_least("limit", 0)?.unwrap_or(0),
    })
}

pub fn find_query(request: &Request) -> Result<Query> {
    request.query(request.collection_name()?, find_arguments(request)?.pipeline()?)
}

fn find(request: &Request) -> Result<Object> {
    let (namespace, find) = (request.namespace()?, find_arguments(request)?);
    let size = request.options.at_least("batchSize", 0)?.map_or(cursor::FIRST_BATCH, |size| size as usize);
    let id = find.wanted_id().filter(|_| !request.options.has("collation"));
    let query = match id.map(|id| request.collection()?.look_up(id)).transpose()?.flatten() {
        Some(found)
            if found.len() < size.min(2) && find.projection.is_empty() && find.sort.is_empty() && find.skip == 0 =>
        {
            return Ok(cursor::whole(&namespace, found));
        }
        Some(found) => request.query(NO_COLLECTION, cursor::over(found, find.stages()?))?,
        None => request.query(request.collection_name()?, find.pipeline()?)?,
    };
    // With room for one more, the batch that reaches the limit also finds that the cursor has ended.
    let size = if (1..=size as i64).contains(&find.limit) { size.saturating_add(1) } else { size };
    cursor::open(request, namespace, cursor::start(request, &query)?, size)
}

pub fn count_query(request: &Request) -> Result<Query> {
    let (collection, options) = (request.collection_name()?, request.options);
    let limit = match options.all().get("limit") {
        Value::Missing => 0,
        limit if let Some(limit) = limit.as_whole() => limit.saturating_abs(),
        limit if limit.is_number() => fail!(code::FAILED_TO_PARSE, "limit must be a whole number"),
        limit => fail!(code::BAD_VALUE, "limit must be a number, not {}", limit.kind()),
    };
    indexes::check_hint(request)?;
    let skip = options.at_least("skip", 0)?.unwrap_or(0);
    request.query(
        collection,
        Find { filter: options.document_or_empty("query"), skip, limit, ..Find::default() }.counting()?,
    )
}

fn count(request: &Request) -> Result<Object> {
    Ok(object! {"n": Value::integer(counted(request, &count_query(request)?)?)})
}

/// Runs the pipeline of [`Find::counting`].
pub fn counted(request: &Request, query: &Query) -> Result<i64> {
    Ok(cursor::all(request, query)?.pop().and_then(|result| result.document().get("n").as_integer()).unwrap_or(0))
}

pub fn distinct_query(request: &Request) -> Result<Query> {
    let (collection, key) = (request.collection_name()?, required(request.options.string("key"), "key")?);
    indexes::check_hint(request)?;
    request.query(collection, reads::distinct(key, request.options.document_or_empty("query"))?)
}

fn distinct(request: &Request) -> Result<Object> {
    let (mut batches, mut bytes) = (Vec::new(), 0);
    for batch in request.service.engine.plan(&distinct_query(request)?)?.run(Ok)? {
        let batch = batch?;
        bytes += batch.iter().map(|entry| entry.as_bytes().len() - Document::EMPTY.as_bytes().len()).sum::<usize>();
        ensure!(bytes <= Document::MAX_BYTES, 17217, "the distinct values are over 16 MiB; use $group");
        batches.push(batch);
    }
    let values = batches.iter().flat_map(|batch| batch.iter().flat_map(Document::values));
    Ok(object! {"values": Vec::from_iter(values)})
}
