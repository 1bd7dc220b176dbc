//! The documents and variables that an expression is evaluated on.

use aggrow_document::column::{Mask, ScalarBuffer, rows_of};
use aggrow_document::{Column, Kind, Name, Need};

/// A document and the variables' values for each row. Narrowing it copies nothing until a field is read.
#[derive(Clone)]
pub struct Scope<'a> {
    documents: &'a Column,
    rows: Selection,
    /// From the outermost inwards.
    frames: Vec<Frame>,
}

/// Variables that were bound for the same rows.
#[derive(Clone)]
struct Frame {
    variables: Vec<(Name, Column)>,
    rows: Selection,
}

/// The row of some columns that each row of the scope stands for, unless they are the same.
#[derive(Clone)]
struct Selection(Option<ScalarBuffer<u32>>);

impl<'a> Scope<'a> {
    pub fn new(documents: &'a Column) -> Self {
        Self { documents, rows: Selection(None), frames: Vec::new() }
    }

    /// Gives a variable a value for each row.
    #[must_use]
    pub fn bind(&self, name: &Name, values: Column) -> Self {
        debug_assert_eq!(values.len(), self.len());
        let (mut scope, variable) = (self.clone(), (name.clone(), values));
        match scope.frames.last_mut() {
            Some(Frame { variables, rows: Selection(None) }) => variables.push(variable),
            _ => scope.frames.push(Frame { variables: vec![variable], rows: Selection(None) }),
        }
        scope
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.0.as_ref().map_or(self.documents.len(), |rows| rows.len())
    }

    pub(crate) fn take(&self, rows: Vec<u32>) -> Self {
        let rows = ScalarBuffer::from(rows);
        let frame = |frame: &Frame| Frame { variables: frame.variables.clone(), rows: frame.rows.take(&rows) };
        Self { documents: self.documents, rows: self.rows.take(&rows), frames: self.frames.iter().map(frame).collect() }
    }

    pub(crate) fn filter(&self, marked: &Mask) -> Self {
        if marked.has_false() { self.take(rows_of(marked)) } else { self.clone() }
    }

    /// Each row's document, of which only the needed parts are sure to be there.
    pub(crate) fn documents(&self, need: impl FnOnce() -> Need) -> Column {
        match &self.rows.0 {
            Some(_) => self.rows.apply(self.documents.prune(&need())),
            None => self.documents.clone(),
        }
    }

    pub(super) fn read(&self, path: &[Name]) -> Column {
        self.rows.apply(follow(self.documents, path))
    }

    pub(super) fn read_variable(&self, name: &Name, path: &[Name]) -> Column {
        let read = |frame: &Frame| {
            let (_, values) = frame.variables.iter().rfind(|(known, _)| known == name)?;
            Some(frame.rows.apply(follow(values, path)))
        };
        self.frames.iter().rev().find_map(read).expect("a declared variable is bound")
    }
}

impl Selection {
    fn take(&self, rows: &ScalarBuffer<u32>) -> Self {
        Self(Some(match &self.0 {
            Some(outer) => rows.iter().map(|&row| outer[row as usize]).collect(),
            None => rows.clone(),
        }))
    }

    fn apply(&self, column: Column) -> Column {
        match &self.0 {
            Some(rows) if rows.len() > column.len() => column.repeat(rows),
            Some(rows) => column.take(rows),
            None => column,
        }
    }
}

/// A path through an array gives the array of what the rest of the path finds in the documents among its elements.
fn follow(column: &Column, path: &[Name]) -> Column {
    let Some((name, rest)) = path.split_first() else { return column.clone() };
    if column.len() > 1 && column.as_constant().is_some() {
        return Column::constant(follow(&column.slice(0, 1), path).values().get(0), column.len());
    }
    let in_documents = |column: &Column| follow(&column.field(name), rest);
    let Some(lists) = column.arrays() else { return in_documents(column) };
    let found = lists.with_elements(in_documents(lists.elements()));
    let found = found.retain(&found.elements().has_kind(|kind| kind != Kind::Missing));
    Column::choose(&column.has_kind(|kind| kind == Kind::Array), &found.into(), &in_documents(column))
}
