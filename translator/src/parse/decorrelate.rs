//! Turns the pipeline of a `$lookup`, which is defined for one local document, into a join.

use aggrow_document::{Error, Kind, Need, OwnedValue, Result, Value, code, ensure, write};
use aggrow_operators::expression::{Expr, operators};
use aggrow_operators::join::{Band, Condition};
use aggrow_operators::query::Predicate;

use super::Place;
use crate::{Action, Lookup, Origin, Pipeline, Source, Stage};

/// Stages that are planned anew for each set of values of their variables.
#[derive(Clone, Debug)]
pub struct Template {
    /// The stages with their variables still open.
    pub outline: Pipeline,
    /// The whole pipeline as it was written, and how many of its stages come before these.
    written: OwnedValue,
    skipped: usize,
    place: Place,
    is_rewritten: bool,
}

/// An invalid constant in the pipeline of a `$lookup`, which MongoDB finds when the first document arrives.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The error while the variables are open.
    pub error: Error,
    stages: Template,
}

impl Failure {
    pub(super) fn new(error: Error, written: Value, place: Place) -> Self {
        let (outline, written) = (Pipeline::new(place.source.clone()), written.into());
        Self { error, stages: Template { outline, written, skipped: 0, place, is_rewritten: false } }
    }

    /// The values of the variables count as constants too, so they may lead to another error first.
    pub fn given<'a>(&self, values: impl Iterator<Item = Value<'a>>) -> Error {
        self.stages.instantiate(values).err().unwrap_or_else(|| self.error.clone())
    }
}

impl Template {
    /// The stages with these values for the variables of their `$lookup`, in order.
    pub fn instantiate<'a>(&self, values: impl Iterator<Item = Value<'a>>) -> Result<Pipeline> {
        let mut place = Place { source: self.outline.source.clone(), ..self.place.clone() };
        for (name, value) in std::mem::take(&mut place.variables).iter().zip(values) {
            place.context = place.context.with_constant(name, value.into())?;
        }
        let mut pipeline = place.pipeline_from(self.written.get(), self.skipped)?;
        if self.is_rewritten {
            pipeline.reorder();
            pipeline.prune(self.outline.output.clone());
        }
        Ok(pipeline)
    }

    /// Notes what is read of the results, and returns what must be read of the matches.
    pub(crate) fn prune(&mut self, output: Need) -> Need {
        self.is_rewritten = true;
        self.outline.prune(output);
        self.outline.need()
    }
}

/// Whether any field or element, however deep, passes the test.
fn contains(value: Value, test: &impl Fn(&str, Value) -> bool) -> bool {
    let (Value::Document(inner) | Value::Array(inner)) = value else { return false };
    inner.entries().any(|(name, value)| test(name, value) || contains(value, test))
}

/// Whether stages may read a variable. A literal or a shadowed name counts too, which costs only speed.
pub fn mentions(stages: Value, variable: &str) -> bool {
    let is_it = |text: &str| text.strip_prefix("$$").is_some_and(|path| path.split('.').next() == Some(variable));
    variable == "CURRENT" || contains(stages, &|_, value| value.as_str().is_some_and(is_it))
}

fn is_volatile(stages: Value) -> bool {
    contains(stages, &|name, _| {
        matches!(name, "$sample" | "$sampleRate")
            || name.starts_with('$') && operators().any(|operator| operator.name == name && operator.is_volatile())
    })
}

fn runs_on_segments(stage: &Stage) -> bool {
    use Action::{Group, Lookup, Match, Project, ReplaceRoot, Slice, Sort, Unwind};
    match &stage.action {
        // Segments are grouped with every argument evaluated on every document.
        Group(grouping) => !grouping.is_lazy(),
        action => matches!(action, Match(_) | Project(_) | ReplaceRoot(_) | Unwind(_) | Sort(_) | Slice(_) | Lookup(_)),
    }
}

impl Lookup {
    /// Leaves in `foreign` only what can run once. It starts out with all the stages, as `written`.
    pub(super) fn decorrelate(&mut self, written: Value, place: Place) -> Result<()> {
        let Value::Array(sources) = written else { return Ok(()) };
        let is_correlated = |stage| place.variables.iter().any(|name| mentions(stage, name));
        let mut shared = sources.values().take_while(|&stage| !is_correlated(stage) && !is_volatile(stage)).count();
        let stages = &mut self.foreign.stages;
        if !self.conditions.is_empty() {
            // The fields are matched first, or straight after a stage that makes the documents.
            let makers = usize::from(stages.first().is_some_and(|first| first.action.makes_documents()));
            ensure!(makers <= shared, code::NOT_SUPPORTED, "localField is not supported with $documents that vary");
            shared = makers;
        }
        let mut later = stages.split_off(stages.partition_point(|stage| stage.origin.number <= shared));
        self.is_volatile = is_volatile(written);
        if let Some(first) = later.iter().find(|stage| !runs_on_segments(stage)) {
            let (skipped, makes_documents) = (first.origin.number - 1, first.action.makes_documents());
            let mut outline = Pipeline::new(if makes_documents { self.foreign.source.clone() } else { Source::Given });
            outline.stages = later.split_off(later.partition_point(|stage| stage.origin.number <= skipped));
            self.rest = Some(Template { outline, written: written.into(), skipped, place, is_rewritten: false });
            if makes_documents {
                self.foreign = no_documents();
            }
        }

        later.into_iter().for_each(|stage| self.add(stage));
        let terms = self
            .each
            .stages
            .iter()
            .map_while(|stage| if let Action::Match(term) = &stage.action { Some(term) } else { None });
        self.band = Band::of(terms);
        Ok(())
    }

    /// Adds a stage after the join. The terms of a `$match` that follows it at once may join or precede it.
    fn add(&mut self, stage: Stage) {
        let follows_join = self.each.stages.iter().all(|stage| matches!(stage.action, Action::Match(_)));
        let (Action::Match(predicate), true) = (&stage.action, follows_join) else {
            return self.each.stages.push(stage);
        };
        let is_shared = |term: &Predicate| !term.is_volatile() && !term.reads_variables();

        let terms = predicate.clone().into_conjuncts();
        // MongoDB tests an equality first, wherever it stands.
        let has_equality = terms.iter().filter_map(Condition::of).any(|condition| condition.is_plain());
        for term in terms {
            // What can fail must not see documents that an earlier term would have kept from it.
            let is_first = self.conditions.is_empty() && self.each.stages.is_empty();
            let filtered = match Condition::of(&term).filter(|condition| is_first || condition.is_plain()) {
                Some(condition) => {
                    self.conditions.push(condition);
                    continue;
                }
                None if is_shared(&term) && (is_first && !has_equality || !term.can_fail()) => &mut self.foreign,
                None => &mut self.each,
            };
            filtered.stages.push(Stage::new(Action::Match(term), stage.origin));
        }
    }
}

fn no_documents() -> Pipeline {
    let mut empty = Vec::new();
    write::array(&mut empty, []);
    let documents = Action::Documents(Expr::Constant(OwnedValue::from_payload(Kind::Array, &empty)));
    Pipeline {
        stages: vec![Stage::new(documents, Origin { number: 1, name: "$documents" })],
        ..Pipeline::new(Source::Nothing)
    }
}
