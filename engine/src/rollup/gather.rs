//! Computes the states of several rollups from one reading of the documents.

use std::sync::Arc;

use aggrow_document::{Column, Error, Need, Result, code, ensure};
use aggrow_operators::group::rollup::{Derivation, Sheet, Tally};
use aggrow_operators::query::Predicate;
use aggrow_storage::{Collection, Scan};

use super::definition::Definition;
use super::section::first_ordinal;
use crate::run::Task;

/// The coarsest few that can supply a rollup are likely to have the smallest among them.
const MAX_SOURCES: usize = 8;

/// Why states could not be computed.
pub enum Failure {
    /// The pipeline fails on a document, as it would every time.
    Pipeline(Error),
    Reading(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Reading(error)
    }
}

/// Gives the documents of a collection that pass a scan, batch by batch.
pub fn read(
    task: &Task,
    collection: &Collection,
    scan: &Scan,
    filter: &Predicate,
    sink: &mut dyn FnMut(Column) -> Result<()>,
) -> Result<()> {
    for file in collection.files() {
        if file.prepare(filter)? {
            for part in collection.parts(vec![file.clone()], 1) {
                scan.run(part?, &mut |batch| task.check().and_then(|()| sink(batch.documents)))?;
            }
        }
    }
    Ok(())
}

/// The rollups that need the documents, which are those that no other one among them can supply.
pub struct Gatherer<'a> {
    rollups: &'a [Arc<Definition>],
    /// Each rollup, with the earlier ones in this list that can supply it.
    order: Vec<(usize, Vec<(usize, Derivation)>)>,
    tallies: Vec<(usize, Tally<'a>)>,
    scan: Scan,
    part_count: usize,
}

impl<'a> Gatherer<'a> {
    pub fn new(rollups: &'a [Arc<Definition>], task: &Task) -> Self {
        let mut finest_first: Vec<usize> = (0..rollups.len()).collect();
        finest_first.sort_by_key(|&rollup| std::cmp::Reverse(rollups[rollup].rolled.key_count()));
        let sources = |place: usize| {
            let supply = |&source: &usize| Some((source, rollups[source].supply(&rollups[finest_first[place]])?));
            finest_first[..place].iter().rev().filter_map(supply).take(MAX_SOURCES).collect::<Vec<_>>()
        };
        let order: Vec<_> = (0..rollups.len()).map(|place| (finest_first[place], sources(place))).collect();
        let mut need = Need::OUTLINE;
        let roots = order.iter().filter(|(_, sources)| sources.is_empty());
        roots.for_each(|&(rollup, _)| need.add(&[], &rollups[rollup].need));
        let scan = Scan::new(Predicate::ALWAYS, need, task.batch_rows);
        Self { rollups, order, tallies: Vec::new(), scan, part_count: 0 }
    }

    /// Adds the documents of the next part.
    pub fn add(&mut self, task: &Task, part: &Collection) -> Result<(), Failure> {
        if self.part_count == 0 {
            let roots = self.order.iter().filter(|(_, sources)| sources.is_empty());
            self.tallies = roots.map(|&(rollup, _)| (rollup, Tally::new(&self.rollups[rollup].rolled))).collect();
        }
        let (mut ordinals, mut has_failed) = (vec![first_ordinal(self.part_count); self.tallies.len()], false);
        self.part_count += 1;
        let outcome = read(task, part, &self.scan, &Predicate::ALWAYS, &mut |documents| {
            let mut each = self.tallies.iter_mut().zip(&mut ordinals);
            let added = each.try_for_each(|((rollup, tally), ordinal)| {
                let outline = &self.rollups[*rollup].outline;
                outline.pour(documents.clone(), &mut |documents| {
                    let first = std::mem::replace(ordinal, *ordinal + documents.len() as u64);
                    tally.add(&documents, first).map_err(|error| outline.origin.blame(error))?;
                    ensure!(
                        tally.memory_size() <= task.resources.memory_limit,
                        code::EXCEEDED_MEMORY_LIMIT,
                        "the states of one data file outgrow the memory limit"
                    );
                    Ok(())
                })
            });
            added.inspect_err(|_| has_failed = true)
        });
        outcome.map_err(if has_failed { Failure::Pipeline } else { Failure::Reading })
    }

    pub fn memory_size(&self) -> usize {
        self.tallies.iter().map(|(_, tally)| tally.memory_size()).sum()
    }

    /// A sheet for each rollup, of the parts since the last call. A coarser one comes from the smallest that gives it.
    pub fn finish(&mut self) -> Result<Vec<Sheet>, Failure> {
        self.part_count = 0;
        let mut sheets: Vec<Option<Sheet>> = vec![None; self.rollups.len()];
        self.tallies.drain(..).for_each(|(rollup, tally)| sheets[rollup] = Some(tally.finish()));
        for (rollup, sources) in &self.order {
            let sources =
                sources.iter().filter_map(|(source, derivation)| Some((sheets[*source].as_ref()?, derivation)));
            if let Some((source, derivation)) = sources.min_by_key(|(source, _)| source.documents.len()) {
                let Definition { rolled, outline, .. } = &*self.rollups[*rollup];
                let mut tally = Tally::new(rolled);
                tally.merge(derivation, source, 0).map_err(|error| Failure::Pipeline(outline.origin.blame(error)))?;
                sheets[*rollup] = Some(tally.finish());
            }
        }
        Ok(sheets.into_iter().flatten().collect())
    }
}
