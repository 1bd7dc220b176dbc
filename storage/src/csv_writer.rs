//! Writes documents as CSV that our reader and mongoexport agree on, with a column for each path.

use std::io::Write;

use aggrow_document::calendar::Moment;
use aggrow_document::text::{self, Style};
use aggrow_document::{Document, Result, Value, code, ensure};
use hashbrown::HashMap;

/// What a spreadsheet can hold.
const MAX_COLUMNS: usize = 16_384;

/// The columns, learnt from every document before any is written.
#[derive(Default)]
pub struct CsvColumns {
    positions: HashMap<String, usize>,
}

/// Shows `visit` each value that is not a document with fields, and its dotted path.
fn flatten<'a>(
    document: Document<'a>,
    path: &mut String,
    visit: &mut dyn FnMut(&str, Value<'a>) -> Result<()>,
) -> Result<()> {
    let parent = path.len();
    for (name, value) in document.entries() {
        path.truncate(parent);
        path.push_str(name);
        match value {
            Value::Document(inner) if !inner.is_empty() => {
                path.push('.');
                flatten(inner, path, visit)?;
            }
            _ => visit(path, value)?,
        }
    }
    Ok(())
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn push_text(cell: &mut String, text: &str) {
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        cell.push('\'');
    }
    cell.push_str(text);
}

fn push_value(cell: &mut String, value: Value) -> Result<()> {
    match value {
        Value::Null | Value::Undefined => {}
        _ if let Some(text) = value.as_str() => push_text(cell, text),
        Value::Double(_) => cell.push_str(&value.to_string()),
        Value::Decimal(number) => cell.push_str(&number.to_string()),
        Value::Date(millis) if (0..=9999).contains(&Moment(millis).date().year) => {
            cell.push_str(&format!("{}Z", Moment(millis)))
        }
        Value::ObjectId(_) => cell.push_str(&value.to_string().replace('"', "")),
        _ => text::print(cell, value, Style::Relaxed)?,
    }
    Ok(())
}

fn records(rows: impl FnOnce(&mut csv::Writer<&mut Vec<u8>>) -> Result<()>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    rows(&mut writer)?;
    writer.flush()?;
    drop(writer);
    Ok(bytes)
}

impl CsvColumns {
    pub fn of<'a>(mut documents: impl Iterator<Item = Document<'a>>) -> Result<Self> {
        let mut columns = Self::default();
        documents.try_for_each(|document| flatten(document, &mut String::new(), &mut |path, _| columns.add(path)))?;
        Ok(columns)
    }

    pub fn merge(&mut self, later: Self) -> Result<()> {
        later.paths().into_iter().try_for_each(|path| self.add(path))
    }

    fn add(&mut self, path: &str) -> Result<()> {
        let count = self.positions.len();
        self.positions.entry_ref(path).or_insert(count);
        ensure!(
            self.positions.len() <= MAX_COLUMNS,
            code::OVERFLOW,
            "the results have more than {MAX_COLUMNS} fields, which is too many for CSV"
        );
        Ok(())
    }

    fn paths(&self) -> Vec<&str> {
        let mut paths = vec![""; self.positions.len()];
        self.positions.iter().for_each(|(path, &position)| paths[position] = path);
        paths
    }

    pub fn write_header(&self, out: &mut dyn Write) -> Result<()> {
        let mut names = vec![String::new(); self.positions.len()];
        names.iter_mut().zip(self.paths()).for_each(|(name, path)| push_text(name, path));
        if !names.is_empty() {
            out.write_all(&records(|writer| Ok(writer.write_record(&names).map_err(std::io::Error::from)?))?)?;
        }
        Ok(())
    }

    pub fn rows<'a>(&self, mut documents: impl Iterator<Item = Document<'a>>) -> Result<Vec<u8>> {
        let (mut cells, mut path) = (vec![String::new(); self.positions.len()], String::new());
        records(|writer| {
            documents.try_for_each(|document| {
                cells.iter_mut().chain([&mut path]).for_each(String::clear);
                flatten(document, &mut path, &mut |path, value| {
                    let cell = &mut cells[self.positions[path]];
                    ensure!(
                        cell.is_empty(),
                        code::BAD_VALUE,
                        "two fields of one document would both be the CSV column '{path}'"
                    );
                    push_value(cell, value)
                })?;
                Ok(writer.write_record(&cells).map_err(std::io::Error::from)?)
            })
        })
    }
}
