//! Generates the stages that group documents or look through windows.

use super::stages::SET;
use super::terms::Terms;
use crate::examples::Family;
use crate::tree::{Tree, tree};

/// The fields to group by, each listed as often as it should occur.
pub const KEYS: &[&str] = &["small", "small", "word", "word", "bool", "int", "unit", "ints", "doc", "double"];

impl Terms<'_> {
    pub fn grouping(&mut self, name: &str, keeps_n: bool, may_make_set: bool) -> String {
        let [first, second] = [(); 2].map(|()| self.pick(KEYS));
        let (key, mut uses) = (self.key(first), self.uses(Family::Accumulator, may_make_set));
        // A known difference: MongoDB's `$bucketAuto` merges documents in the order of `groupBy`.
        uses.retain(|(_, used)| name != "$bucketAuto" || used.operator() != Some("$mergeObjects"));
        uses.retain(|(_, used)| !self.has_ties || *used.at(&[0]).get("sortBy") == Tree::MISSING);
        let head = match (name, self.random.u8(..5)) {
            ("$group", 0) => "_id: null".into(),
            ("$group", 1) => format!("_id: {{a: {key}, b: {}}}", self.key(second)),
            ("$group", _) => format!("_id: {key}"),
            ("$bucket", _) => format!(
                "groupBy: '${}', boundaries: [-5, 0, 2.5, 100], default: 'rest'",
                self.path_of(&["int", "small", "double"])
            ),
            (_, 0) => format!(
                "groupBy: '${}', buckets: 3, granularity: '{}'",
                self.path_of(&["small", "ratio"]),
                self.pick(&["R5", "R20", "1-2-5", "E12", "POWERSOF2"])
            ),
            _ => format!("groupBy: '${}', buckets: {}", self.path_of(&["int", "small", "word"]), self.random.u8(1..5)),
        };
        let has_set = uses.iter().any(|(name, _)| *name == SET);
        let had_set = self.has_set;
        self.paths.clear();
        let mut outputs = self.outputs(uses) + if keeps_n { "n: {$min: '$n'}, " } else { "" };
        if name == "$group" && !had_set && self.chance(0.1) {
            outputs += &format!("whole: {{{}: '$$ROOT'}}", self.pick(&["$first", "$last", "$push"]));
            self.paths.push(("whole.int".into(), "int"));
        }
        let count = if has_set && self.chance(0.4) {
            format!(", {{$set: {{{SET}: {{$size: '${SET}'}}}}}}")
        } else {
            String::new()
        };
        if name == "$group" {
            self.paths.push(("_id".into(), first));
            return format!("{{$group: {{{head}, {outputs}}}}}{count}");
        }
        format!("{{{name}: {{{head}, output: {{{outputs}}}}}}}{count}")
    }

    /// Within a document, MongoDB refuses a bare number or boolean, which aggrow reads as the field of that name.
    fn key(&mut self, field: &'static str) -> Tree {
        let key = self.expression(field, 1);
        if key.operator().is_some() || key.value().as_str().is_some() { key } else { tree!("{{$literal: {key}}}") }
    }

    pub fn partition(&mut self) -> String {
        if self.chance(0.4) {
            String::new()
        } else {
            format!("partitionBy: '${}',", self.path_of(&["small", "bool", "word"]))
        }
    }

    pub fn windows(&mut self, may_make_set: bool) -> String {
        let (partition, mut uses) = (self.partition(), self.uses(Family::Window, may_make_set));
        for (_, used) in uses.iter_mut().filter(|(_, used)| *used.get("window") != Tree::MISSING) {
            let start = self.random.i8(-3..3);
            let bounds = [start, start + self.random.i8(0..4)]
                .map(|at| if self.chance(0.25) { "'unbounded'".into() } else { at.to_string() });
            *used = used.with(&[1], tree!("{{{}: [{}]}}", self.pick(&["documents", "range"]), bounds.join(", ")));
        }
        let direction = if uses.iter().any(|(_, used)| *used.get("window").get("range") != Tree::MISSING) {
            1
        } else {
            self.pick(&[1, -1])
        };
        format!("{{{partition} sortBy: {{n: {direction}}}, output: {{{}}}}}", self.outputs(uses))
    }

    /// Window operators that give documents that tie the same value.
    pub fn windows_with_ties(&mut self) -> String {
        let (partition, key) = (self.partition(), self.path_of(&["small", "int", "date"]));
        let (direction, used) = self.pick(&[
            (1, "$rank: {}"),
            (-1, "$rank: {}"),
            (-1, "$denseRank: {}"),
            (1, "$count: {}, window: {range: [-2, 0]}"),
            (1, "$count: {}, window: {range: ['unbounded', 1], unit: 'month'}"),
        ]);
        self.define("place", "small");
        format!("{{{partition} sortBy: {{'{key}': {direction}}}, output: {{place: {{{used}}}}}}}")
    }
}
