//! A valid use of every operator and stage, over the fields of [`crate::documents`].
//!
//! The sweep varies them, the fuzzer nests them, and the benchmark times them.

use crate::case::{NO_COLLECTION, Request};
use crate::tree::{Tree, tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Family {
    Expression,
    Accumulator,
    Window,
    Query,
    Stage,
}

#[derive(Clone)]
pub struct Example {
    pub family: Family,
    pub operator: String,
    /// The field whose type the result has.
    pub result: &'static str,
    pub tree: Tree,
}

impl Family {
    pub const ALL: [Self; 5] = [Self::Expression, Self::Accumulator, Self::Window, Self::Query, Self::Stage];

    pub fn examples(self) -> Vec<Example> {
        let text = match self {
            Self::Expression => include_str!("../examples/expressions.txt"),
            Self::Accumulator => include_str!("../examples/accumulators.txt"),
            Self::Window => include_str!("../examples/windows.txt"),
            Self::Query => include_str!("../examples/queries.txt"),
            Self::Stage => include_str!("../examples/stages.txt"),
        };
        let example = |line: &'static str| {
            let (result, source) = line.split_at(line.find('{')?);
            let tree = Tree::written(source);
            Some(Example { family: self, operator: tree.operator()?.into(), result: result.trim(), tree })
        };
        text.lines().filter(|line| !line.starts_with('#')).filter_map(example).collect()
    }

    /// The stage that runs a use of an operator, with its result in `v`.
    pub fn stage(self, used: Tree) -> Tree {
        let (stage, place): (_, &[usize]) = match self {
            Self::Expression => (tree!("{{$set: {{v: 0}}}}"), &[0, 0]),
            Self::Accumulator => (tree!("{{$group: {{_id: null, v: 0}}}}"), &[0, 1]),
            Self::Window => (tree!("{{$setWindowFields: {{sortBy: {{n: 1}}, output: {{v: 0}}}}}}"), &[0, 1, 0]),
            Self::Query => (tree!("{{$match: 0}}"), &[0]),
            Self::Stage => return used,
        };
        stage.with(place, used)
    }
}

/// The operators that the command line chose.
#[derive(clap::Args)]
pub struct Selection {
    /// Operators and stages, with or without the `$` [default: all]
    operators: Vec<String>,
    /// Only one kind of operator
    #[arg(long)]
    family: Option<Family>,
}

impl Selection {
    pub fn includes(&self, family: Family, operator: &str) -> bool {
        let is_named = |name: &String| name.trim_start_matches('$') == &operator[1..];
        self.family.is_none_or(|chosen| chosen == family)
            && (self.operators.is_empty() || self.operators.iter().any(is_named))
    }

    pub fn examples(&self) -> Vec<Example> {
        let all = Family::ALL.into_iter().flat_map(Family::examples);
        all.filter(|example| self.includes(example.family, &example.operator)).collect()
    }
}

impl Example {
    /// Whether its value changes from run to run.
    pub fn is_volatile(&self) -> bool {
        ["$rand", "$createUUID", "$createObjectId", "$currentDate", "$sample", "$sampleRate"].contains(&&*self.operator)
    }

    /// Whether its result is an array in no defined order.
    pub fn gives_set(&self) -> bool {
        ["$addToSet", "$setUnion", "$setIntersection", "$graphLookup"].contains(&&*self.operator)
    }

    pub fn saves(&self) -> bool {
        ["$out", "$merge"].contains(&&*self.operator)
    }

    /// Whether it can only be the first stage.
    pub fn makes_documents(&self) -> bool {
        ["$collStats", "$documents"].contains(&&*self.operator)
    }

    /// What it runs on, given the collection that others do.
    pub fn source<'a>(&self, collection: &'a str) -> &'a str {
        if self.operator == "$documents" { NO_COLLECTION } else { collection }
    }

    /// The query that shows what a variant of the example gives, as far as that is defined.
    pub fn request(&self, collection: &str, before: &[Tree], variant: Tree) -> Request {
        let shown = match self.family {
            Family::Query | Family::Stage if self.is_volatile() => "{$match: {_id: 'none'}}",
            Family::Query => "{$project: {_id: 1}}",
            _ if self.operator == "$collStats" => {
                "{$project: {ns: 1, count: 1, storageStats: {count: 1, scaleFactor: 1}}}"
            }
            Family::Stage => "{$unset: ['text', 'docs.w']}",
            _ if self.is_volatile() => "{$project: {v: {$type: '$v'}}}",
            _ => "{$project: {_id: 0, p: 1, q: 1, v: 1}}",
        };
        let shown = (!self.saves()).then(|| Tree::written(shown));
        let stages = before.iter().cloned().chain([self.family.stage(variant)]).chain(shown);
        let mut request = Request::new(self.source(collection), stages.collect());
        request.is_ordered = self.family != Family::Stage;
        request.unordered_arrays.extend(self.gives_set().then(|| "v".into()));
        request
    }
}
