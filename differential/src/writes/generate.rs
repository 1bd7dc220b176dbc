//! Makes sequences of commands that keep meeting the same few documents and fields.

use fastrand::Rng;

use super::step::Step;
use crate::documents::pick;
use crate::tree::tree;

const FIELDS: [&str; 5] = ["a", "b", "n", "list", "2011"];
const INNER: [&str; 12] = ["a", "b", "x", "0", "1", "2", "10", "9", "800x600", "1440x900", "t", "$y"];
#[rustfmt::skip]
const NUMBERS: [&str; 16] = [
    "1", "1", "1", "2", "0", "-3", "1.0", "0.5", "-0.0", "NaN", "2147483647", "Long(1)", "Long('9223372036854775807')",
    "Decimal128('1')", "Decimal128('2.50')", "7",
];
#[rustfmt::skip]
const SCALARS: [&str; 10] =
    ["'a'", "'A'", "'b'", "''", "null", "true", "new Date(5)", "MinKey()", "BinData(0, 'AQI=')", "Timestamp(1, 2)"];
const IDS: [&str; 10] = ["1.0", "Long(2)", "'a'", "'A'", "null", "{a: 1}", "{a: 1.0}", "{a: 2, b: [1]}", "[1]", "NaN"];
const OPERATORS: [&str; 13] = [
    "$inc",
    "$inc",
    "$inc",
    "$set",
    "$set",
    "$setOnInsert",
    "$unset",
    "$min",
    "$max",
    "$mul",
    "$push",
    "$push",
    "$addToSet",
];
/// What a rollup is declared on, and what reads then ask for.
const REPORT: &str = "{$group: {_id: '$g', rows: {$sum: 1}, total: {$sum: '$m'}, most: {$max: '$m'}}}";

struct Generator(Rng);

pub fn sequence(seed: u64, length: usize) -> Vec<Step> {
    let mut generator = Generator(Rng::with_seed(seed));
    let mut steps = Vec::new();
    if generator.0.bool() {
        steps.push(Step::Both(tree!("{{create: 'c'}}")));
        steps.push(Step::Ours(tree!("{{createRollup: 'c', name: 'report', pipeline: [{REPORT}]}}")));
    }
    steps.extend((0..length).map(|_| generator.step()));
    steps.push(Step::Both(tree!("{{find: 'c', batchSize: 10000}}")));
    steps
}

impl Generator {
    fn step(&mut self) -> Step {
        let command = match self.0.u8(..40) {
            0..3 => return Step::Ours(tree!("{{fsync: 1}}")),
            3 => return Step::Ours(tree!("{{compact: 'c'}}")),
            4 => return Step::Restart,
            5..10 => format!("insert: 'c', documents: [{}], {}", self.some(1..6, Self::stored), self.order()),
            10..22 => format!("update: 'c', updates: [{}], {}", self.some(1..4, Self::update), self.order()),
            22..24 => format!("delete: 'c', deletes: [{}], {}", self.some(1..3, Self::delete), self.order()),
            24..28 => self.find_and_modify(),
            28..30 => format!(
                "bulkWrite: 1, ops: [{}], nsInfo: [{{ns: 'writes.c'}}], {}",
                self.some(1..5, Self::operation),
                self.order()
            ),
            30..35 => "find: 'c', batchSize: 10000".into(),
            35..37 => format!("find: 'c', filter: {}, batchSize: 10000", self.filter()),
            37 => format!("count: 'c', query: {}", self.filter()),
            _ => format!("aggregate: 'c', pipeline: [{REPORT}, {{$sort: {{_id: 1}}}}], cursor: {{}}"),
        };
        Step::Both(tree!("{{{command}}}"))
    }

    fn one_of(&mut self, choices: &[&str]) -> String {
        pick(&mut self.0, choices).into()
    }

    fn rarely(&mut self, one_in: u8) -> bool {
        self.0.u8(..one_in) == 0
    }

    fn some(&mut self, count: std::ops::Range<u8>, item: impl Fn(&mut Self) -> String) -> String {
        (0..self.0.u8(count)).map(|_| item(self)).collect::<Vec<_>>().join(", ")
    }

