//! Runs sequences of writes and reads on both servers, while aggrow flushes, compacts and restarts.

mod generate;
mod served;
mod step;

use std::net::TcpStream;
use std::path::PathBuf;

use aggrow::text::{self, Purpose};
use aggrow::{Result, Value, code};

use self::served::Served;
use self::step::{Step, agree, essence};
use crate::mongod::process::Process;
use crate::mongod::wire;
use crate::tree::{Tree, tree};

#[derive(clap::Args)]
pub struct Arguments {
    /// The mongod program
    #[arg(long)]
    mongod: PathBuf,
    /// The seed of the first sequence. Each later one has the next seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many sequences to run
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// How many steps each has
    #[arg(long, default_value_t = 100)]
    steps: usize,
    /// Run the sequences of a recording, in which replies may be left out, in place of generated ones
    #[arg(long)]
    from: Option<PathBuf>,
    /// Print each sequence with mongod's replies, as a recording for the tests
    #[arg(long)]
    record: bool,
    /// Stop after this many disagreements
    #[arg(long, default_value_t = 5)]
    most: usize,
}

/// Where a sequence first went wrong, and what aggrow replied.
struct Disagreement {
    step: usize,
    ours: Tree,
}

/// Describes disagreements on the standard error, and tells whether there were none.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let (_process, mut mongod) = Process::start(&arguments.mongod)?;
    let seeds = arguments.seed..arguments.seed.saturating_add(arguments.count);
    let sequences: Box<dyn Iterator<Item = Vec<Step>>> = match &arguments.from {
        Some(path) => Box::new(read(&std::fs::read_to_string(path)?)?.into_iter().map(|(steps, _)| steps)),
        None => Box::new(seeds.map(|seed| generate::sequence(seed, arguments.steps))),
    };
    let (mut count, mut disagreements) = (0, 0);
    for (number, steps) in (arguments.seed..).zip(sequences) {
        let replies = ask(&mut mongod, &steps)?;
        if arguments.record {
            steps.iter().zip(&replies).for_each(|(step, reply)| println!("{}", step.line(essence(reply))));
            println!();
        }
        count += steps.len();
        if let Some(found) = check(&steps, &replies)? {
            let line = steps[found.step].line(replies[found.step].clone());
            eprintln!("sequence {number} disagrees at step {}: {line}\n  aggrow: {}\nshrunk:", found.step, found.ours);
            shrink(&mut mongod, steps[..=found.step].into(), (replies[found.step].clone(), found.ours))?;
            disagreements += 1;
        }
        if disagreements == arguments.most {
            break;
        }
    }
    eprintln!("{count} steps, {disagreements} disagreements");
    Ok(disagreements == 0)
}

/// A recording has a step on each line, and an empty line after each sequence.
fn read(recording: &str) -> Result<Vec<(Vec<Step>, Vec<Tree>)>> {
    let step = |line| {
        let line = Tree::from(text::parse(line, Purpose::Query)?.get());
        Ok((Step::read(&line), line.get("reply").clone()))
    };
    recording.split_terminator("\n\n").map(|sequence| sequence.lines().map(step).collect()).collect()
}

fn send(socket: &mut TcpStream, command: &Tree) -> Result<Tree> {
    let is_global = matches!(command.fields().first(), Some((name, _)) if name == "bulkWrite" || name == "fsync");
    let database = if is_global { "admin" } else { "writes" };
    let command = Tree::Document([command.fields(), &[("$db".into(), Tree::text(database))]].concat());
    wire::exchange(socket, &command).map_err(|cause| aggrow::Error::from(cause).within(command))
}

/// mongod's reply to each step.
fn ask(mongod: &mut TcpStream, steps: &[Step]) -> Result<Vec<Tree>> {
    send(mongod, &tree!("{{dropDatabase: 1}}"))?;
    let reply = |step: &Step| if let Step::Both(command) = step { send(mongod, command) } else { Ok(Tree::MISSING) };
    steps.iter().map(reply).collect()
}

fn check(steps: &[Step], replies: &[Tree]) -> Result<Option<Disagreement>> {
    let folder = tempfile::tempdir()?;
    let mut served = Served::start(folder.path())?;
    for (index, (step, theirs)) in steps.iter().zip(replies).enumerate() {
        let (Step::Both(command) | Step::Ours(command)) = step else {
            drop(served);
            served = Served::start(folder.path())?;
            continue;
        };
        let ours = send(&mut served.socket, command)?;
        let is_right = match step {
            Step::Both(_) => agree(theirs, &ours),
            // A sequence may compact a collection before anything has created it.
            _ => matches!(ours.get("code").value(), Value::Missing | Value::Int(code::NAMESPACE_NOT_FOUND)),
        };
        if !is_right {
            return Ok(Some(Disagreement { step: index, ours }));
        }
    }
    Ok(None)
}

/// Prints as few of the steps as still disagree, and the last replies.
fn shrink(mongod: &mut TcpStream, mut steps: Vec<Step>, mut last: (Tree, Tree)) -> Result<()> {
    let mut width = steps.len();
    while width > 1 {
        width = width.div_ceil(2);
        let mut start = 0;
        while start + width < steps.len() {
            let mut fewer = [&steps[..start], &steps[start + width..]].concat();
            let replies = ask(mongod, &fewer)?;
            match check(&fewer, &replies)? {
                Some(Disagreement { step, ours }) => {
                    fewer.truncate(step + 1);
                    (steps, last) = (fewer, (replies[step].clone(), ours));
                }
                None => start += width,
            }
        }
    }
    steps.iter().for_each(|step| eprintln!("  {}", step.line(Tree::MISSING)));
    eprintln!("  mongod: {}\n  aggrow: {}", last.0, last.1);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replay(recording: &str) {
        let sequences = read(recording).unwrap();
        assert!(!sequences.is_empty());
        for (steps, replies) in sequences {
            if let Some(Disagreement { step, ours }) = check(&steps, &replies).unwrap() {
                panic!("{}\naggrow: {ours}", steps[step].line(replies[step].clone()));
            }
        }
    }

    #[test]
    fn chosen_edge_cases_get_the_recorded_replies() {
        replay(include_str!("recordings/edges.txt"));
    }

    #[test]
    fn generated_sequences_get_the_recorded_replies() {
        replay(include_str!("recordings/generated.txt"));
    }
}
