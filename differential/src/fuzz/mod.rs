//! Runs generated pipelines over generated collections, and shrinks each disagreement to a case of the corpus.

mod collections;
mod judge;
mod order;
mod reshaping;
mod shrink;
mod stages;
mod summaries;
mod terms;
mod ties;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use aggrow::{Result, Settings};
use fastrand::Rng;
use judge::{Finding, Verdict, judge};
use terms::{Terms, Vocabulary};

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
    /// Also describe the cases whose answers MongoDB does not define
    #[arg(long)]
    verbose: bool,
}

/// How many consecutive seeds share their collections and settings.
const ROUND: u64 = 25;

#[derive(Clone)]
pub struct Case {
    request: Request,
    collections: Collections,
}

impl Case {
    fn load(&self, pair: &mut Pair) -> Result<()> {
        self.collections.iter().try_for_each(|(name, documents)| pair.load(name, documents))
    }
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
        let finding = judge(&mut pair, Case { request: request(seed, &vocabulary), collections: collections.clone() })?;
        let verdict = finding.as_ref().map_or(Verdict::NoAnswer, |finding| finding.verdict);
        if let Some(finding) =
            finding.filter(|_| verdict == Verdict::Disagreement || arguments.verbose && verdict > Verdict::NoAnswer)
        {
            report(seed, finding);
        }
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
        has_set: false,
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
    if request.saving().is_some_and(|stage| stage.operator() == Some("$merge")) {
        // MongoDB would need an index on `_id` with the same collation.
        request.collation = Tree::MISSING;
    }
    request.is_ordered = order::is_defined(&request.pipeline) == Some(true);
    request.unordered_arrays.push(stages::SET.into());
    request
}

fn report(seed: u64, Finding { verdict, mut case, answers }: Finding) {
    case.collections.retain(|name, documents| name == collections::MAIN || !documents.is_empty());
    let Case { request, collections } = &case;
    if verdict == Verdict::Disagreement {
        println!("{}", request.corpus_line(&format!("found/generated/seed.{seed}"), collections, &answers.theirs));
    }
    eprintln!("seed {seed}, {verdict:?}: {}", request.pipeline);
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
