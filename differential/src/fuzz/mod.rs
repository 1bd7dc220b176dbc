//! Runs generated pipelines over generated collections, and shrinks each disagreement to a case of the corpus.

mod collections;
mod order;
mod shrink;
mod stages;
mod terms;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use aggrow::{Engine, Result, Settings};
use fastrand::Rng;
use terms::{Terms, Vocabulary};

use crate::answer::Answers;
use crate::case::{Collections, Request};
use crate::documents::pick;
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
    /// There are several errors to raise, and each engine came to another first.
    OtherError,
    /// mongod raises an error in work that no result depends on, which aggrow does only without its rewrites.
    SkippedError,
    Disagreement,
}

struct Fuzzer {
    pair: Pair,
    /// An engine that runs pipelines stage for stage.
    literal: Engine,
}

/// Prints disagreements as corpus lines, describes them on the standard error, and tells whether there were none.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let literal = Engine::new(Settings { rewrites: false, ..Settings::default() })?;
    let (mut fuzzer, vocabulary) = (Fuzzer { pair: Pair::start(&arguments.mongod)?, literal }, Vocabulary::new());
    let (mut counts, mut collections) = (BTreeMap::<Verdict, usize>::new(), Collections::new());
    for seed in arguments.seed..arguments.seed.saturating_add(arguments.count) {
        if seed == arguments.seed || seed % ROUND == 0 {
            let random = &mut Rng::with_seed(!(seed / ROUND));
            collections = collections::generate(random, &vocabulary.probes);
            let batch_rows = NonZeroUsize::new(pick(random, &[0, 0, 3, 7])).unwrap_or(Settings::default().batch_rows);
            fuzzer.pair.local.engine = Engine::new(Settings { batch_rows, ..Settings::default() })?;
        }
        let verdict =
            fuzzer.judge(seed, Case { request: request(seed, &vocabulary), collections: collections.clone() })?;
        *counts.entry(verdict).or_default() += 1;
        if counts.get(&Verdict::Disagreement) == Some(&arguments.most) {
            break;
        }
    }
    eprintln!("{} pipelines: {counts:?}", counts.values().sum::<usize>());
    Ok(!counts.contains_key(&Verdict::Disagreement))
}

fn request(seed: u64, vocabulary: &Vocabulary) -> Request {
    let mut terms =
        Terms { random: Rng::with_seed(seed), vocabulary, paths: terms::original_paths(), variables: Vec::new() };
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

impl Fuzzer {
    fn ask(&mut self, case: &Case) -> Result<Option<Answers>> {
        case.collections.iter().try_for_each(|(name, documents)| self.pair.load(name, documents))?;
        self.pair.ask(&case.request)
    }

    /// The verdict that one run allows.
    fn first_verdict(&self, case: &Case, answers: &Answers) -> Verdict {
        match (answers.difference(&case.request), answers.codes()) {
            (None, [None, _]) => Verdict::SameDocuments,
            (None, _) => Verdict::SameError,
            (_, [Some(_), None]) if self.pair.local.aggregate_on(&self.literal, &case.request).is_err() => {
                Verdict::SkippedError
            }
            _ => Verdict::Disagreement,
        }
    }

    fn judge(&mut self, seed: u64, mut case: Case) -> Result<Verdict> {
        let Some(mut answers) = self.ask(&case)? else { return Ok(Verdict::NoAnswer) };
        let (verdict, codes) = (self.first_verdict(&case, &answers), answers.codes());
        if verdict != Verdict::Disagreement {
            return Ok(verdict);
        }
        // Going on from the step that last worked, and not from the first, keeps the number of tries about linear.
        let (mut steps, mut next, mut failures) = (shrink::steps(&case), 0, 0);
        while failures < steps.len() {
            next %= steps.len();
            if let Some(smaller) = steps[next].apply(&case)
                && let Some(found) = self.ask(&smaller)?
            {
                if codes[0].is_some() && codes[1].is_some() && found.codes()[0] == codes[1] {
                    return Ok(Verdict::OtherError);
                }
                if found.codes() == codes && self.first_verdict(&smaller, &found) == Verdict::Disagreement {
                    (steps, case, answers, failures) = (shrink::steps(&smaller), smaller, found, 0);
                    continue;
                }
            }
            (next, failures) = (next + 1, failures + 1);
        }
        report(seed, case, &answers);
        Ok(Verdict::Disagreement)
    }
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
