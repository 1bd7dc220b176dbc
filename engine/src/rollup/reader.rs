//! Gives a query's `$group` its states: from a rollup where that has them, and from the documents elsewhere.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::group::Table;
use aggrow_operators::group::rollup::{Derivation, KeySet, Sheet, pack};
use aggrow_operators::query::Predicate;
use aggrow_storage::stored::{self, FileEntry, Version};
use aggrow_storage::{Cache, Collection, ReadOptions, Scan, Supply};

use super::definition::Definition;
use super::gather::{Failure, Gatherer, read};
use super::outline::Outline;
use super::pieces::Piece;
use super::resident::{Resident, is_leading};
use super::section::first_ordinal;
use crate::run::Task;

pub struct Reader {
    pub version: Arc<Version>,
    pub rollup: Arc<Definition>,
    pub derivation: Derivation,
    /// The terms of the derivation's filter that cannot fail.
    pub filter: Predicate,
    /// The same filter in two steps: the terms on the first key, and all the others.
    leading: Predicate,
    others: Predicate,
    /// What the other terms and the derivation read.
    need: Need,
    query: Outline,
    options: Arc<ReadOptions>,
    task: Arc<Task>,
}

/// A block for each piece, of documents that hold the columns of the query's states.
pub struct States(pub Reader, pub Vec<Piece>);

impl Reader {
    pub fn new(
        version: Arc<Version>,
        rollup: Arc<Definition>,
        derivation: Derivation,
        query: Outline,
        options: Arc<ReadOptions>,
        task: Arc<Task>,
    ) -> Self {
        let terms = derivation.filter.clone().into_terms();
        let filter = Predicate::all(terms.iter().filter(|term| !term.can_fail()).cloned());
        let (leading, others): (Vec<_>, Vec<_>) = terms.into_iter().partition(is_leading);
        let (leading, others, mut need) = (Predicate::all(leading), Predicate::all(others), derivation.need());
        need.add(&[], &others.need());
        Self { version, rollup, derivation, filter, leading, others, need, query, options, task }
    }

    pub fn cache(&self) -> &Cache {
        &self.task.resources.cache
    }

    pub fn select(&self, resident: &Resident) -> Result<Vec<Column>> {
        resident.select(&self.leading, &self.need)
    }

    /// Turns the rollup's states that have passed the leading terms into the query's.
    fn derive(&self, states: &Column, first_part: usize, out: &mut Vec<Column>) -> Result<()> {
        let derive = || {
            let passed =
                if self.others.is_always() { states.clone() } else { states.filter(&self.others.evaluate(states)?) };
            (!passed.is_empty()).then(|| self.derivation.apply(&passed, first_ordinal(first_part))).transpose()
        };
        out.extend(derive().map_err(|error| self.query.origin.blame(error))?.map(pack));
        Ok(())
    }

    fn derive_resident(&self, resident: &Resident, first_part: usize, out: &mut Vec<Column>) -> Result<()> {
        self.select(resident)?.iter().try_for_each(|states| self.derive(states, first_part, out))
    }

    fn file(&self, entry: &FileEntry) -> Collection {
        stored::files(self.version.folder(), std::slice::from_ref(entry), &self.options)
    }

    fn scan_file(&self, entry: &FileEntry, first_part: usize, out: &mut Vec<Column>) -> Result<()> {
        let scan = Scan::new(self.filter.clone(), self.need.clone(), self.task.batch_rows);
        read(&self.task, &self.file(entry), &scan, &self.filter, &mut |states| self.derive(&states, first_part, out))
    }

    fn load_file(&self, entry: &FileEntry) -> Result<Resident> {
        let (mut batches, need) = (Vec::new(), self.rollup.supply(&self.rollup).map_or(Need::Whole, |own| own.need()));
        let scan = Scan::new(Predicate::ALWAYS, need, self.task.batch_rows);
        read(&self.task, &self.file(entry), &scan, &Predicate::ALWAYS, &mut |states| {
            batches.push(states);
            Ok(())
        })?;
        Ok(Resident::new(Some(Sheet { documents: Column::concat(&batches), irregular: KeySet::default() })))
    }

    fn gather(&self, parts: Range<usize>) -> Result<Resident> {
        let mut gatherer = Gatherer::new(std::slice::from_ref(&self.rollup), &self.task);
        let added = parts
            .into_iter()
            .try_for_each(|part| gatherer.add(&self.task, &self.version.part_of_collection([part], &self.options)));
        match added.and_then(|()| gatherer.finish()) {
            Ok(mut sheets) => Ok(Resident::new(sheets.pop())),
            Err(Failure::Pipeline(_)) => Ok(Resident::new(None)),
            Err(Failure::Reading(error)) => Err(error),
        }
    }

    /// Runs the query's own stages, which may well spare it what the rollup's fail on.
    fn group_documents(&self, parts: Range<usize>, out: &mut Vec<Column>) -> Result<()> {
        let (Outline { grouping, origin, .. }, (filter, need)) = (&self.query, self.query.filter());
        let (mut table, mut ordinal) = (Table::new(grouping, 0), first_ordinal(parts.start));
        let (documents, scan) = (
            self.version.part_of_collection(parts, &self.options),
            Scan::new(filter.clone(), need, self.task.batch_rows),
        );
        read(&self.task, &documents, &scan, &filter, &mut |documents| {
            self.query.pour_filtered(documents, &mut |documents| {
                table.update(&grouping.evaluate(&documents).map_err(|error| origin.blame(error))?, ordinal);
                ordinal += documents.len() as u64;
                Ok(())
            })
        })?;
        out.extend((table.group_count() > 0).then(|| pack(table.into_states())));
        Ok(())
    }
}

impl Supply for States {
    fn block_count(&self) -> usize {
        self.1.len()
    }

    fn block(&self, index: usize, _: &Need) -> Result<Column> {
        let (reader, mut out) = (&self.0, Vec::new());
        match &self.1[index] {
            Piece::Selected(all) => all.iter().try_for_each(|(states, part)| reader.derive(states, *part, &mut out))?,
            Piece::File { entry, first_part, keeps: false } => reader.scan_file(entry, *first_part, &mut out)?,
            Piece::File { entry, first_part, .. } => {
                let resident = reader.cache().get_or_make(entry.name.clone(), || reader.load_file(entry))?;
                reader.derive_resident(&resident, *first_part, &mut out)?
            }
            Piece::Gathered { parts, name } => {
                match reader.cache().get_or_make(name.clone(), || reader.gather(parts.clone()))? {
                    resident if resident.is_usable(reader.derivation.trusted) => {
                        reader.derive_resident(&resident, parts.start, &mut out)?
                    }
                    _ => reader.group_documents(parts.clone(), &mut out)?,
                }
            }
            Piece::Documents(parts) => reader.group_documents(parts.clone(), &mut out)?,
        }
        Ok(if out.len() == 1 { out.remove(0) } else { Column::concat(&out) })
    }
}

impl fmt::Debug for States {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("States")
    }
}
