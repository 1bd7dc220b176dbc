//! New contents for a collection, which nobody sees until they are committed.

use std::sync::Arc;

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Document, OwnedValue, Result, code, ensure, fail};
use aggrow_operators::expression::Context;
use aggrow_storage::stored::{self, FileEntry, Snapshot, Transaction};
use aggrow_storage::{Collection, Database};
use aggrow_translator::Pipeline;

use super::files;
use crate::catalog::Catalog;
use crate::exec;
use crate::run::{Flow, Task, in_order};

/// What becomes of the documents that the collection has when the draft is committed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// There must be no such collection.
    Create,
    Append,
    Replace,
    /// They are replaced, and must still be those of [`Draft::base`].
    Revise,
}

pub struct Draft {
    transaction: Transaction,
    target: Stored,
    mode: Mode,
    base: Option<Arc<Snapshot>>,
    kept: Vec<FileEntry>,
    files: Vec<FileEntry>,
}

/// A stored collection's place, and the means to query some of its files.
#[derive(Clone)]
struct Stored {
    database: Database,
    name: String,
    folder: aggrow_storage::store::Location,
    task: Arc<Task>,
}

impl Draft {
    pub fn begin(database: &Database, name: &str, mode: Mode, task: &Arc<Task>) -> Result<Self> {
        let target = Stored {
            folder: database.writable(name)?,
            database: database.clone(),
            name: name.into(),
            task: task.clone(),
        };
        let base = if matches!(mode, Mode::Create | Mode::Revise) { Snapshot::latest(&target.folder)? } else { None };
        if mode == Mode::Create {
            target.check_absent(base.as_deref())?;
        }
        Ok(Self {
            transaction: Transaction::begin(target.folder.clone())?,
            target,
            mode,
            base,
            kept: Vec::new(),
            files: Vec::new(),
        })
    }

    /// The collection as it was when a revision began.
    pub fn base(&self) -> Arc<Collection> {
        self.target.files(self.base.as_ref().map_or(&[], |base| &base.files)).into()
    }

    pub fn write(&mut self, flow: Flow) -> Result<()> {
        self.files.extend(files::write(&self.target.task, flow, &mut self.transaction)?);
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    /// Fails if two of the new documents have the same `_id`.
    pub fn check_unique_ids(&self) -> Result<()> {
        const REPEATED: &str = "[{$group: {_id: '$_id', n: {$sum: 1}}}, {$match: {n: {$gt: 1}}}]";
        match self.target.first_id(REPEATED, &self.files, &[])? {
            Some(id) => fail!(code::DUPLICATE_KEY, "two documents for '{}' have the _id {id}", self.target.name),
            None => Ok(()),
        }
    }

    /// Makes a revision add to the documents of its base, in place of replacing them.
    pub fn keep_base(&mut self) {
        self.kept = self.base.iter().flat_map(|base| base.files.clone()).collect();
    }

    /// Fails if it could not be committed now.
    pub fn check(&self) -> Result<()> {
        let latest = Snapshot::latest(&self.target.folder)?;
        self.target.revise(self.mode, latest.as_deref(), &self.files).map(drop)
    }

    pub fn commit(self) -> Result<()> {
        let Self { transaction, target, mode, mut base, kept, files } = self;
        let (adds, files) = (mode == Mode::Append || !kept.is_empty(), [kept, files].concat());
        let version = base.take().map(|base| base.version);
        transaction.commit(|latest| {
            let is_unchanged = mode != Mode::Revise || latest.map(|latest| latest.version) == version;
            ensure!(
                is_unchanged,
                code::WRITE_CONFLICT,
                "another writer changed '{}' meanwhile; nothing was written",
                target.name
            );
            target.revise(mode, latest, &files)
        })?;
        // The documents are safe either way, and the next append tries again.
        if let Err(error) = adds.then(|| target.compact()).transpose() {
            tracing::warn!("'{}' was not compacted: {error}", target.name);
        }
        Ok(())
    }
}

impl Stored {
    fn files(&self, entries: &[FileEntry]) -> Collection {
        stored::files(&self.folder, entries, &Arc::default())
    }

