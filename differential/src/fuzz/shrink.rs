//! The cases that are one step smaller than a given one.

use std::collections::BTreeSet;

use aggrow::{Kind, Result};

use super::collections::{MAIN, OTHER};
use super::{Case, order};
use crate::case::Request;
use crate::mongod::Way;
use crate::pair::Pair;
use crate::tree::{Tree, tree};

/// One way to make a case smaller, which is cheap to hold until it is tried.
pub enum Step {
    /// Puts a node at a place of the pipeline.
    Replace(Vec<usize>, Tree),
    DropRows(String, std::ops::Range<usize>),
    /// Removes a field from every document.
    DropField(String),
    DropCollation,
    /// Runs the pipeline at a place of a stage by itself, on the documents that it reads.
    Hoist(usize, Vec<usize>),
    /// Stores in the documents what mongod makes of the first stage, or of an expression at a place within it.
    Precompute(Vec<usize>),
}

/// The steps that remove most come first.
pub fn steps(case: &Case) -> Vec<Step> {
    let pipeline = &case.request.pipeline;
    let is_free = |index: &usize| !sorts_set(pipeline, *index);
    let mut steps: Vec<_> = (0..pipeline.children().len())
        .rev()
        .filter(is_free)
        .map(|stage| Step::Replace(vec![stage], Tree::MISSING))
        .collect();
    for (at, stage) in pipeline.children().into_iter().enumerate() {
        steps.extend(stage.inner_pipelines().into_iter().map(|place| Step::Hoist(at, place)));
    }
    for (name, documents) in &case.collections {
        for size in std::iter::successors(Some(documents.len()), |size| (*size > 1).then(|| size.div_ceil(2))) {
            let starts = (0..documents.len()).step_by(size.max(1));
            steps.extend(starts.map(|start| Step::DropRows(name.clone(), start..documents.len().min(start + size))));
        }
    }
    steps.extend((case.request.collation != Tree::MISSING).then_some(Step::DropCollation));
    for place in pipeline.places().into_iter().filter(|place| place.len() > 2 && is_free(&place[0])) {
        let (node, (index, parent)) = (pipeline.at(&place), (place[place.len() - 1], &place[..place.len() - 1]));
        let is_tie_breaker = |(name, _): &(String, Tree)| ["n", "sortBy", "includeArrayIndex"].contains(&name.as_str());
        if pipeline.at(parent).fields().get(index).is_some_and(is_tie_breaker)
            || matches!(node.operator(), Some("$sort"))
        {
            continue;
        }
        steps.push(Step::Replace(place.clone(), Tree::MISSING));
        if let [(name, operand)] = node.fields()
            && name.starts_with('$')
            && !operand.get("input").operator().is_some_and(|inner| name == "$sortArray" && inner.starts_with("$set"))
        {
            let arguments = operand.children().into_iter().chain([operand]);
            steps.extend(arguments.map(|argument| Step::Replace(place.clone(), argument.clone())));
        }
    }
    let mut fields: Vec<_> = case.collections.values().flatten().flat_map(Tree::fields).map(|(name, _)| name).collect();
    fields.sort();
    fields.dedup();
    steps
        .extend(fields.into_iter().filter(|name| !["_id", "n"].contains(&name.as_str())).cloned().map(Step::DropField));
    let is_computed = |place: &Vec<usize>| match place[..] {
        [0] => pipeline.children().len() > 1 && is_free(&1),
        [0, _, _, ..] => pipeline.at(place).fields().first().is_some_and(|(name, _)| name.starts_with('$')),
        _ => false,
    };
    steps.extend(pipeline.places().into_iter().filter(is_computed).map(Step::Precompute));
    steps
}

/// Whether the stage puts the results of a `$graphLookup` in order.
fn sorts_set(pipeline: &Tree, stage: usize) -> bool {
    stage > 0 && pipeline.at(&[stage - 1]).operator() == Some("$graphLookup")
}

impl Step {
    /// The smaller case, if MongoDB defines its answer.
    pub fn apply(&self, case: &Case, pair: &mut Pair) -> Result<Option<Case>> {
        let Self::Precompute(place) = self else { return Ok(self.edit(case)) };
        let (node, name) = (case.request.pipeline.at(place), format!("known{}", case.request.pipeline.places().len()));
        let (stage, stand_in) = match place.len() {
            1 => (node.clone(), Tree::MISSING),
            _ => (tree!("{{$set: {{{name}: 0}}}}").with(&[0, 0], node.clone()), Tree::text(&format!("${name}"))),
        };
        case.load(pair)?;
        let request = Request { pipeline: Tree::Array(vec![stage]), ..case.request.clone() };
        let Some(Ok(documents)) = pair.ask_mongod(Way::Usual, &request)? else { return Ok(None) };
        let ids = documents.iter().map(|document| document.get("_id")).filter(|id| id.kind() == Kind::Int);
        if ids.map(Tree::to_string).collect::<BTreeSet<_>>().len() < documents.len() {
            return Ok(None);
        }
        let mut case = case.clone();
        case.collections.insert(MAIN.into(), documents);
        Ok(Self::Replace(place.clone(), stand_in).edit(&case))
    }

    fn edit(&self, case: &Case) -> Option<Case> {
        let mut case = case.clone();
        match self {
            Self::Replace(place, node) => {
                case.request.pipeline = case.request.pipeline.with(place, node.clone());
                case.request.is_ordered = order::is_defined(&case.request.pipeline)?;
            }
            &Self::Hoist(at, ref place) => {
                let stages: Vec<Tree> = case.request.pipeline.children().into_iter().cloned().collect();
                let inner: Vec<Tree> = stages[at].at(place).children().into_iter().cloned().collect();
                let hoisted = match stages[at].operator() {
                    Some("$facet") => [&stages[..at], &inner].concat(),
                    operator => {
                        case.collections.insert(MAIN.into(), case.collections.get(OTHER)?.clone());
                        if operator == Some("$unionWith") { [&inner, &stages[at + 1..]].concat() } else { inner }
                    }
                };
                return Self::Replace(Vec::new(), Tree::Array(hoisted)).edit(&case);
            }
            Self::DropRows(name, rows) => _ = case.collections.get_mut(name)?.drain(rows.clone()),
            Self::DropField(name) => {
                for document in case.collections.values_mut().flatten() {
                    *document =
                        Tree::Document(document.fields().iter().filter(|(field, _)| field != name).cloned().collect());
                }
            }
            Self::DropCollation => case.request.collation = Tree::MISSING,
            Self::Precompute(_) => return None,
        }
        Some(case)
    }
}
