//! Finds the rows that have given keys.

use std::ops::Range;

use aggrow_document::Column;
use aggrow_document::column::Mask;

use super::Keys;
use super::buckets::Buckets;
use super::numbering::{ABSENT, Numbering};

const FEW_ROWS: usize = 16;

/// An index on any number of keys. All but the first have one value for each row. With none, every row matches.
pub struct Index {
    /// Those of the first key, and then for each other key, those of it and of its pairs with what came before.
    numberings: Vec<Numbering>,
    /// The rows of each number, unless each row has its own number and no other.
    rows: Option<Buckets>,
    /// Each row's rank, if those of each number are ordered by it.
    ranks: Option<Vec<u64>>,
}

/// The numbers that the keys of some probing rows have in an index.
pub struct Hits<'a> {
    index: &'a Index,
    numbers: Numbers,
    /// The lowest and highest rank that each row matches, if the index has ranks.
    limits: Vec<[u64; 2]>,
}

enum Numbers {
    One(Vec<u32>),
    Several(Buckets),
}

/// Numbers the combinations of keys, with `number` doing it for one column at a time.
fn combine(keys: &[Keys], rows: usize, mut number: impl FnMut(&Column) -> Vec<u32>) -> Vec<u32> {
    let Some((first, others)) = keys.split_first() else { return vec![0; rows] };
    others.iter().fold(number(&first.values), |numbers, other| {
        let others = number(&other.values);
        let pair = |(number, owner): (u32, u32)| i64::from(number) << 32 | i64::from(others[owner as usize]);
        number(&Column::longs(numbers.into_iter().zip(first.owners()).map(pair).collect::<Vec<_>>()))
    })
}

impl Index {
    pub fn new(keys: &[Keys], rows: usize) -> Self {
        let mut numberings = Vec::new();
        let numbers = combine(keys, rows, |values| {
            let (numbering, numbers) = Numbering::new(values);
            numberings.push(numbering);
            numbers
        });
        let (count, numbers) = (numberings.last().map_or(1, Numbering::len), numbers.iter().copied());
        let rows = match keys.first().and_then(|keys| keys.owners.as_ref()) {
            Some(owners) => Some(Buckets::new(count, numbers.zip(owners.iter().copied()))),
            None => (count != rows).then(|| Buckets::new(count, numbers.zip(0..rows as u32))),
        };
        Self { numberings, rows, ranks: None }
    }

    /// How many distinct keys there are.
    pub fn key_count(&self) -> usize {
        self.numberings.last().map_or(1, Numbering::len)
    }

    /// Whether so many rows share a key that it pays to search among them.
    pub fn is_crowded(&self) -> bool {
        self.rows.as_ref().is_some_and(|rows| (0..rows.len()).any(|number| rows.get(number).len() > FEW_ROWS))
    }

    /// From now on, probes must be given [`Hits::limit`]s.
    pub fn order_by(&mut self, ranks: Vec<u64>) {
        self.rows.iter_mut().for_each(|rows| rows.order_by(&ranks));
        self.ranks = Some(ranks);
    }

    pub fn probe(&self, keys: &[Keys], rows: usize) -> Hits<'_> {
        Hits { index: self, numbers: self.numbers(keys, rows), limits: Vec::new() }
    }

    fn numbers(&self, keys: &[Keys], rows: usize) -> Numbers {
        let mut numberings = self.numberings.iter();
        let numbers = combine(keys, rows, |values| numberings.next().expect("the keys are the index's").find(values));
        let Some(owners) = keys.first().and_then(|keys| keys.owners.as_ref()) else { return Numbers::One(numbers) };
        let found = owners.iter().copied().zip(numbers.iter().copied()).filter(|&(_, number)| number != ABSENT);
        Numbers::Several(Buckets::new(rows, found))
    }

    /// The rows that have the key of this number, ascending or by rank.
    #[inline]
    pub fn rows<'a>(&'a self, number: &'a u32) -> &'a [u32] {
        self.rows.as_ref().map_or(std::slice::from_ref(number), |rows| rows.get(*number as usize))
    }

    pub fn memory_size(&self) -> usize {
        let numberings: usize = self.numberings.iter().map(Numbering::memory_size).sum();
        numberings + self.rows.as_ref().map_or(0, Buckets::memory_size) + 8 * self.ranks.as_ref().map_or(0, Vec::len)
    }
}

