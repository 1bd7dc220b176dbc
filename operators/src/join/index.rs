//! Finds the rows that have given keys.

use std::ops::Range;

use aggrow_document::Column;

use super::buckets::Buckets;
use super::numbering::{ABSENT, Numbering};
use super::{Keys, MATCHES_PER_BATCH};

/// An index on any number of keys. All but the first have one value for each row. With none, every row matches.
pub struct Index {
    /// Those of the first key, and then for each other key, those of it and of its pairs with what came before.
    numberings: Vec<Numbering>,
    /// The rows of each number, unless each row has its own number and no other.
    rows: Option<Buckets>,
}

/// The numbers that the keys of some probing rows have in an index.
pub struct Hits<'a> {
    index: &'a Index,
    numbers: Numbers,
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
        Self { numberings, rows }
    }

    pub fn probe(&self, keys: &[Keys], rows: usize) -> Hits<'_> {
        Hits { index: self, numbers: self.numbers(keys, rows) }
    }

    fn numbers(&self, keys: &[Keys], rows: usize) -> Numbers {
        let mut numberings = self.numberings.iter();
        let numbers = combine(keys, rows, |values| numberings.next().expect("the keys are the index's").find(values));
        let Some(owners) = keys.first().and_then(|keys| keys.owners.as_ref()) else { return Numbers::One(numbers) };
        let found = owners.iter().copied().zip(numbers.iter().copied()).filter(|&(_, number)| number != ABSENT);
        Numbers::Several(Buckets::new(rows, found))
    }

    /// The rows that have the key of this number, ascending.
    #[inline]
    pub fn rows<'a>(&'a self, number: &'a u32) -> &'a [u32] {
        self.rows.as_ref().map_or(std::slice::from_ref(number), |rows| rows.get(*number as usize))
    }

    pub fn memory_size(&self) -> usize {
        self.numberings.iter().map(Numbering::memory_size).chain(self.rows.iter().map(Buckets::memory_size)).sum()
    }
}

impl Hits<'_> {
    pub fn probe_count(&self) -> usize {
        match &self.numbers {
            Numbers::One(numbers) => numbers.len(),
            Numbers::Several(numbers) => numbers.len(),
        }
    }

    /// The numbers of a row's keys, ascending. Rows that have the same ones have the same matches.
    #[inline]
    pub fn numbers(&self, row: usize) -> &[u32] {
        match &self.numbers {
            Numbers::One(numbers) => &numbers[row..row + usize::from(numbers[row] != ABSENT)],
            Numbers::Several(numbers) => numbers.get(row),
        }
    }

    /// Each row's match, if every row is sure to have exactly one.
    pub fn one_each(&self) -> Option<&[u32]> {
        match (&self.numbers, &self.index.rows) {
            (Numbers::One(rows), None) if !rows.contains(&ABSENT) => Some(rows),
            _ => None,
        }
    }

    /// At least the number of a row's matches.
    #[inline]
    pub fn weight(&self, row: usize) -> usize {
        self.numbers(row).iter().map(|number| self.index.rows(number).len()).sum()
    }

    /// Cuts the rows into runs that have about a batch of matches.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let (start, mut weight) = (end, 0);
            while end < self.probe_count() && weight < MATCHES_PER_BATCH {
                (weight, end) = (weight + self.weight(end), end + 1);
            }
            (start < end).then_some(start..end)
        })
    }

    /// The matches of the given rows in the index's order, and the offsets at which those of each row start and end.
    pub fn matches(&self, rows: impl ExactSizeIterator<Item = usize>) -> (Vec<u32>, Vec<u32>) {
        let (mut matches, mut offsets) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len() + 1));
        offsets.push(0);
        let mut merged = Vec::new();
        for row in rows {
            match self.numbers(row) {
                [] => {}
                [number] => matches.extend(self.index.rows(number).iter().copied()),
                several => {
                    merged.extend(several.iter().flat_map(|number| self.index.rows(number)));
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
