//! Inserts, and the reads and changes that updates and deletes are made of.

use std::ops::ControlFlow;

use aggrow_document::{Document, Error, Need, Result, Value, code, ensure, error};
use aggrow_operators::query::Predicate;
use aggrow_storage::Scan;
use aggrow_storage::store::if_found;
use aggrow_storage::stored::{Custody, Found, Scope, Writer};

use super::Collection;
use super::lookup::is_plain;
use crate::run::{catching, interrupted, until_failure};
use crate::store::{Keeper, Stored, check_takes_changes, file_bytes, storable};

/// The only writer of a collection for as long as it lives.
pub struct Editor<'a> {
    stored: &'a Stored,
    /// `None` while there is no such collection.
    writer: Option<Writer<'a>>,
    /// `None` if it only inserts, which need not wait while the log becomes files.
    custody: Option<Custody<'a>>,
    only_inserts: bool,
    scratch: Vec<u8>,
}

impl Collection {
    /// Stores the documents, which are on the disk when this returns. Gives those that it refused, by their indexes.
    ///
    /// If `is_ordered`, it stops at the first of those. A document without an `_id` gets an ObjectId.
    pub fn insert(&self, documents: &[Document], is_ordered: bool) -> Result<Vec<(usize, Error)>> {
        self.session(true, |editor| {
            let outcomes = documents.iter().map(|document| editor.insert(*document).err()).enumerate();
            let refused = outcomes.filter_map(|(index, error)| Some((index, error?)));
            Ok(refused.take(if is_ordered { 1 } else { usize::MAX }).collect())
        })
    }

    /// Runs `work` with no other writer beside it. Its changes stay, also if it fails, and are on the disk on return.
    pub fn edit<T>(&self, work: impl FnOnce(&mut Editor) -> Result<T>) -> Result<T> {
        self.session(false, work)
    }

    fn session<T>(&self, only_inserts: bool, work: impl FnOnce(&mut Editor) -> Result<T>) -> Result<T> {
        catching(|| {
            let stored = &self.stored()?;
            let mut editor = Editor { stored, writer: None, custody: None, only_inserts, scratch: Vec::new() };
            editor.open()?;
            let outcome = work(&mut editor);
            let Some(receipt) = editor.writer.as_mut().map(Writer::submit).transpose()? else { return outcome };
            drop(editor);
            let pending_bytes = receipt.pending_bytes;
            receipt.wait()?;
            Keeper::note(stored, pending_bytes);
            outcome
        })
    }
}

impl<'a> Editor<'a> {
    fn open(&mut self) -> Result<()> {
        let table = &self.stored.table;
        if self.only_inserts {
            self.writer = table.inserter()?;
        } else {
            let custody = if_found(table.custody(Scope::Everything))?;
            self.writer = custody.as_ref().map(Custody::writer).transpose()?.flatten();
            self.custody = custody.filter(|_| self.writer.is_some());
        }
        let version = self.writer.as_mut().map(Writer::version).transpose()?;
        version.map_or(Ok(()), |version| check_takes_changes(&version.manifest().properties, &self.stored.name))
    }

