//! `update`, `delete` and their kin.

mod bulk;
mod find;
mod statements;

use aggrow::{Collection, Document, Error, Kind, Object, Result, Value, Write, Written, object};

use self::statements::{Spelling, Statement};
use super::{Access, Command, indexes};
use crate::errors::write_errors;
use crate::options::*;
use crate::request::Request;

const ORDERED: (&str, Kinds) = ("ordered", NULLABLE_BOOL);
const LET: (&str, Kinds) = ("let", NULLABLE_DOCUMENT);
/// There are no validators to bypass.
const BYPASS: (&str, Kinds) = ("bypassDocumentValidation", NULLABLE_TRUTH);
const KEEPS_EMPTY_TIMESTAMPS: (&str, Kinds) = ("bypassEmptyTsReplacement", BOOL);

pub const COMMANDS: &[Command] = &[
    Command::new(
        "update",
        Access::Write,
        &[("updates", NULLABLE_ARRAY), ORDERED, LET, BYPASS, KEEPS_EMPTY_TIMESTAMPS],
        update,
    ),
    Command::new("delete", Access::Write, &[("deletes", NULLABLE_ARRAY), ORDERED, LET, BYPASS], delete),
    Command::new("findAndModify", Access::Write, find::OPTIONS, find::run),
    Command::new("findandmodify", Access::Write, find::OPTIONS, find::run),
    Command::new("bulkWrite", Access::Admin, bulk::OPTIONS, bulk::run),
    Command::new("dropPartitions", Access::Write, &[("before", &[Kind::Date])], drop_partitions),
];

fn update(request: &Request) -> Result<Object> {
    let read = |statement| Statement::update(request, statement, Spelling::Command);
    let outcomes = run_all(request, "updates", read)?;
    let entry =
        |(index, written): (usize, &Written)| written.inserted_id().map(|id| object! {"index": index, "_id": id});
    let upserted: Vec<_> = outcomes.iter().enumerate().filter_map(entry).collect();
    let modified: usize = outcomes.iter().map(|written| written.modified).sum();
    Ok(summary(&outcomes).with("upserted", Some(upserted).filter(|list| !list.is_empty())).with("nModified", modified))
}

fn delete(request: &Request) -> Result<Object> {
    Ok(summary(&run_all(request, "deletes", |statement| Statement::delete(request, statement, Spelling::Command))?))
}

fn drop_partitions(request: &Request) -> Result<Object> {
    let before = if let Value::Date(before) = request.options.get("before") { Some(before) } else { None };
    Ok(object! {"n": request.target()?.drop_partitions(required(before, "before")?)? as usize})
}

fn run_all<'a>(
    request: &Request<'a>,
    name: &str,
    read: impl Fn(Document<'a>) -> Result<Statement<'a>>,
) -> Result<Vec<Written>> {
    let collection = request.target()?;
    let statements = request.statements(name)?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    execute(request, &collection, &statements)
}

fn is_ordered(request: &Request) -> bool {
    request.options.flag("ordered").unwrap_or(true)
}

/// Runs the statements in as few batches as it can. One whose hint names no index fails without reaching the engine.
fn execute(request: &Request, collection: &Collection, mut statements: &[Statement]) -> Result<Vec<Written>> {
    let refusal = |statement: &Statement| check_hint(request, collection, statement.hint).err();
    let mut outcomes: Vec<Written> = Vec::with_capacity(statements.len());
    while !statements.is_empty() && !has_stopped(request, &outcomes) {
        if let Some(error) = refusal(&statements[0]) {
            outcomes.push(error.into());
            statements = &statements[1..];
            continue;
        }
        let accepted = 1 + statements[1..].iter().take_while(|statement| refusal(statement).is_none()).count();
        let writes = statements[..accepted].iter().map(|statement| statement.write);
        let stamped: Vec<_> = writes.clone().map(|write| statements::stamped(request, write)).collect();
        let writes: Vec<Write> =
            writes.zip(&stamped).map(|(write, stamped)| statements::with_document(write, stamped)).collect();
        outcomes.extend(collection.write(&writes, is_ordered(request), &request.cancellation)?);
        statements = &statements[accepted..];
    }
    Ok(outcomes)
}

fn check_hint(request: &Request, collection: &Collection, hint: Value) -> Result<()> {
    indexes::check_hint_on(request, hint, || Ok(collection.clone()))
}

fn has_stopped(request: &Request, outcomes: &[Written]) -> bool {
    outcomes.last().is_some_and(|last| last.error.is_some()) && is_ordered(request)
}

/// `n` and `writeErrors`.
fn summary(outcomes: &[Written]) -> Object {
    let count: usize = outcomes.iter().map(affected).sum();
    object! {"n": count, "writeErrors": failures(outcomes)}
}

fn affected(written: &Written) -> usize {
    written.matched + usize::from(written.inserted_id().is_some())
}

fn failures(outcomes: &[Written]) -> Option<Vec<Object>> {
    let failure = |(index, written): (usize, &Written)| Some((index, written.error.clone()?));
    let failures: Vec<(usize, Error)> = outcomes.iter().enumerate().filter_map(failure).collect();
    write_errors(&failures, |index| outcomes[index].id.get())
}
