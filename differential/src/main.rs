//! Compares aggrow with a mongod that it starts for the purpose.

mod answer;
mod bench;
mod case;
mod documents;
mod examples;
mod fuzz;
mod local;
mod mongod;
mod pair;
mod probes;
mod record;
mod reference;
mod sweep;
mod tree;
mod writes;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Compares aggrow with a mongod that it starts for the purpose
#[derive(Parser)]
enum Command {
    /// Try every type and boundary in every argument of every operator
    Sweep(sweep::Arguments),
    /// Turn pipelines into cases of the corpus, with mongod's answers
    Record(record::Arguments),
    /// Run generated pipelines over generated collections, and shrink each disagreement to a case of the corpus
    Fuzz(fuzz::Arguments),
    /// Run sequences of writes and reads, across flushes, compactions and restarts
    Writes(writes::Arguments),
    /// Time every operator and stage
    Bench(bench::Arguments),
    /// Bring the tables of the operator reference up to date
    Reference(reference::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Sweep(arguments) => sweep::run(&arguments),
        Command::Record(arguments) => record::run(&arguments),
        Command::Fuzz(arguments) => fuzz::run(&arguments),
        Command::Writes(arguments) => writes::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Reference(arguments) => reference::run(&arguments),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
