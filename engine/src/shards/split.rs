//! Cuts a pipeline into the fragments that workers run, and the rest.

use aggrow_document::text::join;
use aggrow_document::{Need, Result, error};
use aggrow_operators::query::Predicate;
use aggrow_translator::{Action, Lookup, Pipeline, Slice, Source, Stage};

use super::HOST_UNREACHABLE;
use super::job::{Branch, Fragment, Intake, Outlet, Portion};
use super::survey::{Spread, Survey};

/// Every worker indexes a smaller collection whole, in less time than a shuffle takes.
const SHUFFLED_BYTES: u64 = 64 << 20;

/// A step, before it is encoded.
pub struct Piece {
    pub fragment: Fragment,
    pub workers: Vec<usize>,
    pub inputs: Vec<Piece>,
}

pub struct Splitter<'a> {
    pub survey: &'a Survey,
    pub has_source: bool,
    /// Workers only scan and filter, which leaves nothing that could come out otherwise than on one machine.
    pub is_cautious: bool,
    /// Whether the coordinator has collections of its own that a worker might take for others of the same name.
    pub has_own: bool,
}

fn cannot_fail(stage: &Stage) -> bool {
    match &stage.action {
        Action::Match(predicate) => !predicate.can_fail(),
        Action::Project(projection) => !projection.computes(),
        action => matches!(action, Action::Unwind(_)),
    }
}

fn multiplies(stage: &Stage) -> bool {
    matches!(&stage.action, Action::Unwind(_))
        || matches!(&stage.action, Action::Lookup(lookup) if lookup.unwind.is_some())
}

/// Whether the stage would notice the field in which a document carries its place.
fn sees_everything(stage: &Stage) -> bool {
    Stage { output: Need::OUTLINE, ..stage.clone() }.need() == Need::Whole
}

/// The filter that the scan applies.
fn leading_filter(pipeline: &Pipeline) -> Option<&Predicate> {
    match &pipeline.stages.first()?.action {
        Action::Match(filter) if !filter.can_fail() => Some(filter),
        _ => None,
    }
}

impl Piece {
    fn is_numbered(&self) -> bool {
        match &self.fragment.intake {
            Intake::Scan(_, portions) => matches!(portions[..], [Portion::Shard(_), ..]),
            intake => matches!(intake, Intake::Join),
        }
    }

    /// The step that takes this one's rows, and those of `other`, on the same workers.
    fn shuffled(mut self, outlet: Outlet, intake: Intake, other: Option<Self>) -> Self {
        let (start, mut workers) = (self.fragment.stages.end, self.workers.clone());
        workers.sort_unstable();
        workers.dedup();
        self.fragment.outlet = outlet;
        let fragment = Fragment { stages: start..start + 1, intake, outlet: Outlet::Results, ..self.fragment.clone() };
        Self { fragment, workers, inputs: [self].into_iter().chain(other).collect() }
    }
}

