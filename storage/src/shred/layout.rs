//! Chooses the columns of a file from a survey of its documents.

use std::sync::atomic::AtomicBool;

use aggrow_document::prefix::Prefix;
use aggrow_document::{Kind, Name};
use hashbrown::HashMap;

use super::survey::{Class, Survey, Tally};
use super::walk::key;

const MAX_COLUMNS: usize = 2048;
/// A field that is in fewer than one of this many rows is sparse.
const DENSE: u64 = 32;
/// A field that is in fewer than one of this many rows is not worth a column.
const RARE: u64 = 1000;
const MAX_SPARSE_COLUMNS: usize = 256;
/// The keys of a document that has had more than this many are taken to be data, unless they are dense.
const MAX_NAMED_FIELDS: usize = 512;

/// Whom the layout is to suit, where a field has numbers of several types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// The column has the commonest type, which leaves the fewest exceptions.
    Ourselves,
    /// The column has the widest type, so that a program that ignores the side columns still sees every number.
    Others,
}

pub struct Layout {
    pub(super) root: Slot,
    cells_per_row: usize,
}

/// A place for a value. The flags are raised by shredding, and say which side columns the file needs.
pub(super) struct Slot {
    pub form: Form,
    pub has_exceptions: AtomicBool,
}

pub(super) enum Form {
    /// The class of null stands for a column that holds nothing.
    Leaf(Class),
    Struct(Struct),
    List(Box<Slot>),
}

pub(super) struct Struct {
    pub fields: Vec<(Name, Slot)>,
    pub keys: Vec<Prefix>,
    pub positions: HashMap<Box<[u8]>, usize>,
    pub has_rest: AtomicBool,
    pub reorders: AtomicBool,
}

struct Chooser {
    reader: Reader,
    columns: usize,
    sparse_columns: usize,
    cells: u64,
}

impl Layout {
    pub fn new(survey: &Survey, reader: Reader) -> Self {
        let (mut chooser, rows) = (Chooser { reader, columns: 0, sparse_columns: 0, cells: 0 }, survey.root.count());
        let root = Slot { form: chooser.fields(&survey.root, rows), has_exceptions: false.into() };
        Self { root, cells_per_row: (chooser.cells / rows.max(1)).max(1) as usize }
    }

    pub(super) fn cells_per_row(&self) -> usize {
        self.cells_per_row
    }
}

/// A greater number for a numeric class that can stand in for more of the others.
fn width(class: Class) -> Option<i32> {
    match class {
        Class::Plain(Kind::Int) => Some(0),
        Class::Plain(Kind::Long) => Some(1),
        Class::Decimal { scale } => Some(2 + i32::from(scale)),
        Class::Plain(Kind::Double) => Some(i32::MAX),
        _ => None,
    }
}

fn has_column(class: Class) -> bool {
    use Kind::*;
    !matches!(class, Class::Plain(kind) if !matches!(kind, Bool | Int | Long | Double | Date | String | ObjectId | Document | Array))
}

impl Chooser {
    /// `rows` is the length that the column will have.
    fn slot(&mut self, tally: &Tally, rows: u64) -> Slot {
        self.columns += 1;
        self.cells += rows;
        let form = match (self.class(tally), &tally.elements) {
            (Class::Plain(Kind::Document), _) => self.fields(tally, rows),
            (Class::Plain(Kind::Array), Some(elements)) => Form::List(self.slot(elements, elements.count()).into()),
            (class, _) => Form::Leaf(class),
        };
        Slot { form, has_exceptions: false.into() }
    }

    fn class(&self, tally: &Tally) -> Class {
        let classes = tally.classes.iter().filter(|(class, _)| has_column(*class));
        let commonest = classes.clone().max_by_key(|&&(class, count)| (count, width(class)));
        match commonest.map_or(Class::Plain(Kind::Null), |&(class, _)| class) {
            class if self.reader == Reader::Others && width(class).is_some() => {
                classes.map(|&(class, _)| class).max_by_key(|&class| width(class)).unwrap_or(class)
            }
            class => class,
        }
    }

    fn fields(&mut self, tally: &Tally, rows: u64) -> Form {
        let mut fields = Vec::new();
        for position in usual_order(tally) {
            let (name, field) = &tally.fields[position];
            let is_dense = field.count() * DENSE >= rows;
            let is_named = tally.fields.len() <= MAX_NAMED_FIELDS && field.count() * RARE >= rows;
            if self.columns < MAX_COLUMNS && (is_dense || (is_named && self.sparse_columns < MAX_SPARSE_COLUMNS)) {
                self.sparse_columns += usize::from(!is_dense);
                fields.push((name.clone(), self.slot(field, rows)));
            }
        }
        let positions =
            fields.iter().zip(0..).map(|((name, _), position)| (name.as_bytes().into(), position)).collect();
        let keys = fields.iter().map(|(name, _)| key(name.as_bytes())).collect();
        // Parquet has no struct without fields.
        Form::Struct(Struct { keys, has_rest: fields.is_empty().into(), reorders: false.into(), fields, positions })
    }
}

/// The order that every document agrees with, if there is one, and otherwise one that most do.
///
/// The next field is the one that least often comes after another that is still to be placed.
fn usual_order(tally: &Tally) -> Vec<usize> {
    let (mut waits, mut followers) = (vec![0; tally.fields.len()], vec![Vec::new(); tally.fields.len()]);
    for (after, next, count) in tally.successions().filter(|(after, next, _)| after != next) {
        waits[next] += count;
        followers[after].push((next, count));
    }
    let share = |waits: &[u64], field: usize| {
        (u128::from(waits[field]) << 32) / u128::from(tally.fields[field].1.count().max(1))
    };
    let (mut unplaced, mut order): (Vec<usize>, _) = ((0..waits.len()).collect(), Vec::new());
    while let Some(index) = (0..unplaced.len()).min_by_key(|&index| share(&waits, unplaced[index])) {
        let field = unplaced.remove(index);
        followers[field].iter().for_each(|&(next, count)| waits[next] -= count);
        order.push(field);
    }
    order
}
