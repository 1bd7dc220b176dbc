//! States that stay in memory between queries, where a condition on the first key finds its rows at once.

use std::sync::Arc;

use aggrow_document::column::{Field, runs};
use aggrow_document::{Column, Need, Result};
use aggrow_operators::group::rollup::{KeySet, Sheet, key_path};
use aggrow_operators::query::Predicate;
use aggrow_storage::{Cache, Cached};

/// Beyond so many ranges of rows, copying them is cheaper than handling each.
const MAX_RANGES: usize = 8;

pub struct Resident {
    documents: Column,
    /// `None` if the rollup's pipeline failed, so that there are no states.
    irregular: Option<KeySet>,
    /// A document with the first key of each run of rows that have the same.
    heads: Column,
    /// Where each run starts, and then the number of rows.
    starts: Vec<u32>,
}

/// Marks what a query has asked for. Only what is asked for twice is worth keeping.
struct Asked;

pub enum Lookup {
    Found(Arc<Resident>),
    Wanted,
    Unwanted,
}

/// Whether a term reads the first key alone.
pub fn is_leading(term: &Predicate) -> bool {
    !term.can_fail() && matches!(term.need(), Need::Fields(fields) if fields.keys().eq(&key_path(0)[..]))
}

impl Resident {
    /// `size` is about what it would take.
    pub fn look_up(cache: &Cache, name: &str, size: usize) -> Lookup {
        if let Some(resident) = cache.get(name.into()) {
            return Lookup::Found(resident);
        }
        let mut is_new = false;
        drop(cache.get_or_make(name.into(), || Ok(Asked).inspect(|_| is_new = true)));
        if !is_new && cache.admits(size) { Lookup::Wanted } else { Lookup::Unwanted }
    }

    pub fn new(sheet: Option<Sheet>) -> Self {
        let irregular = sheet.as_ref().map(|sheet| sheet.irregular);
        let (documents, name) = (sheet.map_or(Column::missing(0), |sheet| sheet.documents), key_path(0)[0].clone());
        let (keys, mut starts) = (documents.field(&name), Vec::new());
        let (mut last, mut payload) = (None, Vec::new());
        let mut last_payload = Vec::new();
        for row in 0..keys.len() {
            payload.clear();
            let kind = Some(keys.encode_row(row, &mut payload));
            if kind != last || payload != last_payload {
                starts.push(row as u32);
                (last, last_payload) = (kind, payload.clone());
            }
        }
        let heads =
            Column::documents(starts.len(), vec![Field::stored(name, keys.take(&starts).flatten().compacted())]);
        starts.push(keys.len() as u32);
        Self { documents, irregular, heads, starts }
    }

    pub fn is_usable(&self, trusted: KeySet) -> bool {
        self.irregular.is_some_and(|irregular| !irregular.meets(trusted))
    }

    /// The needed parts of the states that pass a condition on the first key.
    pub fn select(&self, leading: &Predicate, need: &Need) -> Result<Vec<Column>> {
        if self.documents.is_empty() {
            return Ok(Vec::new());
        }
        let (documents, passed) = (self.documents.prune(need), leading.evaluate(&self.heads)?);
        let ranges =
            runs(&passed).filter(|run| !run.is_empty()).map(|run| self.starts[run.start]..self.starts[run.end]);
        let ranges: Vec<_> = ranges.collect();
        Ok(if ranges.len() > MAX_RANGES {
            vec![documents.take(&ranges.into_iter().flatten().collect::<Vec<_>>())]
        } else {
            ranges.into_iter().map(|rows| documents.slice(rows.start as usize, rows.len())).collect()
        })
    }
}

impl Cached for Resident {
    fn size(&self) -> usize {
        self.documents.memory_size() + self.heads.memory_size() + size_of_val(&self.starts[..])
    }
}

impl Cached for Asked {
    fn size(&self) -> usize {
        0
    }
}
