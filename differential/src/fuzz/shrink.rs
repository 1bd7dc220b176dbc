//! The cases that are one step smaller than a given one.

use std::collections::BTreeSet;

use aggrow::{Kind, Result, Value};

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
    let is_free = |index: &usize| !keeps_defined(pipeline, *index);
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
        [0] => pipeline.children().len() > first_stages(pipeline),
        [0, _, _, ..] => pipeline.at(place).fields().first().is_some_and(|(name, _)| name.starts_with('$')),
        _ => false,
    };
    steps.extend(pipeline.places().into_iter().filter(is_computed).map(Step::Precompute));
    steps
}

/// Whether the stage puts the results of a `$graphLookup` in order, or tells those of an `$unwind` apart.
fn keeps_defined(pipeline: &Tree, stage: usize) -> bool {
    match stage.checked_sub(1).and_then(|before| pipeline.at(&[before]).operator()) {
        Some("$unwind") => *pipeline.at(&[stage]).get("$set").get("n") != Tree::MISSING,
        before => before == Some("$graphLookup"),
    }
}

/// How many stages at the start belong together.
fn first_stages(pipeline: &Tree) -> usize {
    1 + usize::from(pipeline.children().len() > 1 && keeps_defined(pipeline, 1))
}

/// Gives the documents the distinct `_id`s that a collection needs, unless they have them.
fn storable(documents: Vec<Tree>) -> Vec<Tree> {
    let ids = documents.iter().map(|document| document.get("_id")).filter(|id| id.kind() == Kind::Int);
    if ids.map(Tree::to_string).collect::<BTreeSet<_>>().len() == documents.len() {
        return documents;
    }
    let numbered = |(document, row): (&Tree, i32)| {
        let others = document.fields().iter().filter(|(name, _)| name != "_id").cloned();
        Tree::Document(std::iter::once(("_id".into(), Value::Int(row).into())).chain(others).collect())
    };
    documents.iter().zip(0..).map(numbered).collect()
}

impl Step {
    /// The smaller case, if MongoDB defines its answer.
    pub fn apply(&self, case: &Case, pair: &mut Pair) -> Result<Option<Case>> {
        let Self::Precompute(place) = self else { return Ok(self.edit(case)) };
        let pipeline = &case.request.pipeline;
        let (earlier, later) = if place.len() == 1 {
            let mut stages: Vec<Tree> = pipeline.children().into_iter().cloned().collect();
            let later = stages.split_off(first_stages(pipeline));
            (stages, Tree::Array(later))
        } else {
            let name = format!("known{}", pipeline.places().len());
            let stage = tree!("{{$set: {{{name}: 0}}}}").with(&[0, 0], pipeline.at(place).clone());
            (vec![stage], pipeline.with(place, Tree::text(&format!("${name}"))))
        };
        case.load(pair)?;
        let request = Request { pipeline: Tree::Array(earlier), ..case.request.clone() };
        let Some(Ok(documents)) = pair.ask_mongod(Way::Usual, &request)? else { return Ok(None) };
        let mut case = case.clone();
        case.collections.insert(MAIN.into(), storable(documents));
        Ok(Self::Replace(Vec::new(), later).edit(&case))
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
