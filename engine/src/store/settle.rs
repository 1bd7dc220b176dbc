//! Turns a write log into files, and merges small files.

use aggrow_document::{Result, code, error, fail};
use aggrow_storage::Collection;
use aggrow_storage::stored::{self, Custody, FileEntry, Manifest, Properties, Transaction};

use super::{Partitioning, Stored, file_bytes};

/// Scans slow down with each patched row, so a file is rewritten once one in this many is.
const ROWS_PER_PATCH: u64 = 32;

impl Stored {
    fn rewrite(
        &self,
        old: Collection,
        properties: &Properties,
        transaction: &mut Transaction,
    ) -> Result<Vec<FileEntry>> {
        self.write(self.query("[]", old, Collection::default())?, properties, transaction)
    }

    /// Takes the writes so far into the manifest. The files that they have not changed stay as they are.
    pub fn flush(&self, custody: &Custody) -> Result<()> {
        let Some((version, next_log)) = custody.freeze()? else { return Ok(()) };
        let Manifest { files: old, properties, .. } = version.manifest();
        let (mut transaction, partitioning, mut files) = (self.begin()?, Partitioning::of(properties)?, Vec::new());
        let parts = |parts| version.part_of_collection(parts, &self.reading());
        for (index, file) in old.iter().enumerate() {
            if !version.is_edited(index) {
                files.push(file.clone());
                continue;
            }
            let patch = version.patch(index, &self.task.resources.cache)?;
            let is_worn = patch.row_count() as u64 * ROWS_PER_PATCH >= file.rows
                || patch.memory_size() >= file_bytes(&self.task) / 8;
            let has_strays = partitioning.as_ref().is_some_and(|partitioning| {
                patch.replacements().any(|document| partitioning.of_document(document) != file.partition)
            });
            if is_worn || has_strays {
                files.extend(self.rewrite(parts(index..index + 1), properties, &mut transaction)?);
            } else {
                files.push(FileEntry { patch: Some(transaction.write_patch(&patch)?), ..file.clone() });
            }
        }
        files.extend(self.rewrite(parts(old.len()..version.part_count()), properties, &mut transaction)?);
        let manifest = Partitioning::arrange(Manifest { files, first_log: next_log, ..version.manifest().clone() })?;
        drop(version);
        self.commit(custody, transaction, |_| Ok(manifest.clone()))
    }

    /// Merges small files for as long as there are any to merge. The documents are safe even if that fails.
    pub fn compact(&self, custody: &Custody) {
        if let Some(error) = std::iter::from_fn(|| self.merge_once(custody).transpose()).find_map(Result::err) {
            tracing::warn!("'{}' was not compacted: {error}", self.name);
        }
    }

    fn merge_once(&self, custody: &Custody) -> Result<Option<()>> {
        let Some(version) = custody.read()?.filter(|version| !version.has_edits()) else { return Ok(None) };
        let Manifest { files, properties, .. } = version.manifest();
        let Some(run) = stored::files_to_merge(files, file_bytes(&self.task) as u64) else { return Ok(None) };
        let (small, mut transaction) = (files[run].to_vec(), self.begin()?);
        let merged = self.rewrite(self.files(&small), properties, &mut transaction)?;
        drop(version);
        let revise = |latest: Option<&Manifest>| {
            let mut manifest = latest.cloned().unwrap_or_default();
            let is_the_run = |run: &[FileEntry]| run.iter().zip(&small).all(|(a, b)| a.identity() == b.identity());
            let Some(start) = manifest.files.windows(small.len()).position(is_the_run) else {
                fail!(code::WRITE_CONFLICT, "another writer replaced the files first");
            };
            manifest.files.splice(start..start + small.len(), merged.clone());
            Ok(manifest)
        };
        self.commit(custody, transaction, revise).map(Some)
    }

    /// Drops the partitions that end by `moment`. Gives how many documents they had.
    pub fn drop_partitions(&self, custody: &Custody, moment: i64) -> Result<u64> {
        self.flush(custody)?;
        let (mut dropped, unpartitioned) =
            (0, || error!(code::ILLEGAL_OPERATION, "'{}' is not partitioned", self.name));
        self.commit(custody, self.begin()?, |latest| {
            let mut manifest = latest.ok_or_else(unpartitioned)?.clone();
            let partitioning = Partitioning::of(&manifest.properties)?.ok_or_else(unpartitioned)?;
            let old = manifest.files.extract_if(.., |file| partitioning.ends_by(file, moment));
            dropped = old.map(|file| file.documents()).sum();
            Ok(manifest)
        })?;
        Ok(dropped)
    }
}
