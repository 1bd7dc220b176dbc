//! Recognises, in a case that has been shrunk, the differences that the operator reference lists.

use aggrow::Value;

use super::collections::{MAIN, OTHER};
use super::{Case, Verdict};
use crate::answer::{Answer, Answers};
use crate::tree::Tree;

/// The operators that pick or order values that tie, such as 1 and 1.0, in a way that MongoDB does not promise.
const BREAKING_TIES: [&str; 4] = ["$minN", "$maxN", "$bucketAuto", "$densify"];

pub fn explain(case: &Case, answers: &Answers) -> Option<Verdict> {
    let pipeline = &case.request.pipeline;
    let uses = |name: &str| pipeline.places().iter().any(|place| pipeline.at(place).operator() == Some(name));
    match answers.codes() {
        [None, None] => {
            let blurred = Answers { theirs: as_doubles(&answers.theirs), ours: as_doubles(&answers.ours) };
            (BREAKING_TIES.into_iter().any(uses) && blurred.difference(&case.request).is_none())
                .then_some(Verdict::OtherTie)
        }
        [None, Some(_)] => (uses("$lookup") && case.collections[MAIN].is_empty()).then_some(Verdict::IdleLookup),
        [Some(_), None] => (uses("$lookup") && case.collections[OTHER].is_empty()).then_some(Verdict::IdleLookup),
        [Some(_), Some(_)] => None,
    }
}

fn as_doubles(answer: &Answer) -> Answer {
    let mut blur =
        |leaf: &Tree| leaf.value().as_f64().map_or_else(|| leaf.clone(), |number| Value::Double(number).into());
    Ok(answer.clone()?.iter().map(|document| document.map_leaves(&mut blur)).collect())
}
