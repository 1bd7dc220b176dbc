//! Sorts an operator's disagreements into kinds, and prints a few of each.

use std::collections::BTreeMap;

use crate::tree::Tree;

const WIDTH: usize = 200;

#[derive(Default)]
pub struct Report {
    /// The disagreements for each pair of error codes.
    kinds: BTreeMap<[Option<i32>; 2], Vec<String>>,
}

impl Report {
    pub fn add(&mut self, codes: [Option<i32>; 2], variant: &Tree, given: &str, (theirs, ours): (String, String)) {
        let cut = |text: String| text.chars().take(WIDTH).collect::<String>();
        let entry = format!("  {variant}{}\n    mongod: {}\n    aggrow: {}", cut(given.into()), cut(theirs), cut(ours));
        self.kinds.entry(codes).or_default().push(entry);
    }

    pub fn count(&self) -> usize {
        self.kinds.values().map(Vec::len).sum()
    }

    /// Prints up to `shown` of each kind, spread over all of them.
    pub fn print(&self, title: &str, shown: usize) {
        if !self.kinds.is_empty() {
            println!("{title}: {} disagreements", self.count());
        }
        for entries in self.kinds.values() {
            entries
                .iter()
                .step_by(entries.len().div_ceil(shown.max(1)))
                .take(shown)
                .for_each(|entry| println!("{entry}"));
        }
    }
}
