//! Assembles documents from the leaves of a row group, reading only those that are needed.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use aggrow_document::column::{Field, Gap, Gaps, Lists, Mask, filter_bits, ranks, rows_of, uniform};
use aggrow_document::{Column, Name, Need, Result, code, ensure};

use super::RowGroup;
use super::cursor::Cursor;
use super::levels::Levels;
use super::schema::{Form, Node};
use crate::blob::Blob;
use crate::map::entries_to_documents;

pub struct Reader<'a> {
    group: &'a RowGroup,
    blob: Arc<Blob>,
    cursors: HashMap<usize, Cursor>,
    rows: Range<usize>,
    /// The leaves that have been read for `rows`, which a filter and the output may both want.
    leaves: HashMap<usize, Rc<Leaf>>,
}

struct Leaf {
    definitions: Levels,
    repetitions: Levels,
    /// A row for each element of the innermost list.
    column: Column,
}

/// The levels at which an element of the enclosing list begins. Each such element is one row of a node's column.
#[derive(Clone, Copy, Default)]
struct Nesting {
    definition: u8,
    repetition: u8,
}

impl Nesting {
    fn inside(self, list: &Node) -> Self {
        Self { definition: list.level + 1, repetition: self.repetition + 1 }
    }

    /// Which of a leaf's levels begin an element.
    fn starts(self, definitions: &Levels, repetitions: &Levels) -> Result<Mask> {
        Ok(&definitions.at_least(self.definition)? & &!&repetitions.at_least(self.repetition + 1)?)
    }
}

impl<'a> Reader<'a> {
    pub fn new(group: &'a RowGroup, blob: Arc<Blob>) -> Self {
        Self { group, blob, cursors: HashMap::new(), rows: 0..0, leaves: HashMap::new() }
    }

    /// The leaves that have been read from.
    pub fn leaves_read(&self) -> impl Iterator<Item = usize> {
        self.cursors.keys().copied()
    }

    /// Reads the `need`ed parts of rows that are those of the last call, or come after them.
    pub fn read(&mut self, rows: Range<usize>, need: &Need) -> Result<Column> {
        if rows != self.rows {
            self.rows = rows;
            self.leaves.clear();
        }
        let group = self.group;
        let Form::Struct(fields) = &group.file.root.form else { unreachable!("a schema's root is a group") };
        self.documents(fields, need, Nesting::default(), &uniform(true, self.rows.len()))
    }

    fn documents(&mut self, fields: &[(Name, Node)], need: &Need, nesting: Nesting, filled: &Mask) -> Result<Column> {
        let mut columns = Vec::new();
        for (name, field) in fields {
            let Some(need) = need.field(name) else { continue };
            let mut column = self.column(field, need, nesting, filled.len())?;
            if field.gap == Gap::Null {
                column = Column::choose(filled, &column, &Column::missing(filled.len()));
            }
            columns.push(Field::stored(name.clone(), column));
        }
        Ok(Column::documents(filled.len(), columns))
    }

    fn column(&mut self, node: &Node, need: &Need, nesting: Nesting, len: usize) -> Result<Column> {
        let leaf = self.witness(node, need, nesting)?;
        let column = match &node.form {
            Form::Leaf(_) => leaf.column.clone(),
            _ => self.container(node, &leaf, need, nesting)?,
        };
        ensure!(column.len() == len, code::DATA_CORRUPTION, "the columns of one list disagree about its length");
        Ok(column)
    }

    fn container(&mut self, node: &Node, leaf: &Leaf, need: &Need, nesting: Nesting) -> Result<Column> {
        let starts = nesting.starts(&leaf.definitions, &leaf.repetitions)?;
        let filled = filter_bits(&leaf.definitions.at_least(node.level)?, &starts);
        let column = match &node.form {
            Form::Leaf(_) => unreachable!("a leaf is not a container"),
            Form::Struct(fields) => self.documents(fields, need, nesting, &filled)?,
            Form::List(element) | Form::Map(element) => {
                let (nesting, is_map) = (nesting.inside(node), matches!(node.form, Form::Map(_)));
                let mut offsets = rows_of(&starts);
                offsets.push(starts.len() as u32);
                let element_starts = nesting.starts(&leaf.definitions, &leaf.repetitions)?;
                if element_starts.has_false() {
                    offsets = ranks(&element_starts, &offsets);
                }
                ensure!(offsets[0] == 0, code::DATA_CORRUPTION, "a row begins in the middle of a list");
                let need = if is_map { &Need::Whole } else { need };
                let elements = self.column(element, need, nesting, offsets[offsets.len() - 1] as usize)?;
                if is_map {
                    return entries_to_documents(&Lists::new(offsets, elements), &filled, node.gap);
                }
                Lists::new(offsets, elements).into()
            }
        };
        Ok(column.with_gaps(Some(Gaps::new(filled, node.gap))))
    }

    /// A leaf below `node`, whose levels therefore show its outline: one that is needed anyway, or else the smallest.
    fn witness(&mut self, node: &Node, need: &Need, nesting: Nesting) -> Result<Rc<Leaf>> {
        match &node.form {
            Form::Leaf(_) => self.leaf(node, nesting),
            Form::List(element) | Form::Map(element) => self.witness(element, need, nesting.inside(node)),
            Form::Struct(fields) => {
                let cost = |(name, field): &&(Name, Node)| {
                    (
                        need.field(name).is_none(),
                        field.leaves.clone().map(|leaf| self.group.chunk(leaf).compressed_size()).min(),
                    )
                };
                let (name, field) = fields.iter().min_by_key(cost).expect("a struct without leaves is left out");
                self.witness(field, need.field(name).unwrap_or(&Need::Length), nesting)
            }
        }
    }

    fn leaf(&mut self, node: &Node, nesting: Nesting) -> Result<Rc<Leaf>> {
        let index = node.leaves.start;
        if !self.leaves.contains_key(&index) {
            let leaf = self.read_leaf(node, nesting);
            let leaf =
                leaf.map_err(|error| error.within(format_args!("column {}", self.group.chunk(index).column_path())))?;
            self.leaves.insert(index, Rc::new(leaf));
        }
        Ok(self.leaves[&index].clone())
    }

    fn read_leaf(&mut self, node: &Node, nesting: Nesting) -> Result<Leaf> {
        let cursor = match self.cursors.entry(node.leaves.start) {
            Entry::Occupied(cursor) => cursor.into_mut(),
            Entry::Vacant(place) => place.insert(self.group.cursor(&self.blob, node)?),
        };
        let mut slice = cursor.read(self.rows.clone())?;
        let (definitions, repetitions) =
            (std::mem::take(&mut slice.definitions), std::mem::take(&mut slice.repetitions));
        let filled = filter_bits(&definitions.at_least(node.level)?, &definitions.at_least(nesting.definition)?);
        Ok(Leaf { column: cursor.spread(slice, &filled, node.gap), definitions, repetitions })
    }
}
