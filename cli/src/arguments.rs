//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use aggrow::{ReadOptions, Settings, Source};
use clap::{Args, Parser, Subcommand, ValueEnum};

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
}

#[derive(Args)]
pub struct SourceArguments {
    /// A file, folder or glob; with --db, the name of a collection
    source: PathBuf,
    /// A folder of collections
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
    /// How to print results [default: table on a terminal, otherwise json]
    #[arg(long)]
    pub format: Option<Format>,
    /// A document of variables that the pipeline can use as $$name
    #[arg(long = "let", value_name = "JSON")]
    pub variables: Option<String>,
    /// How strings compare, such as {locale: "en", strength: 2}
    #[arg(long, value_name = "JSON")]
    pub collation: Option<String>,
    #[command(flatten)]
    pub resources: ResourceArguments,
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
}

impl SourceArguments {
    pub fn source(&self) -> Source {
        match &self.db {
            Some(database) => {
                Source::Collection { database: database.clone(), name: self.source.to_string_lossy().into() }
            }
            None => Source::Path(self.source.clone()),
        }
    }
}

impl ReadArguments {
    pub fn options(&self) -> ReadOptions {
        ReadOptions { keeps_nulls: self.nulls == Nulls::Null }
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
