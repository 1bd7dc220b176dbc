//! Brings the states of a collection's rollups up to date with the files of a commit.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use aggrow_document::{Result, code};
use aggrow_operators::group::rollup::{KeySet, Sheet, Tally};
use aggrow_operators::query::Predicate;
use aggrow_storage::Scan;
use aggrow_storage::shred::GROUP_ROWS;

use aggrow_storage::stored::{Derived, FileEntry, Manifest, Properties, Transaction};

use super::definition::{Declaration, Definition};
use super::gather::{Failure, Gatherer, read};
use super::section::{Details, Places, Section, first_ordinal};
use crate::run::{fold, lock, ready};
use crate::store::{Stored, file_bytes};

/// A section is built again when one of its documents changes, so it covers no more than this many.
const SECTION_ROWS: u64 = 16 << 20;
/// It is also built again when one of its partitions is dropped. Fewer than this are not worth a second thread, either.
const FEW_ROWS: u64 = 1 << 20;
/// Sections are merged so many at a time, which bounds how often a state is written.
const FEWEST_MERGED: usize = 4;
const MORSEL_ROWS: usize = 1 << 14;

struct Upkeep<'a> {
    stored: &'a Stored,
    transaction: Mutex<&'a mut Transaction>,
    files: &'a [FileEntry],
    /// The small files from here on are soon compacted, so each has sections of its own.
    tail: usize,
    /// What one thread's states may take.
    memory_bytes: usize,
}

/// Drops the states that no longer hold, builds those that are lacking, and merges small ones.
pub fn maintain(stored: &Stored, manifest: &mut Manifest, transaction: &mut Transaction) -> Result<()> {
    let task = &stored.task;
    let Manifest { files, derived, properties, .. } = manifest;
    let owners: Vec<String> = Declaration::all(properties).iter().map(Declaration::owner).collect();
    if owners.is_empty() {
        derived.clear();
        return Ok(());
    }
    let places = Places::new(files);
    derived.retain(|derived| owners.contains(&derived.owner) && places.of(derived).is_some());
    let rollups: Vec<_> =
        Definition::all(properties, &task.resources.cache).into_iter().map(|(_, rollup)| rollup).collect();
    let mut lacking = vec![Vec::from_iter(0..rollups.len()); files.len()];
    for (number, rollup) in rollups.iter().enumerate() {
        let covered = places.sections(derived, &rollup.owner).into_iter().flat_map(|section| section.parts);
        covered.for_each(|file| lacking[file].retain(|&other| other != number));
    }

    let upkeep = Upkeep::new(stored, transaction, files);
    let runs = upkeep.runs(&lacking);
    let build = |built: &mut Vec<Derived>, _, run: Range<usize>| {
        let lacking: Vec<_> = lacking[run.start].iter().map(|&number| rollups[number].clone()).collect();
        upkeep.build(&lacking, run, built)
    };
    derived.extend(fold(task, runs.into_iter().map(Ok), |_| Vec::new(), build)?.into_iter().flatten());

    for rollup in &rollups {
        while let Some(sections) = upkeep.worth_merging(&places.sections(derived, &rollup.owner)) {
            let merged = upkeep.merge(rollup, &sections)?;
            derived.retain(|other| other.owner != merged.owner || !merged.covers.contains(&other.covers[0]));
            derived.push(merged);
        }
    }
    Ok(())
}

impl<'a> Upkeep<'a> {
    fn new(stored: &'a Stored, transaction: &'a mut Transaction, files: &'a [FileEntry]) -> Self {
        let task = &stored.task;
        let is_tail = |file: &&FileEntry| {
            2 * file.rows < GROUP_ROWS as u64
                && 2 * file.bson_bytes < file_bytes(task) as u64
                && file.partition == files[files.len() - 1].partition
        };
        Self {
            stored,
            transaction: transaction.into(),
            files,
            tail: files.len() - files.iter().rev().take_while(is_tail).count(),
            memory_bytes: (task.resources.memory_limit / 8 / task.threads).min(512 << 20),
        }
    }

    fn rows(&self, parts: Range<usize>) -> u64 {
        self.files[parts].iter().map(|file| file.rows).sum()
    }

    /// Whether one section may cover these files.
    fn may_join(&self, parts: Range<usize>) -> bool {
        let is_one_partition =
            self.files[parts.clone()].iter().all(|file| file.partition == self.files[parts.start].partition);
        parts.end <= self.tail && self.rows(parts) <= if is_one_partition { SECTION_ROWS } else { FEW_ROWS }
    }

    /// Consecutive files that lack the same rollups, in shares that keep all the threads busy.
    fn runs(&self, lacking: &[Vec<usize>]) -> Vec<Range<usize>> {
        let wanted = || (0..self.files.len()).filter(|&file| !lacking[file].is_empty());
        let (rows, threads) =
            (wanted().map(|file| self.files[file].rows).sum::<u64>(), self.stored.task.threads as u64);
        let share = FEW_ROWS.max(rows / (rows.div_ceil(SECTION_ROWS * threads) * threads).max(1));
        let mut runs: Vec<Range<usize>> = Vec::new();
        for file in wanted() {
            match runs.last_mut().filter(|run| run.end == file && lacking[run.start] == lacking[file]) {
                Some(run) if self.rows(run.clone()) < share && self.may_join(run.start..file + 1) => run.end += 1,
                _ => runs.push(file..file + 1),
            }
        }
        runs
    }

