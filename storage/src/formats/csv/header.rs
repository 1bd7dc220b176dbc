//! Finds the separator and the header, and nests a row's cells as the header's names say.

use aggrow_document::{Document, Kind, Name, Need, Path, Result, code, ensure, error, fail, write};
use csv::ByteRecord;
use hashbrown::HashMap;

use super::cell::{self, Writer};
use super::{is_blank, reader};
use crate::ReadOptions;

const SEPARATORS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 50;

pub struct Header {
    pub separator: u8,
    /// Up to the last column that has a name.
    pub width: usize,
    root: Branch,
    writer: Writer,
    /// A space follows each separator, and is no part of the cell.
    is_padded: bool,
    /// The columns without a name, which must be blank.
    unnamed: Vec<usize>,
}

#[derive(Default)]
struct Branch {
    column: Option<usize>,
    /// The cell is converted later to a type that the user gave.
    stays_text: bool,
    fields: Vec<(Name, Branch)>,
    positions: HashMap<Name, usize>,
}

fn filled(record: &ByteRecord) -> usize {
    record.iter().filter(|cell| !is_blank(cell)).count()
}

/// The first rows that are not blank, each with the offset of its end.
fn first_rows(text: &[u8], separator: u8) -> Vec<(ByteRecord, usize)> {
    let mut records = reader(text, separator);
    let next = || {
        let mut record = ByteRecord::new();
        records.read_byte_record(&mut record).ok()?.then(|| (record, records.position().byte() as usize))
    };
    std::iter::from_fn(next).filter(|(record, _)| filled(record) > 0).take(SAMPLE_ROWS).collect()
}

/// The number of cells that most rows have, and how many have it.
fn usual_width(rows: &[(ByteRecord, usize)]) -> (usize, usize) {
    let count = |width| rows.iter().filter(|(record, _)| record.len() == width).count();
    let best = rows.iter().map(|(record, _)| (count(record.len()), record.len())).max();
    best.map_or((0, 0), |(count, width)| (width, count))
}

/// A title, a note or `sep=;` fills few of the cells that the rows below it fill.
fn header_row(rows: &[(ByteRecord, usize)]) -> Option<usize> {
    let (width, _) = usual_width(rows);
    let fullest = rows.iter().filter(|(record, _)| record.len() == width).map(|(record, _)| filled(record)).max()?;
    rows.iter().position(|(record, _)| filled(record) >= fullest.min(2) && 2 * filled(record) > fullest)
}

impl Header {
    /// The header and the offset of its end. `None` if the text is blank.
    pub fn find(text: &[u8], options: &ReadOptions) -> Result<Option<(Self, usize)>> {
        let fit = |&separator: &u8| {
            let rows = first_rows(text, separator);
            let (width, count) = usual_width(&rows);
            // In a file of one column, a separator that only the rows below the first have is part of their text.
            let splits =
                width > 1 && header_row(&rows).is_some_and(|header| rows[header].0.iter().all(cell::could_be_name));
            (splits, splits.then_some((count, width)), width == 1)
        };
        let separator = SEPARATORS.into_iter().rev().max_by_key(fit).unwrap_or(b',');
        let separator = if fit(&separator).0 { separator } else { b',' };
        let rows = first_rows(text, separator);
        let Some((names, end)) = header_row(&rows).map(|header| &rows[if fit(&separator).0 { header } else { 0 }])
        else {
            return Ok(None);
        };
        Self::new(names, &rows, separator, options)
            .map(|header| Some((header, *end)))
            .map_err(|error| error.within("the header"))
    }

