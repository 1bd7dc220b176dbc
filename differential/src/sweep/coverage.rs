//! Checks the examples against the operators that mongod lists.

use aggrow::{Result, code};

use super::Sweep;
use crate::case::Request;
use crate::examples::{Example, Family, Selection};
use crate::tree::Tree;

impl Sweep {
    /// Counts the operators that mongod lists, that have no example, and that aggrow does not refuse as unsupported.
    pub fn report_unswept(&mut self, selection: &Selection, examples: &[Example]) -> Result<usize> {
        let mut count = 0;
        for (family, group) in
            Family::ALL.into_iter().zip(["expressions", "groupAccumulators", "windowAccumulators", "match"])
        {
            for name in self.pair.mongod.operators(group)? {
                let is_swept = examples.iter().any(|example| example.family == family && example.operator == name);
                if is_swept || name.starts_with("$_") || !selection.includes(family, &name) {
                    continue;
                }
                let used = Tree::document([(&*name, Tree::document([]))]);
                let mut is_known = false;
                for used in [used.clone(), Tree::document([("a", used)])] {
                    let request = Request::new("one", vec![family.stage(used)]);
                    let Some(answers) = self.pair.ask(&request)? else { continue };
                    let [theirs, ours] = answers.codes();
                    is_known |= ours == Some(code::NOT_SUPPORTED) || (family != Family::Query && theirs == ours);
                }
                if !is_known {
                    println!("{family:?} {name}: no example");
                    count += 1;
                }
            }
        }
        Ok(count)
    }
}
