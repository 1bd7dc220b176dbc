//! `$merge`: the input is held and indexed, and the target streams past to become its own next version.

mod amend;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::column::{Mask, rows_of};
use aggrow_document::{Column, Kind, Need, Path, Result, code, ensure, error, fail};
use aggrow_operators::expression::Scope;
use aggrow_operators::join::{Hits, Index, Keys};
use aggrow_operators::update::Author;
use aggrow_storage::Collection;
use aggrow_translator::{Action, Merge, Origin, ScanSpec, WhenMatched, WhenNotMatched, is_id};

use super::table::{self, Table};
use super::{bound, evaluate_all};
use crate::catalog::Catalog;
use crate::exec::scan::Scanner;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, Spool, fold, streaming};
use crate::store::{Mode, with_ids};

pub struct Merger {
    pub merge: Box<Merge>,
    pub origin: Origin,
    pub catalog: Catalog,
}

/// The input, by its `on` fields.
struct Changes {
    merger: Arc<Merger>,
    table: Table,
    index: Index,
}

/// The values of an `on` field, in which missing counts as null.
fn key(documents: &Column, path: &Path) -> Keys {
    Keys::single(path.iter().fold(documents.clone(), |column, name| column.field(name)).or_null())
}

fn input_key(documents: &Column, path: &Path) -> Result<Keys> {
    let mut column = documents.clone();
    for name in path.iter() {
        column = column.field(name);
        ensure!(
            !column.has_kind(|kind| kind == Kind::Array).has_true(),
            51185,
            "the on field '{path}' cannot be an array"
        );
    }
    Ok(key(documents, path))
}

impl Changes {
    fn new(merger: Arc<Merger>, site: &Site) -> Result<Self> {
        let (Merge { on, collation, .. }, checker) = (&*merger.merge, merger.clone());
        let mut input = streaming(site.open_input()?, move |documents, sink| {
            checker.merge.check(&documents).map_err(|error| checker.origin.blame(error)).and_then(|()| sink(documents))
        });
        if on.iter().any(is_id) {
            input = streaming(input, |documents, sink| {
                let lacks_id = documents.field("_id").has_kind(|kind| kind == Kind::Missing).has_true();
                sink(if lacks_id { with_ids(&documents)? } else { documents })
            });
        }
        let spool = Spool::collect(&site.task, input)?;
        let keys =
            on.iter().map(|path| table::keys(&spool, |documents| Ok(input_key(documents, path)?.collated(collation))));
        let keys = keys.collect::<Result<Vec<_>>>().map_err(|error| merger.origin.blame(error))?;
        let index = Index::new(&keys, spool.row_count());
        let table = Table::new(spool, &Need::Whole, false, &site.task)?;
        table.reserve(index.memory_size() + 5 * index.key_count())?;
        Ok(Self { merger, table, index })
    }

    fn probe(&self, stored: &Column) -> Hits<'_> {
        let Merge { on, collation, .. } = &*self.merger.merge;
        let keys: Vec<Keys> = on.iter().map(|path| key(stored, path).collated(collation)).collect();
        self.index.probe(&keys, stored.len())
    }

    /// The numbers of the keys that the target lacks, in the order that they first occur in the input.
    fn unmatched(&self, target: &Arc<Collection>, site: &Site) -> Result<Vec<u32>> {
        let mut need = Need::OUTLINE;
        self.merger.merge.on.iter().for_each(|path| need.add(path, &Need::Whole));
        let is_matched: Vec<_> = (0..self.index.key_count()).map(|_| AtomicBool::new(false)).collect();
        let mark = |stored: Column| {
            let hits = self.probe(&stored);
            for &number in (0..stored.len()).flat_map(|row| hits.numbers(row)) {
                let is_repeat = is_matched[number as usize].swap(true, Relaxed);
                ensure!(!is_repeat, 51183, "several documents of the target have the same on fields");
            }
            Ok(())
        };
        fold(&site.task, scan(target, need, site)?, drop, |(), _, morsel| morsel(&mut &mark))?;
        Ok((0..)
            .zip(is_matched)
            .filter(|(_, is_matched)| !is_matched.load(Relaxed))
            .map(|(number, _)| number)
            .collect())
    }

    /// Applies to each document the input's rows for it, in order. A round takes one row for each that has any left.
    fn apply(&self, documents: Column, changes: &[&[u32]]) -> Result<Column> {
        let is_open: Mask = changes.iter().map(|rows| !rows.is_empty()).collect();
        if !is_open.has_true() {
            return Ok(documents);
        }
        let (mut open, mut current, mut round) = (rows_of(&is_open), documents.filter(&is_open), 0);
        let (mut positions, mut count) = (vec![0; documents.len()], 0);
        let mut settle = |row: u32| (positions[row as usize], count) = (count, count + 1);
        rows_of(&!&is_open).into_iter().for_each(&mut settle);
        let mut parts = vec![documents.filter(&!&is_open)];
        while !open.is_empty() {
            let rows: Vec<u32> = open.iter().map(|&row| changes[row as usize][round]).collect();
            current = self
                .merger
                .update(&current, &self.table.take(&rows, &Need::Whole)?)
                .map_err(|error| self.merger.origin.blame(error))?;
            round += 1;
            let is_done: Mask = open.iter().map(|&row| changes[row as usize].len() == round).collect();
            if round == 1 && current.len() == documents.len() && !is_done.has_false() {
                return Ok(current);
            }
            open.extract_if(.., |&mut row| changes[row as usize].len() == round).for_each(&mut settle);
            parts.extend(is_done.has_true().then(|| current.filter(&is_done).compacted()));
            current = current.filter(&!&is_done);
        }
        Ok(Column::concat(&parts).take(&positions))
    }

    fn updated(&self, stored: Column) -> Result<Column> {
        let hits = self.probe(&stored);
        let changes = |row| hits.numbers(row).first().map_or(&[][..], |number| self.index.rows(number));
        let changes: Vec<&[u32]> = (0..stored.len()).map(changes).collect();
        self.apply(stored, &changes)
    }

    fn insertions(self: Arc<Self>, numbers: Vec<u32>, batch_rows: usize) -> Flow {
        let batches: Vec<Vec<u32>> = numbers.chunks(batch_rows).map(Vec::from).collect();
        Box::new(batches.into_iter().map(move |numbers| {
            let changes = self.clone();
            Ok(Box::new(move |sink: Sink| sink(changes.inserted(&numbers)?)) as Morsel)
        }))
    }

    /// Of the rows that share a new key, the first is inserted and the others match it.
    fn inserted(&self, numbers: &[u32]) -> Result<Column> {
        let (firsts, changes): (Vec<u32>, Vec<&[u32]>) =
            numbers.iter().filter_map(|number| self.index.rows(number).split_first()).unzip();
        self.apply(with_ids(&self.table.take(&firsts, &Need::Whole)?)?, &changes)
    }
}

