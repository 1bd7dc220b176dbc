//! The `aggrow` command, which both its own executable and the Python package start.

mod allocator;
mod arguments;
mod cube;
mod import;
mod output;
mod query;
mod rollup;
mod serve;
mod signals;
mod table;
mod worker;

use std::ffi::OsString;
use std::io::Write;

use aggrow::{Error, Result, code};
use clap::Parser;

use crate::arguments::{Arguments, Command};

/// Runs a command line, whose first word is the program, and returns the exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    // The engine turns a panic into an error, which is printed below.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    match run(Arguments::parse_from(words).command) {
        Ok(()) => 0,
        Err(error) if error.message() == closed_pipe().message() => 0,
        Err(error) => {
            eprintln!("error[{}]: {error}", error.code());
            1
        }
    }
}

fn run(command: Command) -> Result<()> {
    if !matches!(command, Command::Serve(_) | Command::Worker(_)) {
        allocator::keep_freed_memory();
    }
    match command {
        Command::Query(arguments) => query::query(&arguments),
        Command::Explain { query, analyze } => query::explain(&query, analyze),
        Command::Schema(arguments) => query::schema(&arguments),
        Command::Import(arguments) => import::import(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Worker(arguments) => worker::run(arguments),
        Command::User(command) => serve::user(command),
        Command::Rollup(arguments) => rollup::run(arguments),
        Command::Cube(arguments) => cube::run(arguments),
        Command::Generate(arguments) => import::generate(&arguments),
    }
}

fn closed_pipe() -> Error {
    Error::new(code::INTERRUPTED, "standard output was closed")
}

fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    Ok(output::Screen.write_all(bytes.as_ref())?)
}
