//! Rewrites a pipeline into one that gives the same documents for less work.

use aggrow_document::{Name, Need, Path};
use aggrow_operators::Unwind;
use aggrow_operators::query::Predicate;
use aggrow_operators::sort::SortOrder;

use crate::lookup::need_at;
use crate::{Action, Lookup, Origin, Pipeline, Slice, Stage};

/// A longer head of the order is cheaper to get from a sort, which can also spill.
const MAX_TOP_K: u64 = 50_000;

impl Pipeline {
    #[must_use]
    pub fn rewritten(mut self) -> Self {
        self.reorder();
        self.pruned(Need::Whole)
    }

    /// Tells each stage, from the last to the first, which parts of its results are read.
    #[must_use]
    pub fn pruned(mut self, output: Need) -> Self {
        self.prune(output);
        self
    }

    pub(crate) fn prune(&mut self, mut output: Need) {
        self.output = output.clone();
        for stage in self.stages.iter_mut().rev() {
            match &mut stage.action {
                Action::Project(projection) => projection.prune(&output),
                Action::Group(grouping) => grouping.prune(&output),
                Action::Window(windowing) => windowing.prune(&output),
                Action::Lookup(lookup) => lookup.prune(&output),
                Action::GraphLookup(lookup) => lookup.prune(&output),
                Action::Union(pipeline) => pipeline.prune(output.clone()),
                Action::Facet(facets) => facets
                    .iter_mut()
                    .for_each(|(name, facet)| facet.prune(need_at(&output, std::slice::from_ref(name)))),
                _ => {}
            }
            stage.output = output;
            output = stage.need();
        }
    }

    pub(crate) fn reorder(&mut self) {
        for Stage { mut action, origin, .. } in std::mem::take(&mut self.stages) {
            match &mut action {
                Action::Lookup(lookup) => [&mut lookup.foreign, &mut lookup.each].into_iter().for_each(Self::reorder),
                Action::Union(pipeline) => pipeline.reorder(),
                Action::Facet(facets) => match self.stages.last().and_then(|last| with_sort_within(facets, last)) {
                    Some(sorting) => (*facets, _) = (sorting, self.stages.pop()),
                    None => facets.iter_mut().for_each(|(_, facet)| facet.reorder()),
                },
                _ => {}
            }
            match action {
                Action::Match(predicate) => {
                    predicate.into_terms().into_iter().for_each(|term| self.place_term(term, origin))
                }
                Action::Slice(slice) => self.place_slice(slice, origin),
                _ => self.push(action, origin),
            }
        }
    }

    fn push(&mut self, mut action: Action, origin: Origin) {
        match (self.stages.last_mut().map(|last| &mut last.action), &action) {
            (Some(Action::Sort(order)), Action::Group(grouping))
                if let Some(grouping) = grouping.absorb_sort(order) =>
            {
                self.stages.pop();
                action = Action::Group(grouping);
            }
            (Some(Action::Lookup(lookup)), Action::Unwind(unwind))
                if lookup.unwind.is_none() && lookup.into == unwind.path =>
            {
                return lookup.unwind = Some(unwind.clone());
            }
            // The documents are smaller before the join, and a `$limit` may then leave only a few to join.
            (Some(last), Action::Sort(order)) if keeps_order(last, order) => {
                let join = self.stages.pop();
                self.push(action, origin);
                return self.stages.extend(join);
            }
            _ => {}
        }
        self.stages.push(Stage::new(action, origin));
    }

