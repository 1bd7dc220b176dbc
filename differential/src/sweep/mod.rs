//! Tries every type and boundary in every argument of every operator.

mod coverage;
mod report;
mod spellings;

use std::path::PathBuf;

use aggrow::{Kind, Result, Value, code};
use report::Report;

use crate::documents::{self, FIELDS};
use crate::examples::{Example, Family, Selection};
use crate::mongod::Way;
use crate::pair::Pair;
use crate::probes::{Probe, probes};
use crate::tree::{Place, Tree, tree};

#[derive(clap::Args)]
pub struct Arguments {
    /// The mongod program
    #[arg(long)]
    mongod: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// How many disagreements of each kind to print for an operator
    #[arg(long, default_value_t = 2)]
    show: usize,
}

/// How many queries may go into telling apart the pairs of values for two arguments.
const QUERIES_PER_PAIR: usize = 60;

struct Sweep {
    pair: Pair,
    probes: Vec<Probe>,
    report: Report,
    queries: usize,
    /// How many of them mongod answered as aggrow does only in its other engine, or in another spelling.
    undefined: usize,
}

/// Tells whether all agreed.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let mut sweep = Sweep {
        pair: Pair::start(&arguments.mongod)?,
        probes: probes(),
        report: Report::default(),
        queries: 0,
        undefined: 0,
    };
    sweep.load()?;
    let (examples, mut disagreements) = (arguments.selection.examples(), 0);
    for examples in examples.chunk_by(|a, b| (a.family, &a.operator) == (b.family, &b.operator)) {
        examples.iter().try_for_each(|example| sweep.vary(example))?;
        let report = std::mem::take(&mut sweep.report);
        report.print(&format!("{:?} {}", examples[0].family, examples[0].operator), arguments.show);
        disagreements += report.count();
    }
    disagreements += sweep.report_unswept(&arguments.selection, &examples)?;
    let Sweep { queries, undefined, .. } = sweep;
    println!(
        "{queries} queries, {undefined} that agree only in another engine or spelling, {disagreements} disagreements"
    );
    Ok(disagreements == 0)
}

impl Sweep {
    fn load(&mut self) -> Result<()> {
        let tidy: Vec<Tree> = documents::tidy(1, 8).collect();
        let odd = |(row, probe): (usize, &Probe)| {
            let fields = ["int", "word", "ints", "doc", "docs"].map(|field| (field, probe.value.clone()));
            Tree::document([("_id", Value::Int(100 + row as i32).into())].into_iter().chain(fields))
        };
        let everything: Vec<Tree> = tidy.iter().cloned().chain(self.probes.iter().enumerate().map(odd)).collect();
        self.pair.load("none", &[])?;
        self.pair.load("one", &tidy[..1])?;
        self.pair.load("few", &tidy[..3])?;
        self.pair.load("other", &tidy[3..])?;
        self.pair.load("everything", &everything)
    }

    /// Runs a variant of the example for each combination of values for `$p` and `$q`.
    /// Gives mongod's error code, and whether the two agreed.
    fn try_variant(&mut self, example: &Example, variant: &Tree, values: &[&[usize]]) -> Result<(Option<i32>, bool)> {
        let (mut before, mut given) = (Vec::new(), String::new());
        for (name, chosen) in ["p", "q"].into_iter().zip(values) {
            let wrap = |&index: &usize| Tree::document([("it", self.probes[index].value.clone())]);
            let all = Tree::Array(chosen.iter().map(wrap).collect());
            given += &format!(" with {name} = {}", self.probes[chosen[0]].value);
            before.push(tree!("{{$set: {{{name}: {{$literal: 0}}}}}}").with(&[0, 0, 0], all));
            before.extend([tree!("{{$unwind: '${name}'}}"), tree!("{{$set: {{{name}: '${name}.it'}}}}")]);
        }
        let collection = match example.family {
            Family::Expression => "one",
            Family::Query => "everything",
            _ => "few",
        };
        let request = example.request(collection, &before, variant.clone());
        self.queries += 1;
        let Some(answers) = self.pair.ask(&request)? else { return Ok((Some(code::INTERNAL), true)) };

        let Some(difference) = answers.difference(&request) else { return Ok((answers.codes()[0], true)) };
        let respelt = spellings::respelt(example, variant).map(|variant| example.request(collection, &before, variant));
        // Where the engines number an error differently, aggrow must have the classic one's code.
        let ways: &[Way] = if answers.codes() == [None; 2] { &[Way::SlotBased] } else { &[] };
        for (ways, request) in respelt.iter().map(|respelt| (&[Way::Usual][..], respelt)).chain([(ways, &request)]) {
            if self.pair.agrees_in(ways, request, &answers.ours)?.is_some() {
                self.undefined += 1;
                return Ok((answers.codes()[0], false));
            }
        }
        let is_batch = values.iter().any(|chosen| chosen.len() > 1);
        if !is_batch || answers.codes()[0].is_none() {
            self.report.add(answers.codes(), variant, if is_batch { " over many values" } else { &given }, difference);
        }
        Ok((answers.codes()[0], false))
    }

    /// Shows whether a bad constant is refused at once, or only when a document reaches it.
    fn try_without_documents(&mut self, example: &Example, variant: &Tree) -> Result<()> {
        let request = example.request("none", &[], variant.clone());
        self.queries += 1;
        if let Some(answers) = self.pair.ask(&request)?
            && let Some(difference) = answers.difference(&request)
        {
            self.report.add(answers.codes(), variant, " over no documents", difference);
        }
        Ok(())
    }