    fn writer(&mut self) -> Result<&mut Writer<'a>> {
        let name = &self.stored.name;
        self.writer.as_mut().ok_or_else(|| error!(code::WRITE_CONFLICT, "'{name}' could not be opened for writing"))
    }

    /// Gives the document as it is stored. The first one creates the collection.
    pub fn insert<'d>(&'d mut self, document: Document<'d>) -> Result<Document<'d>> {
        while self.writer.is_none() && self.custody.is_none() {
            self.stored.create_implicitly()?;
            self.open()?;
        }
        self.writer()?;
        let (Some(writer), document) = (&mut self.writer, storable(document, &mut self.scratch)?) else {
            unreachable!("it has just been checked")
        };
        let id = document.get("_id");
        // Programs look for the start of this message.
        ensure!(
            writer.find(id)?.is_empty(),
            code::DUPLICATE_KEY,
            "E11000 duplicate key error collection: {}.{} index: _id_ dup key: {{ _id: {id} }}",
            self.stored.database.name(),
            self.stored.name
        );
        writer.insert(document).map(|()| document)
    }

    /// The new document must have the old one's `_id`, and be within the limits on size and nesting.
    pub fn replace(&mut self, old: &Found, new: Document) -> Result<()> {
        self.writer()?.replace(old.position, new)
    }

    pub fn delete(&mut self, old: &Found) -> Result<()> {
        self.writer()?.delete(old.position)
    }

    /// The documents with an `_id`. `None` for one that only [`Editor::each`] can find, such as null.
    pub fn find_id(&mut self, id: Value) -> Result<Option<Vec<Found>>> {
        is_plain(id).then(|| self.writer.as_mut().map_or(Ok(Vec::new()), |writer| writer.find(id))).transpose()
    }

    /// Visits the documents that match now, in natural order.
    ///
    /// If `changes_many`, the log becomes files whenever it grows long, so a [`Found`] holds only during its visit.
    pub fn each(
        &mut self,
        filter: &Predicate,
        changes_many: bool,
        visit: &mut dyn FnMut(&mut Self, Found) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let limit = file_bytes(&self.stored.task);
        if changes_many && writer.version()?.bson_bytes() > limit as u64 {
            self.flush()?;
        }
        let version = self.writer()?.version()?;
        let (risky, safe): (Vec<_>, _) = filter.clone().into_terms().into_iter().partition(Predicate::can_fail);
        let (risky, safe) = (Predicate::all(risky), Predicate::all(safe));
        let scan = Scan::new(safe.clone(), Need::Whole, self.stored.task.batch_rows);
        let (mut has_flushed, mut has_stopped) = (false, false);
        for (part, file) in version.collection(&self.stored.reading()).files().iter().enumerate() {
            let start = match has_flushed {
                true => self.start_of(&version.manifest().files[part].name)?,
                false => Some(version.start_of(part)),
            };
            let (Some(start), true) = (start, file.prepare(&safe)?) else { continue };
            let mut on_batch = |batch: aggrow_storage::Batch| {
                let mut positions = batch.positions().into_iter();
                until_failure(&batch.documents, &|documents| risky.evaluate(documents), &mut |documents, passed| {
                    let rows = positions.by_ref().take(documents.len()).enumerate();
                    for (row, position) in rows.filter(|(row, _)| passed.value(*row)) {
                        let found = Found { position: start + u64::from(position), document: documents.owned(row) };
                        has_stopped = visit(self, found)?.is_break();
                        ensure!(!has_stopped, code::INTERRUPTED, "{}", interrupted());
                    }
                    Ok(())
                })
            };
            let outcome = file.row_groups(usize::MAX)?.iter().try_for_each(|rows| scan.run_rows(rows, &mut on_batch));
            if has_stopped || outcome.is_err() {
                return if has_stopped { Ok(()) } else { outcome };
            }
            // The files that are still to come have no changes, so they keep their names.
            if changes_many && version.is_settled() && self.writer()?.version()?.buffered_bytes() > limit {
                has_flushed = self.flush().map(|()| true)?;
            }
        }
        Ok(())
    }

    /// `None` if the file has expired.
    fn start_of(&mut self, name: &str) -> Result<Option<u64>> {
        let version = self.writer()?.version()?;
        Ok(version.manifest().files.iter().position(|file| file.name == name).map(|file| version.start_of(file)))
    }

    fn flush(&mut self) -> Result<()> {
        let receipt = self.writer()?.submit()?;
        let Some(custody) = &self.custody else { return Ok(()) };
        self.writer = None;
        let flushed = receipt.wait().and_then(|()| self.stored.flush(custody));
        self.writer = custody.writer()?;
        flushed
    }
}
