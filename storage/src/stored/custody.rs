//! The right to commit to a collection. On a disk one holder has it at a time; in S3 the loser of a race tries again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::Result;

use super::snapshot::Snapshot;
use super::{CONTROL, Manifest, Series, Table, Transaction, Version, Writer, clean};
use crate::store::Hold;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Inserts go on. Updates and deletes wait, since they name positions.
    Files,
    Everything,
}

pub struct Custody<'a> {
    table: &'a Table,
    log: Option<Hold>,
    _files: Hold,
}

impl Table {
    /// It fails with `NON_EXISTENT_PATH` unless the collection exists or a transaction has begun.
    pub fn custody(&self, scope: Scope) -> Result<Custody<'_>> {
        let files = self.folder.lock()?;
        let log = (scope == Scope::Everything).then(|| self.folder.join(CONTROL).lock()).transpose()?;
        Ok(Custody { table: self, log, _files: files })
    }
}

impl<'a> Custody<'a> {
    /// A writer that also updates and deletes, for [`Scope::Everything`]. It must go before a commit, and before this does.
    pub fn writer(&self) -> Result<Option<Writer<'a>>> {
        if self.log.is_some() { Writer::new(self.table, None) } else { self.table.inserter() }
    }

    pub fn read(&self) -> Result<Option<Arc<Version>>> {
        self.table.read()
    }

    /// Starts a new log, unless there is nothing to take in. Gives the version before it, and its number.
    pub fn freeze(&self) -> Result<Option<(Arc<Version>, u64)>> {
        if self.read()?.is_none_or(|version| version.is_settled()) {
            return Ok(None);
        }
        let frozen = |mut writer: Writer| Ok((writer.version()?, writer.seal()?));
        self.writer()?.map(frozen).transpose()
    }

    /// A number above that of every log, with which a manifest of [`Scope::Everything`] leaves them all behind.
    pub fn unused_log(&self) -> Result<u64> {
        let latest = Snapshot::latest(&self.table.folder)?.map(|snapshot| snapshot.manifest.first_log);
        Ok(Series::Logs.numbers(&self.table.folder)?.pop().max(latest).map_or(0, |last| last + 1))
    }

    /// Publishes what `revise` makes of the latest manifest. If that has edits in its logs, the new one must take
    /// those logs in, or keep the same files.
    pub fn commit(
        &self,
        mut transaction: Transaction,
        mut revise: impl FnMut(Option<&Manifest>, &mut Transaction) -> Result<Manifest>,
    ) -> Result<()> {
        loop {
            // Holding it keeps every later manifest too, so the next number cannot have been used and cleaned away.
            let latest = Snapshot::latest(&self.table.folder)?;
            let living = latest.as_ref().map(|latest| &latest.manifest).filter(|manifest| !manifest.is_dropped);
            let mut manifest = revise(living, &mut transaction)?;
            if living.is_none() {
                manifest.first_log = self.unused_log()?;
            }
            if transaction.publish(&manifest, latest.as_ref().map_or(1, |latest| latest.number + 1))? {
                break;
            }
        }
        transaction.finish();
        self.clean();
        Ok(())
    }

    /// What is left goes later, so a failure is none of the commit's.
    pub(super) fn clean(&self) {
        // The table itself holds the manifest that it last read.
        let is_clean =
            self.table.current().map(drop).and_then(|()| clean::remove_garbage(&self.table.folder, self.log.is_some()));
        self.table.has_garbage.store(is_clean == Ok(false) || self.table.is_written.load(Relaxed), Relaxed);
    }
}
