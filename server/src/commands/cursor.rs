//! Opens cursors, and `getMore` and `killCursors`.

use std::collections::BTreeSet;
use std::time::Instant;

use aggrow::{Document, Encode, Kind, Object, OwnedValue, Query, Result, code, fail, object, write};

use super::{Access, Command};
use crate::clients::out_of_time;
use crate::cursors::{Cursor, Lease, STREAMED_BYTES, Stream};
use crate::lock;
use crate::options::*;
use crate::request::Request;
use crate::root::{NO_COLLECTION, check_collection_name};

pub const COMMANDS: &[Command] = &[
    Command::new(
        "getMore",
        Access::Read,
        &[("getMore", NULLABLE_LONG), ("collection", NULLABLE_STRING), ("batchSize", NULLABLE_NUMBER)],
        get_more,
    ),
    Command::new("killCursors", Access::Read, &[("cursors", NULLABLE_ARRAY)], kill_cursors),
];

/// How many documents a first batch has, unless the client says.
pub const FIRST_BATCH: usize = 101;

/// The `batchSize` in a command's `cursor` option.
pub fn batch_size(request: &Request) -> Result<Option<usize>> {
    let cursor = request.options.nested("cursor", &[("batchSize", NULLABLE_NUMBER)])?;
    Ok(cursor.at_least("batchSize", 0)?.map(|size| size as usize))
}

pub fn start(request: &Request, query: &Query) -> Result<Stream> {
    Ok(Stream::new(request.service.engine.plan(query)?.run(Ok)?))
}

/// Replies with a first batch, and keeps the rest for `getMore`.
pub fn open(request: &Request, namespace: String, stream: Stream, size: usize) -> Result<Object> {
    let started = Instant::now();
    reply("firstBatch", &namespace, stream, Some(size), |stream| {
        if request.options.is_set("singleBatch") {
            return Ok(0);
        }
        let lease = Lease {
            namespace: namespace.clone(),
            user: request.client.user_name().map(String::from),
            session: request.session().into(),
            cancellation: request.cancellation.clone(),
            expires: !request.options.is_set("noCursorTimeout"),
        };
        let time_left = request.time_limit.map(|limit| limit.saturating_sub(started.elapsed()));
        request.service.cursors.open(Cursor { stream, time_left }, lease)
    })
}

/// A cursor that has ended with its first batch.
pub fn whole(namespace: &str, documents: impl Encode) -> Object {
    object! {"cursor": object! {"firstBatch": documents, "id": 0_i64, "ns": namespace}}
}

/// The pipeline that gives these documents, and then passes them through the stages.
pub fn over(documents: impl Encode, stages: impl IntoIterator<Item = Object>) -> OwnedValue {
    Vec::from_iter([object! {"$documents": object! {"$literal": documents}}].into_iter().chain(stages)).to_value()
}

/// Those of the server's own documents that match a client's filter.
pub fn filtered(request: &Request, documents: Vec<Object>, filter: Document) -> Result<Vec<Object>> {
    if filter.is_empty() {
        return Ok(documents);
    }
    all(request, &request.query(NO_COLLECTION, over(documents, [object! {"$match": filter}]))?)
}

/// All the results of a query that has few.
pub fn all(request: &Request, query: &Query) -> Result<Vec<Object>> {
    let batches =
        request.service.engine.plan(query)?.run(|batch| Ok(Vec::from_iter(batch.iter().map(Object::from))))?;
    Ok(batches.collect::<Result<Vec<_>>>()?.concat())
}

/// Writes a batch straight into the reply. If more may follow, `keep` takes the stream and gives the cursor's id.
fn reply(
    name: &str,
    namespace: &str,
    mut stream: Stream,
    size: Option<usize>,
    keep: impl FnOnce(Stream) -> Result<i64>,
) -> Result<Object> {
    let (count, bytes) = size.map_or((usize::MAX, STREAMED_BYTES), |size| (size, Document::MAX_BYTES));
    let (mut reply, mut id) = (Object::default(), Ok(0));
    reply.push_with("cursor", |out| {
        let start = write::begin(out);
        write::field_with(out, name.as_bytes(), |out| {
            id = stream
                .write_batch(out, count, bytes)
                .and_then(|()| if stream.has_ended() { Ok(0) } else { keep(stream) });
            Kind::Array
        });
        write::field_with(out, b"id", |out| id.as_ref().ok().encode(out));
        write::field_with(out, b"ns", |out| namespace.encode(out));
        write::end(out, start);
        Kind::Document
    });
    id.map(|_| reply)
}

fn get_more(request: &Request) -> Result<Object> {
    let id = required(request.operand.as_integer(), "getMore")?;
    let collection = required(request.options.string("collection"), "collection")?;
    if !collection.starts_with("$cmd.") {
        check_collection_name(collection)?;
    }
    let size = request.options.at_least("batchSize", 0)?.filter(|size| *size > 0);
    let (namespace, cursors) = (format!("{}.{collection}", request.database), &request.service.cursors);
    let (cursor, cancellation) = cursors.borrow(id, &namespace, request.client.user_name())?;
    if request.time_limit.is_some() {
        cursors.give_back(id, cursor);
        fail!(code::BAD_VALUE, "maxTimeMS belongs to the command that opens a cursor, not to getMore");
    }
    let (started, Cursor { stream, time_left }, mut is_kept) = (Instant::now(), cursor, false);
    if let Some(operation) = &mut *lock(&request.client.operation) {
        (operation.cancellation, operation.deadline) = (cancellation, time_left.map(|left| started + left));
    }
    let next_batch = || {
        if time_left.is_some_and(|left| left.is_zero()) {
            return Err(out_of_time());
        }
        reply("nextBatch", &namespace, stream, size.map(|size| size as usize), |stream| {
            let time_left = time_left.map(|left| left.saturating_sub(started.elapsed()));
            cursors.give_back(id, Cursor { stream, time_left });
            is_kept = true;
            Ok(id)
        })
    };
    let reply = next_batch();
    if !is_kept {
        cursors.close(id);
    }
    reply
}

fn kill_cursors(request: &Request) -> Result<Object> {
    if !request.operand.as_str().is_some_and(|name| name.starts_with("$cmd.")) {
        request.collection_name()?;
    }
    let ids = required(request.options.items("cursors", &[Kind::Long])?, "cursors")?;
    let mut ids: BTreeSet<i64> = ids.iter().filter_map(|id| id.as_integer()).collect();
    let user = request.client.user_name();
    let killed = request.service.cursors.kill(|id, lease| ids.contains(&id) && lease.user.as_deref() == user);
    killed.iter().for_each(|id| _ = ids.remove(id));
    let none: [i64; 0] = [];
    Ok(
        object! {"cursorsKilled": killed, "cursorsNotFound": Vec::from_iter(ids), "cursorsAlive": none, "cursorsUnknown": none},
    )
}