    /// Fields of different names.
    fn fields(&mut self, most: u8, name: impl Fn(&mut Self) -> String, value: impl Fn(&mut Self) -> String) -> String {
        let mut names: Vec<String> = Vec::new();
        for _ in 0..self.0.u8(1..=most) {
            names.extend(Some(name(self)).filter(|name| !names.contains(name)));
        }
        names.iter().map(|name| format!("'{name}': {}", value(self))).collect::<Vec<_>>().join(", ")
    }

    fn order(&mut self) -> String {
        format!("ordered: {}", self.0.bool())
    }

    fn id(&mut self) -> String {
        if self.rarely(6) { self.one_of(&IDS) } else { self.0.u8(..12).to_string() }
    }

    fn value(&mut self) -> String {
        match self.0.u8(..10) {
            0..4 => self.one_of(&NUMBERS),
            4..6 => self.one_of(&SCALARS),
            6..8 => format!("[{}]", self.some(0..3, Self::value)),
            _ => format!("{{{}}}", self.fields(2, |this| this.one_of(&INNER[..11]), Self::value)),
        }
    }

    fn path(&mut self) -> String {
        if self.rarely(40) {
            return self.one_of(&["_id", "_id.a", "_id.c", "", "a..b", "$z", "list.01.a"]);
        }
        let depth = pick(&mut self.0, &[0, 0, 0, 1, 1, 2]);
        (0..depth).fold(self.one_of(&FIELDS), |path, _| format!("{path}.{}", self.one_of(&INNER)))
    }

    fn body(&mut self) -> String {
        let others = self.fields(3, |this| this.one_of(&FIELDS), Self::value);
        format!("g: {}, {others}, m: {}", self.one_of(&["'x'", "'y'", "'z'"]), self.0.i8(..))
    }

    fn stored(&mut self) -> String {
        match self.0.u8(..10) {
            0 => format!("{{{}}}", self.body()),
            1 => format!("{{{}, _id: {}}}", self.body(), self.id()),
            _ => format!("{{_id: {}, {}}}", self.id(), self.body()),
        }
    }

    /// It fixes at most one field beside `_id`, as mongod upserts several in no fixed order. Nor does it ask for a
    /// range of `_id`, which mongod reads in the order of its index.
    fn filter(&mut self) -> String {
        let field = self.one_of(&["a", "b", "n", "list", "a.b", "list.0", "2011.t"]);
        let (id, value, other) = (self.id(), self.value(), self.value());
        match self.0.u8(..20) {
            0..8 => format!("{{_id: {id}}}"),
            8 => format!("{{'{field}': {value}, _id: {{$eq: {id}}}}}"),
            9 => format!("{{_id: {id}, '{field}': {{$ne: {value}}}}}"),
            10 => "{}".into(),
            11..13 => format!("{{g: {}}}", self.one_of(&["'x'", "'y'", "'X'"])),
            13 => format!("{{'{field}': {value}}}"),
            14 => format!("{{'{field}': {{{}: {value}}}}}", self.one_of(&["$gt", "$lte", "$ne", "$eq"])),
            15 => format!("{{'{field}': {{{}: [{}]}}}}", self.one_of(&["$in", "$all"]), self.some(0..3, Self::value)),
            16 => format!("{{{}: [{{'{field}': {value}}}, {{'{field}': {other}}}]}}", self.one_of(&["$and", "$or"])),
            17 => format!("{{m: {{$mod: [{}, 0]}}}}", self.0.u8(0..4)),
            18 => format!("{{'{field}': {{$exists: {}}}}}", self.0.bool()),
            _ => self.one_of(&["{'_id.a': 1}", "{$expr: {$gt: ['$m', '$n']}}", "{g: /^[xy]/}"]),
        }
    }

    fn operand(&mut self, operator: &str) -> String {
        match operator {
            "$inc" | "$mul" if !self.rarely(30) => self.one_of(&NUMBERS),
            "$addToSet" if self.0.bool() => format!("{{$each: [{}]}}", self.some(0..4, Self::value)),
            "$push" if self.0.bool() => {
                let mut modifiers = vec![format!("$each: [{}]", self.some(0..4, Self::value))];
                let counts = ["0", "1", "2", "-1", "-2", "5", "3.0", "-7", "1.5"];
                let sorts = ["1", "-1", "{a: 1}", "{x: -1, 'a.0': 1}", "{'0': 1}", "{b: -1}"];
                for (name, choices) in [("$position", &counts[..]), ("$slice", &counts), ("$sort", &sorts)] {
                    modifiers.extend(self.rarely(3).then(|| format!("{name}: {}", self.one_of(choices))));
                }
                self.0.shuffle(&mut modifiers);
                format!("{{{}}}", modifiers.join(", "))
            }
            _ => self.value(),
        }
    }

