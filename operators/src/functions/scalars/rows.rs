//! Loops for operators whose result has one type, which they write straight into a typed column.

use aggrow_document::column::{Data, Gap, Gaps, Spans, Values};
use aggrow_document::{Column, Document, Result, Value, code, ensure};

use crate::expression::check_bytes;

/// The arguments of one row.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    readers: &'a [Reader<'a>],
    index: usize,
}

/// A column with its layout decided once, so that the branch in each row is always predicted.
enum Reader<'a> {
    Constant(Value<'a>),
    Strings(&'a Spans),
    Any(Values),
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn get(self, position: usize) -> Value<'a> {
        match &self.readers[position] {
            Reader::Constant(value) => *value,
            Reader::Strings(strings) => Value::String(strings.get(self.index)),
            Reader::Any(values) => values.get(self.index),
        }
    }

    pub fn arity(self) -> usize {
        self.readers.len()
    }
}

#[inline(always)]
pub fn each(columns: &[Column], mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let columns: Vec<Column> = columns.iter().map(Column::flatten).collect();
    let readers: Vec<Reader> = columns
        .iter()
        .map(|column| match column.data() {
            Data::Constant(value) => Reader::Constant(value.get()),
            Data::String(strings) if column.gaps().is_none() => Reader::Strings(strings),
            _ => Reader::Any(column.values()),
        })
        .collect();
    // A call with no arguments is a constant, of which one row is computed.
    (0..columns.first().map_or(1, Column::len)).try_for_each(|index| visit(Row { readers: &readers, index }))
}

/// An int for each row, or null.
#[inline]
pub fn ints(columns: &[Column], mut function: impl FnMut(Row) -> Result<Option<i32>>) -> Result<Column> {
    let (mut numbers, mut nulls) = (Vec::with_capacity(columns[0].len()), Nulls::default());
    each(columns, |row| {
        let number = function(row)?;
        nulls.record(row, number.is_none());
        numbers.push(number.unwrap_or_default());
        Ok(())
    })?;
    Ok(nulls.apply(Column::ints(numbers)))
}

/// What a function of strings did for its row.
#[derive(PartialEq, Eq)]
pub enum Wrote {
    String,
    Null,
}

/// For each row, the string that the function appends to a buffer, or null.
#[inline]
pub fn strings(columns: &[Column], write: impl FnMut(Row, &mut Vec<u8>) -> Result<Wrote>) -> Result<Column> {
    strings_then(columns, write, |_| {})
}

/// Like [`strings`], with a last pass over all the results' bytes at once.
#[inline]
pub fn strings_then(
    columns: &[Column],
    mut write: impl FnMut(Row, &mut Vec<u8>) -> Result<Wrote>,
    finish: fn(&mut [u8]),
) -> Result<Column> {
    let (mut texts, mut nulls) = (Texts::default(), Nulls::default());
    each(columns, |row| {
        let start = texts.bytes.len();
        nulls.record(row, write(row, &mut texts.bytes)? == Wrote::Null);
        texts.offsets.push(texts.bytes.len() as u64);
        check_string_size(texts.bytes.len() - start).and_then(|()| check_bytes(texts.bytes.len()))
    })?;
    finish(&mut texts.bytes);
    Ok(nulls.apply(texts.into()))
}

#[inline]
pub fn check_string_size(size: usize) -> Result<()> {
    ensure!(size < Document::MAX_BYTES, code::DOCUMENT_TOO_LARGE, "a string must be shorter than 16 MiB");
    Ok(())
}

/// A column of strings in the making.
pub struct Texts {
    offsets: Vec<u64>,
    bytes: Vec<u8>,
}

impl Default for Texts {
    fn default() -> Self {
        Self { offsets: vec![0], bytes: Vec::new() }
    }
}

impl Texts {
    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.offsets.push(self.bytes.len() as u64);
    }

    pub fn count(&self) -> u32 {
        self.offsets.len() as u32 - 1
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

impl From<Texts> for Column {
    fn from(texts: Texts) -> Self {
        Self::strings(Spans::contiguous(texts.offsets.into(), texts.bytes.into()))
    }
}

/// The rows whose result is null.
#[derive(Default)]
pub struct Nulls(Vec<usize>);

impl Nulls {
    #[inline(always)]
    pub fn record(&mut self, row: Row, is_null: bool) {
        if is_null {
            self.add(row.index);
        }
    }

    #[inline]
    pub fn add(&mut self, row: usize) {
        self.0.push(row);
    }

    pub fn apply(self, typed: Column) -> Column {
        if self.0.is_empty() {
            return typed;
        }
        let mut filled = vec![true; typed.len()];
        self.0.into_iter().for_each(|row| filled[row] = false);
        typed.with_gaps(Some(Gaps::new(Column::pack(&filled, |flag| flag), Gap::Null)))
    }
}
