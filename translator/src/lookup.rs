//! The checked forms of `$lookup` and `$graphLookup`.

use aggrow_document::{Column, Name, Need, Path};
use aggrow_operators::Unwind;
use aggrow_operators::collation::Collation;
use aggrow_operators::expression::Expr;
use aggrow_operators::join::{Band, Condition, Keys};

use crate::{Action, Failure, Origin, Pipeline, Template};

/// A `$lookup` as a join. Its pipeline is cut into `foreign`, `conditions`, `each` and `rest`, which apply in turn.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// What no local document affects, and so runs once.
    pub foreign: Pipeline,
    pub variables: Vec<(Name, Expr)>,

    pub conditions: Vec<Condition>,
    pub band: Option<Band>,
    pub collation: Collation,
    /// The stages that run for many local documents at once.
    pub each: Pipeline,
    /// The stages that run for one local document at a time.
    pub rest: Option<Template>,
    /// Whether local documents that look alike may still get different results.
    pub is_volatile: bool,
    pub failure: Option<Failure>,
    pub into: Path,
    /// The `$unwind` of the results that follows at once.
    pub unwind: Option<Unwind>,
}

#[derive(Clone, Debug)]
pub struct GraphLookup {
    /// The documents that the search may reach.
    pub foreign: Pipeline,
    pub start: Expr,
    pub from: Path,
    pub to: Path,
    pub collation: Collation,
    pub max_depth: Option<i64>,
    pub depth: Option<Path>,
    pub into: Path,
}

/// What is read of the documents in the array at a path.
pub(crate) fn need_at(output: &Need, path: &[Name]) -> Need {
    let mut need = Need::OUTLINE;
    path.iter().try_fold(output, |need, name| need.field(name)).inspect(|inner| need.add(&[], inner));
    need
}

/// What is read of documents in which a path is about to be set. Of the old value only its position matters.
fn need_around(output: &Need, path: &[Name]) -> Need {
    let Some((name, rest)) = path.split_first() else { return Need::OUTLINE };
    let mut need = output.clone();
    if let Need::Fields(fields) = &mut need
        && let Some(inner) = fields.get_mut(name)
    {
        *inner = need_around(inner, rest);
    }
    need
}

impl Lookup {
    /// What must be read of the local documents to give the `output` parts of the results.
    pub fn need(&self, output: &Need) -> Need {
        let mut need = need_around(output, &self.into);
        self.variables.iter().for_each(|(_, value)| value.add_need(&Need::Whole, &mut need));
        self.conditions.iter().for_each(|condition| condition.add_local_need(&mut need));
        need
    }

    pub(crate) fn prune(&mut self, output: &Need) {
        let results = need_at(output, &self.into);
        self.each.prune(match &mut self.rest {
            Some(rest) => rest.prune(results),
            None => results,
        });
        let mut need = self.each.need();
        self.conditions.iter().for_each(|condition| condition.add_foreign_need(&mut need));
        self.band.iter().for_each(|band| band.add_foreign_need(&mut need));
        self.foreign.prune(need);
    }

    /// The lookups among the stages of `each`.
    pub fn nested(&self) -> impl Iterator<Item = (&Self, Origin)> {
        self.each.stages.iter().filter_map(|stage| match &stage.action {
            Action::Lookup(nested) => Some((&**nested, stage.origin)),
            _ => None,
        })
    }

    /// Its own foreign pipeline, and then those of each nested lookup.
    pub(crate) fn foreign_pipelines(&self) -> Vec<&Pipeline> {
        std::iter::once(&self.foreign).chain(self.nested().flat_map(|(nested, _)| nested.foreign_pipelines())).collect()
    }

    /// Whether the results are just the matches, as they stand.
    pub fn is_plain(&self) -> bool {
        self.each.stages.is_empty() && self.rest.is_none()
    }
}

impl GraphLookup {
    /// What must be read of the local documents to give the `output` parts of the results.
    pub fn need(&self, output: &Need) -> Need {
        let mut need = need_around(output, &self.into);
        self.start.add_need(&Need::Whole, &mut need);
        need
    }

    /// The keys that foreign documents lead on by.
    pub fn keys_from(&self, documents: &Column) -> Keys {
        Keys::at(documents, &self.from).present()
    }

    /// The keys that foreign documents are found by. Unlike in a query, null does not find one that lacks the field.
    pub fn keys_to(&self, documents: &Column) -> Keys {
        Keys::queried(documents, &self.to).of_existing().or_null()
    }

    /// What is read of the documents that are reached.
    pub fn results(&self, output: &Need) -> Need {
        need_at(output, &self.into)
    }

    pub(crate) fn prune(&mut self, output: &Need) {
        let mut need = self.results(output);
        [&self.from, &self.to].into_iter().for_each(|path| need.add_positional(path, &Need::Whole));
        self.foreign.prune(need);
    }
}
