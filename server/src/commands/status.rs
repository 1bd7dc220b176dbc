//! What the server says about itself.

use aggrow::{Document, Object, Result, ensure, fail, object};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Access, Command};
use crate::errors::INVALID_OPTIONS;
use crate::request::Request;
use crate::service::{Tally, now};

pub const COMMANDS: &[Command] = &[
    Command::new("ping", Access::Anybody, &[], |_| Ok(object! {})),
    Command::new("buildInfo", Access::Anybody, &[], build_info),
    Command::new("buildinfo", Access::Anybody, &[], build_info),
    Command::lenient("whatsmyuri", Access::Anybody, |request| Ok(object! {"you": request.client.peer.to_string()})),
    Command::lenient("hostInfo", Access::Read, host_info),
    Command::lenient("serverStatus", Access::Read, server_status),
    Command::lenient("listCommands", Access::Read, list_commands),
    Command::lenient("getParameter", Access::Admin, get_parameter),
    Command::lenient("getLog", Access::Admin, get_log),
    Command::lenient("getCmdLineOpts", Access::Admin, |_| Ok(object! {"argv": ["aggrow"], "parsed": object! {}})),
    Command::lenient("replSetGetStatus", Access::Admin, |_| fail!(76, "this server is not part of a replica set")),
];

/// The release of MongoDB whose answers we give. Clients choose their features by it.
pub const VERSION: &str = "8.3.7";
const MIB: u64 = 1 << 20;

fn build_info(_: &Request) -> Result<Object> {
    let numbers = VERSION.split('.').filter_map(|number| number.parse::<i32>().ok()).chain([0]);
    Ok(object! {
        "version": VERSION,
        "versionArray": Vec::from_iter(numbers),
        "aggrowVersion": env!("CARGO_PKG_VERSION"),
        "modules": Vec::<&str>::new(),
        "bits": usize::BITS as usize,
        "debug": cfg!(debug_assertions),
        "maxBsonObjectSize": Document::MAX_BYTES,
        "storageEngines": ["aggrow"],
    })
}

fn host_info(request: &Request) -> Result<Object> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    Ok(object! {
        "system": object! {
            "currentTime": now(),
            "hostname": request.service.host(),
            "cpuAddrSize": usize::BITS as usize,
            "memSizeMB": (system.total_memory() / MIB) as i64,
            "numCores": std::thread::available_parallelism()?.get(),
            "cpuArch": System::cpu_arch(),
        },
        "os": object! {"type": std::env::consts::OS, "name": System::name(), "version": System::os_version()},
        "extra": object! {},
    })
}

/// In MiB.
fn memory() -> Option<Object> {
    let (mut system, id) = (System::new(), sysinfo::get_current_pid().ok()?);
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[id]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    let process = system.process(id)?;
    Some(object! {"resident": (process.memory() / MIB) as usize, "virtual": (process.virtual_memory() / MIB) as usize})
}

fn server_status(request: &Request) -> Result<Object> {
    let (service, tally) = (request.service, &request.service.tally);
    let (uptime, connected) = (tally.started.elapsed(), service.clients.all().len());
    let commands = Tally::KINDS.iter().zip(&tally.commands).map(|((name, _), count)| (*name, count.get()));
    Ok(object! {
        "host": service.host(),
        "version": VERSION,
        "process": "aggrow",
        "pid": i64::from(std::process::id()),
        "uptime": uptime.as_secs() as f64,
        "uptimeMillis": uptime.as_millis() as i64,
        "localTime": now(),
        "connections": object! {
            "current": connected,
            "available": service.clients.limit.saturating_sub(connected),
            "totalCreated": service.clients.admitted.get(),
        },
        "network": object! {
            "bytesIn": tally.bytes_in.get(),
            "bytesOut": tally.bytes_out.get(),
            "numRequests": tally.requests.get(),
        },
        "opcounters": Object::from_iter([("insert", tally.inserted.get())].into_iter().chain(commands)),
        "mem": memory(),
        "metrics": object! {"cursor": object! {"open": object! {"total": service.cursors.count() as i64}}},
        "storageEngine": object! {"name": "aggrow", "persistent": true, "readOnly": service.is_read_only},
    })
}

fn list_commands(_: &Request) -> Result<Object> {
    let mut commands = Vec::from_iter(Command::all().values());
    commands.sort_by_key(|command| command.name);
    let describe = |access| object! {"requiresAuth": access != Access::Anybody, "adminOnly": access == Access::Admin};
    Ok(object! {"commands": Object::from_iter(commands.iter().map(|command| (command.name, describe(command.access))))})
}

fn get_parameter(request: &Request) -> Result<Object> {
    let release = VERSION.rsplit_once('.').map(|(release, _)| release);
    let all = object! {
        "featureCompatibilityVersion": object! {"version": release},
        "authenticationMechanisms": [crate::security::MECHANISM],
    };
    let is_wanted = |name: &str| request.operand.as_str() == Some("*") || request.options.has(name);
    let wanted: Object = all.document().entries().filter(|(name, _)| is_wanted(name)).collect();
    ensure!(!wanted.document().is_empty(), INVALID_OPTIONS, "no such parameter");
    Ok(wanted)
}

/// The log goes to standard error, and none of it is kept.
fn get_log(request: &Request) -> Result<Object> {
    const NAMES: [&str; 2] = ["global", "startupWarnings"];
    match request.operand.as_str() {
        Some("*") => Ok(object! {"names": NAMES}),
        Some(name) if NAMES.contains(&name) => Ok(object! {"totalLinesWritten": 0, "log": Vec::<&str>::new()}),
        _ => fail!(96, "there is no log named {}", request.operand),
    }
}
