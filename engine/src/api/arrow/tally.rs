//! Learns which types occur at each path of the results.

use aggrow_document::column::Data;
use aggrow_document::{Column, Decimal, Document, Kind, Name, Result, Value, code, error};
use hashbrown::HashMap;

/// Deeper documents and arrays become JSON, since Arrow's C interface takes only 64 levels and each may need three.
pub const MAX_DEPTH: usize = 20;
/// The keys of a document that would need more columns than this are taken to be data.
pub const MAX_NESTED_COLUMNS: usize = 1000;
pub const MAX_COLUMNS: usize = 20_000;

/// Values that one Arrow type can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Int,
    Long,
    Double,
    Decimal,
    Date,
    String,
    ObjectId,
    Bytes,
    Uuid,
    Document,
    Array,
    Other,
}

impl Class {
    #[rustfmt::skip]
    const ALL: [Self; 13] = [
        Self::Bool, Self::Int, Self::Long, Self::Double, Self::Decimal, Self::Date, Self::String, Self::ObjectId,
        Self::Bytes, Self::Uuid, Self::Document, Self::Array, Self::Other,
    ];

    /// Null and missing have none.
    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        Some(match value {
            Value::Missing | Value::Null => return None,
            Value::Bool(_) => Self::Bool,
            Value::Int(_) => Self::Int,
            Value::Long(_) => Self::Long,
            Value::Double(_) => Self::Double,
            Value::Decimal(_) => Self::Decimal,
            Value::Date(_) => Self::Date,
            Value::String(_) => Self::String,
            Value::ObjectId(_) => Self::ObjectId,
            Value::Binary(0, _) => Self::Bytes,
            Value::Binary(4, bytes) if bytes.len() == 16 => Self::Uuid,
            Value::Document(_) => Self::Document,
            Value::Array(_) => Self::Array,
            _ => Self::Other,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// A bit for each class.
    classes: u16,
    /// Whether some long is not exactly a double.
    pub(super) has_wide_long: bool,
    /// The most digits that a decimal has before its point, and after it.
    pub(super) digits: (i32, i32),
    pub(super) fields: Vec<(Name, Tally)>,
    positions: HashMap<Name, usize>,
    /// The values of all the fields, once those have become too many to tell apart.
    pub(super) entries: Option<Box<Tally>>,
    pub(super) elements: Option<Box<Tally>>,
}

impl Tally {
    pub fn of(documents: &Column) -> Result<Self> {
        let mut tally = Self::default();
        tally.observe_column(documents, 0).map(|()| tally)
    }

    pub(super) fn classes(&self) -> Vec<Class> {
        Class::ALL.into_iter().filter(|&class| self.classes >> class as u16 & 1 == 1).collect()
    }

    fn add(&mut self, class: Class) {
        self.classes |= 1 << class as u16;
    }

    fn observe_column(&mut self, column: &Column, depth: usize) -> Result<()> {
        let column = column.flatten();
        let is_one_type = column.is_typed() && column.kind().is_some();
        let Some(row) = column.has_kind(|kind| !matches!(kind, Kind::Missing | Kind::Null)).set_indices().next() else {
            return Ok(());
        };
        match (column.data(), column.named_fields()) {
            (_, Some(fields)) if depth < MAX_DEPTH => {
                self.add(Class::Document);
                let present =
                    fields.iter().filter(|field| field.column.has_kind(|kind| kind != Kind::Missing).has_true());
                present
                    .into_iter()
                    .try_for_each(|field| self.field(&field.name, depth).1.observe_column(&field.column, depth + 1))
            }
            (Data::Lists(lists), _) if is_one_type && depth < MAX_DEPTH => {
                self.add(Class::Array);
                self.elements.get_or_insert_default().observe_column(lists.elements(), depth + 1)
            }
            (Data::Long(_) | Data::Decimal(..) | Data::Documents(_) | Data::Lists(_) | Data::Dynamic(..), _) => {
                self.observe_each(&column, depth)
            }
            _ if column.kind().is_some() => self.observe_each(&column.slice(row, 1), depth),
            _ => self.observe_each(&column, depth),
        }
    }

    fn observe_each(&mut self, column: &Column, depth: usize) -> Result<()> {
        column.values().iter().try_for_each(|value| self.observe(value, depth))
    }

    #[inline]
    fn observe(&mut self, value: Value, depth: usize) -> Result<()> {
        Class::of(value).inspect(|&class| self.add(class));
        match value {
            Value::Long(number) => self.has_wide_long |= number as f64 as i128 != i128::from(number),
            Value::Decimal(number) => self.widen(digits(number)),
            Value::Document(document) if depth < MAX_DEPTH => self.observe_fields(document, depth)?,
            Value::Array(array) if depth < MAX_DEPTH => self.observe_elements(array, depth)?,
            _ => {}
        }
        Ok(())
    }

    fn observe_elements(&mut self, array: Document, depth: usize) -> Result<()> {
        let elements = self.elements.get_or_insert_default();
        array.values().try_for_each(|element| elements.observe(element, depth + 1))
    }

    fn observe_fields(&mut self, document: Document, depth: usize) -> Result<()> {
        let mut next = 0;
        for (name, value) in document.fields() {
            let (position, field) = match self.fields.get_mut(next) {
                Some((expected, field)) if expected.as_bytes() == name => (next, field),
                _ => {
                    let name =
                        str::from_utf8(name).map_err(|_| error!(code::INVALID_BSON, "a name is not valid UTF-8"));
                    self.field(name?, depth)
                }
            };
            field.observe(value, depth + 1)?;
            next = position + 1;
        }
        Ok(())
    }

    fn widen(&mut self, (whole, scale): (i32, i32)) {
        self.digits = (self.digits.0.max(whole), self.digits.1.max(scale));
    }

    /// Where the field stands, and its tally.
    fn field(&mut self, name: &str, depth: usize) -> (usize, &mut Self) {
        if let Some(&position) = self.positions.get(name) {
            return (position, &mut self.fields[position].1);
        }
        let position = self.fields.len();
        if self.entries.is_some() || position == if depth == 0 { MAX_COLUMNS } else { MAX_NESTED_COLUMNS } {
            return (0, self.pool_fields(depth));
        }
        self.positions.insert(name.into(), position);
        self.fields.push((name.into(), Self::default()));
        (position, &mut self.fields[position].1)
    }

    pub(super) fn pool_fields(&mut self, depth: usize) -> &mut Self {
        let entries = self.entries.get_or_insert_default();
        self.positions.clear();
        self.fields.drain(..).for_each(|(_, field)| entries.merge_at(&field, depth + 1));
        entries
    }

    pub fn merge(&mut self, other: &Self) {
        self.merge_at(other, 0);
    }

    fn merge_at(&mut self, other: &Self, depth: usize) {
        self.classes |= other.classes;
        self.has_wide_long |= other.has_wide_long;
        self.widen(other.digits);
        other.fields.iter().for_each(|(name, field)| self.field(name, depth).1.merge_at(field, depth + 1));
        if let Some(entries) = &other.entries {
            self.pool_fields(depth).merge_at(entries, depth + 1);
        }
        if let Some(elements) = &other.elements {
            self.elements.get_or_insert_default().merge_at(elements, depth + 1);
        }
    }
}

/// Before the point and after it. No fixed number of digits holds an infinity or NaN.
fn digits(number: Decimal) -> (i32, i32) {
    if !number.is_finite() {
        return (i16::MAX.into(), 0);
    }
    let (coefficient, exponent) = number.parts();
    (coefficient.checked_ilog10().map_or(0, |log| log as i32 + 1 + exponent), -exponent)
}