    /// Puts one condition of a `$match` as early as it can go.
    fn place_term(&mut self, mut term: Predicate, origin: Origin) {
        let mut at = self.stages.len();
        while let Some(before) = at.checked_sub(1) {
            let action = &mut self.stages[before].action;
            if let Action::Lookup(lookup) = action
                && lookup.absorb_term(&term, origin)
            {
                return;
            }
            if let Action::Window(windowing) = action {
                windowing.limit_rank(&term);
            }
            let Some(earlier) = move_before(&term, action) else { break };
            if let Action::Union(pipeline) = action {
                pipeline.place_term(earlier.clone(), origin);
            }
            (term, at) = (earlier, before);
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
        let later = self.split_off_last(keeps_all);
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
        // Stages that give each document at least once need no more than are wanted of them.
        let widening = self.split_off_last(|action| keeps_all(action) || preserves(action).is_some());
        if let Some(limit) = slice.limit.filter(|_| !widening.is_empty()) {
            self.place_slice(Slice { skip: 0, limit: Some(limit.saturating_add(slice.skip)) }, origin);
        }
        self.stages.extend(widening);
        if slice.skip > 0 || slice.limit.is_some() {
            self.stages.push(Stage::new(Action::Slice(slice), origin));
        }
        self.stages.extend(later);
    }

    fn split_off_last(&mut self, test: impl Fn(&Action) -> bool) -> Vec<Stage> {
        let kept = self.stages.iter().rposition(|stage| !test(&stage.action)).map_or(0, |last| last + 1);
        self.stages.split_off(kept)
    }
}

fn keeps_all(action: &Action) -> bool {
    matches!(action, Action::Project(_) | Action::ReplaceRoot(_)) || only_adds(action).is_some()
}

/// The facets, reordered, if the stage before them is a sort that each can do for less, as by a top-k or by counting.
fn with_sort_within(facets: &[(Name, Pipeline)], before: &Stage) -> Option<Vec<(Name, Pipeline)>> {
    let sorts = |stage: &Stage| matches!(&stage.action, Action::Sort(order) if !order.is_random());
    let sorted = |(name, facet): &(Name, Pipeline)| {
        let mut facet = facet.clone();
        facet.stages.insert(0, before.clone());
        facet.reorder();
        (!facet.stages.iter().any(|stage| sorts(stage) && stage.origin == before.origin)).then(|| (name.clone(), facet))
    };
    sorts(before).then(|| facets.iter().map(sorted).collect())?
}

/// Where a join puts its results, if it gives each document once and changes nothing else.
fn only_adds(action: &Action) -> Option<&Path> {
    match action {
        Action::Lookup(lookup) if lookup.unwind.is_none() => Some(&lookup.into),
        Action::GraphLookup(lookup) => Some(&lookup.into),
        _ => None,
    }
}

/// The stage's `$unwind`, if that gives each document at least once.
fn preserves(action: &Action) -> Option<&Unwind> {
    let unwind = match action {
        Action::Lookup(lookup) => lookup.unwind.as_ref(),
        Action::Unwind(unwind) => Some(unwind),
        _ => None,
    };
    unwind.filter(|unwind| unwind.preserves_empty)
}

/// Whether a sort before the stage puts its results in the order that one after it would.
fn keeps_order(action: &Action, order: &SortOrder) -> bool {
    let is_unread = |path: &Path| order.need().field(&path[0]).is_none();
    // A shuffle must part the results of one document.
    let widens = |unwind: &Unwind| !order.is_random() && is_unread(&unwind.path) && unwind.index.iter().all(is_unread);
    only_adds(action).is_some_and(is_unread) || preserves(action).is_some_and(widens)
}

/// The condition that picks the same documents from the stage's input, if there is one.
fn move_before(term: &Predicate, stage: &Action) -> Option<Predicate> {
    let unless = |changes: &dyn Fn(&Path) -> bool| term.rename(&|path| (!changes(path)).then(|| path.clone()));
    match stage {
        Action::Sort(_) | Action::Union(_) => Some(term.clone()),
        Action::Project(projection) => term.rename(&|path| projection.source_of(path)),
        // Setting a nested field turns whatever holds it into a document.
        _ if let Some(into) = only_adds(stage) => unless(&|path| path.overlaps(&into[..1])),
        // These drop documents, which may be the very ones that a condition would fail on.
        _ if term.can_fail() => None,
        Action::Match(_) => Some(term.clone()),
        Action::Unwind(unwind) => unless(&|path| unwind.changes(path)),
        Action::Lookup(lookup) if let Some(unwind) = &lookup.unwind => {
            unless(&|path| path.overlaps(&lookup.into[..1]) || unwind.changes(path))
        }
        _ => None,
    }
}

impl Lookup {
    /// Applies a condition on the unwound results to the foreign documents instead, if it can.
    fn absorb_term(&mut self, term: &Predicate, origin: Origin) -> bool {
        let drops_unmatched =
            self.unwind.as_ref().is_some_and(|unwind| !unwind.preserves_empty && unwind.index.is_none());
        if !drops_unmatched || self.rest.is_some() || term.reads_variables() {
            return false;
        }
        let within = |path: &Path| {
            path.strip_prefix(&self.into[..]).filter(|rest| !rest.is_empty()).map(|rest| rest.iter().cloned().collect())
        };
        let Some(term) = term.rename(&within) else { return false };
        let only_filters = self.each.stages.iter().all(|stage| matches!(stage.action, Action::Match(_)));
        if only_filters && !term.can_fail() { &mut self.foreign } else { &mut self.each }.place_term(term, origin);
        true
    }
}

impl Slice {
    fn then(self, next: Self) -> Self {
        let left = self.limit.map(|limit| limit.saturating_sub(next.skip));
        Self { skip: self.skip.saturating_add(next.skip), limit: left.into_iter().chain(next.limit).min() }
    }
}