    /// A document that a rollup's pipeline fails on costs that rollup the states of one file, and no more.
    fn build(&self, rollups: &[Arc<Definition>], run: Range<usize>, built: &mut Vec<Derived>) -> Result<()> {
        let mut rest = run;
        let Err(failure) = self.try_build(rollups, &mut rest, built) else { return Ok(()) };
        match (failure, rollups) {
            (Failure::Reading(error), _) => Err(error),
            (Failure::Pipeline(error), [rollup]) if rest.len() == 1 => {
                built.push(self.derived(rollup, rest, Vec::new(), Err(error)));
                Ok(())
            }
            (_, [_]) => {
                let middle = rest.start + rest.len() / 2;
                self.build(rollups, rest.start..middle, built)
                    .and_then(|()| self.build(rollups, middle..rest.end, built))
            }
            _ => rollups.chunks(1).try_for_each(|rollup| self.build(rollup, rest.clone(), built)),
        }
    }

    /// Takes from `rest` the files that it has covered.
    fn try_build(
        &self,
        rollups: &[Arc<Definition>],
        rest: &mut Range<usize>,
        built: &mut Vec<Derived>,
    ) -> Result<(), Failure> {
        let (mut gatherer, reservation) =
            (Gatherer::new(rollups, &self.stored.task), self.stored.task.reserve("Rollup", false));
        for file in rest.clone() {
            gatherer.add(&self.stored.task, &self.stored.files(&self.files[file..=file]))?;
            // Sorting the states takes as much again.
            reservation.resize(2 * gatherer.memory_size());
            if file + 1 == rest.end || gatherer.memory_size() > self.memory_bytes {
                let write =
                    |(rollup, sheet): (&Arc<Definition>, Sheet)| self.write(rollup, rest.start..file + 1, sheet);
                built.extend(rollups.iter().zip(gatherer.finish()?).map(write).collect::<Result<Vec<_>>>()?);
                rest.start = file + 1;
            }
        }
        Ok(())
    }

    fn write(
        &self,
        rollup: &Definition,
        parts: Range<usize>,
        Sheet { documents, irregular }: Sheet,
    ) -> Result<Derived> {
        let starts = (0..documents.len()).step_by(MORSEL_ROWS);
        let flow = starts.map(move |start| Ok(ready(documents.slice(start, MORSEL_ROWS.min(documents.len() - start)))));
        match self.stored.write(Box::new(flow), &Properties::default(), &mut lock(&self.transaction)) {
            Ok(files) => Ok(self.derived(rollup, parts, files, Ok(irregular))),
            // A state holds its values a little deeper than their document did, and several of them.
            Err(error) if matches!(error.code(), code::DOCUMENT_TOO_LARGE | code::OVERFLOW) => {
                Ok(self.derived(rollup, parts, Vec::new(), Err(error)))
            }
            Err(error) => Err(error),
        }
    }

    fn derived(
        &self,
        rollup: &Definition,
        parts: Range<usize>,
        files: Vec<FileEntry>,
        outcome: Result<KeySet>,
    ) -> Derived {
        let covers = self.files[parts].iter().map(|file| file.identity().into()).collect();
        Derived { owner: rollup.owner.clone(), covers, files, details: Details::encode(outcome) }
    }

    /// Neighbours that fit in memory. None covers more than half of the whole, so each merge at least doubles a section.
    fn worth_merging<'b>(&self, sections: &[Section<'b>]) -> Option<Vec<Section<'b>>> {
        let fits = |run: &&[Section]| {
            let bytes: u64 = run.iter().flat_map(|section| &section.derived.files).map(|file| file.bson_bytes).sum();
            run.iter().all(|section| section.irregular.is_some())
                && bytes <= self.memory_bytes as u64
                && self.may_join(run[0].parts.start..run[run.len() - 1].parts.end)
        };
        let is_even = |run: &&[Section]| {
            let rows = run.iter().map(|section| self.rows(section.parts.clone()));
            2 * rows.clone().max().unwrap_or_default() <= rows.sum()
        };
        (0..sections.len()).find_map(|start| {
            let runs = (start + FEWEST_MERGED..=sections.len()).map(|end| &sections[start..end]);
            runs.take_while(fits).filter(is_even).last().map(<[_]>::to_vec)
        })
    }

    fn merge(&self, rollup: &Definition, sections: &[Section]) -> Result<Derived> {
        let derivation = rollup.supply(rollup).expect("a rollup has its own keys and states");
        let parts = sections[0].parts.start..sections[sections.len() - 1].parts.end;
        let (mut tally, scan) =
            (Tally::new(&rollup.rolled), Scan::new(Predicate::ALWAYS, derivation.need(), self.stored.task.batch_rows));
        for section in sections {
            let (irregular, base) =
                (section.irregular.unwrap_or_default(), first_ordinal(section.parts.start - parts.start));
            let states = self.stored.files(&section.derived.files);
            read(&self.stored.task, &states, &scan, &Predicate::ALWAYS, &mut |documents| {
                tally.merge(&derivation, &Sheet { documents, irregular }, base)
            })?;
        }
        self.write(rollup, parts, tally.finish())
    }
}