impl Splitter<'_> {
    pub fn collection<'a>(&'a self, source: &'a Source) -> Option<(&'a str, &'a Spread)> {
        let name = match source {
            Source::Main => self.survey.job.source.as_deref()?,
            Source::Collection(name) => name,
            Source::Given | Source::Nothing => return None,
        };
        Some((name, self.survey.spreads.get(name)?))
    }

    /// What the workers run, and the stages that the coordinator then runs on their results.
    ///
    /// `None` if no worker has the pipeline's collection.
    pub fn split(&self, pipeline: &Pipeline, branch: Branch) -> Result<Option<(Piece, Vec<Stage>)>> {
        let Some(mut piece) = self.scan(pipeline, branch)? else { return Ok(None) };
        let stages = &pipeline.stages;
        if self.is_cautious {
            piece.fragment.stages.end = usize::from(leading_filter(pipeline).is_some());
        } else if matches!(&piece.fragment.intake, Intake::Scan(_, portions) if portions[..] == [Portion::Everything])
            && self.is_self_sufficient(&piece)
        {
            let is_for_here =
                |stage: &Stage| matches!(stage.action, Action::Out(_) | Action::Merge(_) | Action::CollectionStats(_));
            piece.fragment.stages.end = stages.iter().position(is_for_here).unwrap_or(stages.len());
        } else {
            self.stream(&mut piece, stages);
            if let Some(foreigns) = self.foreigns(&piece, stages)? {
                piece = piece.shuffled(Outlet::Locals, Intake::Join, Some(foreigns));
                self.stream(&mut piece, stages);
            }
            if let Some(Action::Group(_)) = stages.get(piece.fragment.stages.end).map(|stage| &stage.action) {
                piece = piece.shuffled(Outlet::States, Intake::States, None);
                self.stream(&mut piece, stages);
            }
            return Ok(Some(Self::with_tail(piece, stages)));
        }
        let rest = stages[piece.fragment.stages.end..].to_vec();
        Ok(Some((piece, rest)))
    }

    /// Each worker sorts or limits its own rows, and the coordinator merges them and limits again.
    fn with_tail(mut piece: Piece, stages: &[Stage]) -> (Piece, Vec<Stage>) {
        let mut rest = stages[piece.fragment.stages.end..].to_vec();
        match rest.first_mut().map(|stage| &mut stage.action) {
            Some(Action::Sort(order) | Action::TopK(order, _)) if order.is_random() => return (piece, rest),
            Some(Action::Sort(_)) => drop(rest.remove(0)),
            Some(action @ &mut Action::TopK(_, limit)) => {
                *action = Action::Slice(Slice { skip: 0, limit: Some(limit as u64) })
            }
            Some(Action::Slice(Slice { limit: Some(_), .. })) => {}
            _ => return (piece, rest),
        }
        piece.fragment.stages.end += 1;
        (piece, rest)
    }

    /// A step that reads the pipeline's collection, and so far does nothing else.
    fn scan(&self, pipeline: &Pipeline, branch: Branch) -> Result<Option<Piece>> {
        let Some((name, spread)) = self.collection(&pipeline.source) else { return Ok(None) };
        let mut holders = spread.holders.iter().map(|(worker, _)| *worker);
        let (workers, portions) = match spread.version.sharding() {
            None if matches!(branch, Branch::Main)
                && let Some(worker) = holders.clone().find(|worker| self.survey.with_rollup.contains(worker)) =>
            {
                (vec![worker], vec![Portion::Everything])
            }
            None if holders.len() == 1 => (Vec::from_iter(holders.next()), vec![Portion::Everything]),
            None => {
                let count = holders.len() as u32;
                (holders.collect(), (0..count).map(|index| Portion::Slice(index, count)).collect())
            }
            Some(sharding) => {
                let filter =
                    leading_filter(pipeline).filter(|_| self.survey.job.reading().is_ok_and(|it| it.types.is_empty()));
                let shards = sharding.shards_for(filter.unwrap_or(&Predicate::ALWAYS));
                (self.assign(name, spread, &shards)?, shards.into_iter().map(Portion::Shard).collect())
            }
        };
        let (job, intake) = (self.survey.job.name.clone(), Intake::Scan(name.into(), portions));
        let fragment =
            Fragment { job, has_source: self.has_source, branch, stages: 0..0, intake, outlet: Outlet::Results };
        Ok(Some(Piece { fragment, workers, inputs: Vec::new() }))
    }

    /// For each shard, the least busy of the workers that have it. If none is wanted, any worker gives nothing.
    fn assign(&self, name: &str, spread: &Spread, shards: &[u32]) -> Result<Vec<usize>> {
        let (mut workers, mut absent) = (Vec::new(), Vec::new());
        for shard in shards {
            let able = spread.holders.iter().filter(|(_, holding)| holding.shards.contains(shard));
            match able.map(|(worker, _)| *worker).min_by_key(|worker| workers.iter().filter(|&at| at == worker).count())
            {
                Some(worker) => workers.push(worker),
                None => absent.push(format!("shard {shard}")),
            }
        }
        if !absent.is_empty() {
            let (absent, losses) = (join(absent), self.survey.losses());
            return Err(error!(HOST_UNREACHABLE, "no worker has {absent} of the latest version of '{name}'{losses}"));
        }
        Ok(if workers.is_empty() { vec![spread.holders[0].0] } else { workers })
    }

    fn is_self_sufficient(&self, piece: &Piece) -> bool {
        !self.has_own && piece.workers.iter().all(|&worker| self.survey.has_everything(worker))
    }

    /// Adds to the step the stages that take one document at a time.
    fn stream(&self, piece: &mut Piece, stages: &[Stage]) {
        let start = piece.fragment.stages.end;
        let (may_join, is_numbered) = (self.is_self_sufficient(piece), piece.is_numbered());
        let streams = |(index, stage): &(usize, &Stage)| match &stage.action {
            Action::Project(_) | Action::ReplaceRoot(_) => true,
            _ if is_numbered && sees_everything(stage) => false,
            Action::Match(_) | Action::Unwind(_) => true,
            Action::Redact(_) => !is_numbered,
            Action::Lookup(lookup) => may_join && !self.is_large_join(piece, lookup, &stages[..*index]),
            action => may_join && matches!(action, Action::GraphLookup(_)),
        };
        let mut count = stages.iter().enumerate().skip(start).take_while(streams).count();
        // One machine would stop at the limit, before it meets a fault that a later worker meets at once.
        if let Some(Action::Slice(_)) = stages.get(start + count).map(|stage| &stage.action) {
            count = stages[start..start + count].iter().take_while(|stage| cannot_fail(stage)).count();
        }
        piece.fragment.stages.end += count;
    }

    /// Whether both sides can be dealt out by the key of a `$lookup` that follows the step's stages.
    fn can_shuffle(&self, piece: &Piece, lookup: &Lookup, earlier: &[Stage]) -> bool {
        let is_simple = |stage: &Stage| cannot_fail(stage) && !multiplies(stage) && !sees_everything(stage);
        matches!((&piece.fragment.branch, &piece.fragment.intake), (Branch::Main, Intake::Scan(..)))
            && !(piece.is_numbered() && earlier.iter().any(multiplies))
            && lookup.conditions.first().is_some_and(|condition| condition.is_of_fields())
            && lookup.rest.is_none()
            && lookup.nested().next().is_none()
            && lookup.need(&Need::OUTLINE) != Need::Whole
            && lookup.foreign.stages.iter().all(is_simple)
    }

    /// After a filter, few documents may be left, and each worker then reads only their matches.
    fn is_large_join(&self, piece: &Piece, lookup: &Lookup, earlier: &[Stage]) -> bool {
        self.collection(&lookup.foreign.source).is_some_and(|(_, spread)| spread.version.bytes >= SHUFFLED_BYTES)
            && !earlier.iter().any(|stage| matches!(stage.action, Action::Match(_)))
            && self.can_shuffle(piece, lookup, earlier)
    }

    /// The foreign side of the `$lookup` at which the step has stopped, if that can be shuffled.
    fn foreigns(&self, piece: &Piece, stages: &[Stage]) -> Result<Option<Piece>> {
        let (earlier, later) = stages.split_at(piece.fragment.stages.end);
        let [Stage { action: Action::Lookup(lookup), .. }, later @ ..] = later else { return Ok(None) };
        // A shuffle reads everything, where a limit would soon have stopped.
        let is_limited = later.iter().map(|stage| &stage.action).find_map(|action| match action {
            Action::Slice(_) => Some(true),
            Action::Group(_) | Action::Sort(_) | Action::TopK(..) => Some(false),
            _ => None,
        });
        if is_limited == Some(true) || !self.can_shuffle(piece, lookup, earlier) {
            return Ok(None);
        }
        let mut foreigns = self.scan(&lookup.foreign, Branch::Within(earlier.len()))?;
        if let Some(Piece { fragment, .. }) = &mut foreigns {
            (fragment.stages, fragment.outlet) = (0..lookup.foreign.stages.len(), Outlet::Foreigns);
        }
        Ok(foreigns)
    }
}
