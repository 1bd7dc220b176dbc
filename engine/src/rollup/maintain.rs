//! Brings the states of a collection's rollups up to date with the files of a commit.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use aggrow_document::{Error, Result, code};
use aggrow_operators::group::rollup::{KeySet, Sheet, Tally};
use aggrow_operators::query::Predicate;
use aggrow_storage::Scan;
use aggrow_storage::stored::{Derived, FileEntry, Manifest, Properties, Transaction};

use super::definition::{Declaration, Definition};
use super::extents::Extents;
use super::gather::{Failure, Gatherer, read};
use super::section::{Details, Places, Section, first_ordinal};
use crate::run::{fold, lock, ready};
use crate::store::Stored;

const MORSEL_ROWS: usize = 1 << 14;

struct Upkeep<'a> {
    stored: &'a Stored,
    transaction: Mutex<&'a mut Transaction>,
    files: &'a [FileEntry],
    extents: Extents<'a>,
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

    let upkeep = Upkeep { stored, transaction: transaction.into(), files, extents: Extents::new(files, task) };
    let runs = upkeep.extents.to_build(&lacking);
    let build = |built: &mut Vec<Derived>, _, run: Range<usize>| {
        let lacking: Vec<_> = lacking[run.start].iter().map(|&number| rollups[number].clone()).collect();
        upkeep.build(&lacking, run, built)
    };
    derived.extend(fold(task, runs.into_iter().map(Ok), |_| Vec::new(), build)?.into_iter().flatten());

    for rollup in &rollups {
        while let Some(sections) = upkeep.extents.to_merge(&places.sections(derived, &rollup.owner)) {
            let parts = sections[0].parts.start..sections[sections.len() - 1].parts.end;
            let merged = upkeep.merge(rollup, &sections, parts.clone());
            derived.retain(|other| {
                other.owner != rollup.owner || places.of(other).is_none_or(|own| !parts.contains(&own.start))
            });
            match merged {
                // States can always be computed again.
                Err(error) if is_damage(&error) => upkeep.build(std::slice::from_ref(rollup), parts, derived)?,
                merged => derived.push(merged?),
            }
        }
    }
    Ok(())
}

/// Whether a file is at fault, so that trying again would not help.
fn is_damage(error: &Error) -> bool {
    matches!(error.code(), code::DATA_CORRUPTION | code::NON_EXISTENT_PATH)
}

impl Upkeep<'_> {
    /// A document that a rollup's pipeline fails on, or a damaged one, costs the states of one file and no more.
    fn build(&self, rollups: &[Arc<Definition>], run: Range<usize>, built: &mut Vec<Derived>) -> Result<()> {
        let mut rest = run;
        let Err(failure) = self.try_build(rollups, &mut rest, built) else { return Ok(()) };
        match (failure, rollups) {
            (Failure::Reading(error), _) if !is_damage(&error) => Err(error),
            (Failure::Pipeline(error) | Failure::Reading(error), [rollup]) if rest.len() == 1 => {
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
            if file + 1 == rest.end || gatherer.memory_size() > self.extents.memory_bytes {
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

    fn merge(&self, rollup: &Definition, sections: &[Section], parts: Range<usize>) -> Result<Derived> {
        let derivation = rollup.supply(rollup).expect("a rollup has its own keys and states");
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
