//! Finds each document's partition as it arrives.

use aggrow_document::{Column, Kind, Result, code, ensure};

use super::Windowing;
use super::function::Numbering;
use crate::expression::Scope;
use crate::group::accumulators::Groups;
use crate::group::cutoffs::Cutoffs;
use crate::group::index::Index;
use crate::group::ordering::dense_ranks;
use crate::sort::abbreviate;

/// One thread's view of the partitions, which it numbers in its own way.
pub struct Collector<'a> {
    windowing: &'a Windowing,
    pub(super) index: Index,
    cutoffs: Option<Cutoffs>,
}

impl Windowing {
    /// The columns that a [`Collector`] takes: the partition's key, and the sort keys if ranks are limited.
    pub fn keys(&self, documents: &Column) -> Result<Vec<Column>> {
        let mut keys = vec![partition_keys(self.partition.evaluate(&Scope::new(documents))?)?];
        if self.last_rank.is_some() {
            keys.extend(self.order.evaluate(documents)?);
        }
        Ok(keys)
    }
}

pub(super) fn partition_keys(values: Column) -> Result<Column> {
    ensure!(!values.has_kind(|kind| kind == Kind::Array).has_true(), code::TYPE_MISMATCH, "partitionBy gave an array");
    Ok(values.or_null())
}

impl<'a> Collector<'a> {
    pub fn new(windowing: &'a Windowing) -> Self {
        let cutoffs =
            windowing.last_rank.map(|(numbering, rank)| Cutoffs::new(rank, numbering == Numbering::DenseRank));
        Self { windowing, index: Index::new(1, 0, windowing.collation()), cutoffs }
    }

    /// The documents that may be wanted, and the partition of each.
    pub fn add(&mut self, documents: Column, keys: &[Column]) -> (Column, Vec<u32>) {
        let partitions = self.index.assign(&keys[..1], 0);
        let Some(cutoffs) = &mut self.cutoffs else { return (documents, partitions) };
        let abbreviations = abbreviate(&keys[1], self.windowing.order.keys[0].descending);
        let rows = cutoffs.admit(Groups { of_rows: &partitions, count: self.index.len() }, &abbreviations);
        (documents.take(&rows), rows.iter().map(|&row| partitions[row as usize]).collect())
    }

    pub fn memory_size(&self) -> usize {
        self.index.memory_size() + self.cutoffs.as_ref().map_or(0, Cutoffs::memory_size)
    }
}

/// Numbers all the partitions in the order of their keys. Gives the new numbers of each collector's.
pub fn number_partitions(collectors: Vec<Collector>) -> Vec<Vec<u32>> {
    let keys = |collector: Collector| collector.windowing.collation().keys(&collector.index.finish().0[0]);
    let keys: Vec<Column> = collectors.into_iter().map(keys).collect();
    let mut numbers = dense_ranks(&Column::concat(&keys)).into_iter();
    keys.iter().map(|keys| numbers.by_ref().take(keys.len()).collect()).collect()
}
