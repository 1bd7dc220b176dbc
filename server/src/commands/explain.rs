//! `explain`, which puts our plan where MongoDB's tools look for theirs.

use std::time::Instant;

use aggrow::{Object, Query, Result, code, ensure, fail, object};

use super::{Access, Command, aggregate, reads, status};
use crate::options::*;
use crate::request::Request;

pub const COMMANDS: &[Command] = &[Command::new(
    "explain",
    Access::Read,
    &[("explain", NULLABLE_DOCUMENT), ("verbosity", NULLABLE_STRING)],
    explain,
)];

fn explain(outer: &Request) -> Result<Object> {
    let verbosity = outer.options.string("verbosity").unwrap_or("allPlansExecution");
    let is_known = matches!(verbosity, "queryPlanner" | "executionStats" | "allPlansExecution");
    ensure!(is_known, code::BAD_VALUE, "verbosity is queryPlanner, executionStats or allPlansExecution");
    let explained = required(outer.options.document("explain"), "explain")?;
    let (command, operand) = Command::of(explained)?;
    let request = Request { name: command.name, operand, options: command.check(explained)?, ..outer.clone() };
    let query = match command.name {
        "aggregate" => aggregate::query(&request),
        "find" => reads::find_query(&request),
        "count" => reads::count_query(&request),
        "distinct" => reads::distinct_query(&request),
        other => fail!(code::ILLEGAL_OPERATION, "{other} cannot be explained"),
    }?;
    let namespace = request.namespace().unwrap_or_else(|_| request.database.into());
    describe(&request, &namespace, &query, verbosity != "queryPlanner")
}

/// A query that it `runs` writes nothing.
pub fn describe(request: &Request, namespace: &str, query: &Query, runs: bool) -> Result<Object> {
    let (started, plan) = (Instant::now(), request.service.engine.plan(query)?);
    let stage =
        |text: &str| object! {"stage": "AGGROW", "plan": Vec::from_iter(text.lines().filter(|line| !line.is_empty()))};
    let no_plans: [Object; 0] = [];
    let planner = object! {"namespace": namespace, "winningPlan": stage(&plan.explain()), "rejectedPlans": no_plans};
    let execution = runs.then(|| plan.analyze()).transpose()?.map(|analysis| {
        object! {
            "executionSuccess": true,
            "executionTimeMillis": started.elapsed().as_millis() as usize,
            "executionStages": stage(&analysis),
        }
    });
    Ok(object! {
        "explainVersion": "1",
        "queryPlanner": planner,
        "executionStats": execution,
        "command": Some(request.options.all()).filter(|command| command.as_bytes().len() < 1 << 20),
        "serverInfo": object! {"host": request.service.host(), "version": status::VERSION},
    })
}
