//! The start of a pipeline up to its `$group`, in the form in which queries and rollups are compared.

use aggrow_document::{Column, Need, Path, Result};
use aggrow_operators::group::Grouping;
use aggrow_operators::query::Predicate;
use aggrow_translator::{Action, Origin, Stage};

use crate::exec::Streaming;
use crate::run::Sink;

pub struct Outline {
    steps: Vec<Streaming>,
    pub grouping: Grouping,
    pub origin: Origin,
    /// How each step that is no `$match` prints.
    reshapings: Vec<String>,
    terms: Vec<Term>,
}

/// One condition of a `$match`.
struct Term {
    predicate: Predicate,
    text: String,
    /// How many reshapings come before it.
    depth: usize,
}

/// How many of the leading stages take each document by itself.
pub fn streaming_len(stages: &[Stage]) -> usize {
    use Action::{Match, Project, Redact, ReplaceRoot, Unwind};
    let streams =
        |stage: &&Stage| matches!(stage.action, Match(_) | Project(_) | ReplaceRoot(_) | Redact(_) | Unwind(_));
    stages.iter().take_while(streams).count()
}

impl Outline {
    /// `None` unless the first stage that does not stream is a `$group`.
    pub fn of(stages: &[Stage]) -> Option<Self> {
        let (mut steps, rest) = stages.split_at(streaming_len(stages));
        let Stage { action: Action::Group(grouping), origin, .. } = rest.first()? else { return None };
        let mut grouping = grouping.clone();
        while let [earlier @ .., Stage { action: Action::Project(projection), .. }] = steps
            && let Some(inlined) = grouping.before(projection)
        {
            (steps, grouping) = (earlier, inlined);
        }
        let (mut reshapings, mut terms) = (Vec::new(), Vec::new());
        for step in steps {
            match &step.action {
                Action::Match(predicate) => {
                    terms.extend(predicate.clone().into_terms().into_iter().map(|predicate| Term {
                        text: predicate.to_string(),
                        predicate,
                        depth: reshapings.len(),
                    }))
                }
                action => reshapings.push(action.to_string()),
            }
        }
        Some(Self {
            steps: steps.iter().cloned().map(Streaming).collect(),
            grouping,
            origin: *origin,
            reshapings,
            terms,
        })
    }

    /// What must be read of the collection.
    pub fn need(&self) -> Need {
        self.steps.first().map_or_else(|| self.grouping.need(), |first| first.0.need())
    }

    /// What a scan may leave out, and what it must read of the rest for [`Outline::pour_filtered`].
    pub fn filter(&self) -> (Predicate, Need) {
        match self.steps.first().map(|first| &first.0) {
            Some(Stage { action: Action::Match(filter), output, .. }) if !filter.can_fail() => {
                (filter.clone(), output.clone())
            }
            _ => (Predicate::ALWAYS, self.need()),
        }
    }

    /// Takes documents through the steps.
    pub fn pour(&self, documents: Column, sink: Sink) -> Result<()> {
        pour(&self.steps, documents, sink)
    }

    /// Takes documents that have passed [`Outline::filter`] through the other steps.
    pub fn pour_filtered(&self, documents: Column, sink: Sink) -> Result<()> {
        let is_filter = |first: &Streaming| matches!(&first.0.action, Action::Match(filter) if !filter.can_fail());
        pour(&self.steps[usize::from(self.steps.first().is_some_and(is_filter))..], documents, sink)
    }

    /// The conditions that pick, from what `other` groups, just what this groups.
    pub fn terms_beyond(&self, other: &Self) -> Result<Vec<Predicate>, String> {
        if self.reshapings != other.reshapings {
            return Err("the stages before its $group differ".into());
        }
        let is_in =
            |term: &Term, terms: &[Term]| terms.iter().any(|own| own.depth == term.depth && own.text == term.text);
        if let Some(stricter) = other.terms.iter().find(|term| !is_in(term, &self.terms)) {
            return Err(format!("it has only the documents that match {}", stricter.text));
        }
        let moved = |term: &Term| {
            // It would no longer meet the documents that it fails on.
            let is_spared =
                term.predicate.can_fail() && (!other.terms.is_empty() || term.depth < self.reshapings.len());
            self.at_the_end(term).filter(|_| !is_spared).ok_or_else(|| format!("its keys do not decide {}", term.text))
        };
        self.terms.iter().filter(|term| !is_in(term, &other.terms)).map(moved).collect()
    }

    /// The term, if the later steps leave what it reads as it is.
    fn at_the_end(&self, term: &Term) -> Option<Predicate> {
        let actions = self.steps.iter().map(|step| &step.0.action);
        let later = actions.filter(|action| !matches!(action, Action::Match(_))).skip(term.depth);
        let keeps = |path: &Path| {
            later.clone().all(|action| match action {
                Action::Unwind(unwind) => !unwind.changes(path),
                Action::Project(projection) => projection.source_of(path).as_ref() == Some(path),
                _ => false,
            })
        };
        term.predicate.rename(&|path| keeps(path).then(|| path.clone()))
    }
}

fn pour(steps: &[Streaming], documents: Column, sink: Sink) -> Result<()> {
    match steps {
        [] => sink(documents),
        [first, rest @ ..] => first.apply(&documents, &mut |documents| pour(rest, documents, sink)),
    }
}
