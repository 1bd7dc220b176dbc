//! `bulkWrite`: inserts, updates and deletes on any collections, in one command.

use aggrow::{Document, Object, Result, Value, Write, Written, code, error, fail, object};

use super::statements::{Spelling, Statement};
use super::{BYPASS, KEEPS_EMPTY_TIMESTAMPS, LET, ORDERED, affected, execute, failures, has_stopped};
use crate::commands::cursor;
use crate::options::*;
use crate::request::Request;
use crate::root::NO_COLLECTION;

pub const OPTIONS: &Known = &[
    ("ops", NULLABLE_ARRAY),
    ("nsInfo", NULLABLE_ARRAY),
    ("cursor", NULLABLE_DOCUMENT),
    ("errorsOnly", NULLABLE_BOOL),
    ORDERED,
    LET,
    BYPASS,
    KEEPS_EMPTY_TIMESTAMPS,
];

const NAMESPACE: &str = "admin.$cmd.bulkWrite";
/// Replies that surely fit one batch need no query to hand them out.
const ONE_BATCH_BYTES: usize = Document::MAX_BYTES / 2;

pub fn run(request: &Request) -> Result<Object> {
    let open = |entry| {
        let entry = Options::new(entry, &[("ns", NULLABLE_STRING)])?;
        request.target_named(required(entry.string("ns"), "ns")?)
    };
    let collections = request.documents("nsInfo")?.into_iter().map(open).collect::<Result<Vec<_>>>()?;
    let operations =
        request.statements("ops")?.into_iter().map(|operation| read(request, operation, collections.len()));
    let (targets, statements): (Vec<_>, Vec<_>) = operations.collect::<Result<_>>()?;
    let batch_size = cursor::batch_size(request)?.unwrap_or(usize::MAX);

    let mut outcomes = Vec::with_capacity(statements.len());
    for run in targets.chunk_by(|a, b| a == b) {
        if !has_stopped(request, &outcomes) {
            outcomes.extend(execute(request, &collections[run[0]], &statements[outcomes.len()..][..run.len()])?);
        }
    }

    let replies = replies(&statements, &outcomes, request.options.is_set("errorsOnly"));
    let bytes: usize = replies.iter().map(|reply| reply.document().as_bytes().len()).sum();
    let reply = if replies.len() <= batch_size && bytes <= ONE_BATCH_BYTES {
        object! {"cursor": object! {"id": 0_i64, "firstBatch": replies, "ns": NAMESPACE}}
    } else {
        let query = request.service.query(request.role, "admin", NO_COLLECTION, cursor::over(replies, []))?;
        cursor::open(request, NAMESPACE.into(), cursor::start(request, &query)?, batch_size)?
    };
    let [mut errors, mut inserted, mut matched, mut modified, mut upserted, mut deleted] = [0; 6];
    for (statement, written) in statements.iter().zip(&outcomes) {
        errors += usize::from(written.error.is_some());
        modified += written.modified;
        match statement.write {
            Write::Insert(_) => inserted += affected(written),
            Write::Update(_) if written.inserted_id().is_some() => upserted += 1,
            Write::Update(_) => matched += written.matched,
            Write::Delete(_) => deleted += written.matched,
        }
    }
    request.service.tally.inserted.add(inserted);
    let reply = reply.with("nErrors", errors).with("nInserted", inserted).with("nMatched", matched);
    Ok(reply.with("nModified", modified).with("nUpserted", upserted).with("nDeleted", deleted))
}

/// The operation, and its collection's place in `nsInfo`.
fn read<'a>(request: &Request<'a>, operation: Document<'a>, collections: usize) -> Result<(usize, Statement<'a>)> {
    let (name, target) = operation.entries().next().unwrap_or(("", Value::Missing));
    let statement = match name {
        "update" => Statement::update(request, operation, Spelling::Bulk)?,
        "delete" => Statement::delete(request, operation, Spelling::Bulk)?,
        "insert" => {
            let options = Options::new(operation, &[("insert", NULLABLE_NUMBER), ("document", NULLABLE_DOCUMENT)])?;
            Statement {
                write: Write::Insert(required(options.document("document"), "document")?),
                hint: Value::Missing,
            }
        }
        _ => fail!(40415, "an operation starts with insert, update or delete, not '{name}'"),
    };
    let place = target.truncated().and_then(|place| usize::try_from(place).ok()).filter(|&place| place < collections);
    Ok((place.ok_or_else(|| error!(code::BAD_VALUE, "{name}: {target} is no index in nsInfo"))?, statement))
}

fn replies(statements: &[Statement], outcomes: &[Written], only_failures: bool) -> Vec<Object> {
    let mut failures = failures(outcomes).unwrap_or_default().into_iter();
    let reply = |(index, written): (usize, &Written)| {
        let mut reply = object! {"ok": f64::from(written.error.is_none()), "idx": index};
        if let Some(failure) = written.error.as_ref().and_then(|_| failures.next()) {
            failure.document().entries().skip(1).for_each(|(name, value)| reply.push(name, value));
        }
        reply.push("n", affected(written));
        if let Write::Update(_) = statements[index].write {
            reply.push("nModified", written.modified);
            reply.push("upserted", written.inserted_id().map(|id| object! {"_id": id}));
        }
        reply
    };
    outcomes.iter().enumerate().filter(|(_, written)| !only_failures || written.error.is_some()).map(reply).collect()
}
