//! Sessions, and the commands that show and stop running operations.
//!
//! A session holds no state. It is only a label by which its operations and cursors can be killed.

use std::collections::HashSet;

use aggrow::{Error, Object, OwnedValue, Result, Value, code, ensure, error, fail, object};

use super::handshake::SESSION_MINUTES;
use super::{Access, Command, cursor};
use crate::clients::{Client, Operation};
use crate::options::*;
use crate::request::Request;
use crate::{Role, lock};

pub const COMMANDS: &[Command] = &[
    Command::new("startSession", Access::Read, &[], start_session),
    Command::new("refreshSessions", Access::Read, &[("refreshSessions", NULLABLE_ARRAY)], |_| Ok(object! {})),
    Command::new("endSessions", Access::Read, &[("endSessions", NULLABLE_ARRAY)], kill_sessions),
    Command::new("killSessions", Access::Read, &[("killSessions", NULLABLE_ARRAY)], kill_sessions),
    Command::lenient("currentOp", Access::Admin, current_op),
    Command::lenient("killOp", Access::Admin, kill_op),
];

fn start_session(_: &Request) -> Result<Object> {
    let id = uuid::Uuid::new_v4();
    Ok(object! {"id": object! {"id": Value::Binary(4, id.as_bytes())}, "timeoutMinutes": SESSION_MINUTES})
}

fn killed() -> Error {
    error!(code::INTERRUPTED, "the operation was killed")
}

fn binary(value: Value<'_>) -> Option<&[u8]> {
    if let Value::Binary(_, bytes) = value { Some(bytes) } else { None }
}

fn kill_sessions(request: &Request) -> Result<Object> {
    let sessions = request.options.items(request.name, DOCUMENT)?.unwrap_or_default();
    let id = |session| if let Value::Document(session) = session { binary(session.get("id")) } else { None };
    let ids: HashSet<&[u8]> = sessions.iter().copied().filter_map(id).collect();
    // To `killSessions`, an empty list stands for all of the user's.
    let is_all = sessions.is_empty() && request.name == "killSessions";
    let is_chosen = |id: &OwnedValue| is_all || binary(id.get()).is_some_and(|id| ids.contains(id));
    let user = request.client.user_name();
    if request.name == "killSessions" {
        request.service.clients.interrupt(|client, operation| {
            (client.id != request.client.id && client.user_name() == user && is_chosen(&operation.session)).then(killed)
        });
    }
    request.service.cursors.kill(|_, lease| lease.user.as_deref() == user && is_chosen(&lease.session));
    Ok(object! {})
}

/// A user who may only read sees and stops only their own operations.
fn oversees(request: &Request, client: &Client) -> bool {
    request.role == Role::ReadWrite || client.user_name() == request.client.user_name()
}

fn kill_op(request: &Request) -> Result<Object> {
    ensure!(request.options.has("op"), 4, "the option op is required");
    let Some(id) = request.options.get("op").as_whole() else {
        fail!(code::TYPE_MISMATCH, "op must be a whole number")
    };
    let is_chosen = |client: &Client, operation: &Operation| i64::from(operation.id) == id && oversees(request, client);
    request.service.clients.interrupt(|client, operation| is_chosen(client, operation).then(killed));
    Ok(object! {"info": "attempting to kill op"})
}

fn running(request: &Request) -> Vec<Object> {
    let clients = request.service.clients.all();
    let describe =
        |client: &Client| lock(&client.operation).as_ref().map(|operation| describe(request, client, operation));
    clients.iter().filter(|client| oversees(request, client)).filter_map(|client| describe(client)).collect()
}

fn describe(request: &Request, client: &Client, operation: &Operation) -> Object {
    let (command, elapsed) = (Options::unchecked(operation.command.document()), operation.started.elapsed());
    let (name, operand) = command.all().entries().next().unwrap_or(("", Value::Missing));
    let collection = operand.as_str().or(command.string("collection")).unwrap_or("$cmd");
    object! {
        "type": "op",
        "host": request.service.host(),
        "desc": format!("conn{}", client.id),
        "connectionId": Value::integer(client.id),
        "client": client.peer.to_string(),
        "appName": client.application.get(),
        "active": true,
        "effectiveUsers": client.user_name().map(|user| [object! {"user": user, "db": "admin"}]),
        "opid": operation.id,
        "lsid": (!operation.session.get().is_missing()).then(|| object! {"id": &operation.session}),
        "secs_running": elapsed.as_secs() as i64,
        "microsecs_running": elapsed.as_micros() as i64,
        "op": match name {
            "find" => "query",
            "getMore" => "getmore",
            "delete" => "remove",
            "insert" | "update" => name,
            _ => "command",
        },
        "ns": format!("{}.{collection}", command.string("$db").unwrap_or_default()),
        "command": command.all(),
        "killPending": operation.interruption.is_some().then_some(true),
    }
}

/// The documents that `$currentOp` gives.
pub fn stage(request: &Request, operand: Value) -> Result<Vec<Object>> {
    ensure!(request.database == "admin", code::INVALID_NAMESPACE, "$currentOp runs only on the admin database");
    ensure!(matches!(operand, Value::Document(_)), code::FAILED_TO_PARSE, "$currentOp takes a document");
    Ok(running(request))
}

/// Every field that is not an option of the command is a condition.
fn current_op(request: &Request) -> Result<Object> {
    let is_option = |name: &str| {
        matches!(name, "$all" | "$ownOps") || super::common::OPTIONS.iter().any(|(common, _)| *common == name)
    };
    let filter: Object = request.options.all().entries().skip(1).filter(|(name, _)| !is_option(name)).collect();
    Ok(object! {"inprog": cursor::filtered(request, running(request), filter.document())?})
}
