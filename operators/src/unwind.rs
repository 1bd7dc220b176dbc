//! `$unwind`: an array's elements become the rows, and nothing else is copied.

use std::fmt;

use aggrow_document::column::{Field, Lists, Mask, ScalarBuffer, take_bits};
use aggrow_document::{Column, Kind, Name, Need, Path, Value};

#[derive(Clone, Debug)]
pub struct Unwind {
    pub path: Path,
    pub index: Option<Path>,
    pub preserves_empty: bool,
}

/// The output is cut into batches of about this many rows, but never within one array.
const MAX_ROWS: u32 = 1 << 16;

impl Unwind {
    /// What must be read to give the `output` parts of the result.
    pub fn need(&self, output: &Need) -> Need {
        let mut need = output.clone();
        need.add(&self.path, &Need::OUTLINE);
        need
    }

    /// Whether the values at `path` may differ before and after.
    pub fn changes(&self, path: &Path) -> bool {
        // Setting a nested index turns whatever holds it into a document.
        self.path.overlaps(path) || self.index.as_ref().is_some_and(|index| path.overlaps(&index[..1]))
    }

    /// Unwinds a batch, giving only the `output` parts of each row for sure.
    pub fn apply<'a>(&'a self, documents: &'a Column, output: &'a Need) -> impl Iterator<Item = Column> + 'a {
        let values = self.path.iter().fold(documents.clone(), |column, name| column.field(name));
        let lists = values.arrays().unwrap_or_else(|| Lists::new(vec![0; values.len() + 1], Column::missing(0)));
        let mut start = 0;
        std::iter::from_fn(move || {
            let ends = lists.offsets().get(start + 1..).filter(|ends| !ends.is_empty())?;
            let len = ends.partition_point(|end| end - lists.offsets()[start] <= MAX_ROWS).max(1);
            start += len;
            let start = start - len;
            if len == values.len() {
                return Some(self.unwind(documents, &values, &lists, output));
            }
            let lists = lists.slice(start, len);
            Some(self.unwind(&documents.prune(output).slice(start, len), &values.slice(start, len), &lists, output))
        })
    }

    fn unwind(&self, documents: &Column, values: &Column, lists: &Lists, output: &Need) -> Column {
        let passes_alone = if self.preserves_empty {
            Mask::collect_bool(lists.rows(), |row| lists.range(row).is_empty())
        } else {
            values.has_kind(|kind| kind != Kind::Array && !kind.is_nullish())
        };
        let (rows, is_element) = rows_with_singles(values, lists, &passes_alone);
        let elements = rows.elements().clone();
        if let (Need::Fields(fields), [name], None) = (output, &self.path[..], &self.index)
            && fields.keys().all(|field| field == name)
        {
            return Column::documents(elements.len(), vec![Field::stored(name.clone(), elements)]);
        }
        let parents = ScalarBuffer::from(rows.parents());
        // Null keeps the field's place without the arrays being repeated.
        let emptied =
            replace(documents.prune(output), &self.path, Column::constant(Value::Null, documents.len()), None);
        // An empty array that is dropped keeps its place for a later value, but a field that was never there has none.
        let places = self.preserves_empty.then(|| take_bits(&places_at(documents, &self.path), &parents));
        let unwound = replace(emptied.repeat(&parents), &self.path, elements, places.as_ref());
        let Some(index) = &self.index else { return unwound };
        let position = |(row, &parent): (usize, &u32)| row as i64 - i64::from(rows.offsets()[parent as usize]);
        let positions = Column::longs(parents.iter().enumerate().map(position).collect::<Vec<_>>());
        let null = Column::constant(Value::Null, positions.len());
        set(
            unwound,
            index,
            is_element.map_or(positions.clone(), |is_element| Column::choose(&is_element, &positions, &null)),
        )
    }
}

/// The lists with one row for each value that passes without being unwound, and which rows are true elements.
fn rows_with_singles(values: &Column, lists: &Lists, passes_alone: &Mask) -> (Lists, Option<Mask>) {
    if !passes_alone.has_true() {
        return (lists.clone(), None);
    }
    let singles = values.filter(passes_alone);
    let singles =
        Column::choose(&singles.has_kind(|kind| kind != Kind::Array), &singles, &Column::missing(singles.len()));
    let (mut offsets, mut is_element) = (vec![0], Vec::new());
    for (range, is_single) in lists.ranges().zip(passes_alone) {
        is_element.resize(is_element.len() + range.len() + usize::from(is_single), !is_single);
        offsets.push(is_element.len() as u32);
    }
    let is_element = Mask::from(is_element);
    (Lists::new(offsets, Column::merge(&is_element, lists.elements(), &singles)), Some(is_element))
}

/// Changes the value at a path, and leaves alone the rows in which the path does not lead through documents.
fn replace(documents: Column, path: &[Name], column: Column, places: Option<&Mask>) -> Column {
    let Some((name, rest)) = path.split_first() else { return column };
    if let ([], Some(places)) = (rest, places) {
        return documents.with_held_field(name.clone(), column, places);
    }
    if rest.is_empty() {
        return documents.with_replaced_field(name.clone(), column);
    }
    let inner = documents.field(name);
    let changed = Column::choose(
        &inner.has_kind(|kind| kind == Kind::Document),
        &replace(inner.clone(), rest, column, places),
        &inner,
    );
    let places = documents.places_of(name);
    documents.with_held_field(name.clone(), changed, &places)
}

/// The rows in which a path has a value or keeps a place.
fn places_at(documents: &Column, path: &[Name]) -> Mask {
    let (name, parents) = path.split_last().expect("a path to unwind is not empty");
    parents.iter().fold(documents.clone(), |column, name| column.field(name)).places_of(name)
}

/// Sets the value at a path, and makes a document of whatever is in the way.
pub(crate) fn set(documents: Column, path: &[Name], column: Column) -> Column {
    let Some((name, rest)) = path.split_first() else { return column };
    let column = set(documents.field(name), rest, column);
    documents.with_field(Field::computed(name.clone(), column))
}

impl fmt::Display for Unwind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{$unwind: {{path: \"${}\"", self.path)?;
        if let Some(index) = &self.index {
            write!(f, ", includeArrayIndex: \"{index}\"")?;
        }
        f.write_str(if self.preserves_empty { ", preserveNullAndEmptyArrays: true}}" } else { "}}" })
    }
}
