//! Lays documents out in columns, a page at a time.

use aggrow::{Document, Value};
use comfy_table::{Cell, CellAlignment, presets};

/// Each page has the columns and widths that its own documents need, so results can stream.
const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Table {
    names: Vec<String>,
    rows: Vec<Vec<Cell>>,
    bytes: usize,
}

impl Table {
    /// Returns a page once it is full.
    pub fn add(&mut self, document: Document) -> Option<String> {
        let mut row = Vec::new();
        for (name, value) in document.entries() {
            let column = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
                self.names.push(name.into());
                self.names.len() - 1
            });
            row.resize(row.len().max(column + 1), Cell::new(""));
            row[column] = cell(value);
        }
        self.rows.push(row);
        self.bytes += document.as_bytes().len();
        if self.rows.len() == PAGE_ROWS || self.bytes >= PAGE_BYTES { self.take() } else { None }
    }

    /// The page so far, if it has any rows.
    pub fn take(&mut self) -> Option<String> {
        let Self { names, rows, .. } = std::mem::take(self);
        (!rows.is_empty()).then(|| {
            let mut table = comfy_table::Table::new();
            table.load_preset(presets::UTF8_FULL_CONDENSED).set_header(names.iter().map(|name| printable(name)));
            format!("{}\n", table.add_rows(rows))
        })
    }
}

fn cell(value: Value) -> Cell {
    let text = match value {
        Value::String(text) => String::from_utf8_lossy(text).into(),
        Value::Long(number) => number.to_string(),
        Value::Decimal(number) => number.to_string(),
        _ => value.to_string(),
    };
    Cell::new(printable(&text)).set_alignment(if value.is_number() {
        CellAlignment::Right
    } else {
        CellAlignment::Left
    })
}

/// Spells out control characters, which a terminal would obey.
pub fn printable(text: &str) -> String {
    let spell = |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().map(spell).collect()
}
