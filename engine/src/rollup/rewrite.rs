//! Makes a pipeline read the smallest rollup that answers it exactly.

use std::sync::Arc;

use aggrow_document::{Result, code};
use aggrow_operators::expression::Context;
use aggrow_storage::Collection;
use aggrow_storage::shred::GROUP_ROWS;
use aggrow_storage::stored::{Manifest, Version};
use aggrow_translator::{Action, Pipeline, Source, Stage};

use super::definition::Definition;
use super::outline::{Outline, streaming_len};
use super::pieces::Pieces;
use super::reader::{Reader, States};
use super::section::Details;
use crate::Query;
use crate::catalog::Catalog;
use crate::run::Task;

const SLIGHT_ROWS: u64 = 30_000;

pub struct Rewriter<'a> {
    catalog: &'a Catalog,
    task: &'a Arc<Task>,
    /// Why no rollup can answer the query, whatever its pipeline.
    obstacle: Option<&'static str>,
    source_count: usize,
    /// For `explain`: each rollup that is used, or why it is not.
    pub notes: Vec<String>,
    /// How many states and documents are read in place of the whole collection, if they are.
    rows: Option<u64>,
}

/// A `$group` that takes states, and those states.
struct Answer {
    stage: Stage,
    states: States,
    rows: u64,
}

impl<'a> Rewriter<'a> {
    pub fn new(query: &Query, context: &Context, catalog: &'a Catalog, task: &'a Arc<Task>) -> Self {
        let obstacles = [
            (!query.uses_rollups || !task.resources.settings.rewrites, "they are turned off"),
            (!context.collation().is_simple(), "the query has a collation"),
            (!query.reading.types.is_empty(), "fields are converted as they are read"),
        ];
        let obstacle = obstacles.into_iter().find_map(|(holds, obstacle)| holds.then_some(obstacle));
        Self { catalog, task, obstacle, source_count: 0, notes: Vec::new(), rows: None }
    }

    /// Whether a pipeline that it has rewritten has so little left to do that starting a thread would cost more.
    pub fn is_slight(&self, rewritten: &Pipeline) -> bool {
        use Action::{Group, Match, Project, ReplaceRoot, Slice, Sort, TopK};
        let stays_small = |stage: &Stage| {
            matches!(stage.action, Group(_) | Match(_) | Project(_) | ReplaceRoot(_) | Slice(_) | Sort(_) | TopK(..))
        };
        self.rows.is_some_and(|rows| rows <= SLIGHT_ROWS) && rewritten.stages.iter().all(stays_small)
    }

    /// `None` if it uses no rollup.
    pub fn rewritten(&mut self, pipeline: &Pipeline) -> Result<Option<Pipeline>> {
        let mut rewritten = self.with_start_answered(pipeline)?;
        let skipped = rewritten.as_ref().map_or(0, |rewritten| pipeline.stages.len() - rewritten.stages.len());
        for (position, stage) in pipeline.stages.iter().enumerate() {
            if let Action::Union(other) = &stage.action
                && let Some(other) = self.rewritten(other)?
            {
                rewritten.get_or_insert_with(|| pipeline.clone()).stages[position - skipped].action =
                    Action::Union(other);
            }
        }
        Ok(rewritten)
    }

