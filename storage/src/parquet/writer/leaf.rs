//! One leaf of the shredder's record batches, as levels and values.

use std::ops::Range;

use aggrow_document::column::rows_of;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Fields};

use super::values::Values;

/// For each leaf, the position of the field to take in each struct on the way to it.
pub fn routes(fields: &Fields) -> Vec<Vec<usize>> {
    fn below(kind: &DataType) -> Vec<Vec<usize>> {
        match kind {
            DataType::Struct(fields) => routes(fields),
            DataType::List(element) => below(element.data_type()),
            _ => vec![Vec::new()],
        }
    }
    let through = |(position, field): (usize, &arrow_schema::FieldRef)| {
        below(field.data_type()).into_iter().map(move |rest| [vec![position], rest].concat())
    };
    fields.iter().enumerate().flat_map(through).collect()
}

pub struct Leaf {
    pub levels: Levels,
    pub values: Values,
    pub rows: usize,
}

#[derive(Default)]
pub struct Levels {
    pub definitions: Vec<u8>,
    pub repetitions: Vec<u8>,
}

impl Leaf {
    /// Every field is nullable, the fields of a null struct are null, and a null list is empty.
    pub fn gather(batches: &[RecordBatch], route: &[usize]) -> Self {
        let mut levels = Levels::default();
        let present = |batch: &RecordBatch| {
            let (own, array) = Levels::descend(batch.column(route[0]), &route[1..]);
            levels.definitions.extend(own.definitions);
            levels.repetitions.extend(own.repetitions);
            (array.clone(), array.logical_nulls().map(|nulls| rows_of(nulls.inner())))
        };
        let values = Values::of_arrays(&batches.iter().map(present).collect::<Vec<_>>());
        Self { levels, values, rows: batches.iter().map(RecordBatch::num_rows).sum() }
    }

    /// The levels of each page of so many rows, with its number of rows.
    pub fn pages(&self, rows: usize) -> Vec<(Range<usize>, usize)> {
        let repetitions = &self.levels.repetitions;
        let mut starts: Vec<usize> = match repetitions.len() == self.rows {
            true => (0..self.rows).step_by(rows).collect(),
            false => memchr::memchr_iter(0, repetitions).step_by(rows).collect(),
        };
        starts.push(repetitions.len());
        let page = |(pair, first): (&[usize], usize)| (pair[0]..pair[1], rows.min(self.rows - first));
        starts.windows(2).zip((0..).step_by(rows)).map(page).collect()
    }
}

impl Levels {
    fn descend<'a>(mut array: &'a ArrayRef, mut route: &[usize]) -> (Self, &'a ArrayRef) {
        let mut levels = Self { definitions: vec![0; array.len()], repetitions: vec![0; array.len()] };
        // The array has a row for each level whose definition reaches that of the innermost list's elements.
        let (mut depth, mut element_depth, mut lists) = (0, 0, 0);
        loop {
            match array.logical_nulls() {
                None => levels.definitions.iter_mut().for_each(|level| *level += u8::from(*level == depth)),
                Some(nulls) => {
                    let rows = levels.definitions.iter_mut().filter(|level| **level >= element_depth);
                    rows.zip(&nulls).for_each(|(level, is_filled)| *level += u8::from(is_filled));
                }
            }
            depth += 1;
            array = match array.data_type() {
                DataType::Struct(_) => array.as_struct().column(*route.split_off_first().expect("it leads to a leaf")),
                DataType::List(_) => {
                    let list = array.as_list::<i32>();
                    (depth, lists) = (depth + 1, lists + 1);
                    levels = levels.expanded(list.offsets().lengths(), element_depth, depth, lists);
                    element_depth = depth;
                    list.values()
                }
                _ => return (levels, array),
            };
        }
    }

    /// Replaces the level of each list that has elements with one for each of them.
    fn expanded(self, mut lengths: impl Iterator<Item = usize>, row_depth: u8, definition: u8, repetition: u8) -> Self {
        let mut out = Self::default();
        for (own, first) in self.definitions.into_iter().zip(self.repetitions) {
            let len = if own >= row_depth { lengths.next().unwrap_or_default() } else { 0 };
            let end = out.definitions.len() + len.max(1);
            out.definitions.resize(end, if len == 0 { own } else { definition });
            out.repetitions.push(first);
            out.repetitions.resize(end, repetition);
        }
        out
    }
}
