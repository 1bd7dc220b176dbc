//! The options that every command takes.

use std::time::Duration;

use aggrow::{Kind, Result, Value, code, ensure, fail};

use crate::errors::INVALID_OPTIONS;
use crate::options::*;

pub const OPTIONS: &Known = &[
    ("$db", NULLABLE_STRING),
    ("lsid", NULLABLE_DOCUMENT),
    ("$readPreference", NULLABLE_DOCUMENT),
    ("$clusterTime", NULLABLE_DOCUMENT),
    ("writeConcern", NULLABLE_DOCUMENT),
    ("readConcern", NULLABLE_DOCUMENT),
    ("maxTimeMS", NULLABLE_NUMBER),
    ("comment", ANY),
    ("txnNumber", NULLABLE_LONG),
    ("autocommit", NULLABLE_BOOL),
    ("startTransaction", NULLABLE_BOOL),
    ("apiVersion", NULLABLE_STRING),
    ("apiStrict", NULLABLE_BOOL),
    ("apiDeprecationErrors", NULLABLE_BOOL),
    ("rawData", BOOL),
];

/// Checks their values, and gives the time limit.
pub fn check(command: &str, options: Options) -> Result<Option<Duration>> {
    let mut time_limit = None;
    for (name, value) in options.all().entries().skip(1).filter(|(_, value)| !value.is_nullish()) {
        match name {
            "lsid" => {
                let session = options.nested(name, &[("id", &[Kind::Binary]), ("uid", &[Kind::Binary])])?;
                required(session.has("id").then_some(()), "lsid.id")?;
            }
            "$readPreference" => drop(required(options.document_or_empty(name).get("mode").as_str(), "mode")?),
            "writeConcern" => check_write_concern(command, options)?,
            "readConcern" => check_read_concern(options)?,
            "maxTimeMS" => time_limit = milliseconds(value)?,
            "txnNumber" | "autocommit" | "startTransaction" => {
                let is_whole = options.has("lsid") && options.has("txnNumber");
                ensure!(is_whole, INVALID_OPTIONS, "{name} needs a session and a transaction number");
                // Drivers look for the first two words, and then advise `retryWrites=false`.
                fail!(code::ILLEGAL_OPERATION, "Transaction numbers cannot be used: aggrow has no transactions");
            }
            "apiVersion" => {
                ensure!(value.as_str() == Some("1"), 322, "the only apiVersion is \"1\"");
            }
            "apiStrict" | "apiDeprecationErrors" => {
                ensure!(options.has("apiVersion"), 4886600, "{name} needs an apiVersion");
            }
            _ => {}
        }
    }
    Ok(time_limit)
}

fn milliseconds(value: Value) -> Result<Option<Duration>> {
    let Some(count) = value.as_whole() else { fail!(code::FAILED_TO_PARSE, "maxTimeMS must be a whole number") };
    ensure!((0..=i32::MAX.into()).contains(&count), code::BAD_VALUE, "maxTimeMS must be from 0 to {}", i32::MAX);
    Ok((count > 0).then(|| Duration::from_millis(count as u64)))
}

/// Every write is on disk before its reply, which is all that one server can promise.
fn check_write_concern(command: &str, options: Options) -> Result<()> {
    let known = [("w", ANY), ("j", NULLABLE_TRUTH), ("fsync", NULLABLE_TRUTH), ("wtimeout", ANY), ("provenance", ANY)];
    let copies = options.nested("writeConcern", &known)?.get("w");
    let only_reads = matches!(command, "find" | "count" | "distinct" | "getMore");
    ensure!(!only_reads, INVALID_OPTIONS, "{command} takes no writeConcern");
    let is_met = match copies {
        Value::Missing => true,
        Value::String(mode) => mode == b"majority",
        _ => match copies.truncated() {
            Some(count @ 0..=50) => count <= 1,
            _ => fail!(code::FAILED_TO_PARSE, "w must be a number from 0 to 50, or a string"),
        },
    };
    ensure!(is_met, code::BAD_VALUE, "a single server cannot meet the write concern w: {copies}");
    Ok(())
}

fn check_read_concern(options: Options) -> Result<()> {
    let known = [("level", NULLABLE_STRING), ("afterClusterTime", ANY), ("atClusterTime", ANY), ("provenance", ANY)];
    let concern = options.nested("readConcern", &known)?;
    let is_timed = concern.has("afterClusterTime") || concern.has("atClusterTime");
    ensure!(!is_timed, code::ILLEGAL_OPERATION, "a single server has no cluster time");
    match concern.string("level") {
        None | Some("local" | "available" | "majority") => Ok(()),
        Some(level @ ("snapshot" | "linearizable")) => fail!(123, "the read concern {level} needs a replica set"),
        Some(level) => fail!(code::BAD_VALUE, "the read concern '{level}' is unknown"),
    }
}
