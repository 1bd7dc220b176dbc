//! The foreign documents of a `$graphLookup` that do not fit in memory, sorted by the hashes of their keys.

use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::join::Keys;
use aggrow_translator::GraphLookup;
use hashbrown::HashSet;

use super::sharing::{column_of, in_original_order, words};
use crate::run::{Sorter, Spool, Task, fold, from_datafusion, merge, pair, streaming, unpair};

/// Each key that is followed costs the read of one page.
const PAGE_BYTES: usize = 16 << 10;

pub struct Directory {
    /// Pairs of a hash and a numbered document.
    pages: Spool,
    first_hashes: Vec<u64>,
    task: Arc<Task>,
}

/// Each key's row, and a hash that is never negative as a long.
fn hashes(keys: Keys) -> (Vec<u32>, Vec<u64>) {
    let (owners, hashes) = Keys::hashes(&[keys]);
    (owners, hashes.into_iter().map(|hash| hash >> 1).collect())
}

impl Directory {
    pub fn new(task: &Arc<Task>, foreign: &Spool, lookup: &GraphLookup) -> Result<Self> {
        let sorters = fold(
            task,
            foreign.starts().map(Ok),
            |_| Sorter::new(task, &[false]),
            |sorter, index, start| {
                let documents = foreign.batch(index)?;
                let (owners, hashes) = hashes(lookup.keys_to(&documents).collated(&lookup.collation));
                let numbers = column_of(owners.iter().map(|&row| start as u64 + u64::from(row)));
                let hashes = column_of(hashes.into_iter());
                sorter.add(
                    vec![hashes.clone()],
                    (index as u64) << 32,
                    pair(hashes, pair(numbers, documents.take(&owners))),
                )
            },
        )?;
        let pieces = streaming(merge(task, sorters, &[false])?, |batch, sink| {
            batch.pieces(PAGE_BYTES).try_for_each(|(piece, _)| sink(piece.compacted()))
        });
        let pages = Spool::collect(task, pieces)?;
        let first_hashes = pages.batches().map(|page| Ok(words(&unpair(&page?).0)[0])).collect::<Result<_>>()?;
        Ok(Self { pages, first_hashes, task: task.inline().into() })
    }

    /// At least the documents that any of the `starts` reaches. `None` if they weigh over `bytes`.
    pub fn reach(&self, starts: Keys, lookup: &GraphLookup, bytes: usize) -> Result<Option<Spool>> {
        let (mut frontier, mut seen, mut found) = (vec![starts], HashSet::new(), Vec::new());
        let reservation = self.task.reserve("one document's search", false);
        for _ in 0..=lookup.max_depth.unwrap_or(i64::MAX) {
            let keys = Keys::concat(std::mem::take(&mut frontier)).collated(&lookup.collation);
            let (patterns, mut wanted) = (keys.patterns(), hashes(keys).1);
            let is_new = hashes(Keys::single(patterns.clone())).1.iter().map(|hash| !seen.contains(hash)).collect();
            let patterns = patterns.filter(&is_new);
            wanted.retain(|&hash| seen.insert(hash));
            wanted.sort_unstable();
            let pages =
                if patterns.is_empty() { self.pages_with(&wanted) } else { (0..self.first_hashes.len()).collect() };
            for page in pages {
                let (keys, numbered) = unpair(&self.pages.batch(page)?);
                let mut is_wanted = Column::pack(&words(&keys), |hash| wanted.binary_search(&hash).is_ok());
                if !patterns.is_empty() {
                    is_wanted = &is_wanted | &lookup.keys_to(&unpair(&numbered).1).matching(&patterns)?;
                }
                let numbered = numbered.filter(&is_wanted).compacted();
                if reservation.size() + numbered.memory_size() > bytes {
                    return Ok(None);
                }
                reservation.try_grow(numbered.memory_size()).map_err(from_datafusion)?;
                let (numbers, documents) = unpair(&numbered);
                frontier.push(lookup.keys_from(&documents));
                found.push(vec![numbers, documents]);
            }
            if frontier.is_empty() {
                break;
            }
        }
        in_original_order(&self.task, found.into_iter().map(Ok)).map(Some)
    }

    fn pages_with(&self, ascending: &[u64]) -> Vec<usize> {
        let mut pages = Vec::new();
        for &hash in ascending {
            let first = self.first_hashes.partition_point(|&first| first < hash).saturating_sub(1);
            let unlisted = pages.last().map_or(0, |last| last + 1);
            pages.extend(first.max(unlisted)..self.first_hashes.partition_point(|&first| first <= hash));
        }
        pages
    }
}
