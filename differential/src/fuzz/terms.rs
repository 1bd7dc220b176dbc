//! Generates expressions by nesting the examples, and predicates over the same fields.

use fastrand::Rng;

use crate::documents::{FIELDS, pick, usual};
use crate::examples::{Example, Family};
use crate::probes::Probe;
use crate::tree::{Tree, tree};

/// What generated pipelines are made from.
pub struct Vocabulary {
    examples: Vec<Example>,
    pub probes: Vec<Probe>,
}

impl Vocabulary {
    pub fn new() -> Self {
        let examples = Family::ALL.into_iter().flat_map(Family::examples).filter(|example| !example.is_volatile());
        Self { examples: examples.collect(), probes: crate::probes::probes() }
    }
}

pub struct Terms<'a> {
    pub random: Rng,
    pub vocabulary: &'a Vocabulary,
    /// The paths that the documents have by now, each with the field whose kind of value it holds.
    pub paths: Vec<(String, &'static str)>,
    /// Likewise for the variables, with their `$$`.
    pub variables: Vec<(String, &'static str)>,
    /// Whether `n` no longer tells the documents apart.
    pub has_ties: bool,
    /// Whether the documents may hold an array in no defined order.
    pub has_set: bool,
}

/// The paths of the generated documents.
pub fn original_paths() -> Vec<(String, &'static str)> {
    let nested = [("doc.a", "int"), ("doc.b", "word"), ("docs.v", "ints"), ("docs.k", "words")];
    FIELDS.map(|field| (field, field)).into_iter().chain(nested).map(|(path, field)| (path.into(), field)).collect()
}

impl<'a> Terms<'a> {
    pub fn chance(&mut self, share: f64) -> bool {
        self.random.f64() < share
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        pick(&mut self.random, items)
    }

    /// One to `most` results of a function, with commas between them.
    pub fn several(&mut self, most: usize, mut item: impl FnMut(&mut Self) -> String) -> String {
        (0..self.random.usize(1..=most)).map(|_| item(self)).collect::<Vec<_>>().join(", ")
    }

    /// Any path, and often one of the latest.
    pub fn path(&mut self) -> (String, &'static str) {
        let oldest = if self.chance(0.4) { self.paths.len().saturating_sub(3) } else { 0 };
        self.random.choice(&self.paths[oldest..]).cloned().unwrap_or(("absent".into(), "int"))
    }

    /// A path that holds one of these kinds of value, if there is one.
    pub fn path_of(&mut self, fields: &[&str]) -> String {
        let fitting: Vec<_> = self.paths.iter().filter(|(_, field)| fields.contains(field)).collect();
        self.random.choice(fitting).map_or("absent".into(), |(path, _)| path.clone())
    }

    pub fn example(&mut self, family: Family, result: Option<&str>) -> Option<&'a Example> {
        let fits =
            |example: &&Example| example.family == family && result.is_none_or(|result| result == example.result);
        self.random.choice(self.vocabulary.examples.iter().filter(fits).collect::<Vec<_>>())
    }

    /// The example with an expression of the same type in place of each field.
    pub fn fill(&mut self, example: &Example, depth: u32) -> Tree {
        example.tree.map_leaves(&mut |leaf| {
            let field = FIELDS
                .into_iter()
                .find(|field| leaf.value().as_str().and_then(|path| path.strip_prefix('$')) == Some(field));
            field.map_or_else(|| leaf.clone(), |field| self.expression(field, depth))
        })
    }

    /// An expression that usually has the type of the field.
    pub fn expression(&mut self, field: &'static str, depth: u32) -> Tree {
        let field = match field {
            _ if self.chance(0.02) => self.pick(&FIELDS),
            "double" if self.chance(0.25) => self.pick(&["int", "long", "decimal"]),
            "text" if self.chance(0.25) => self.pick(&["word", "numeral"]),
            _ => field,
        };
        if depth > 0
            && self.chance(0.5)
            && let Some(example) = self.example(Family::Expression, Some(field))
        {
            return self.call(example, depth - 1);
        }
        let paths = self.paths.iter().map(|(path, holds)| (format!("${path}"), *holds));
        let references: Vec<_> =
            paths.chain(self.variables.iter().cloned()).filter(|(_, holds)| *holds == field).collect();
        match self.random.choice(references) {
            Some((reference, _)) if self.chance(0.85) => Tree::text(&reference),
            _ => self.literal(field),
        }
    }

    /// A use of an expression operator. Sets are sorted, so that what is computed from them is defined.
    pub fn call(&mut self, example: &Example, depth: u32) -> Tree {
        let call = self.fill(example, depth);
        if example.gives_set() { tree!("{{$sortArray: {{input: {call}, sortBy: 1}}}}") } else { call }
    }

    pub fn literal(&mut self, field: &str) -> Tree {
        let probes = &self.vocabulary.probes[1..];
        if self.chance(0.05) {
            probes[self.random.usize(..probes.len())].value.clone()
        } else {
            usual(&mut self.random, field)
        }
    }

    pub fn predicate(&mut self, depth: u32) -> String {
        match self.random.u8(..10) {
            0 | 1 if depth > 0 => {
                let operator = self.pick(&["$and", "$or", "$or", "$nor"]);
                format!("{{{operator}: [{}]}}", self.several(3, |terms| terms.predicate(depth - 1)))
            }
            2 => format!("{{$expr: {}}}", self.expression("bool", 2)),
            3 => self.example(Family::Query, None).map_or("{}".into(), |example| example.tree.to_string()),
            _ => {
                let (path, field) = self.path();
                let suffix = if self.chance(0.1) { self.pick(&[".0", ".1", ".a", ".0.v"]) } else { "" };
                format!("{{'{path}{suffix}': {}}}", self.condition(field, true))
            }
        }
    }

    fn condition(&mut self, field: &'static str, may_nest: bool) -> String {
        let element = match field {
            "ints" | "vector" => "int",
            "words" => "word",
            "docs" => "entry",
            _ => field,
        };
        let value = |terms: &mut Self| {
            let field = terms.pick(&[element, element, element, element, element, field, "null"]);
            terms.literal(field).to_string()
        };
        match self.random.u8(..16) {
            0 => format!("{{{}: [{}]}}", self.pick(&["$in", "$nin", "$all"]), self.several(4, value)),
            1 => format!("{{$exists: {}}}", self.random.bool()),
            2 => format!("{{$type: '{}'}}", self.pick(&["number", "int", "string", "null", "array", "object"])),
            3 if may_nest => format!("{{$not: {}}}", self.condition(field, false)),
            4 if may_nest && element != field => format!("{{$elemMatch: {}}}", self.condition(element, false)),
            5 if element != field => format!("{{$size: {}}}", self.random.u8(..4)),
            6 if element == "word" || element == "text" => {
                format!("{{$regex: {}}}", self.pick(&["'a'", "/^a/i", "'[ei]$'"]))
            }
            7 => format!("{{$gte: {}, $lt: {}}}", value(self), value(self)),
            _ => format!("{{{}: {}}}", self.pick(&["$eq", "$ne", "$ne", "$gt", "$gte", "$lt", "$lte"]), value(self)),
        }
    }
}
