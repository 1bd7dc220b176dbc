//! Runs the stages that follow a join on the matches of many local documents at once.

use aggrow_document::column::{Lists, rows_of};
use aggrow_document::{Column, Name, Need, Result};
use aggrow_operators::join::{Segments, attach};
use aggrow_translator::{Action, Slice, Stage};

use super::joiner::Joiner;
use super::table::Table;
use crate::run::{Task, from_datafusion};

pub struct Steps<'a> {
    pub stages: &'a [Stage],
    /// A value for each local document.
    pub variables: &'a [(Name, Column)],
    /// One for each `$lookup` among the stages.
    pub joiners: &'a [Joiner],
    pub task: &'a Task,
}

impl Steps<'_> {
    /// The results for each local document, whose matches are the table's rows between two of the offsets.
    pub fn run(&self, table: &Table, need: &Need, mut rows: Vec<u32>, offsets: Vec<u32>) -> Result<Lists> {
        let count = offsets.len() - 1;
        let mut owners = Lists::new(offsets, Column::missing(rows.len())).parents();
        let (mut stages, mut need) = (self.stages, need);
        // Most candidates fail the first filters, so only what those read is fetched for all of them.
        while let [Stage { action: Action::Match(predicate), origin, output }, rest @ ..] = stages
            && !rows.is_empty()
        {
            let candidates = Segments { owners, documents: table.take(&rows, &predicate.need())? };
            let passed =
                predicate.evaluate_in(&candidates.scope(self.variables)).map_err(|error| origin.blame(error))?;
            let survivor = |at: u32| (rows[at as usize], candidates.owners[at as usize]);
            (rows, owners) = rows_of(&passed).into_iter().map(survivor).unzip();
            (stages, need) = (rest, output);
        }
        let mut segments = Segments { owners, documents: table.take(&rows, need)? };
        let mut joiners = self.joiners.iter();
        for stage in stages {
            if !segments.owners.is_empty() {
                segments = self.step(stage, segments, &mut joiners)?;
            }
        }
        Ok(segments.into_lists(count))
    }

    fn step(&self, stage: &Stage, segments: Segments, joiners: &mut std::slice::Iter<Joiner>) -> Result<Segments> {
        let Stage { action, origin, output } = stage;
        let scope = || segments.scope(self.variables);
        let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        let results = match action {
            Action::Match(predicate) => predicate.evaluate_in(&scope()).map(|passed| segments.filter(&passed, output)),
            Action::Project(projection) => {
                projection.apply_in(&scope()).map(|documents| Segments { documents, ..segments })
            }
            Action::ReplaceRoot(root) => root.apply_in(&scope()).map(|documents| Segments { documents, ..segments }),
            Action::Unwind(unwind) => Ok(segments.unwind(unwind, output)),

            Action::Group(grouping) => segments.group(grouping, self.variables),
            Action::Sort(order) => segments.sort(order, usize::MAX, output),
            Action::TopK(order, limit) => segments.sort(order, *limit, output),
            Action::Slice(Slice { skip, limit }) => {
                Ok(segments.slice(size(*skip), limit.map_or(usize::MAX, size), output))
            }
            Action::Lookup(lookup) => {
                let (joiner, mut arrays) = (joiners.next().expect("each lookup has a joiner"), Vec::new());
                let reservation = self.task.reserve("a nested lookup", false);
                joiner.results(&joiner.probe(&segments.documents, &scope())?, &mut |_, part| {
                    // Each level of lookups may multiply the matches, so what exceeds one batch is accounted for.
                    let part = if arrays.is_empty() { part } else { part.flatten().compacted() };
                    let bytes = if arrays.is_empty() { 0 } else { part.memory_size() };
                    arrays.push(part);
                    reservation.try_grow(2 * bytes).map_err(from_datafusion)
                })?;
                let arrays = if arrays.len() == 1 { arrays.remove(0) } else { Column::concat(&arrays) };
                let joined = Segments { documents: attach(segments.documents, &lookup.into, arrays), ..segments };
                Ok(match &lookup.unwind {
                    Some(unwind) => joined.unwind(unwind, output),
                    None => joined,
                })
            }
            _ => unreachable!("other stages run for one binding at a time"),
        };
        results.map_err(|error| origin.blame(error))
    }
}
