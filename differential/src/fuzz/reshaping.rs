//! Generates the stages that change the fields of each document.

use super::terms::Terms;
use crate::examples::Family;

impl Terms<'_> {
    pub fn assignments(&mut self) -> String {
        if self.chance(0.75) {
            let uses = self.uses(Family::Expression, false);
            return self.outputs(uses);
        }
        let ((source, field), target) = (self.path(), self.pick(&["renamed", "doc.c", "docs.w", "new.a.b", "int"]));
        let value = match self.random.u8(..5) {
            0 => format!("{{$cond: [{}, '${source}', '$$REMOVE']}}", self.expression("bool", 1)),
            _ => format!("'${source}'"),
        };
        self.define(target, field);
        format!("'{target}': {value}")
    }

    pub fn exclusion(&mut self) -> String {
        let excluded = self.several(2, |terms| {
            let (path, _) = terms.path();
            terms.forget(&path);
            format!("'{path}': 0")
        });
        format!("{{{excluded}}}")
    }

    pub fn projection(&mut self, may_include: bool) -> String {
        let uses = if self.chance(0.6) { self.uses(Family::Expression, false) } else { Vec::new() };
        let mut kept: Vec<(String, &str)> = Vec::new();
        for (path, field) in (0..8).map(|_| self.path()).collect::<Vec<_>>() {
            let root = |path: &str| path.split('.').next().map(String::from);
            let mut taken = kept.iter().map(|(path, _)| path.as_str()).chain(uses.iter().map(|(name, _)| *name));
            if taken.all(|known| root(known) != root(&path)) && path != "_id" && (may_include || !path.contains('.')) {
                kept.push((path, field));
            }
        }
        let keep = |path: &str| if may_include { format!("'{path}': 1, ") } else { format!("{path}: '${path}', ") };
        let text: String = kept.iter().map(|(path, _)| keep(path)).chain([keep("n")]).collect();
        self.paths = kept;
        format!("{{{text}{}{}}}", self.outputs(uses), if may_include { self.pick(&["", "_id: 0"]) } else { "" })
    }

    pub fn unwind(&mut self, keeps_n: bool) -> String {
        let is_join = self.paths.iter().any(|(_, field)| *field == "joined") && self.chance(0.7);
        let path = self.path_of(if is_join { &["joined"] } else { &["ints", "words", "docs"] });
        let field = self.paths.iter().find(|(known, _)| *known == path).map(|(_, field)| *field);
        self.define(
            &path,
            if field == Some("words") {
                "word"
            } else if field == Some("ints") {
                "int"
            } else {
                "doc"
            },
        );
        let inner: &[&str] = if field == Some("joined") { &["int", "word", "small"] } else { &[] };
        inner.iter().for_each(|field| self.define(&format!("{path}.{field}"), field));
        if field == Some("docs") {
            self.paths.extend([(format!("{path}.k"), "word"), (format!("{path}.v"), "int")]);
        }
        let index = if keeps_n || self.chance(0.2) { "includeArrayIndex: 'index'" } else { "" };
        let stage =
            format!("{{$unwind: {{path: '${path}', preserveNullAndEmptyArrays: {}, {index}}}}}", self.chance(0.3));
        let renumber = "{$set: {n: {$add: [{$multiply: ['$n', 1009]}, {$ifNull: ['$index', 0]}]}}}";
        if keeps_n { format!("{stage}, {renumber}") } else { stage }
    }
}