    fn vary(&mut self, example: &Example) -> Result<()> {
        let (failure, agrees) = self.try_variant(example, &example.tree, &[])?;
        if let Some(code) = failure {
            println!("mongod rejects the example {} with code {code}", example.tree);
        }
        if !agrees {
            return Ok(());
        }
        let mut accepted: Vec<(Place, Vec<usize>)> = Vec::new();
        for place in example.tree.places().into_iter().skip(1) {
            for shape in reshaped(example.tree.at(&place)) {
                self.try_variant(example, &example.tree.with(&place, shape), &[])?;
            }
            self.try_without_documents(example, &example.tree.with(&place, Value::MinKey.into()))?;
            self.try_probes(example, &place, false)?;
            let as_field = example.tree.with(&place, Tree::text("$p"));
            let is_read = example.family != Family::Query || example.operator == "$expr";
            if is_read && !example.makes_documents() && example.tree.at(&place).children().is_empty() {
                let values = self.try_probes(example, &place, true)?;
                // Values of many types in one batch take other paths than each does alone.
                if !values.is_empty() && example.family != Family::Window {
                    self.try_variant(example, &as_field, &[&values])?;
                }
                accepted.extend((!values.is_empty()).then_some((place, values)));
            }
        }
        if example.family == Family::Expression { self.vary_pairs(example, &accepted) } else { Ok(()) }
    }

    /// Varies two arguments at a time, given the values that each accepts alone.
    fn vary_pairs(&mut self, example: &Example, accepted: &[(Place, Vec<usize>)]) -> Result<()> {
        let [null, bad] = [Kind::Null, Kind::MinKey]
            .map(|kind| self.probes.iter().take_while(|probe| probe.value.kind() != kind).count());
        for (index, (first, firsts)) in accepted.iter().enumerate() {
            for (distance, (second, seconds)) in accepted[index + 1..].iter().enumerate() {
                let variant = example.tree.with(first, Tree::text("$p")).with(second, Tree::text("$q"));
                // These show the order in which an operator looks at its arguments.
                for [p, q] in [[null, bad], [bad, null], [bad, bad]] {
                    self.try_variant(example, &variant, &[&[p], &[q]])?;
                }
                if distance == 0 {
                    self.try_pairs(example, &variant, firsts, seconds)?;
                }
            }
        }
        Ok(())
    }

    /// Puts each probe in one place, and gives those that both engines accept.
    ///
    /// A type's boundaries are left out if it fails just as `MinKey` does, since it is then refused as a whole.
    fn try_probes(&mut self, example: &Example, place: &[usize], as_field: bool) -> Result<Vec<usize>> {
        let (mut accepted, mut refusal, mut is_refused) = (Vec::new(), None, false);
        let usual = usual_kind(example.tree.at(place));
        for index in 0..self.probes.len() {
            let Probe { value, is_boundary } = &self.probes[index];
            let (value, is_boundary) = (value.clone(), *is_boundary);
            // The manual allows no such `p`, and mongod aborts on it or reads past its numbers.
            let is_fraction = example.operator == "$percentile" && place.starts_with(&[0, 1]);
            if (is_boundary && is_refused && value.kind() != usual) || (is_fraction && value.value().is_nan()) {
                continue;
            }
            let (failure, agrees) = match value.kind() {
                _ if as_field => self.try_variant(example, &example.tree.with(place, Tree::text("$p")), &[&[index]])?,
                Kind::Missing => self.try_variant(example, &example.tree.with(place, Tree::text("$$REMOVE")), &[])?,
                _ => self.try_variant(example, &example.tree.with(place, value.clone()), &[])?,
            };
            refusal = if value.kind() == Kind::MinKey { failure } else { refusal };
            is_refused = if is_boundary { is_refused } else { failure.is_some() && failure == refusal };
            accepted.extend((failure.is_none() && agrees).then_some(index));
        }
        Ok(accepted)
    }

    /// Runs all pairs in one query, and halves a set of pairs in which mongod refuses any.
    fn try_pairs(&mut self, example: &Example, variant: &Tree, first: &[usize], second: &[usize]) -> Result<()> {
        let (mut pending, mut random) = (vec![[first, second]], fastrand::Rng::with_seed(1));
        for _ in 0..QUERIES_PER_PAIR {
            let Some([first, second]) = pending.pop() else { break };
            if self.try_variant(example, variant, &[first, second])?.0.is_some() && first.len() * second.len() > 1 {
                let (a, b) = (first.split_at(first.len() / 2), second.split_at(second.len() / 2));
                let mut halves = if first.len() > second.len() {
                    [[a.0, second], [a.1, second]]
                } else {
                    [[first, b.0], [first, b.1]]
                };
                random.shuffle(&mut halves);
                pending.extend(halves);
            }
        }
        Ok(())
    }
}

/// The node left out, and with one part too many.
fn reshaped(node: &Tree) -> Vec<Tree> {
    let one = Tree::from(Value::Int(1));
    let grown = match node {
        Tree::Document(fields) => Tree::Document([&fields[..], &[("unknown".into(), one)]].concat()),
        Tree::Array(items) => Tree::Array([&items[..], &[one]].concat()),
        Tree::Leaf(_) => Tree::Array(vec![node.clone(), one]),
    };
    vec![Tree::MISSING, grown, Tree::Array(vec![node.clone()])]
}

/// The type of a literal, or of the field that a path names.
fn usual_kind(node: &Tree) -> Kind {
    let field = node.value().as_str().and_then(|path| path.strip_prefix('$')).filter(|field| FIELDS.contains(field));
    field.map_or(node.kind(), |field| documents::usual(&mut fastrand::Rng::with_seed(1), field).kind())
}
