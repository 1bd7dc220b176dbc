//! Reads one leaf's column chunk from front to back, without opening the pages that it can pass over.

use std::ops::Range;
use std::sync::Arc;

use aggrow_document::column::{Entries, Gap, Mask, spread};
use aggrow_document::{Column, Result};
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::claims::CheckedPages;
use super::levels::Levels;
use super::page::{DataPage, Values};
use super::plain::Plain;
use crate::blob::Blob;
use crate::corrupt;
use crate::meaning::Meaning;

pub struct Cursor {
    pages: SerializedPageReader<CheckedPages>,
    column: ColumnDescPtr,
    rows: usize,
    meaning: Meaning,
    page: Option<DataPage>,
    next_row: usize,
    dictionary: Option<Dictionary>,
}

struct Dictionary {
    values: Column,
    /// The values and, once a gap has occurred, an entry for it.
    entries: Arc<Entries>,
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
    pub fn new(blob: &Arc<Blob>, chunk: &ColumnChunkMetaData, rows: usize, meaning: Meaning) -> Result<Self> {
        let pages = SerializedPageReader::new(CheckedPages(blob.clone()).into(), chunk, rows, None).map_err(corrupt)?;
        Ok(Self { pages, column: chunk.column_descr_ptr(), rows, meaning, page: None, next_row: 0, dictionary: None })
    }

    /// The values in the chunk's dictionary, if it has one.
    pub fn dictionary(&mut self) -> Result<Option<&Column>> {
        if self.dictionary.is_none() && self.pages.peek_next_page().map_err(corrupt)?.is_some_and(|page| page.is_dict) {
            let page = self.pages.get_next_page().map_err(corrupt)?.ok_or_else(ended)?;
            let raw = Plain::new(page.buffer().clone().into(), &self.column).read(page.num_values() as usize)?;
            let values = self.meaning.convert(raw)?;
            self.dictionary = Some(Dictionary { entries: Entries::new(&values), values });
        }
        Ok(self.dictionary.as_ref().map(|dictionary| &dictionary.values))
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
                let Some(next) = self.pages.peek_next_page().map_err(corrupt)? else { break };
                match next.num_rows.or(next.num_levels.filter(|_| self.column.max_rep_level() == 0)) {
                    Some(page_rows) if slice.is_none() && page_rows <= rows => {
                        self.pages.skip_next_page().map_err(corrupt)?;
                        (rows, is_row_open) = (rows - page_rows, false);
                    }
                    _ => {
                        let page = self.pages.get_next_page().map_err(corrupt)?.ok_or_else(ended)?;
                        self.page = Some(DataPage::new(&page, &self.column, self.rows)?);
                    }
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
                    slice.read_values(values, count, self.meaning, self.dictionary.as_ref())?;
                }
            }
        }
        if rows > 0 { Err(ended()) } else { Ok(()) }
    }

    /// The slice's values in the `filled` rows, and `gap` in the others.
    pub fn spread(&mut self, slice: Slice, filled: &Mask, gap: Gap) -> Column {
        let Slice { codes, mut plain, .. } = slice;
        match &mut self.dictionary {
            Some(dictionary) if plain.is_empty() && !codes.is_empty() => return dictionary.spread(codes, filled, gap),
            Some(dictionary) if !codes.is_empty() => plain.insert(0, dictionary.values.take(&codes)),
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
        dictionary: Option<&Dictionary>,
    ) -> Result<()> {
        match values {
            _ if count == 0 => {}
            Values::Plain(values) => self.plain.push(meaning.convert(values.read(count)?)?),
            Values::Codes(codes) => {
                let start = self.codes.len();
                self.codes.resize(start + count, 0);
                codes.read(&mut self.codes[start..])?;
                let highest = self.codes[start..].iter().fold(0, |highest, &code| code.max(highest));
                let dictionary = dictionary.filter(|dictionary| (highest as usize) < dictionary.values.len());
                let dictionary = dictionary.ok_or_else(|| corrupt("a code is not in its dictionary"))?;
                if !self.plain.is_empty() {
                    self.plain.push(dictionary.values.take(&self.codes.split_off(start)));
                }
            }
        }
        Ok(())
    }
}

impl Dictionary {
    fn spread(&mut self, codes: Vec<u32>, filled: &Mask, gap: Gap) -> Column {
        if codes.len() == filled.len() {
            return Column::dictionary(codes, self.entries.clone());
        }
        let gap_code = self.values.len();
        if self.entries.column().len() == gap_code {
            let is_value = Mask::collect_bool(gap_code + 1, |code| code != gap_code);
            self.entries = Entries::new(&Column::merge(&is_value, &self.values, &Column::constant(gap.value(), 1)));
        }
        Column::dictionary(spread(&codes, filled, gap_code as u32), self.entries.clone())
    }
}

fn ended() -> aggrow_document::Error {
    corrupt("a column has fewer rows than its row group")
}
