//! The command line.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use aggrow::{Kind, ReadOptions, Settings, Source};
use aggrow_datasets::Dataset;
use clap::{Args, Parser, Subcommand, ValueEnum};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Runs MongoDB aggregation pipelines over Parquet
#[derive(Parser)]
#[command(name = "aggrow", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a pipeline and print its results
    Query(QueryArguments),
    /// Show the rewritten pipeline and its plan
    Explain {
        #[command(flatten)]
        query: QueryArguments,
        /// Run it, and add rows, time, the leaves read and the row groups skipped
        #[arg(long)]
        analyze: bool,
    },
    /// List a collection's fields and their types
    Schema(SourceArguments),
    /// Store exports as collections, losing nothing
    Import(ImportArguments),
    /// Serve collections to MongoDB's drivers and tools
    Serve(crate::serve::Arguments),
    /// Add and remove the users of a server
    #[command(subcommand)]
    User(crate::serve::UserCommand),
    /// Declare, list and drop the groupings that are kept ready
    Rollup(crate::rollup::Arguments),
    /// Build and query cubes
    Cube(crate::cube::Arguments),
    /// Run parts of pipelines for the commands that have --workers
    Worker(crate::worker::Arguments),
    /// Write a sample collection
    Generate(GenerateArguments),
}

#[derive(Args)]
pub struct SourceArguments {
    /// A file, folder, glob, s3:// URL or - for standard input; with --db, the name of a collection
    source: PathBuf,
    /// A folder of collections, or a mongodump archive
    #[arg(long, value_name = "DIR")]
    db: Option<PathBuf>,
    #[command(flatten)]
    pub reading: ReadArguments,
}

#[derive(Args)]
pub struct ReadArguments {
    /// What a null field of Parquet or Arrow stands for
    #[arg(long, env = "AGGROW_NULLS", default_value = "missing")]
    nulls: Nulls,
    /// Convert a field as it is read, such as _id=objectId
    #[arg(long = "type", value_name = "FIELD=TYPE", value_parser = typed_field)]
    types: Vec<(aggrow::Path, Kind)>,
    /// Read text as CSV, whatever the file is called
    #[arg(long)]
    csv: bool,
    /// Read a struct whose fields are named after their types as a document, not as Atlas's polymorphic field
    #[arg(long)]
    no_polymorphic: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Nulls {
    Missing,
    Null,
}

#[derive(Args)]
pub struct QueryArguments {
    #[command(flatten)]
    pub source: SourceArguments,
    /// The stages in JSON or mongosh syntax, or @FILE
    pub pipeline: String,
    /// How to write results [default: by the name of --output, table on a terminal, otherwise json]
    #[arg(long)]
    pub format: Option<Format>,
    /// Write the results to this file, replacing it at once
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// A document of variables that the pipeline can use as $$name
    #[arg(long = "let", value_name = "JSON")]
    pub variables: Option<String>,
    /// How strings compare, such as {locale: "en", strength: 2}
    #[arg(long, value_name = "JSON")]
    pub collation: Option<String>,
    /// Scan the documents even where a rollup could answer
    #[arg(long)]
    pub no_rollups: bool,
    #[command(flatten)]
    pub cluster: crate::worker::ClusterArguments,
    #[command(flatten)]
    pub resources: ResourceArguments,
}

#[derive(Args)]
pub struct ImportArguments {
    /// Files, folders, globs, dumps, s3:// URLs or - for standard input
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<PathBuf>,
    /// The folder or s3:// URL to store collections in
    #[arg(long, value_name = "DIR")]
    pub db: PathBuf,
    /// Store all the sources as this one collection [default: each under its own name]
    #[arg(long, value_name = "NAME")]
    pub collection: Option<String>,
    /// Add to a collection that exists, unless it has one of the new _ids
    #[arg(long)]
    pub append: bool,
    /// Replace a collection that exists
    #[arg(long, conflicts_with = "append")]
    pub drop: bool,
    /// Store the documents in the order of these fields, so that queries on them skip most files
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    pub sort_by: Vec<String>,
    /// Keep the documents in files by the hour, day, month or year of a date, such as time:month
    #[arg(long, value_name = "FIELD:UNIT")]
    pub partition_by: Option<String>,
    /// Drop a partition this many days after it ends
    #[arg(long, value_name = "DAYS", requires = "partition_by")]
    pub retain_days: Option<u32>,
    /// Deal the documents into shards, which workers can hold apart, by the hash of this field
    #[arg(long, value_name = "FIELD", requires = "shards", conflicts_with = "partition_by")]
    pub shard_key: Option<String>,
    /// How many shards to write
    #[arg(long, value_name = "N", requires = "shard_key")]
    pub shards: Option<u32>,
    #[command(flatten)]
    pub reading: ReadArguments,
    #[command(flatten)]
    pub resources: ResourceArguments,
}

#[derive(Args)]
pub struct GenerateArguments {
    /// articles, orders, hits or entries
    pub dataset: Dataset,
    /// How many documents to write
    #[arg(long, value_name = "N")]
    pub rows: u64,
    /// The file to write
    #[arg(long, value_name = "PATH")]
    pub output: PathBuf,
    /// How to write it [default: by the file's name, otherwise json]
    #[arg(long)]
    pub format: Option<Format>,
    /// The same seed gives the same documents
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Make one value in a hundred null, missing or a number of another type, and add rare keys
    #[arg(long)]
    pub untidy: bool,
}

#[derive(Args)]
pub struct LogArguments {
    /// The least important messages to log: error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log: LevelFilter,
}

#[derive(Args)]
pub struct ResourceArguments {
    /// Spill to disk beyond this size, such as 256MiB [default: half of the memory]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    memory_limit: Option<u64>,
    /// Where to spill [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// How many threads to work on [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// Relaxed Extended JSON, one document a line
    Json,
    /// Canonical Extended JSON, which keeps every type
    Canonical,
    /// BSON documents end to end, as mongodump writes them
    Bson,
    /// A column for each path
    Csv,
    /// Lossless, with the regular fields as ordinary columns
    Parquet,
    /// An Arrow IPC file in the same layout
    Arrow,
}

impl Format {
    pub fn of_file(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("parquet" | "pq") => Self::Parquet,
            Some("arrow" | "feather" | "ipc") => Self::Arrow,
            Some("csv") => Self::Csv,
            Some("bson") => Self::Bson,
            _ => Self::Json,
        }
    }
}

