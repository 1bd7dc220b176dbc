//! Runs generated pipelines over generated collections, and shrinks each disagreement to a case of the corpus.

mod collections;
mod known;
mod order;
mod shrink;
mod stages;
mod summaries;
mod terms;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use aggrow::{Result, Settings};
use fastrand::Rng;
use terms::{Terms, Vocabulary};

use crate::answer::Answers;
use crate::case::{Collections, Request};
use crate::documents::pick;
use crate::local::{Local, Storage};
use crate::pair::Pair;
use crate::tree::{Tree, tree};

#[derive(clap::Args)]
pub struct Arguments {
    /// The mongod program
    #[arg(long)]
    mongod: PathBuf,
    /// The seed of the first pipeline. Each later one has the next seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many pipelines to run
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Stop after this many disagreements
    #[arg(long, default_value_t = 20)]
    most: usize,
}

/// How many consecutive seeds share their collections and settings.
const ROUND: u64 = 25;

#[derive(Clone)]
pub struct Case {
    request: Request,
    collections: Collections,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    SameDocuments,
    SameError,
    /// mongod died or took too long.
    NoAnswer,
    /// MongoDB's optimizer changes the answer, and aggrow gives the one that mongod gives without it.
    AsUnoptimized,
    /// There are several errors to raise, and each engine came to another first.
    OtherError,
    /// mongod raises an error in work that no result depends on. aggrow raises it too in a part of the case.
    SkippedError,
    /// A known difference: only one engine rejects a bad constant in a `$lookup` that joins nothing.
    IdleLookup,
    /// A known difference: each engine chose another of some equal numbers.
    OtherTie,

    Disagreement,
}

/// Prints disagreements as corpus lines, describes them on the standard error, and tells whether there were none.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let (mut pair, vocabulary) = (Pair::start(&arguments.mongod)?, Vocabulary::new());
    let (mut counts, mut collections) = (BTreeMap::<Verdict, usize>::new(), Collections::new());
    for seed in arguments.seed..arguments.seed.saturating_add(arguments.count) {
        if seed == arguments.seed || seed % ROUND == 0 {
            let random = &mut Rng::with_seed(!(seed / ROUND));
            collections = collections::generate(random, &vocabulary.probes);
            let batch_rows = NonZeroUsize::new(pick(random, &[0, 0, 3, 7])).unwrap_or(Settings::default().batch_rows);
            let storage = pick(random, &[Storage::JsonLines, Storage::Imported]);
            pair.switch(Local::new(Settings { batch_rows, ..Settings::default() }, storage)?);
        }
        let verdict =
            judge(&mut pair, seed, Case { request: request(seed, &vocabulary), collections: collections.clone() })?;
        *counts.entry(verdict).or_default() += 1;
        if counts.get(&Verdict::Disagreement) == Some(&arguments.most) {
            break;
        }
    }
    eprintln!("{} pipelines: {counts:?}", counts.values().sum::<usize>());
    Ok(!counts.contains_key(&Verdict::Disagreement))
}

fn request(seed: u64, vocabulary: &Vocabulary) -> Request {
    let mut terms = Terms {
        random: Rng::with_seed(seed),
        vocabulary,
        paths: terms::original_paths(),
        variables: Vec::new(),
        has_ties: false,
    };
    let mut request = Request::new(collections::MAIN, Vec::new());
    if terms.chance(0.1) {
        request.collation =
            tree!("{{locale: 'en', {}}}", terms.pick(&["", "strength: 1", "strength: 2", "numericOrdering: true"]));
    }
    if terms.chance(0.1) {
        request.variables = Tree::document([("given", terms.literal("int"))]);
        terms.variables.push(("$$given".into(), "int"));
    }
    request.pipeline = terms.pipeline(4, 1);
    request.is_ordered = order::is_defined(&request.pipeline) == Some(true);
    request.unordered_arrays.push(stages::SET.into());
    request
}

