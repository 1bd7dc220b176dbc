//! Consecutive documents that can be read in any order and more than once.

use std::ops::Range;
use std::sync::Arc;

use aggrow_document::{Bounds, Column, Kind, Name, Need, OwnedValue, Result};

use crate::amendments::Amendments;
use crate::guarded;
use crate::parquet::RowGroup;
use crate::stored::{Page, Patch};

/// A row's position counts from the start of its file or page.
#[derive(Clone)]
pub struct Rows(pub(crate) Held);

#[derive(Clone)]
pub(crate) enum Held {
    File(RowGroup, Option<Arc<Patch>>),
    Buffer(Arc<Page>, Amendments),
}

impl Rows {
    pub(crate) fn range(&self) -> Range<u32> {
        match &self.0 {
            Held::File(group, _) => group.position(group.rows.start)..group.position(group.rows.end),
            Held::Buffer(page, _) => 0..page.row_count() as u32,
        }
    }

    /// How many documents a scan without a filter gives.
    pub fn count(&self) -> usize {
        self.group().map_or(0, |group| group.rows.len() - self.overrides().len()) + self.loose().len()
    }

    /// The range of the values at a path, across all of their types, if that is known without reading them.
    pub fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        self.group().filter(|_| self.loose().is_empty())?.bounds(path)
    }

    pub(crate) fn group(&self) -> Option<&RowGroup> {
        if let Held::File(group, _) = &self.0 { Some(group) } else { None }
    }

    /// What stands in place of the file's rows, or of none, in order. A deleted document is missing.
    pub(crate) fn overrides(&self) -> Vec<(u32, &OwnedValue)> {
        match &self.0 {
            Held::File(_, patch) => patch.iter().flat_map(|patch| patch.within(self.range())).collect(),
            Held::Buffer(page, _) => page.living(0..page.row_count()).collect(),
        }
    }

    /// The documents that are in no Parquet file.
    pub(crate) fn loose(&self) -> Vec<(u32, &OwnedValue)> {
        let mut loose = self.overrides();
        loose.retain(|(_, document)| document.kind() != Kind::Missing);
        loose
    }

    /// Some of the loose documents as a scan gives them.
    pub(crate) fn column_of(&self, loose: &[(u32, &OwnedValue)], need: &Need) -> Result<Column> {
        let amendments = match &self.0 {
            Held::File(group, _) => &group.file.amendments,
            Held::Buffer(_, amendments) => amendments,
        };
        amendments.apply(crate::stored::column_of(loose.iter().map(|(_, document)| *document)), need)
    }

    /// Whole documents as their file has them.
    pub(crate) fn read_unpatched(&self, positions: Range<u32>) -> Result<Column> {
        let Some(group) = self.group() else { return Ok(Column::missing(0)) };
        let rows = group.row(positions.start)..group.row(positions.end);
        guarded(&group.file.name, || group.reader()?.read(rows, &Need::Whole))
    }
}