fn scan(collection: &Arc<Collection>, need: Need, site: &Site) -> Result<Flow> {
    Arc::new(Scanner::new(collection.clone(), ScanSpec::unfiltered(need), &site.task)).open(site)
}

impl Merger {
    fn update(&self, old: &Column, new: &Column) -> Result<Column> {
        let pipeline = match &self.merge.when_matched {
            WhenMatched::Replace => return amend::replaced(old, new, Author::Client),
            WhenMatched::KeepExisting => return Ok(old.clone()),
            WhenMatched::Merge => return amend::merged(old, new),
            WhenMatched::Fail => fail!(
                code::DUPLICATE_KEY,
                "the target already has a match for _id {}",
                old.field("_id").values().get(0)
            ),
            WhenMatched::Pipeline(pipeline) => pipeline,
        };
        let variables = evaluate_all(&self.merge.variables, &Scope::new(new))?;
        let reshaped = pipeline.stages.iter().try_fold(old.clone(), |documents, stage| {
            let scope = bound(&documents, &variables);
            let results = match &stage.action {
                Action::Project(projection) => projection.apply_in(&scope),
                Action::ReplaceRoot(root) => root.apply_in(&scope),
                _ => unreachable!("an update's stages only reshape"),
            };
            results.map_err(|error| stage.origin.blame(error))
        });
        amend::replaced(old, &reshaped?, Author::Pipeline)
    }
}

impl Operator for Merger {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let Merge { target, on, when_matched, when_not_matched, .. } = &*self.merge;
        let mut draft = self.catalog.draft(target, Mode::Revise, &site.task)?;
        let (stored, changes) = (draft.base(), Arc::new(Changes::new(self.clone(), site)?));
        let mut unmatched = changes.unmatched(&stored, site)?;
        let updates = unmatched.len() < changes.index.key_count() && !matches!(when_matched, WhenMatched::KeepExisting);
        match when_not_matched {
            WhenNotMatched::Fail if !unmatched.is_empty() => {
                return Err(self.origin.blame(error!(13113, "a document has no match in {target}")));
            }
            WhenNotMatched::Discard => unmatched.clear(),
            _ => {}
        }
        if !updates && unmatched.is_empty() {
            return Ok(Box::new(std::iter::empty()));
        }
        // Only a join on `_id` itself shows that what is inserted has a new one.
        let may_repeat_ids = !unmatched.is_empty() && !on.iter().all(is_id);
        let mut contents = changes.clone().insertions(unmatched, site.task.batch_rows);
        if updates || may_repeat_ids {
            let update = move |stored, sink: Sink| sink(if updates { changes.updated(stored)? } else { stored });
            contents = Box::new(streaming(scan(&stored, Need::Whole, site)?, update).chain(contents));
        } else {
            draft.keep_base();
        }
        draft.write(contents)?;
        if may_repeat_ids {
            draft.check_unique_ids()?;
        }
        self.catalog.defer(draft);
        Ok(Box::new(std::iter::empty()))
    }
}

impl fmt::Display for Merger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Merge: {}", self.merge)
    }
}