    fn with_start_answered(&mut self, pipeline: &Pipeline) -> Result<Option<Pipeline>> {
        let collection = match &pipeline.source {
            Source::Main => self.catalog.source().clone(),
            Source::Collection(name) => self.catalog.collection(name)?,
            Source::Given | Source::Nothing => return Ok(None),
        };
        let Some(version) = collection.version() else { return Ok(None) };
        let mut rollups = Definition::all(&version.manifest().properties, &self.task.resources.cache);
        if rollups.is_empty() {
            return Ok(None);
        }
        if let Some(obstacle) = self.obstacle {
            self.notes.push(format!("none is used: {obstacle}"));
            return Ok(None);
        }
        rollups.sort_by_cached_key(|(_, rollup)| (size(version.manifest(), rollup), rollup.rolled.key_count()));
        let (steps, rest) = pipeline.stages.split_at(streaming_len(&pipeline.stages));
        let Some(Stage { action: Action::Facet(facets), origin, output }) = rest.first() else {
            let Some(answer) = self.answer(&pipeline.stages, version, &rollups)? else { return Ok(None) };
            self.rows = Some(self.rows.unwrap_or_default() + answer.rows);
            return Ok(Some(self.starting_with(answer, pipeline)));
        };
        // One facet that needs the documents would have them all read anyway.
        let (mut answered, noted) = (Vec::new(), self.notes.len());
        for (name, facet) in facets {
            let before = self.notes.len();
            let Some(answer) = self.answer(&[steps, &facet.stages].concat(), version, &rollups)? else {
                self.notes.drain(noted..before);
                return Ok(None);
            };
            answered.push((name.clone(), self.starting_with(answer, facet)));
        }
        let facets = Stage { action: Action::Facet(answered), origin: *origin, output: output.clone() };
        let source = self.register(Collection::default());
        Ok(Some(Pipeline {
            source,
            stages: [&[facets], &rest[1..]].concat(),
            output: pipeline.output.clone(),
            ..*pipeline
        }))
    }

    fn answer(
        &mut self,
        stages: &[Stage],
        version: &Arc<Version>,
        rollups: &[(&str, Arc<Definition>)],
    ) -> Result<Option<Answer>> {
        let Some(query) = Outline::of(stages) else {
            self.notes.push("none is used: the pipeline does not start by grouping".into());
            return Ok(None);
        };
        let (need, mut misfits) = (query.need(), Vec::new());
        for (name, rollup) in rollups {
            let fit = rollup.answer(&query, &need);
            let derivation = match fit.and_then(|fit| check_bounded(version.manifest(), rollup).map(|()| fit)) {
                Ok(derivation) => derivation,
                Err(reason) => {
                    misfits.push((name, reason));
                    continue;
                }
            };
            let action = Action::Group(query.grouping.clone().resumed());
            let stage = Stage { action, origin: query.origin, output: stages[streaming_len(stages)].output.clone() };
            let reader = Reader::new(
                version.clone(),
                rollup.clone(),
                derivation,
                query,
                self.catalog.reading().clone(),
                self.task.clone(),
            );
            let Pieces { all, states, documents, .. } = Pieces::choose(&reader)?;
            self.notes
                .push(format!("{name}: used, with at most {states} states and {documents} other documents to read"));
            return Ok(Some(Answer { stage, states: States(reader, all), rows: states + documents }));
        }
        self.notes.extend(misfits.into_iter().map(|(name, reason)| format!("{name}: not used, as {reason}")));
        Ok(None)
    }

    fn starting_with(&mut self, Answer { stage, states, .. }: Answer, pipeline: &Pipeline) -> Pipeline {
        let stages = [&[stage], &pipeline.stages[streaming_len(&pipeline.stages) + 1..]].concat();
        let source = self.register(Collection::supplied("the rollup", Arc::new(states)));
        Pipeline { source, stages, output: pipeline.output.clone(), ..*pipeline }
    }

    /// No pipeline can name it, as it starts with a dot.
    fn register(&mut self, collection: Collection) -> Source {
        self.source_count += 1;
        let name = format!(".rollup{}", self.source_count);
        drop(self.catalog.clone().with(&name, collection));
        Source::Collection(name)
    }
}

/// The documents of a file that has no states are grouped in memory, where a plain `$group` would spill.
fn check_bounded(manifest: &Manifest, rollup: &Definition) -> Result<(), String> {
    let sections = manifest.derived.iter().filter(|derived| derived.owner == rollup.owner);
    let mut failures = sections.filter_map(|derived| Details::of(derived).failure());
    failures.find(|error| error.code() == code::EXCEEDED_MEMORY_LIMIT).map_or(Ok(()), |error| Err(error.to_string()))
}

/// Its stored states, and about as many documents as it has none for.
fn size(manifest: &Manifest, rollup: &Definition) -> u64 {
    let sections = manifest.derived.iter().filter(|derived| derived.owner == rollup.owner);
    let states = sections.map(|derived| match Details::of(derived).irregular() {
        Some(_) => derived.files.iter().map(|file| file.rows).sum(),
        None => (derived.covers.len() * GROUP_ROWS) as u64,
    });
    states.sum()
}