/// Both answers, and what they show by themselves.
fn try_case(pair: &mut Pair, case: &Case) -> Result<Option<(Answers, Verdict)>> {
    case.collections.iter().try_for_each(|(name, documents)| pair.load(name, documents))?;
    let Some(answers) = pair.ask(&case.request)? else { return Ok(None) };
    if answers.difference(&case.request).is_none() {
        let verdict = if answers.ours.is_ok() { Verdict::SameDocuments } else { Verdict::SameError };
        return Ok(Some((answers, verdict)));
    }
    let literal = Request { pipeline: unoptimized(&case.request.pipeline), ..case.request.clone() };
    let second = pair.ask_mongod(&literal)?.map(|theirs| Answers { theirs, ours: answers.ours.clone() });
    let is_explained = second.is_some_and(|second| second.difference(&literal).is_none());
    Ok(Some((answers, if is_explained { Verdict::AsUnoptimized } else { Verdict::Disagreement })))
}

/// The pipeline with a stage that MongoDB's optimizer cannot see through before each of its own, at every level.
fn unoptimized(pipeline: &Tree) -> Tree {
    let within = |stage: &Tree| {
        let name = stage.operator().unwrap_or_default();
        let (operand, is_facet) = (stage.get(name), name == "$facet");
        let inner = operand.fields().iter().enumerate().filter(|(_, (name, _))| is_facet || name == "pipeline");
        inner.fold(stage.clone(), |stage, (index, (_, inner))| stage.with(&[0, index], unoptimized(inner)))
    };
    let barrier = tree!("{{$_internalInhibitOptimization: {{}}}}");
    Tree::Array(pipeline.children().into_iter().flat_map(|stage| [barrier.clone(), within(stage)]).collect())
}

fn judge(pair: &mut Pair, seed: u64, mut case: Case) -> Result<Verdict> {
    let Some((mut answers, verdict)) = try_case(pair, &case)? else { return Ok(Verdict::NoAnswer) };
    if verdict != Verdict::Disagreement {
        return Ok(verdict);
    }
    let codes @ [theirs, ours] = answers.codes();
    // Going on from the step that last worked, and not from the first, keeps the number of tries about linear.
    let (mut steps, mut next, mut failures) = (shrink::steps(&case), 0, 0);
    while failures < steps.len() {
        next %= steps.len();
        if let Some(smaller) = steps[next].apply(&case)
            && let Some((found, verdict)) = try_case(pair, &smaller)?
        {
            match (theirs, ours) {
                (Some(_), Some(_)) if found.codes()[0] == ours => return Ok(Verdict::OtherError),
                (Some(_), None) if found.codes() == [theirs; 2] => return Ok(Verdict::SkippedError),
                _ if found.codes() == codes && verdict == Verdict::Disagreement => {
                    (steps, case, answers, failures) = (shrink::steps(&smaller), smaller, found, 0);
                    continue;
                }
                _ => {}
            }
        }
        (next, failures) = (next + 1, failures + 1);
    }
    if let Some(verdict) = known::explain(&case, &answers) {
        return Ok(verdict);
    }
    report(seed, case, &answers);
    Ok(Verdict::Disagreement)
}

fn report(seed: u64, mut case: Case, answers: &Answers) {
    case.collections.retain(|name, documents| name == collections::MAIN || !documents.is_empty());
    let Case { request, collections } = &case;
    println!("{}", request.corpus_line(&format!("found/generated/seed.{seed}"), collections, &answers.theirs));
    eprintln!("seed {seed}: {}", request.pipeline);
    let options = [("collation", &request.collation), ("let", &request.variables)];
    options
        .iter()
        .filter(|(_, option)| **option != Tree::MISSING)
        .for_each(|(name, option)| eprintln!("  {name}: {option}"));
    collections.iter().for_each(|(name, documents)| eprintln!("  {name}: {}", Tree::Array(documents.clone())));
    let (theirs, ours) = answers.difference(request).unwrap_or_default();
    eprintln!("  mongod: {theirs}\n  aggrow: {ours}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_one_pipeline_whose_answer_is_defined() {
        let vocabulary = Vocabulary::new();
        for seed in 0..300 {
            let pipeline = request(seed, &vocabulary).pipeline;
            assert_eq!(pipeline, request(seed, &vocabulary).pipeline);
            assert!(order::is_defined(&pipeline).is_some(), "{pipeline}");
        }
    }
}
