//! States that stay in memory between queries, where a condition on the first key finds its rows at once.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use aggrow_document::column::{Field, Values, runs};
use aggrow_document::order::compare;
use aggrow_document::{Column, Kind, Need, Result, Value};
use aggrow_operators::group::rollup::{KeySet, Sheet, key_path};
use aggrow_operators::query::Predicate;
use aggrow_storage::{Cache, Cached};

/// Beyond so many ranges of rows, copying them is cheaper than handling each.
const MAX_RANGES: usize = 8;

pub struct Resident {
    documents: Column,
    /// `None` if the rollup's pipeline failed, so that there are no states.
    irregular: Option<KeySet>,
    /// The first key of each run of rows that have the same.
    heads: Values,
    /// An array matches by its elements, wherever it sorts.
    has_arrays: bool,
    /// Where each run starts, and then the number of rows.
    starts: Vec<u32>,
}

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
        if cache.wants(name, size, 1) { Lookup::Wanted } else { Lookup::Unwanted }
    }

    pub fn new(sheet: Option<Sheet>) -> Self {
        let irregular = sheet.as_ref().map(|sheet| sheet.irregular);
        let documents = sheet.map_or(Column::missing(0), |sheet| sheet.documents);
        let (keys, mut starts) = (documents.field(&key_path(0)[0]), Vec::new());
        let (mut last, mut bytes) = (Vec::new(), Vec::new());
        for row in 0..keys.len() {
            bytes.clear();
            let kind = keys.encode_row(row, &mut bytes);
            bytes.push(kind as u8);
            if bytes != last {
                starts.push(row as u32);
                std::mem::swap(&mut last, &mut bytes);
            }
        }
        let heads = keys.take(&starts).flatten().compacted();
        starts.push(keys.len() as u32);
        let has_arrays = heads.has_kind(|kind| kind == Kind::Array).has_true();
        Self { documents, irregular, heads: heads.values(), has_arrays, starts }
    }

    pub fn is_usable(&self, trusted: KeySet) -> bool {
        self.irregular.is_some_and(|irregular| !irregular.meets(trusted))
    }

    /// The runs that may pass, of which an equality leaves few.
    fn candidates(&self, leading: &Predicate) -> Range<usize> {
        let count = self.starts.len() - 1;
        let is_plain = |value: Value| !self.has_arrays && !value.is_nullish();
        let Some((_, _, sought)) = leading
            .as_comparison()
            .filter(|&(path, by, value)| path.len() == 1 && by.name() == "$eq" && is_plain(value))
        else {
            return 0..count;
        };
        let first_not = |holds: fn(Ordering) -> bool| {
            let head = |start: &u32| self.heads.get(self.starts.element_offset(start).unwrap_or_default());
            self.starts[..count].partition_point(|start| holds(compare(head(start), sought)))
        };
        first_not(Ordering::is_lt)..first_not(Ordering::is_le)
    }

    /// The needed parts of the states that pass a condition on the first key.
    pub fn select(&self, leading: &Predicate, need: &Need) -> Result<Vec<Column>> {
        let near = self.candidates(leading);
        if near.is_empty() {
            return Ok(Vec::new());
        }
        let heads = Field::stored(key_path(0)[0].clone(), self.heads.slice(near.start, near.len()).into_column());
        let (documents, passed) =
            (self.documents.prune(need), leading.evaluate(&Column::documents(near.len(), vec![heads]))?);
        let starts = &self.starts[near.start..];
        let ranges: Vec<_> =
            runs(&passed).filter(|run| !run.is_empty()).map(|run| starts[run.start]..starts[run.end]).collect();
        Ok(if ranges.len() > MAX_RANGES {
            vec![documents.take(&ranges.into_iter().flatten().collect::<Vec<_>>())]
        } else {
            ranges.into_iter().map(|rows| documents.slice(rows.start as usize, rows.len())).collect()
        })
    }
}

impl Cached for Resident {
    fn size(&self) -> usize {
        self.documents.memory_size() + self.heads.clone().into_column().memory_size() + size_of_val(&self.starts[..])
    }
}
