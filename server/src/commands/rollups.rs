//! The commands that declare, list and drop rollups.

use aggrow::rollup::Rollup;
use aggrow::{Object, Result, object};

use super::{Access, Command};
use crate::options::*;
use crate::request::Request;

pub const COMMANDS: &[Command] = &[
    Command::new("createRollup", Access::Write, &[("name", NULLABLE_STRING), ("pipeline", ARRAY)], create),
    Command::new("listRollups", Access::Read, &[], list),
    Command::new("dropRollup", Access::Write, &[("name", NULLABLE_STRING)], drop),
];

fn create(request: &Request) -> Result<Object> {
    let (name, pipeline) = (required(request.options.string("name"), "name")?, request.options.get("pipeline"));
    required((!pipeline.is_missing()).then_some(()), "pipeline")?;
    Ok(request.target()?.create_rollup(name, pipeline)?.describe())
}

fn list(request: &Request) -> Result<Object> {
    Ok(object! {"rollups": request.collection()?.rollups()?.iter().map(Rollup::describe).collect::<Vec<_>>()})
}

fn drop(request: &Request) -> Result<Object> {
    request.target()?.drop_rollup(required(request.options.string("name"), "name")?).map(|()| Object::default())
}
