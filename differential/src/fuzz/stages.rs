//! Generates pipelines whose answers MongoDB defines.
//!
//! Ties are broken by `n`, which every stage keeps different in each document for as long as a later one may sort.

use super::collections::OTHER;
use super::order::{self, ORDERED, SHUFFLING};
use super::summaries::KEYS;
use super::terms::{Terms, original_paths};
use crate::case::TARGET;
use crate::documents::{self, FIELDS};
use crate::examples::Family;
use crate::tree::{Tree, tree};

/// The field that holds an array in no defined order. Nothing is computed from it but its size.
pub const SET: &str = "set";

/// Each is listed as often as it should occur.
#[rustfmt::skip]
const KEEPING_N: &[&str] = &[
    "$match", "$match", "$match", "$match", "$set", "$set", "$set", "$set", "$project", "$project", "$unset", "$replaceWith",
    "$group", "$group", "$group", "$sort", "$sort", "$limit", "$skip", "$unwind", "$unwind", "$lookup", "$lookup",
    "$graphLookup", "$unionWith", "$bucket", "$bucketAuto", "$setWindowFields", "$setWindowFields", "$fill", "$redact",
];
/// The neighbours that rewrites look for.
#[rustfmt::skip]
const IDIOMS: [(&str, &str); 12] = [
    ("$sort", "$limit"), ("$sort", "$group"), ("$lookup", "$unwind"), ("$unwind", "$match"), ("$unwind", "$group"),
    ("$setWindowFields", "$match"), ("$group", "$match"), ("$group", "$sort"), ("$skip", "$limit"),
    ("$set", "$sort"), ("$unwind", "$sort"), ("$unwind", "$limit"),
];
const LAST: &[&str] = &["$count", "$sortByCount", "$facet", "$densify"];
const SORTING: [&str; 4] = ["$sort", "$setWindowFields", "$fill", "$facet"];

