//! Reads one leaf's column chunk from front to back, without opening the pages that it can pass over.

use std::ops::Range;
use std::sync::Arc;

use aggrow_document::column::{Entries, Gap, Mask};
use aggrow_document::cpu::extremes;
use aggrow_document::{Column, Result};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{Pages, ended};
use super::levels::Levels;
use super::page::{DataPage, Values};
use super::plain::Plain;
use crate::corrupt;
use crate::meaning::Meaning;

pub struct Cursor {
    pages: Box<dyn Pages>,
    column: ColumnDescPtr,
    rows: usize,
    meaning: Meaning,
    page: Option<DataPage>,
    next_row: usize,
    dictionary: Option<Arc<Entries>>,
}

/// A leaf's part of a batch.
#[derive(Default)]
pub struct Slice {
    pub definitions: Levels,
    pub repetitions: Levels,
    /// A writer that gives up on its dictionary does so for good, so codes come before plain values.
    codes: Vec<u32>,
    plain: Vec<Column>,
}

impl Cursor {
    pub fn new(pages: Box<dyn Pages>, column: ColumnDescPtr, rows: usize, meaning: Meaning) -> Self {
        Self { pages, column, rows, meaning, page: None, next_row: 0, dictionary: None }
    }

    /// The values in the chunk's dictionary, if it has one.
    pub fn dictionary(&mut self) -> Result<Option<&Column>> {
        if self.dictionary.is_none() && self.pages.peek()?.is_some_and(|page| page.is_dict) {
            let (page, body) = self.pages.open()?;
            let raw = Plain::new(body.into_rest()?, &self.column).read(page.num_values() as usize)?;
            self.dictionary = Some(Entries::new(&self.meaning.convert(raw)?));
        }
        Ok(self.dictionary.as_ref().map(|entries| entries.column()))
    }

    /// Reads rows that come after all those read before.
    pub fn read(&mut self, rows: Range<usize>) -> Result<Slice> {
        self.advance(rows.start - self.next_row, None)?;
        let mut slice = Slice::default();
        self.advance(rows.len(), Some(&mut slice))?;
        self.next_row = rows.end;
        Ok(slice)
    }

    fn advance(&mut self, mut rows: usize, mut slice: Option<&mut Slice>) -> Result<()> {
        // A row of a repeated leaf has ended only when the next one begins, which may be pages later.
        let mut is_row_open = false;
        while rows > 0 || is_row_open {
            let Some(page) = self.page.as_mut().filter(|page| !page.is_finished()) else {
                self.dictionary()?;
                let Some(next) = self.pages.peek()? else { break };
                match next.num_rows.or(next.num_levels.filter(|_| self.column.max_rep_level() == 0)) {
                    Some(page_rows) if slice.is_none() && page_rows <= rows => {
                        self.pages.skip()?;
                        (rows, is_row_open) = (rows - page_rows, false);
                    }
                    _ => self.page = Some(DataPage::new(self.pages.open()?, &self.column, self.rows)?),
                }
                continue;
            };
            let (levels, begun) = page.take_rows(rows)?;
            rows -= begun;
            is_row_open = self.column.max_rep_level() > 0 && page.is_finished();
            let count = page.definitions.at_least(self.column.max_def_level() as u8, levels.clone())?.count_set_bits();
            match (&mut page.values, slice.as_deref_mut()) {
                (Values::Plain(values), None) => values.skip(count)?,
                (Values::Codes(codes), None) => codes.skip(count)?,
                (values, Some(slice)) => {
                    slice.definitions.push(&page.definitions, levels.clone());
                    slice.repetitions.push(&page.repetitions, levels);
                    slice.read_values(values, count, self.meaning, self.dictionary.as_deref().map(Entries::column))?;
                }
            }
        }
        if rows > 0 { Err(ended()) } else { Ok(()) }
    }

    /// The slice's values in the `filled` rows, and `gap` in the others.
    pub fn spread(&self, slice: Slice, filled: &Mask, gap: Gap) -> Column {
        let Slice { codes, mut plain, .. } = slice;
        match &self.dictionary {
            Some(entries) if plain.is_empty() && !codes.is_empty() => return entries.spread(codes, filled, gap),
            Some(entries) if !codes.is_empty() => plain.insert(0, entries.column().take(&codes)),
            _ => {}
        }
        let values = if plain.len() == 1 { plain.remove(0) } else { Column::concat(&plain) };
        Column::merge(filled, &values, &Column::constant(gap.value(), filled.len() - values.len()))
    }
}

impl Slice {
    fn read_values(
        &mut self,
        values: &mut Values,
        count: usize,
        meaning: Meaning,
        dictionary: Option<&Column>,
    ) -> Result<()> {
        match values {
            _ if count == 0 => {}
            Values::Plain(values) => self.plain.push(meaning.convert(values.read(count)?)?),
            Values::Codes(codes) => {
                let start = self.codes.len();
                self.codes.resize(start + count, 0);
                codes.read(&mut self.codes[start..])?;
                let highest = extremes(&self.codes[start..]).map_or(0, |(_, highest)| highest);
                let dictionary = dictionary.filter(|dictionary| (highest as usize) < dictionary.len());
                let dictionary = dictionary.ok_or_else(|| corrupt("a code is not in its dictionary"))?;
                if !self.plain.is_empty() {
                    self.plain.push(dictionary.take(&self.codes.split_off(start)));
                }
            }
        }
        Ok(())
    }
}
