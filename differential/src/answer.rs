//! Compares two engines' answers as the corpus does: strictly, but for the last digits of doubles.

use std::collections::HashMap;

use aggrow::{Result, Value};

use crate::case::Request;
use crate::tree::Tree;

pub type Answer = Result<Vec<Tree>>;

#[derive(Clone)]
pub struct Answers {
    pub theirs: Answer,
    pub ours: Answer,
}

impl Answers {
    /// The first difference, as what mongod has and what aggrow has.
    pub fn difference(&self, request: &Request) -> Option<(String, String)> {
        match (&self.theirs, &self.ours) {
            (Ok(theirs), Ok(ours)) => {
                let is_same = |a: &Tree, b: &Tree| same(a, b, &request.unordered_arrays, false);
                let (theirs, ours) =
                    unmatched(theirs.iter().collect(), ours.iter().collect(), request.is_ordered, &is_same)?;
                let show = |document: Option<&Tree>| document.map_or("no document".into(), Tree::to_string);
                Some((show(theirs), show(ours)))
            }
            (Err(theirs), Err(ours)) if theirs.code() == ours.code() => None,
            (theirs, ours) => Some((describe(theirs), describe(ours))),
        }
    }

    /// Each side's error code, if it failed.
    pub fn codes(&self) -> [Option<i32>; 2] {
        [&self.theirs, &self.ours].map(|answer| answer.as_ref().err().map(aggrow::Error::code))
    }
}

fn describe(answer: &Answer) -> String {
    match answer {
        Ok(documents) => Tree::Array(documents.iter().take(3).cloned().collect()).to_string(),
        Err(error) => {
            format!("error {} {}", error.code(), error.message().rsplit("caused by :: ").next().unwrap_or_default())
        }
    }
}

type Sides<'a> = (Option<&'a Tree>, Option<&'a Tree>);

/// The first item of each side that has no partner on the other.
fn unmatched<'a>(
    mut a: Vec<&'a Tree>,
    mut b: Vec<&'a Tree>,
    is_ordered: bool,
    is_same: &dyn Fn(&Tree, &Tree) -> bool,
) -> Option<Sides<'a>> {
    let common = a.iter().zip(&b).take_while(|(a, b)| is_same(a, b)).count();
    let (mut a, mut b) = (a.split_off(common), b.split_off(common));
    if !is_ordered {
        (a, b) = (without_copies(&a, &b), without_copies(&b, &a));
        a.retain(|a| b.iter().position(|b| is_same(a, b)).map(|partner| b.swap_remove(partner)).is_none());
    }
    (!a.is_empty() || !b.is_empty()).then(|| (a.first().copied(), b.first().copied()))
}

/// Drops an item for each exact copy among the others, which leaves few to compare pair by pair.
fn without_copies<'a>(items: &[&'a Tree], others: &[&Tree]) -> Vec<&'a Tree> {
    let encoded = |tree: &Tree| {
        let mut payload = Vec::new();
        (tree.encode(&mut payload), payload)
    };
    let mut copies = HashMap::<_, isize>::new();
    others.iter().for_each(|other| *copies.entry(encoded(other)).or_default() += 1);
    let is_left = |item: &&Tree| *copies.entry(encoded(item)).and_modify(|count| *count -= 1).or_insert(-1) < 0;
    items.iter().copied().filter(is_left).collect()
}

fn same(a: &Tree, b: &Tree, unordered: &[String], is_set: bool) -> bool {
    match (a, b) {
        (Tree::Document(a), Tree::Document(b)) => {
            let is_same = |((name, a), (other, b)): (&(String, Tree), &(String, Tree))| {
                name == other && same(a, b, &[], unordered.contains(name))
            };
            a.len() == b.len() && a.iter().zip(b).all(is_same)
        }
        (Tree::Array(_), Tree::Array(_)) => {
            unmatched(a.children(), b.children(), !is_set, &|a, b| same(a, b, &[], false)).is_none()
        }
        _ => match (a.value(), b.value()) {
            (Value::Double(a), Value::Double(b)) if a.is_finite() && b.is_finite() => {
                (a - b).abs() <= 1e-12 * a.abs().max(b.abs())
            }
            (x, y) if x.is_nan() => y.is_nan() && x.kind() == y.kind(),
            (Value::Decimal(a), Value::Decimal(b)) => a.to_string() == b.to_string(),
            _ => a == b,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(theirs: &str, ours: &str, request: &Request) -> bool {
        let [theirs, ours] =
            [theirs, ours].map(|text| Ok(Tree::written(text).children().into_iter().cloned().collect()));
        Answers { theirs, ours }.difference(request).is_none()
    }

    #[test]
    fn is_strict_on_types_order_and_digits() {
        let request = Request::new("c", Vec::new());
        assert!(agree("[{a: 0.3, b: NaN}]", "[{a: 0.30000000000000004, b: NaN}]", &request));
        for other in ["{a: 1.0, b: [1, 2]}", "{b: [1, 2], a: 1}", "{a: 1, b: [2, 1]}", "{a: 1, b: [1, 2], c: null}", ""]
        {
            assert!(!agree("[{a: 1, b: [1, 2]}]", &format!("[{other}]"), &request), "{other}");
        }
        assert!(!agree("[{a: Decimal128('2.5')}]", "[{a: Decimal128('2.50')}]", &request));
        assert!(!agree("[{a: Infinity}]", "[{a: 1.0}]", &request));
    }

    #[test]
    fn unordered_items_are_counted() {
        let request =
            Request { is_ordered: false, unordered_arrays: vec!["b".into()], ..Request::new("c", Vec::new()) };
        assert!(agree("[{a: 1}, {b: [1, 2]}]", "[{b: [2, 1]}, {a: 1}]", &request));
        assert!(!agree("[{b: [1, 1, 2]}]", "[{b: [1, 2, 2]}]", &request));
    }
}
