//! Sizes batches in bytes.

use std::ops::Range;

use super::{Column, Data, Dictionary, Spans};

impl Column {
    /// About the bytes of a copy in which no two rows share a value, and which keeps nothing else alive.
    pub fn weight(&self) -> usize {
        self.weight_of(0..self.len)
    }

    pub fn weight_of(&self, rows: Range<usize>) -> usize {
        let data = match &self.data {
            Data::Constant(value) if value.kind().is_nullish() => 0,
            Data::Constant(value) => (4 + value.heap_size()) * rows.len(),
            Data::Dictionary(dictionary) => dictionary.weight_of(rows.clone()),
            Data::Dynamic(_, spans) | Data::String(spans) => spans.weight_of(rows.clone()),
            Data::Bool(_) => rows.len(),
            Data::Int(_) => 4 * rows.len(),
            Data::Long(_) | Data::Double(_) | Data::Decimal(..) | Data::Date(_) => 8 * rows.len(),
            Data::Documents(documents) => {
                rows.len() + documents.columns().map(|column| column.weight_of(rows.clone())).sum::<usize>()
            }
            Data::Lists(lists) => {
                let elements = lists.offsets()[rows.start] as usize..lists.offsets()[rows.end] as usize;
                4 * rows.len() + lists.elements().weight_of(elements)
            }
        };
        let Some((exceptions, values)) = self.gaps.as_ref().and_then(|gaps| gaps.exceptions()) else { return data };
        let before = |row: usize| exceptions.partition_point(|&other| (other as usize) < row);
        data + values.weight_of(before(rows.start)..before(rows.end))
    }

    /// The mean weight of a row, if no row weighs much.
    pub(super) fn light_weight(&self) -> Option<usize> {
        const LIGHT_BYTES: u64 = 64;
        let is_light = match &self.data {
            Data::String(spans) | Data::Dynamic(_, spans) => {
                std::iter::zip(spans.bounds().0, spans.bounds().1).fold(0, |bits, (start, end)| bits | (end - start))
                    < LIGHT_BYTES
            }
            _ => self.is_typed() && !self.is_nested(),
        };
        let exceptions = self.gaps.as_ref().and_then(|gaps| gaps.exceptions());
        let is_light = is_light && exceptions.is_none_or(|(_, values)| values.light_weight().is_some());
        self.weight().checked_div(self.len).filter(|_| is_light)
    }

    /// The column in slices with their weights. None weighs over twice `bytes`, unless it is a single row.
    pub fn pieces(&self, bytes: usize) -> impl Iterator<Item = (Self, usize)> {
        let cuts = cut(self.len, bytes, |rows| self.weight_of(rows)).into_iter();
        cuts.map(|(rows, weight)| {
            (if rows.len() == self.len { self.clone() } else { self.slice(rows.start, rows.len()) }, weight)
        })
    }

    /// Like [`Column::pieces`] for the rows of several columns side by side.
    pub fn cuts(columns: &[Self], bytes: usize) -> Vec<(Range<usize>, usize)> {
        cut(columns[0].len, bytes, |rows| columns.iter().map(|column| column.weight_of(rows.clone())).sum())
    }
}

fn cut(len: usize, bytes: usize, weigh: impl Fn(Range<usize>) -> usize) -> Vec<(Range<usize>, usize)> {
    let (mut cuts, mut pending) = (Vec::new(), Vec::from_iter((len > 0).then_some(0..len)));
    while let Some(rows) = pending.pop() {
        let weight = weigh(rows.clone());
        let parts = (weight / bytes.max(1)).min(rows.len());
        let edge = |part| rows.start + part * rows.len() / parts;
        match parts {
            0 | 1 => cuts.push((rows, weight)),
            _ => pending.extend((0..parts).rev().map(|part| edge(part)..edge(part + 1))),
        }
    }
    cuts
}

impl Spans {
    pub(super) fn weight_of(&self, rows: Range<usize>) -> usize {
        let total = |bounds: &[u64]| bounds[rows.clone()].iter().sum::<u64>() as usize;
        8 * rows.len() + total(self.bounds().1) - total(self.bounds().0)
    }
}

impl Dictionary {
    fn weight_of(&self, rows: Range<usize>) -> usize {
        let (entries, codes) = (self.entries().column(), self.codes()[rows].iter().map(|&code| code as usize));
        let of_entry = |code| entries.weight_of(code..code + 1);
        match &entries.data {
            _ if self.is_worth_a_pass()
                && let Some(weight) = self.entries().light_weight() =>
            {
                weight * codes.len()
            }
            Data::Int(_) | Data::Long(_) | Data::Double(_) | Data::Decimal(..) | Data::Date(_)
                if entries.kind().is_some() =>
            {
                8 * codes.len()
            }
            Data::String(strings) if entries.kind().is_some() => {
                let (starts, ends) = strings.bounds();
                codes.map(|code| 8 + (ends[code] - starts[code]) as usize).sum()
            }
            _ if entries.len < codes.len() => {
                let weights: Vec<usize> = (0..entries.len).map(of_entry).collect();
                codes.map(|code| weights[code]).sum()
            }
            _ => codes.map(of_entry).sum(),
        }
    }
}
