//! Reads arrays as ranges of one column of elements, and builds new ones by picking from it.

use std::ops::Range;

use aggrow_document::code::EXCEEDED_MEMORY_LIMIT;
use aggrow_document::column::{Data, Lists, Mask, ScalarBuffer, take_bits};

use aggrow_document::{Column, Kind, Result, Value, ensure, fail};

/// The most elements that fit MongoDB's 100 MiB for one array. A batch that has more in all is evaluated in parts.
const MAX_ELEMENTS: usize = 6_553_597;

pub fn check_length(elements: usize) -> Result<()> {
    ensure!(elements <= MAX_ELEMENTS, EXCEEDED_MEMORY_LIMIT, "an array cannot have more than {MAX_ELEMENTS} elements");
    Ok(())
}

/// The arrays in a column. One that many rows share, as in a constant or a dictionary, is not repeated.
pub struct Arrays {
    column: Column,
    is_array: Mask,
    is_nullish: Mask,
    lists: Lists,
    /// Each row's list, unless it has its own.
    shared: Option<ScalarBuffer<u32>>,
    /// Where the elements start in the column that the ranges refer to.
    start: u32,
}

impl Arrays {
    pub fn new(column: &Column) -> Self {
        let (distinct, shared) = match column.data() {
            Data::Constant(_) => (&column.slice(0, 1), Some(vec![0; column.len()].into())),
            Data::Dictionary(dictionary) if dictionary.is_worth_a_pass() => {
                (dictionary.entries().column(), Some(dictionary.codes().clone()))
            }
            _ => (column, None),
        };
        let lists = distinct.arrays().unwrap_or_else(|| Lists::new(vec![0; distinct.len() + 1], Column::missing(0)));
        let (is_array, is_nullish) = (column.has_kind(|kind| kind == Kind::Array), column.has_kind(Kind::is_nullish));
        Self { column: column.clone(), is_array, is_nullish, lists, shared, start: 0 }
    }

    /// The arrays of several columns, and one column of all their elements that the ranges refer to.
    pub fn pooled(columns: &[Column]) -> (Vec<Self>, Column) {
        let mut all: Vec<Self> = columns.iter().map(Self::new).collect();
        let (mut elements, mut start) = (Vec::new(), 0);
        for arrays in &mut all {
            arrays.start = start;
            start += arrays.elements().len() as u32;
            elements.push(arrays.elements().clone());
        }
        (all, if elements.len() == 1 { elements.remove(0) } else { Column::concat(&elements) })
    }

    pub fn rows(&self) -> usize {
        self.column.len()
    }

    pub fn elements(&self) -> &Column {
        self.lists.elements()
    }

    pub fn is_array(&self) -> &Mask {
        &self.is_array
    }

    pub fn is_shared(&self) -> bool {
        self.lists.rows() < self.rows()
    }

    /// The elements of each array, without repeats of those that are shared.
    pub fn lists(&self) -> impl Iterator<Item = Range<u32>> {
        self.lists.ranges().map(|range| self.start + range.start..self.start + range.end)
    }

    /// Which of the [`lists`](Self::lists) a row has.
    #[inline]
    pub fn list_of(&self, row: usize) -> usize {
        self.shared.as_ref().map_or(row, |lists| lists[row] as usize)
    }

    /// The row's elements, of which anything but an array has none.
    #[inline]
    pub fn range(&self, row: usize) -> Range<u32> {
        let (offsets, list) = (self.lists.offsets(), self.list_of(row));
        self.start + offsets[list]..self.start + offsets[list + 1]
    }

    #[inline]
    pub fn is_nullish(&self, row: usize) -> bool {
        self.is_nullish.value(row)
    }

    #[cold]
    fn kind(&self, row: usize) -> Kind {
        self.column.slice(row, 1).outline().values().get(0).kind()
    }

    /// The row's elements, or the operator's error if it is not an array.
    #[inline]
    pub fn required(&self, row: usize, operator: &str, code: i32) -> Result<Range<u32>> {
        ensure!(self.is_array.value(row), code, "{operator} takes an array, not {}", self.kind(row));
        Ok(self.range(row))
    }

    /// Like [`Arrays::required`], but null and missing give `None`.
    #[inline]
    pub fn nullable(&self, row: usize, operator: &str, code: i32) -> Result<Option<Range<u32>>> {
        if self.is_nullish(row) { Ok(None) } else { self.required(row, operator, code).map(Some) }
    }

    /// Fails unless each row is an array or of a type that is `allowed`.
    pub fn check(&self, operator: &str, code: i32, allowed: fn(Kind) -> bool) -> Result<()> {
        match self.column.has_kind(|kind| kind != Kind::Array && !allowed(kind)).set_indices().next() {
            Some(row) => fail!(code, "{operator} takes an array, not {}", self.kind(row)),
            None => Ok(()),
        }
    }

    /// The rows that have a marked element.
    pub fn any(&self, marked: &Mask) -> Mask {
        let found = self.lists.any(marked);
        self.shared.as_ref().map_or(found.clone(), |lists| take_bits(&found, lists))
    }

    /// A list of its own for each row.
    pub fn spell_out(&self) -> Result<Lists> {
        if self.shared.is_none() {
            return Ok(self.lists.clone());
        }
        let (lists, _) = pick_lists(self.elements(), self.rows(), |row, picked| {
            picked.extend(self.range(row));
            Ok(true)
        })?;
        Ok(lists)
    }
}

/// An array for each row, of the `elements` whose positions `pick` appends. A row for which it gives false is null.
pub fn pick_arrays(
    elements: &Column,
    rows: usize,
    pick: impl FnMut(usize, &mut Vec<u32>) -> Result<bool>,
) -> Result<Column> {
    pick_lists(elements, rows, pick).map(|(lists, is_array)| or_null(&is_array, &lists.into()))
}

fn pick_lists(
    elements: &Column,
    rows: usize,
    mut pick: impl FnMut(usize, &mut Vec<u32>) -> Result<bool>,
) -> Result<(Lists, Mask)> {
    let (mut offsets, mut is_array) = (Vec::with_capacity(rows + 1), Vec::with_capacity(rows));
    let mut picked = Vec::with_capacity(elements.len());
    offsets.push(0);
    for row in 0..rows {
        is_array.push(pick(row, &mut picked)?);
        check_length(picked.len())?;
        offsets.push(picked.len() as u32);
    }
    Ok((Lists::new(offsets, elements.take(&picked)), Column::pack(&is_array, |flag| flag)))
}

/// One of the `elements` for each row, or else that row of `others`.
pub fn pick_elements(
    elements: &Column,
    others: &Column,
    mut pick: impl FnMut(usize) -> Result<Option<u32>>,
) -> Result<Column> {
    let (mut picked, mut is_found) = (Vec::with_capacity(others.len()), Vec::with_capacity(others.len()));
    for row in 0..others.len() {
        is_found.push(pick(row)?.map(|element| picked.push(element)).is_some());
    }
    let is_found = Column::pack(&is_found, |flag| flag);
    Ok(Column::merge(&is_found, &elements.take(&picked), &others.filter(&!&is_found)))
}

/// The column with null outside the `kept` rows.
pub fn or_null(kept: &Mask, column: &Column) -> Column {
    Column::choose(kept, column, &Column::constant(Value::Null, column.len()))
}
