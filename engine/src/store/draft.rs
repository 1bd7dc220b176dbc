//! New contents for a collection, which nobody sees until they are committed.

use std::sync::Arc;

use aggrow_document::{Column, OwnedValue, Result, code, ensure, fail};
use aggrow_storage::stored::shards::numbered;
use aggrow_storage::stored::{FileEntry, Manifest, Properties, Scope, Sharding, Transaction, Version};
use aggrow_storage::{Collection, Database};

use super::{Partitioning, Stored, check_takes_changes, check_takes_writes};
use crate::run::{Flow, Task, in_order, ready};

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
    base: Option<Arc<Version>>,
    /// Those that the files are written for. Only `options` among them replace the collection's.
    pub properties: Properties,
    keeps_base: bool,
    /// How many documents come before the new ones.
    first_place: u64,
    files: Vec<FileEntry>,
}

impl Draft {
    pub fn begin(database: &Database, name: &str, mode: Mode, task: &Arc<Task>) -> Result<Self> {
        let target = Stored::open(database, name, task)?;
        let transaction = target.begin()?;
        if mode == Mode::Revise {
            target.flush(&target.table.custody(Scope::Files)?)?;
        }
        let base = target.table.read()?;
        let properties = base.as_ref().map(|base| base.manifest().properties.clone()).unwrap_or_default();
        if mode == Mode::Revise {
            check_takes_changes(&properties, name)
        } else {
            check_takes_writes(&properties, name)
        }?;
        let first_place = base.as_ref().filter(|_| mode == Mode::Append).map_or(0, |base| base.documents());
        if mode == Mode::Create {
            target.check_absent(base.is_none())?;
        }
        let base = base.filter(|_| mode == Mode::Revise);
        Ok(Self { transaction, target, mode, base, properties, keeps_base: false, first_place, files: Vec::new() })
    }

    /// The collection as it was when a revision began.
    pub fn base(&self) -> Arc<Collection> {
        self.target.files(self.base.as_ref().map_or(&[], |base| &base.manifest().files)).into()
    }

    pub fn write(&mut self, mut flow: Flow) -> Result<()> {
        if Sharding::of(&self.properties)?.is_some() {
            let mut next = self.first_place + self.rows();
            let number = move |documents: Result<Column>| {
                documents.and_then(|documents| numbered(documents, &mut next)).map(ready)
            };
            flow = Box::new(in_order(&self.target.task, || Ok(flow), Ok)?.map(number));
        }
        self.files.extend(self.target.write(flow, &self.properties, &mut self.transaction)?);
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
        self.keeps_base = true;
    }

    /// Fails if it could not be committed now.
    pub fn check(&self) -> Result<()> {
        let custody = self.target.table.custody(Scope::Files)?;
        if self.mode == Mode::Append {
            self.target.flush(&custody)?;
        }
        let latest = custody.read()?;
        self.target.check(self.mode, latest.as_deref().map(Version::manifest), &self.files)
    }

    pub fn commit(self) -> Result<()> {
        let Self { transaction, target, mode, base, properties, keeps_base, first_place, files } = self;
        let (custody, adds) = (target.table.custody(Scope::Everything)?, mode == Mode::Append || keeps_base);
        let conflict = |is_unchanged: bool| {
            let name = &target.name;
            ensure!(
                is_unchanged,
                code::WRITE_CONFLICT,
                "another writer changed '{name}' meanwhile; nothing was written"
            );
            Ok(())
        };
        match mode {
            Mode::Append => target.flush(&custody)?,
            Mode::Revise => conflict(custody.read()?.is_none_or(|latest| latest.is_settled()))?,
            _ => {}
        }
        let identities = |manifest: &Manifest| manifest.files.iter().map(|file| file.identity().to_owned()).collect();
        let base: Option<Vec<_>> = base.map(|base| identities(base.manifest()));
        target.commit(&custody, transaction, |latest| {
            conflict(mode != Mode::Revise || latest.map(identities) == base)?;
            target.check(mode, latest, &files)?;
            let mut manifest = latest.cloned().unwrap_or_default();
            check_takes_writes(&manifest.properties, &target.name)?;
            if adds {
                let sharding = Sharding::of(&manifest.properties)?;
                let documents: u64 = manifest.files.iter().map(FileEntry::documents).sum();
                conflict(latest.is_none() || sharding == Sharding::of(&properties)?)?;
                conflict(Sharding::of(&properties)?.is_none() || documents == first_place)?;
                conflict(
                    latest.is_none() || Partitioning::of(&manifest.properties)? == Partitioning::of(&properties)?,
                )?;
            } else {
                (manifest.files, manifest.first_log) = (Vec::new(), custody.unused_log()?);
            }
            manifest.properties.set("options", properties.get("options"));
            manifest.files.extend(files.iter().cloned());
            Partitioning::arrange(manifest)
        })?;
        if adds {
            target.compact(&custody);
        }
        Ok(())
    }
}

impl Stored {
    fn check(&self, mode: Mode, latest: Option<&Manifest>, new: &[FileEntry]) -> Result<()> {
        match (mode, latest) {
            (Mode::Create, _) => self.check_absent(latest.is_none()),
            (Mode::Append, Some(latest)) => self.check_new_ids(&latest.files, new),
            _ => Ok(()),
        }
    }

    fn check_absent(&self, is_absent: bool) -> Result<()> {
        ensure!(
            is_absent,
            code::NAMESPACE_EXISTS,
            "the collection '{}' exists; pass --append to add to it, or --drop to replace it",
            self.name
        );
        Ok(())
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

    fn first_id(&self, pipeline: &str, files: &[FileEntry], old: &[FileEntry]) -> Result<Option<OwnedValue>> {
        let flow = self.query(pipeline, self.files(files), self.files(old))?;
        in_order(&self.task, || Ok(flow), |batch| Ok(batch.field("_id").values().get(0).into()))?.next().transpose()
    }
}
