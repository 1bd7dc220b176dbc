//! The table of commands, and what is done for every one of them.

mod aggregate;
mod collections;
mod common;
mod cursor;
mod explain;
mod handshake;
mod indexes;
mod insert;
mod listings;
mod modify;
mod operations;
mod reads;
mod rollups;
mod status;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use aggrow::{Cancellation, Document, Object, Result, Value, code, ensure, error};

use crate::clients::{Client, Operation};
use crate::errors::COMMAND_NOT_FOUND;
use crate::options::{Known, NULLABLE_STRING, Options, check_kind, required};
use crate::request::Request;
use crate::root::check_database_name;
use crate::service::Service;
use crate::wire::Message;
use crate::{Role, lock};

const SLOW: Duration = Duration::from_secs(1);
/// Of a larger command, `currentOp` shows only the name.
const MAX_SHOWN_BYTES: usize = 1024;

pub struct Command {
    pub name: &'static str,
    pub access: Access,
    /// Its options, beside those that all commands have. `None` ignores whatever it does not know.
    pub options: Option<&'static Known>,
    /// Gives the reply, without `ok` unless it is a failure with fields of its own.
    pub run: fn(&Request) -> Result<Object>,
}

/// Who may run a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Even a client that has not authenticated.
    Anybody,
    Read,
    /// A user who may write, to a database that may be written.
    Write,
    /// On `admin` only. What the command writes, it names through [`Request::target_named`].
    Admin,
}

impl Command {
    pub const fn new(
        name: &'static str,
        access: Access,
        options: &'static Known,
        run: fn(&Request) -> Result<Object>,
    ) -> Self {
        Self { name, access, options: Some(options), run }
    }

    pub const fn lenient(name: &'static str, access: Access, run: fn(&Request) -> Result<Object>) -> Self {
        Self { name, access, options: None, run }
    }

    fn all() -> &'static HashMap<&'static str, &'static Self> {
        static TABLE: LazyLock<HashMap<&str, &Command>> = LazyLock::new(|| {
            let groups = [
                aggregate::COMMANDS,
                collections::COMMANDS,
                cursor::COMMANDS,
                explain::COMMANDS,
                handshake::COMMANDS,
                indexes::COMMANDS,
                insert::COMMANDS,
                listings::COMMANDS,
                modify::COMMANDS,
                operations::COMMANDS,
                reads::COMMANDS,
                rollups::COMMANDS,
                status::COMMANDS,
            ];
            groups.into_iter().flatten().map(|command| (command.name, command)).collect()
        });
        &TABLE
    }

    /// The command that a document's first field names, and that field's value.
    fn of(document: Document<'_>) -> Result<(&'static Self, Value<'_>)> {
        let (name, operand) = document.entries().next().unwrap_or(("", Value::Missing));
        let command = Self::all().get(name).ok_or_else(|| error!(COMMAND_NOT_FOUND, "no such command: '{name}'"))?;
        Ok((command, operand))
    }

    fn check<'a>(&self, document: Document<'a>) -> Result<Options<'a>> {
        self.options.map_or(Ok(Options::unchecked(document)), |own| Options::of_command(document, own, common::OPTIONS))
    }
}

/// Runs a client's command. A fault of ours costs only this one.
pub fn run(service: &Service, client: &Client, message: &Message) -> Result<Object> {
    let (command, request) = admit(service, client, message)?;
    let started = Instant::now();
    let is_large = message.command.as_bytes().len() > MAX_SHOWN_BYTES || command.access == Access::Anybody;
    let name = request.operand.as_str().map_or(Value::Int(1), |_| request.operand);
    *lock(&client.operation) = Some(Operation {
        id: service.tally.requests.add(1) as i32 & i32::MAX,
        started,
        deadline: request.time_limit.map(|limit| started + limit),
        command: if is_large {
            Object::default().with(command.name, name).with("$db", request.database)
        } else {
            message.command.into()
        },
        session: request.session().into(),
        ends_with_client: command.access == Access::Read && message.is_awaited,
        cancellation: request.cancellation.clone(),
        interruption: None,
    });
    // A shutdown that has already interrupted the others would wait for this one.
    if service.stopping.is_cancelled() {
        request.cancellation.cancel();
    }
    service.tally.count(command.name);
    let reply = catch_unwind(AssertUnwindSafe(|| (command.run)(&request)))
        .unwrap_or_else(|_| Err(error!(code::INTERNAL, "internal error in {}", command.name)));
    let interruption = lock(&client.operation).take().and_then(|operation| operation.interruption);
    if started.elapsed() > SLOW {
        tracing::info!("{} {name} on {} took {:.1?}", command.name, request.database, started.elapsed());
    }
    match reply {
        Ok(reply) if reply.document().get("ok").is_missing() => Ok(reply.with("ok", 1.0)),
        Ok(failure) => Ok(failure),
        Err(error) if error.code() == code::INTERRUPTED => Err(interruption.unwrap_or(error)),
        Err(error) => {
            if error.code() == code::INTERNAL {
                tracing::error!("{error}");
            }
            Err(error)
        }
    }
}

/// Checks that the command is well formed, and that this client may run it.
fn admit<'a>(
    service: &'a Service,
    client: &'a Client,
    message: &'a Message,
) -> Result<(&'static Command, Request<'a>)> {
    let (command, operand) = Command::of(message.command)?;
    let name = command.name;
    let role = if service.users.is_some() { client.user.get().map(|user| user.role) } else { Some(Role::ReadWrite) };
    let is_open = command.access == Access::Anybody;
    ensure!(is_open || role.is_some(), code::UNAUTHORIZED, "not authorized: {name} requires authentication");
    ensure!(is_open || message.legacy_database.is_none(), 352, "OP_QUERY cannot carry {name}; use a newer driver");
    let options = command.check(message.command)?;
    for sequence in &message.sequences {
        let is_known = command.options.into_iter().flatten().any(|(known, _)| *known == sequence.name);
        ensure!(is_known, 40415, "unknown option '{}'", sequence.name);
    }
    check_kind("$db", options.all().get("$db").or_null(), NULLABLE_STRING)?;
    let database = required(message.legacy_database.or(options.string("$db")), "$db")?;
    check_database_name(database)?;
    let role = role.unwrap_or(Role::Read);
    match command.access {
        Access::Write => service.check_writing(role, database)?,
        Access::Admin => {
            ensure!(database == "admin", code::UNAUTHORIZED, "{name} runs only on the admin database");
        }
        Access::Anybody | Access::Read => {}
    }
    let time_limit = common::check(name, options)?;
    let (sequences, cancellation) = (&message.sequences[..], Cancellation::default());
    Ok((
        command,
        Request { service, client, name, operand, database, options, sequences, role, time_limit, cancellation },
    ))
}