    fn check_absent(&self, latest: Option<&Snapshot>) -> Result<()> {
        ensure!(
            latest.is_none(),
            code::NAMESPACE_EXISTS,
            "the collection '{}' exists; pass --append to add to it, or --drop to replace it",
            self.name
        );
        Ok(())
    }

    /// The files that the collection has once the new ones are committed.
    fn revise(&self, mode: Mode, latest: Option<&Snapshot>, new: &[FileEntry]) -> Result<Vec<FileEntry>> {
        let kept = match (mode, latest) {
            (Mode::Create, _) => self.check_absent(latest).map(|()| &[][..])?,
            (Mode::Append, Some(latest)) => self.check_new_ids(&latest.files, new).map(|()| &latest.files[..])?,
            _ => &[],
        };
        Ok([kept, new].concat())
    }

    fn check_new_ids(&self, old: &[FileEntry], new: &[FileEntry]) -> Result<()> {
        const IN_BOTH: &str =
            "[{$project: {side: 'new'}}, {$unionWith: {coll: 'old', pipeline: [{$project: {side: 'old'}}]}},
            {$match: {_id: {$exists: true}}}, {$group: {_id: '$_id', low: {$min: '$side'}, high: {$max: '$side'}}},
            {$match: {low: 'new', high: 'old'}}]";
        let near = |files: &[FileEntry], others: &[FileEntry]| {
            let is_near =
                |file: &&FileEntry| others.iter().any(|other| file.summary.may_share(&other.summary, &["_id".into()]));
            files.iter().filter(is_near).cloned().collect::<Vec<_>>()
        };
        match self.first_id(IN_BOTH, &near(new, old), &near(old, new))? {
            Some(id) => fail!(
                code::DUPLICATE_KEY,
                "'{}' already has a document with the _id {id}; nothing was added",
                self.name
            ),
            None => Ok(()),
        }
    }

    /// Runs a pipeline over some of the files. It can name some others as `old`.
    fn query(&self, pipeline: &str, files: &[FileEntry], old: &[FileEntry]) -> Result<Flow> {
        let catalog = Catalog::new(self.files(files).into(), None, self.database.clone(), Arc::default())
            .with("old", self.files(old));
        let context = Context::new(Document::EMPTY, Document::EMPTY)?;
        let pipeline = Pipeline::parse(text::parse(pipeline, Purpose::Query)?.get(), &context)?.rewritten();
        exec::plan(&pipeline.lower(), &catalog, &self.task)?.open(&self.task)
    }

    fn first_id(&self, pipeline: &str, files: &[FileEntry], old: &[FileEntry]) -> Result<Option<OwnedValue>> {
        let flow = self.query(pipeline, files, old)?;
        in_order(&self.task, || Ok(flow), |batch| Ok(batch.field("_id").values().get(0).into()))?.next().transpose()
    }

    /// Merges small files for as long as there are any to merge.
    fn compact(&self) -> Result<()> {
        while let Some(snapshot) = Snapshot::latest(&self.folder)? {
            let Some(run) = stored::files_to_merge(&snapshot.files, files::file_bytes(&self.task) as u64) else {
                break;
            };
            let (small, mut transaction) = (snapshot.files[run].to_vec(), Transaction::begin(self.folder.clone())?);
            let merged = files::write(&self.task, self.query("[]", &small, &[])?, &mut transaction)?;
            drop(snapshot);
            transaction.commit(|latest| {
                let files = latest.map_or(&[][..], |latest| &latest.files);
                let is_the_run = |run: &[FileEntry]| run.iter().zip(&small).all(|(a, b)| a.name == b.name);
                let Some(start) = files.windows(small.len()).position(is_the_run) else {
                    fail!(code::WRITE_CONFLICT, "another writer replaced the files first");
                };
                Ok([&files[..start], &merged, &files[start + small.len()..]].concat())
            })?;
        }
        Ok(())
    }
}