    fn new(names: &ByteRecord, rows: &[(ByteRecord, usize)], separator: u8, options: &ReadOptions) -> Result<Self> {
        let is_export = separator == b',' && names.iter().any(|name| name == b"_id");
        let has_decimal_commas = separator == b';';
        let shows_decimal_commas =
            has_decimal_commas && rows.iter().flat_map(|(row, _)| row).any(cell::has_decimal_comma);
        let writer =
            if is_export { Writer::Mongoexport } else { Writer::Other { has_decimal_commas, shows_decimal_commas } };
        let is_padded = names.len() > 1 && names.iter().skip(1).all(|name| name.starts_with(b" "));
        let mut header = Self { separator, writer, is_padded, width: 0, root: Branch::default(), unnamed: Vec::new() };
        for (column, name) in names.iter().enumerate() {
            let name = str::from_utf8(name).map_err(|_| error!(code::FAILED_TO_PARSE, "the text is not UTF-8"))?.trim();
            if name.is_empty() {
                header.unnamed.push(column);
                continue;
            }
            ensure!(!name.contains('\0'), code::FAILED_TO_PARSE, "a field name cannot contain a zero byte");
            let path = Path::parse_lenient(name)?;
            let branch = path.iter().fold(&mut header.root, Branch::field_mut);
            ensure!(branch.column.replace(column).is_none(), code::FAILED_TO_PARSE, "two columns are named '{name}'");
            branch.stays_text = options
                .types
                .iter()
                .any(|(typed, kind)| *typed == path && matches!(kind, Kind::String | Kind::Decimal | Kind::ObjectId));
            header.width = column + 1;
        }
        header.unnamed.retain(|&column| column < header.width);
        Ok(header)
    }

    pub fn write_row(&self, row: &ByteRecord, need: &Need, out: &mut Vec<u8>) -> Result<()> {
        if let Some(column) = self.unnamed.iter().find(|&&column| !is_blank(&row[column])) {
            fail!(code::FAILED_TO_PARSE, "column {} has a value, but the header gives it no name", column + 1);
        }
        let start = out.len();
        if self.write_fields(&self.root, row, need, out)? == Kind::Missing {
            out.extend_from_slice(Document::EMPTY.as_bytes());
        }
        ensure!(out.len() - start <= Document::MAX_BYTES, code::DOCUMENT_TOO_LARGE, "this row is larger than 16 MiB");
        Ok(())
    }

    /// A document whose cells are all blank is missing, and leaves nothing in `out`.
    fn write_fields(&self, branch: &Branch, row: &ByteRecord, need: &Need, out: &mut Vec<u8>) -> Result<Kind> {
        let start = write::begin(out);
        for (name, field) in branch.fields.iter().filter(|(name, _)| need.field(name).is_some()) {
            let mut outcome = Ok(());
            write::field_with(out, name.as_bytes(), |out| {
                self.write_value(field, row, out).unwrap_or_else(|error| {
                    outcome = Err(error.in_field(name));
                    Kind::Missing
                })
            });
            outcome?;
        }
        if out.len() == start + 4 {
            out.truncate(start);
            return Ok(Kind::Missing);
        }
        write::end(out, start);
        Ok(Kind::Document)
    }

    fn write_value(&self, branch: &Branch, row: &ByteRecord, out: &mut Vec<u8>) -> Result<Kind> {
        let nested =
            if branch.fields.is_empty() { Kind::Missing } else { self.write_fields(branch, row, &Need::Whole, out)? };
        let unpadded =
            |column: usize| row[column].strip_prefix(b" ").filter(|_| self.is_padded).unwrap_or(&row[column]);
        let Some(text) = branch.column.map(unpadded).filter(|text| !text.is_empty()) else {
            return Ok(nested);
        };
        ensure!(nested == Kind::Missing, code::FAILED_TO_PARSE, "both it and a field inside it have a value");
        cell::write(str::from_utf8(text).unwrap_or_default(), branch.stays_text, self.writer, out)
    }
}

impl Branch {
    fn field_mut<'a>(&'a mut self, name: &Name) -> &'a mut Self {
        let position = *self.positions.entry(name.clone()).or_insert(self.fields.len());
        if position == self.fields.len() {
            self.fields.push((name.clone(), Self::default()));
        }
        &mut self.fields[position].1
    }
}