impl Terms<'_> {
    /// `nesting` is how many levels of pipelines it may hold.
    pub fn pipeline(&mut self, most: usize, nesting: u32) -> Tree {
        let mut names: Vec<&str> = Vec::new();
        for _ in 0..self.random.usize(1..=most) {
            let sequels: Vec<_> = IDIOMS.iter().filter(|(first, _)| names.last() == Some(first)).collect();
            names.push(if !sequels.is_empty() && self.chance(0.4) {
                self.pick(&sequels).1
            } else {
                self.pick(KEEPING_N)
            });
        }
        let is_outermost = most > 2;
        if is_outermost && self.chance(0.15) {
            names.push(self.pick(LAST));
        } else if is_outermost && self.chance(0.02) {
            names.push(self.pick(&["$merge", "$merge", "$out"]));
        }
        let mut stages = Vec::new();
        for (index, name) in names.iter().enumerate() {
            if ORDERED.contains(name) && order::is_defined(&Tree::Array(stages.clone())) != Some(true) {
                stages.push(tree!("{{$sort: {{n: 1}}}}"));
            }
            let later = &names[index + 1..];
            let is_shuffled = names.iter().any(|name| SHUFFLING.contains(name));
            let keeps_n = !is_outermost
                || later.iter().any(|name| SORTING.contains(name) || (is_shuffled && ORDERED.contains(name)));
            let text = self.stage(name, keeps_n, nesting, is_outermost);
            self.has_ties |= !keeps_n && ["$unwind", "$group", "$bucket", "$bucketAuto"].contains(name);
            stages.extend(tree!("[{text}]").children().into_iter().cloned());
        }
        if !is_outermost && order::is_defined(&Tree::Array(stages.clone())) != Some(true) {
            stages.push(tree!("{{$sort: {{n: 1}}}}"));
        }
        Tree::Array(stages)
    }

    /// One or more stages, with commas between them.
    fn stage(&mut self, name: &str, keeps_n: bool, nesting: u32, may_make_set: bool) -> String {
        let operand = match name {
            "$match" => self.predicate(2),
            "$set" => format!("{{{}}}", self.assignments()),
            "$project" if self.chance(0.15) => self.exclusion(),
            "$replaceWith" if self.chance(0.3) => {
                let (path, defaults) = (self.path_of(&["doc"]), self.literal("doc"));
                self.paths.extend([("a".into(), "int"), ("b".into(), "word")]);
                format!("{{$mergeObjects: [{defaults}, '$$ROOT', '${path}', {{n: '$n'}}]}}")
            }
            "$project" | "$replaceWith" => self.projection(name == "$project"),
            "$unset" => {
                let (path, _) = self.path();
                self.forget(&path);
                format!("'{path}'")
            }
            "$sort" => {
                let mut keys: Vec<String> = (0..self.random.usize(..3)).map(|_| self.path().0).collect();
                keys.dedup();
                keys.push("n".into());
                let keys: Vec<_> = keys.iter().map(|path| format!("'{path}': {}", self.pick(&[1, -1]))).collect();
                format!("{{{}}}", keys.join(", "))
            }
            "$limit" | "$skip" => self.random.u8(1..7).to_string(),
            "$unwind" => return self.unwind(keeps_n),
            "$group" | "$bucket" | "$bucketAuto" => return self.grouping(name, keeps_n, may_make_set),
            "$setWindowFields" if self.chance(0.3) => self.windows_with_ties(),
            "$setWindowFields" => self.windows(may_make_set),
            "$lookup" => self.lookup(nesting),
            "$graphLookup" => return self.graph_lookup(),
            "$unionWith" => {
                let (offset, inner) = (self.random.u32(1..1000) * 1000, self.predicate(0));
                let renumber = format!("{{$set: {{n: {{$subtract: [-{offset}, '$n']}}}}}}");
                if self.chance(0.2) {
                    let made = (0..3).map(|row| documents::document(row, |field| self.literal(field)));
                    let made = Tree::Array(made.collect());
                    format!("{{pipeline: [{{$documents: {made}}}, {{$match: {inner}}}, {renumber}]}}")
                } else {
                    format!("{{coll: '{OTHER}', pipeline: [{{$match: {inner}}}, {renumber}]}}")
                }
            }
            "$fill" => {
                let how = [
                    format!("value: {}", self.expression("int", 1)),
                    "method: 'locf'".into(),
                    "method: 'linear'".into(),
                ];
                let (path, how) = (self.path_of(&["int", "double"]), self.pick(&how));
                let partition =
                    if self.chance(0.2) { "partitionByFields: ['bool', 'doc.b'],".into() } else { self.partition() };
                format!("{{{partition} sortBy: {{n: 1}}, output: {{'{path}': {{{how}}}}}}}")
            }
            "$redact" => {
                let otherwise = self.pick(&["$$DESCEND", "$$DESCEND", "$$KEEP"]);
                format!(
                    "{{$cond: [{{$gt: ['${}', {}]}}, '$$PRUNE', '{otherwise}']}}",
                    self.pick(&["v", "a", "int"]),
                    self.literal("int")
                )
            }
            "$out" => format!("'{TARGET}'"),
            "$merge" => {
                let update = format!("[{{$set: {{old: '$int', int: '$$new.{}'}}}}]", self.path().0);
                let matched = self.pick(&["'merge'", "'merge'", "'replace'", "'keepExisting'", "'fail'", &update]);
                let unmatched = self.pick(&["insert", "insert", "insert", "discard", "fail"]);
                format!("{{into: '{TARGET}', whenMatched: {matched}, whenNotMatched: '{unmatched}'}}")
            }
            "$count" => "'count'".into(),
            "$sortByCount" => format!("'${}'", self.path_of(KEYS)),
            "$densify" => {
                let (field, step, bounds) = self.pick(&[
                    ("small", "1", "[0, 8]"),
                    ("small", "2", "[1, 6]"),
                    ("ratio", "0.125", "[0.25, 1]"),
                    ("doc.a", "150", "[-500, 500]"),
                    ("date", "7, unit: 'month'", "[ISODate('2019-01-31'), ISODate('2022-01-01')]"),
                ]);
                let bounds = self.pick(&["'full'", "'partition'", bounds]);
                let partition = self.pick(&["", "partitionByFields: ['bool'],"]);
                format!("{{field: '{field}', {partition} range: {{step: {step}, bounds: {bounds}}}}}")
            }
            _ => {
                let [a, b] = [(); 2].map(|()| self.inner(self.paths.clone(), 0));
                let unset = if self.has_set { format!("{{$unset: '{SET}'}},") } else { String::new() };
                return format!("{unset} {{$facet: {{a: {a}, b: {b}}}}}");
            }
        };
        format!("{{{name}: {operand}}}")
    }

    /// A pipeline within a stage, over documents that have these paths.
    fn inner(&mut self, paths: Vec<(String, &'static str)>, nesting: u32) -> Tree {
        let outer = std::mem::replace(&mut self.paths, paths);
        let pipeline = self.pipeline(2, nesting);
        self.paths = outer;
        pipeline
    }

    pub fn forget(&mut self, path: &str) {
        self.paths.retain(|(known, _)| known != path && !known.starts_with(&format!("{path}.")));
    }

    pub fn define(&mut self, path: &str, field: &'static str) {
        self.forget(path);
        self.paths.push((path.into(), field));
    }

    /// Up to three uses of operators, each as the value of a field that is named after its type.
    pub fn uses(&mut self, family: Family, may_make_set: bool) -> Vec<(&'static str, Tree)> {
        let mut uses: Vec<(&str, Tree)> = Vec::new();
        for _ in 0..self.random.usize(1..=3) {
            let Some(example) = self.example(family, None) else { break };
            let (name, used) = match family {
                Family::Expression => (example.result, self.call(example, 2)),
                _ => (if example.gives_set() { SET } else { example.result }, self.fill(example, 1)),
            };
            if uses.iter().all(|(known, _)| *known != name) && (name != SET || may_make_set) {
                uses.push((name, used));
            }
        }
        uses
    }

    pub fn outputs(&mut self, uses: Vec<(&'static str, Tree)>) -> String {
        self.has_set |= uses.iter().any(|(name, _)| *name == SET);
        uses.iter().filter(|(name, _)| *name != SET).for_each(|(name, _)| self.define(name, name));
        uses.iter().map(|(name, used)| format!("{name}: {used}, ")).collect()
    }

    fn lookup(&mut self, nesting: u32) -> String {
        let fields = self.pick(&[&["int", "small", "ints"][..], &["word", "words"], &["small"], &["bool"]]);
        let (local, foreign, form) =
            (self.path_of(fields), self.pick(fields), self.random.u8(..if nesting > 0 { 4 } else { 1 }));
        let into = if self.chance(0.15) { self.pick(&["docs", "doc.joined", "new.joined"]) } else { "joined" };
        let mut parts = vec![format!("from: '{OTHER}', as: '{into}'")];
        if form < 2 {
            parts.push(format!("localField: '{local}', foreignField: '{foreign}'"));
        }
        if form > 0 {
            let field = self.pick(&FIELDS[..10]);
            parts.push(format!("let: {{key: '${local}', outer: {}}}", self.expression(field, 1)));
            self.variables.push(("$$outer".into(), field));
            let inner = self.inner(original_paths(), nesting - 1);
            self.variables.pop();
            let comparison = self.pick(&["$eq", "$eq", "$eq", "$lt"]);
            let join = (form == 2).then(|| tree!("{{$match: {{$expr: {{{comparison}: ['${foreign}', '$$key']}}}}}}"));
            parts.push(format!(
                "pipeline: {}",
                Tree::Array(join.into_iter().chain(inner.children().into_iter().cloned()).collect())
            ));
        }
        self.define(into, "joined");
        self.paths.push((format!("{into}.int"), "ints"));
        format!("{{{}}}", parts.join(", "))
    }

    fn graph_lookup(&mut self) -> String {
        let fields = ["small", "ints", "int"];
        let (start, from, to) = (self.path_of(&fields), self.pick(&fields), self.pick(&["n", "small", "ints"]));
        let option = self.pick(&["", "maxDepth: 1", "depthField: 'depth'", "restrictSearchWithMatch: {bool: true}"]);
        self.define("joined", "joined");
        format!(
            "{{$graphLookup: {{from: '{OTHER}', startWith: '${start}', connectFromField: '{from}', connectToField: '{to}', \
             as: 'joined', {option}}}}}, {{$set: {{joined: {{$sortArray: {{input: '$joined', sortBy: {{n: 1}}}}}}}}}}"
        )
    }
}
