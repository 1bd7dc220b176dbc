//! The leaves of a row group, a batch at a time.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use aggrow_document::column::{Mask, filter_bits, ranks, rows_of, uniform};
use aggrow_document::{Column, Name, Need, Result, code, ensure};

use super::RowGroup;
use super::cursor::Cursor;
use super::levels::Levels;
use crate::blob::Blob;
use crate::tree::{Assembler, Form, Leaves, Nesting, Node, Outline};

pub struct Reader<'a> {
    pages: Pages<'a>,
    assembler: Assembler,
    /// The needs whose column chunks have been asked for.
    announced: Vec<Need>,
}

struct Pages<'a> {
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
    /// Which elements of the innermost list have a value.
    filled: Mask,
    /// A row for each of those elements or, for a side column, just the values.
    column: Column,
}

impl Leaf {
    /// Which of the levels begin an element.
    fn starts(&self, nesting: Nesting) -> Result<Mask> {
        Ok(&self.definitions.at_least(nesting.definition)? & &!&self.repetitions.at_least(nesting.repetition + 1)?)
    }
}

impl<'a> Reader<'a> {
    pub fn new(group: &'a RowGroup, blob: Arc<Blob>) -> Self {
        let pages = Pages { group, blob, cursors: HashMap::new(), rows: 0..0, leaves: HashMap::new() };
        Self { pages, assembler: Assembler::default(), announced: Vec::new() }
    }

    /// The leaves that have been read from.
    pub fn leaves_read(&self) -> impl Iterator<Item = usize> {
        self.pages.cursors.keys().copied()
    }

    /// Reads the `need`ed parts of rows that are those of the last call, or come after them.
    pub fn read(&mut self, rows: Range<usize>, need: &Need) -> Result<Column> {
        let (group, len) = (self.pages.group, rows.len());
        if rows != self.pages.rows {
            self.pages.rows = rows;
            self.pages.leaves.clear();
        }
        if !self.announced.contains(need) {
            self.pages.blob.prefetch(group.needed_leaves(need).into_iter().map(|leaf| group.byte_range(leaf)))?;
            self.announced.push(need.clone());
        }
        group.file.amendments.apply(self.assembler.documents(&mut self.pages, &group.file.root, need, len)?, need)
    }
}

impl Pages<'_> {
    /// A leaf below `node`, whose levels therefore show its outline: one that is needed anyway, or else the smallest.
    fn witness(&mut self, node: &Node, need: &Need) -> Result<Rc<Leaf>> {
        match &node.form {
            Form::Leaf(_) => self.leaf(node, true),
            Form::List(element) | Form::Map(element) => self.witness(element, need),
            Form::Struct(members) | Form::Group(_, members) => {
                let cost = |(name, field): &&(Name, Node)| {
                    (
                        need.field(name).is_none(),
                        field.leaves.clone().map(|leaf| self.group.chunk(leaf).compressed_size()).min(),
                    )
                };
                match (members.fields.iter().min_by_key(cost), &members.rest) {
                    (Some((name, field)), _) => self.witness(field, need.field(name).unwrap_or(&Need::Length)),
                    (None, Some(rest)) => self.leaf(&rest.leaf, false),
                    (None, None) => unreachable!("a struct without leaves is left out"),
                }
            }
        }
    }

    fn leaf(&mut self, node: &Node, spreads: bool) -> Result<Rc<Leaf>> {
        let index = node.leaves.start;
        if !self.leaves.contains_key(&index) {
            let leaf = self.read_leaf(node, spreads);
            let leaf =
                leaf.map_err(|error| error.within(format_args!("column {}", self.group.chunk(index).column_path())))?;
            self.leaves.insert(index, Rc::new(leaf));
        }
        Ok(self.leaves[&index].clone())
    }

    fn read_leaf(&mut self, node: &Node, spreads: bool) -> Result<Leaf> {
        let cursor = match self.cursors.entry(node.leaves.start) {
            Entry::Occupied(cursor) => cursor.into_mut(),
            Entry::Vacant(place) => place.insert(self.group.cursor(&self.blob, node)?),
        };
        let mut slice = cursor.read(self.rows.clone())?;
        let (definitions, repetitions) =
            (std::mem::take(&mut slice.definitions), std::mem::take(&mut slice.repetitions));
        let filled = filter_bits(&definitions.at_least(node.level)?, &definitions.at_least(node.nesting.definition)?);
        let rows = if spreads { filled.clone() } else { uniform(true, filled.count_set_bits()) };
        Ok(Leaf { column: cursor.spread(slice, &rows, node.gap), filled, definitions, repetitions })
    }
}

impl Leaves for Pages<'_> {
    fn values(&mut self, leaf: &Node) -> Result<Column> {
        Ok(self.leaf(leaf, true)?.column.clone())
    }

    fn few_values(&mut self, leaf: &Node) -> Result<Option<(Mask, Column)>> {
        if self.group.is_all_null(leaf) {
            return Ok(None);
        }
        self.leaf(leaf, false).map(|leaf| Some((leaf.filled.clone(), leaf.column.clone())))
    }

    fn outline(&mut self, container: &Node, need: &Need) -> Result<Outline> {
        let leaf = self.witness(container, need)?;
        let starts = leaf.starts(container.nesting)?;
        let (filled, mut offsets) = (filter_bits(&leaf.definitions.at_least(container.level)?, &starts), Vec::new());
        if let Form::List(element) | Form::Map(element) = &container.form {
            offsets = rows_of(&starts);
            offsets.push(starts.len() as u32);
            let element_starts = leaf.starts(element.nesting)?;
            if element_starts.has_false() {
                offsets = ranks(&element_starts, &offsets);
            }
            ensure!(offsets[0] == 0, code::DATA_CORRUPTION, "a row begins in the middle of a list");
        }
        Ok(Outline { filled, offsets })
    }
}
