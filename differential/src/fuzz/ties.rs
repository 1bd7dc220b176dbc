//! Recognises a choice among values that MongoDB holds equal, such as 1 and 1.0, whose order its manual leaves open.

use aggrow::{Document, Value};
use aggrow_operators::collation::Collation;

use crate::answer::{Answer, Answers};
use crate::case::Request;
use crate::tree::Tree;

/// The operators whose results hold values in the order of a sort that is not stable.
const SORTING: [&str; 4] = ["$minN", "$maxN", "$bucketAuto", "$densify"];

pub fn explain(request: &Request, answers: &Answers) -> bool {
    let (pipeline, options) = (&request.pipeline, request.collation.bson());
    let sorts = |place: &Vec<usize>| pipeline.at(place).operator().is_some_and(|name| SORTING.contains(&name));
    let options = if let Value::Document(options) = options.get() { options } else { Document::EMPTY };
    let collation = Collation::parse(options).unwrap_or_default();
    let [theirs, ours] = [&answers.theirs, &answers.ours].map(|answer| canonical(answer, &collation));
    pipeline.places().iter().any(sorts) && Answers { theirs, ours }.difference(request).is_none()
}

/// The answer with one value in place of all that equal it.
fn canonical(answer: &Answer, collation: &Collation) -> Answer {
    let mut representative = |leaf: &Tree| match leaf.value().as_f64() {
        Some(number) => Value::Double(number).into(),
        None => Tree::Leaf(collation.key(leaf.value())),
    };
    Ok(answer.clone()?.iter().map(|document| document.map_leaves(&mut representative)).collect())
}
