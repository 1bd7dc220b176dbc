//! `rollup`.

use std::path::PathBuf;

use aggrow::text::{self, Purpose};
use aggrow::{Engine, Error, Object, OwnedValue, Query, Result, Settings, Source, code, ensure};
use clap::{Args, Subcommand};

use crate::arguments::{Format, ResourceArguments};
use crate::output;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
pub struct DatabaseArgument {
    /// The folder or s3:// URL of the stored collections
    #[arg(long, value_name = "DIR")]
    pub db: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Declare a rollup, and build it from the documents so far
    Create {
        name: String,
        collection: String,
        /// Stages up to a $group, in JSON or mongosh syntax, or @FILE
        pipeline: String,
        #[command(flatten)]
        database: DatabaseArgument,
        #[command(flatten)]
        resources: ResourceArguments,
    },
    /// List the rollups, with their sizes
    List {
        /// Only those of this collection
        collection: Option<String>,
        #[command(flatten)]
        database: DatabaseArgument,
        /// How to write them [default: table on a terminal, otherwise json]
        #[arg(long)]
        format: Option<Format>,
    },
    /// Drop a rollup. Answers stay the same
    Drop {
        name: String,
        /// Needed only if several collections have a rollup of that name
        collection: Option<String>,
        #[command(flatten)]
        database: DatabaseArgument,
    },
}

pub fn run(arguments: Arguments) -> Result<()> {
    match arguments.command {
        Command::Create { name, collection, pipeline, database, resources } => {
            let pipeline = match pipeline.strip_prefix('@') {
                Some(path) => read(path.as_ref())?,
                None => text::parse(&pipeline, Purpose::Query).map_err(|error| error.within("the pipeline"))?,
            };
            let collection = collections(&database, Some(collection), resources.settings())?.remove(0);
            let rollup = collection.create_rollup(&name, pipeline.get())?;
            eprintln!("{name}: {} states in {} bytes", rollup.states, rollup.bytes);
            Ok(())
        }
        Command::List { collection, database, format } => {
            let mut listed = Vec::new();
            for collection in collections(&database, collection, Settings::default())? {
                listed.extend(
                    collection.rollups()?.iter().map(|rollup| rollup.describe().with("collection", collection.name())),
                );
            }
            print_documents(listed, format)
        }
        Command::Drop { name, collection, database } => {
            let mut owners = Vec::new();
            for collection in collections(&database, collection, Settings::default())? {
                owners.extend(collection.rollups()?.iter().any(|rollup| rollup.name == name).then_some(collection));
            }
            ensure!(!owners.is_empty(), code::INDEX_NOT_FOUND, "there is no rollup '{name}'");
            let names = text::join(owners.iter().map(|owner| owner.name()));
            ensure!(owners.len() == 1, code::BAD_VALUE, "{names} each have a rollup '{name}'; name the collection too");
            owners[0].drop_rollup(&name)
        }
    }
}

/// A file of JSON or mongosh syntax.
pub fn read(path: &std::path::Path) -> Result<OwnedValue> {
    let text = std::fs::read_to_string(path).map_err(Error::from);
    text.and_then(|text| text::parse(&text, Purpose::Query)).map_err(|error| error.within(path.display()))
}

pub fn print_documents(documents: Vec<Object>, format: Option<Format>) -> Result<()> {
    let source = Source::bson(&documents.iter().map(Object::document).collect::<Vec<_>>());
    output::write_results(&Engine::new(Settings::default())?.plan(&Query::parse(source, "[]")?)?, format, None)
        .map(drop)
}

/// The one that is named, which must exist, or else all.
fn collections(
    database: &DatabaseArgument,
    name: Option<String>,
    settings: Settings,
) -> Result<Vec<aggrow::Collection>> {
    let database = Engine::new(settings)?.database(&database.db)?;
    let mut names = database.collections()?;
    if let Some(name) = name {
        ensure!(
            names.contains(&name),
            code::NAMESPACE_NOT_FOUND,
            "{} has no collection '{name}'",
            database.path().display()
        );
        names = vec![name];
    }
    names.iter().map(|name| database.collection(name)).collect()
}