impl Hits<'_> {
    /// Leaves each row only the matches between two ranks, if the index has any.
    pub fn limit(&mut self, limits: impl FnOnce() -> Vec<[u64; 2]>) {
        if self.index.ranks.is_some() {
            self.limits = limits();
        }
    }

    #[inline]
    fn candidates<'a>(&'a self, row: usize, number: &'a u32) -> &'a [u32] {
        let rows = self.index.rows(number);
        let Some(ranks) = &self.index.ranks else { return rows };
        let [lowest, highest] = self.limits[row];
        let rows = &rows[rows.partition_point(|&row| ranks[row as usize] < lowest)..];
        &rows[..rows.partition_point(|&row| ranks[row as usize] <= highest)]
    }

    pub fn probe_count(&self) -> usize {
        match &self.numbers {
            Numbers::One(numbers) => numbers.len(),
            Numbers::Several(numbers) => numbers.len(),
        }
    }

    /// The numbers of a row's keys, ascending.
    #[inline]
    pub fn numbers(&self, row: usize) -> &[u32] {
        match &self.numbers {
            Numbers::One(numbers) => &numbers[row..row + usize::from(numbers[row] != ABSENT)],
            Numbers::Several(numbers) => numbers.get(row),
        }
    }

    /// The rows that have a key in the index.
    pub fn matched(&self) -> Mask {
        match &self.numbers {
            Numbers::One(numbers) => Column::pack(numbers, |number| number != ABSENT),
            Numbers::Several(numbers) => Mask::collect_bool(numbers.len(), |row| !numbers.get(row).is_empty()),
        }
    }

    /// Each row's match or else `u32::MAX`, if no row can have several.
    pub fn unique(&self) -> Option<&[u32]> {
        match (&self.numbers, &self.index.rows) {
            (Numbers::One(rows), None) => Some(rows),
            _ => None,
        }
    }

    /// At least the number of all the rows' matches.
    pub fn total_weight(&self) -> usize {
        self.unique().map_or_else(|| (0..self.probe_count()).map(|row| self.weight(row)).sum(), <[u32]>::len)
    }

    /// At least the number of a row's matches.
    #[inline]
    pub fn weight(&self, row: usize) -> usize {
        self.numbers(row).iter().map(|number| self.candidates(row, number).len()).sum()
    }

    /// Cuts the rows into runs that have about so many matches.
    pub fn runs(&self, matches: usize) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let (start, mut weight) = (end, 0);
            if self.unique().is_some() {
                end = self.probe_count().min(start + matches);
                weight = matches;
            }
            while end < self.probe_count() && weight < matches {
                (weight, end) = (weight + self.weight(end), end + 1);
            }
            (start < end).then_some(start..end)
        })
    }

    /// The matches of the given rows in ascending order, and the offsets at which those of each row start and end.
    pub fn matches(&self, rows: impl ExactSizeIterator<Item = usize>) -> (Vec<u32>, Vec<u32>) {
        let (mut matches, mut offsets) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len() + 1));
        offsets.push(0);
        let mut merged = Vec::new();
        for row in rows {
            match self.numbers(row) {
                [] => {}
                [number] if self.index.ranks.is_none() => matches.extend(self.index.rows(number).iter().copied()),
                several => {
                    merged.extend(several.iter().flat_map(|number| self.candidates(row, number)));
                    merged.sort();
                    merged.dedup();
                    matches.append(&mut merged);
                }
            }
            offsets.push(matches.len() as u32);
        }
        (matches, offsets)
    }
}
