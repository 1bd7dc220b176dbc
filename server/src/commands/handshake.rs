//! How a connection begins: `hello` and authentication.

use aggrow::{Document, Kind, Object, Result, Value, ensure, error, fail, object};

use super::{Access, Command};
use crate::errors::{AUTHENTICATION_FAILED, PROTOCOL_ERROR};
use crate::lock;
use crate::options::{Options, required};
use crate::request::{MAX_WRITE_BATCH, Request};
use crate::security::{Conversation, MECHANISM};
use crate::service::now;
use crate::wire::{Compressor, MAX_MESSAGE_BYTES};

pub const COMMANDS: &[Command] = &[
    Command::lenient("hello", Access::Anybody, hello),
    Command::lenient("isMaster", Access::Anybody, hello),
    Command::lenient("ismaster", Access::Anybody, hello),
    Command::lenient("saslStart", Access::Anybody, |request| start(request, request.options)),
    Command::lenient("saslContinue", Access::Anybody, |request| step(request, request.options)),
    Command::lenient("connectionStatus", Access::Anybody, connection_status),
];

/// That of MongoDB 8.3.
const WIRE_VERSION: i32 = 28;
pub const SESSION_MINUTES: i32 = 30;

fn hello(request: &Request) -> Result<Object> {
    let Request { service, client, options, .. } = request;
    let application = Options::unchecked(options.document_or_empty("client")).document_or_empty("application");
    if let Some(name) = application.get("name").as_str() {
        client.application.get_or_init(|| name[..name.floor_char_boundary(128)].into());
    }
    let mut compressors = options.items("compression", &[Kind::String])?.unwrap_or_default();
    compressors.retain(|name| name.as_str().is_some_and(|name| Compressor::NAMES.contains(&name)));
    // A client that is refused here starts again with `saslStart`, and learns the reason then.
    let speculation =
        options.document("speculativeAuthenticate").map(|first| start(request, Options::unchecked(first)));
    let is_primary = if request.name == "hello" { "isWritablePrimary" } else { "ismaster" };
    Ok(object! { is_primary: true,
        "helloOk": options.is_set("helloOk").then_some(true),
        "maxBsonObjectSize": Document::MAX_BYTES,
        "maxMessageSizeBytes": MAX_MESSAGE_BYTES,
        "maxWriteBatchSize": MAX_WRITE_BATCH,
        "localTime": now(),
        "logicalSessionTimeoutMinutes": SESSION_MINUTES,
        "connectionId": Value::integer(client.id),
        "minWireVersion": 0,
        "maxWireVersion": WIRE_VERSION,
        "readOnly": service.is_read_only,
        "compression": (!compressors.is_empty()).then_some(compressors),
        "saslSupportedMechs": options.has("saslSupportedMechs").then_some([MECHANISM]),
        "speculativeAuthenticate": speculation.and_then(Result::ok),
    })
}

fn start(request: &Request, options: Options) -> Result<Object> {
    let mechanism = required(options.string("mechanism"), "mechanism")?;
    ensure!(mechanism == MECHANISM, 334, "the only mechanism is {MECHANISM}");
    let Some(users) = &request.service.users else {
        fail!(AUTHENTICATION_FAILED, "this server has no users; connect without a name and password");
    };
    let skips_empty_step = options.document_or_empty("options").get("skipEmptyExchange").is_truthy();
    *lock(&request.client.conversation) = Some(Conversation::begin(users.clone(), skips_empty_step)?);
    step(request, options)
}

fn step(request: &Request, options: Options) -> Result<Object> {
    let client = request.client;
    let conversation = lock(&client.conversation).take();
    let mut conversation = conversation.ok_or_else(|| error!(PROTOCOL_ERROR, "no authentication has begun"))?;
    let Value::Binary(_, message) = options.get("payload") else { fail!(40414, "a binary payload is required") };
    let (answer, user) = conversation.step(message)?;
    if let Some(user) = user {
        let is_same = client.user.get_or_init(|| user.clone()).name == user.name;
        ensure!(is_same, AUTHENTICATION_FAILED, "this connection already belongs to another user");
        client.socket.set_read_timeout(None)?;
    }
    let is_done = conversation.is_done();
    *lock(&client.conversation) = (!is_done).then_some(conversation);
    Ok(object! {"conversationId": 1, "done": is_done, "payload": Value::Binary(0, &answer)})
}

fn connection_status(request: &Request) -> Result<Object> {
    let user = request.client.user.get();
    let privilege = user.map(|user| {
        let mut actions = vec!["find", "listCollections", "listIndexes", "collStats", "dbStats", "killCursors"];
        if user.role == crate::Role::ReadWrite {
            actions.extend([
                "insert",
                "update",
                "remove",
                "createCollection",
                "dropCollection",
                "createIndex",
                "dropIndex",
            ]);
        }
        object! {"resource": object! {"db": "", "collection": ""}, "actions": actions}
    });
    let role = user.map(|user| object! {"role": format!("{}AnyDatabase", user.role.name()), "db": "admin"});
    Ok(object! {"authInfo": object! {
        "authenticatedUsers": [user.map(|user| object! {"user": &user.name, "db": "admin"})],
        "authenticatedUserRoles": [role],
        "authenticatedUserPrivileges": request.options.is_set("showPrivileges").then_some([privilege]),
    }})
}