fn typed_field(text: &str) -> Result<(aggrow::Path, Kind), String> {
    use Kind::*;
    const KINDS: [Kind; 8] = [Bool, Int, Long, Double, Decimal, Date, String, ObjectId];
    let (field, name) = text.rsplit_once('=').ok_or("write it as FIELD=TYPE")?;
    let kind = KINDS.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name));
    let kind = kind.ok_or_else(|| format!("the types are {}", aggrow::text::join(KINDS)))?;
    Ok((aggrow::Path::parse(field).map_err(|error| error.to_string())?, kind))
}

impl SourceArguments {
    pub fn source(&self) -> Source {
        self.within(self.db.as_deref())
    }

    fn within(&self, database: Option<&Path>) -> Source {
        match database {
            Some(database) => {
                Source::Collection { database: database.into(), name: self.source.to_string_lossy().into() }
            }
            None => Source::Path(self.source.clone()),
        }
    }
}

impl ReadArguments {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            keeps_nulls: self.nulls == Nulls::Null,
            keeps_polymorphic_groups: self.no_polymorphic,
            is_csv: self.csv,
            types: self.types.clone(),
            ..ReadOptions::default()
        }
    }
}

impl LogArguments {
    pub fn start(&self) {
        let ours = Targets::new().with_target("aggrow", self.log).with_default(self.log.min(LevelFilter::WARN));
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        tracing_subscriber::registry().with(lines).with(ours).init();
    }
}

impl QueryArguments {
    /// The folder of a source that is the name of a collection. Workers have only such.
    pub fn database(&self) -> Option<&Path> {
        self.source.db.as_deref().or((!self.cluster.workers.is_empty()).then_some(Path::new(".")))
    }

    pub fn source(&self) -> Source {
        self.source.within(self.database())
    }
}

impl ResourceArguments {
    pub fn settings(&self) -> Settings {
        let defaults = Settings::default();
        Settings {
            memory_limit: self.memory_limit.map(|bytes| bytes as usize),
            temp_dir: self.temp_dir.clone().unwrap_or(defaults.temp_dir),
            threads: self.threads.unwrap_or(defaults.threads),
            ..defaults
        }
    }
}
