//! Rewrites a pipeline into one that gives the same documents for less work.

use aggrow_document::{Need, Path};
use aggrow_operators::query::Predicate;

use crate::{Action, Origin, Pipeline, Slice, Stage};

/// A longer head of the order is cheaper to get from a sort, which can also spill.
const MAX_TOP_K: u64 = 50_000;

impl Pipeline {
    #[must_use]
    pub fn rewritten(self) -> Self {
        self.reordered().pruned(Need::Whole)
    }

    fn reordered(mut self) -> Self {
        for Stage { mut action, origin, .. } in std::mem::take(&mut self.stages) {
            if let Action::Union(pipeline) = action {
                action = Action::Union(pipeline.reordered());
            }
            match action {
                Action::Match(predicate) => {
                    predicate.into_terms().into_iter().for_each(|term| self.place_term(term, origin))
                }
                Action::Slice(slice) => self.place_slice(slice, origin),
                _ => self.push(action, origin),
            }
        }
        self
    }

    /// Tells each stage, from the last to the first, which parts of its results are read.
    #[must_use]
    pub fn pruned(mut self, output: Need) -> Self {
        self.prune(output);
        self
    }

    fn prune(&mut self, mut output: Need) {
        self.output = output.clone();
        for stage in self.stages.iter_mut().rev() {
            match &mut stage.action {
                Action::Project(projection) => projection.prune(&output),
                Action::Group(grouping) => grouping.prune(&output),
                Action::Union(pipeline) => pipeline.prune(output.clone()),
                _ => {}
            }
            stage.output = output;
            output = stage.need();
        }
    }

    fn push(&mut self, mut action: Action, origin: Origin) {
        if let (Some(Action::Sort(order)), Action::Group(grouping)) =
            (self.stages.last().map(|last| &last.action), &action)
            && let Some(grouping) = grouping.absorb_sort(order)
        {
            self.stages.pop();
            action = Action::Group(grouping);
        }
        self.stages.push(Stage::new(action, origin));
    }

    /// Puts one condition of a `$match` as early as it can go.
    fn place_term(&mut self, mut term: Predicate, origin: Origin) {
        let mut at = self.stages.len();
        while let Some(earlier) = at.checked_sub(1).and_then(|before| move_before(&term, &self.stages[before].action)) {
            (term, at) = (earlier, at - 1);
            if let Action::Union(pipeline) = &mut self.stages[at].action {
                pipeline.place_term(term.clone(), origin);
            }
        }
        match self.stages.get_mut(at).map(|stage| &mut stage.action) {
            Some(Action::Match(others)) if !others.can_fail() && !term.can_fail() => {
                *others = Predicate::all([std::mem::replace(others, Predicate::ALWAYS), term]);
            }
            _ => self.stages.insert(at, Stage::new(Action::Match(term), origin)),
        }
    }

    /// Puts `$skip` or `$limit` before the stages that keep every document, and folds it into what it meets there.
    fn place_slice(&mut self, mut slice: Slice, origin: Origin) {
        let keeps_all = |stage: &&Stage| matches!(stage.action, Action::Project(_) | Action::ReplaceRoot(_));
        let later = self.stages.split_off(self.stages.len() - self.stages.iter().rev().take_while(keeps_all).count());
        if let Some(Action::Slice(earlier)) = self.stages.last().map(|last| &last.action) {
            slice = earlier.then(slice);
            self.stages.pop();
        }
        let end = slice.limit.map(|limit| limit.saturating_add(slice.skip)).filter(|end| (1..=MAX_TOP_K).contains(end));
        if let (Some(last), Some(end)) = (self.stages.last_mut(), end.map(|end| end as usize)) {
            match &last.action {
                Action::Sort(order) => last.action = Action::TopK(order.clone(), end),
                Action::TopK(order, limit) => last.action = Action::TopK(order.clone(), end.min(*limit)),
                _ => {}
            }
            slice.limit = slice.limit.filter(|_| !matches!(last.action, Action::TopK(..)));
        }
        if slice.skip > 0 || slice.limit.is_some() {
            self.stages.push(Stage::new(Action::Slice(slice), origin));
        }
        self.stages.extend(later);
    }
}

/// The condition that picks the same documents from the stage's input, if there is one.
fn move_before(term: &Predicate, stage: &Action) -> Option<Predicate> {
    match stage {
        Action::Sort(_) | Action::Union(_) => Some(term.clone()),
        Action::Project(projection) => term.rename(&|path| projection.source_of(path)),
        // These drop documents, which may be the very ones that a condition would fail on.
        _ if term.can_fail() => None,
        Action::Match(_) => Some(term.clone()),
        Action::Unwind(unwind) => term.rename(&|path: &Path| (!unwind.changes(path)).then(|| path.clone())),
        _ => None,
    }
}

impl Slice {
    fn then(self, next: Self) -> Self {
        let left = self.limit.map(|limit| limit.saturating_sub(next.skip));
        Self { skip: self.skip.saturating_add(next.skip), limit: left.into_iter().chain(next.limit).min() }
    }
}
