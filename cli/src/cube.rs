//! `cube`.

use std::path::PathBuf;

use aggrow::cube::Question;
use aggrow::{Engine, Query, Result, Settings, code, error, object, text};
use clap::{Args, Subcommand};

use crate::arguments::{Format, ResourceArguments};
use crate::output;
use crate::rollup::{DatabaseArgument, print_documents, read};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build the cubes of a model, replacing any of their names
    Build {
        #[arg(value_name = "MODEL.json")]
        model: PathBuf,
        #[command(flatten)]
        database: DatabaseArgument,
        #[command(flatten)]
        resources: ResourceArguments,
    },
    /// Print the cells within some cuts
    Query(QueryArguments),
    /// List the cubes
    List(DatabaseArgument),
    /// Drop a cube's cells and rollups, and leave its facts
    Drop {
        cube: String,
        #[command(flatten)]
        database: DatabaseArgument,
    },
}

#[derive(Args)]
struct QueryArguments {
    cube: String,
    #[command(flatten)]
    database: DatabaseArgument,
    /// Points, sets and ranges, such as 'date:2019-2021|cofog:F1;F2'
    #[arg(long, value_name = "CUTS")]
    cut: Vec<String>,
    /// The dimensions to break down by, such as 'date|cofog:c2'
    #[arg(long, value_name = "DIMS")]
    drilldown: Vec<String>,
    /// Only these aggregates, such as 'amount_sum|record_count'
    #[arg(long, value_name = "NAMES")]
    aggregates: Vec<String>,
    /// Aggregates or attributes to order by, such as amount_sum:desc,date
    #[arg(long, value_name = "FIELDS")]
    order: Vec<String>,
    /// Which page to print, from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    page: u32,
    /// How many cells a page has [default: all]
    #[arg(long, value_name = "N", visible_alias = "pagesize")]
    page_size: Option<u32>,
    /// How to write results [default: by the name of --output, table on a terminal, otherwise json]
    #[arg(long)]
    format: Option<Format>,
    /// Write the results to this file, replacing it at once
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    resources: ResourceArguments,
}

pub fn run(arguments: Arguments) -> Result<()> {
    match arguments.command {
        Command::Build { model, database, resources } => {
            for built in Engine::new(resources.settings())?.database(database.db)?.build_cubes(read(&model)?.get())? {
                eprintln!("{}: {} cells in {} combinations", built.collection, built.cells, built.combinations);
            }
            Ok(())
        }
        Command::Query(arguments) => query(arguments),
        Command::List(database) => {
            let cubes = Engine::new(Settings::default())?.database(database.db)?.cubes()?;
            let cubes = cubes
                .iter()
                .map(|cube| object! {"name": cube.name(), "fact": cube.fact(), "collection": cube.collection()});
            print_documents(cubes.collect(), None)
        }
        Command::Drop { cube, database } => Engine::new(Settings::default())?.database(database.db)?.drop_cube(&cube),
    }
}

fn query(arguments: QueryArguments) -> Result<()> {
    let QueryArguments { cube, page, page_size, .. } = arguments;
    let database = Engine::new(arguments.resources.settings())?.database(arguments.database.db)?;
    let Some(model) = database.cube(&cube)? else {
        let known = text::join(database.cubes()?.iter().map(|cube| cube.name()));
        let hint =
            if known.is_empty() { "`aggrow cube build` makes one".into() } else { format!("the cubes are {known}") };
        return Err(error!(code::NAMESPACE_NOT_FOUND, "there is no cube '{cube}'; {hint}"));
    };
    let [cut, drilldown, aggregates] =
        [arguments.cut, arguments.drilldown, arguments.aggregates].map(|items| items.join("|"));
    let question = Question { cut, drilldown, aggregates, order: arguments.order.join(","), page, page_size };
    let query = Query::new(database.collection(model.fact())?.source(), model.view(&question)?.cells()?);
    output::write_results(&database.engine().plan(&query)?, arguments.format, arguments.output.as_deref()).map(drop)
}
