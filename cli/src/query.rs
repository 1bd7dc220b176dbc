//! `query`, `explain` and `schema`.

use std::io::{IsTerminal, stderr};

use aggrow::text::{self, Purpose};
use aggrow::{Engine, Error, Plan, Query, Result, Settings, Source};

use crate::arguments::{QueryArguments, SourceArguments};
use crate::output::progress::with_bar;
use crate::{output, print};

fn plan(arguments: &QueryArguments) -> Result<Plan> {
    let source = arguments.source();
    let mut query = match arguments.pipeline.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path)
            .map_err(Error::from)
            .and_then(|text| Query::parse(source, &text))
            .map_err(|error| error.within(path))?,
        None => Query::parse(source, &arguments.pipeline)?,
    };
    query.reading = arguments.source.reading.options();
    query.uses_rollups = !arguments.no_rollups;
    if let Some(variables) = &arguments.variables {
        query.variables = text::parse(variables, Purpose::Query).map_err(|error| error.within("--let"))?;
    }
    if let Some(collation) = &arguments.collation {
        query.collation = text::parse(collation, Purpose::Query).map_err(|error| error.within("--collation"))?;
    }
    let workers = arguments.database().map_or(Ok(None), |root| arguments.cluster.connect(root))?;
    Engine::new(Settings { workers, ..arguments.resources.settings() })?.plan(&query)
}

pub fn query(arguments: &QueryArguments) -> Result<()> {
    let plan = plan(arguments)?;
    let has_results =
        with_bar(|| plan.progress(), || output::write_results(&plan, arguments.format, arguments.output.as_deref()))?;
    if !has_results && !plan.is_silent() && stderr().is_terminal() && arguments.cluster.workers.is_empty() {
        explain_silence(&plan, &arguments.source())?;
    }
    Ok(())
}

fn explain_silence(plan: &Plan, source: &Source) -> Result<()> {
    match source {
        Source::Collection { database, name } if !plan.has_source() => {
            eprintln!("No results: {} has no collection '{name}'.", database.display());
        }
        _ => match &plan.absent_fields().unwrap_or_default()[..] {
            [] => eprintln!("No results."),
            absent => eprintln!(
                "No results: no document has {}. `aggrow schema` lists the fields.",
                text::join(absent.iter().map(|path| format!("'{path}'")))
            ),
        },
    }
    Ok(())
}

pub fn explain(arguments: &QueryArguments, analyze: bool) -> Result<()> {
    let plan = plan(arguments)?;
    print(if analyze { with_bar(|| plan.progress(), || plan.analyze())? } else { plan.explain() })
}

pub fn schema(arguments: &SourceArguments) -> Result<()> {
    let paths = Engine::new(Settings::default())?.shape(&arguments.source(), &arguments.reading.options())?.paths();
    let paths: Vec<_> = paths.into_iter().map(|(path, types)| (crate::table::printable(&path), types)).collect();
    let width = paths.iter().map(|(path, _)| path.chars().count()).max().unwrap_or_default();
    print(paths.iter().map(|(path, types)| format!("{path:width$}  {}\n", types.join(" | "))).collect::<String>())
}