    fn stage(&mut self) -> String {
        let [field, other] = [(); 2].map(|()| self.one_of(&FIELDS));
        match self.0.u8(..8) {
            0 | 1 => format!("{{$set: {{'{field}': {{$add: [{{$ifNull: ['${other}', 0]}}, 1]}}}}}}"),
            2 => format!("{{$set: {{'{field}.x': '${other}', m: {{$subtract: [1, '$m']}}}}}}"),
            3 => format!("{{$unset: '{}'}}", self.one_of(&["a", "_id", "g", "list.a"])),
            4 => format!("{{$project: {{'{field}': 1, g: 1}}}}"),
            5 => format!("{{$replaceWith: '${field}'}}"),
            6 => format!("{{$replaceWith: {{$literal: {}}}}}", self.stored()),
            _ => format!("{{$addFields: {{'{field}': {{$literal: {}}}}}}}", self.value()),
        }
    }

    fn modification(&mut self) -> String {
        match self.0.u8(..10) {
            0 => self.stored(),
            1 => format!("{{{}}}", self.body()),
            2 => format!("[{}]", self.some(0..3, Self::stage)),
            3 => format!("{{$inc: {{m: {}}}, $set: {{g: {}}}}}", self.0.i8(..), self.one_of(&["'x'", "'w'"])),
            _ => {
                let mut operators =
                    [(); 3].map(|()| self.one_of(&OPERATORS))[..pick(&mut self.0, &[1, 1, 2, 3])].to_vec();
                operators.sort();
                operators.dedup();
                self.0.shuffle(&mut operators);
                let operands =
                    |name: &String| format!("{name}: {{{}}}", self.fields(2, Self::path, |this| this.operand(name)));
                format!("{{{}}}", operators.iter().map(operands).collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn collation(&mut self) -> &'static str {
        if self.rarely(10) { ", collation: {locale: 'en', strength: 1}" } else { "" }
    }

    fn sort(&mut self) -> String {
        self.one_of(&["sort: {m: 1}", "sort: {g: -1, m: -1}", "sort: {n: 1}", "sort: {$natural: -1}"])
    }

    /// The options that follow an update's filter and modification.
    fn update_options(&mut self) -> String {
        let choice = if self.rarely(8) { self.sort() } else { format!("multi: {}", self.rarely(3)) };
        format!("{choice}, upsert: {}{}", self.0.bool(), self.collation())
    }

    fn update(&mut self) -> String {
        format!("{{q: {}, u: {}, {}}}", self.filter(), self.modification(), self.update_options())
    }

    fn delete(&mut self) -> String {
        format!("{{q: {}, limit: {}{}}}", self.filter(), u8::from(!self.rarely(3)), self.collation())
    }

    fn find_and_modify(&mut self) -> String {
        let mut options = vec![format!("query: {}{}", self.filter(), self.collation())];
        options.push(match self.rarely(4) {
            true => "remove: true".into(),
            false => format!("update: {}, new: {}, upsert: {}", self.modification(), self.0.bool(), self.0.bool()),
        });
        options.extend(self.0.bool().then(|| self.sort()));
        options.extend(self.rarely(4).then(|| self.one_of(&["fields: {a: 1}", "fields: {_id: 0, list: {$slice: 1}}"])));
        format!("findAndModify: 'c', {}", options.join(", "))
    }

    fn operation(&mut self) -> String {
        match self.0.u8(..5) {
            0 => format!("{{insert: 0, document: {}}}", self.stored()),
            1 => format!("{{delete: 0, filter: {}, multi: {}}}", self.filter(), self.rarely(3)),
            _ => format!(
                "{{update: 0, filter: {}, updateMods: {}, {}}}",
                self.filter(),
                self.modification(),
                self.update_options()
            ),
        }
    }
}
