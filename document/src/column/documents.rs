//! Documents as named columns, changed without copying their fields.

use std::sync::Arc;

use super::encode::Header;
use super::places::Place;
use super::{Column, Data, Mask, Spans};
use crate::{Document, Kind, Name, Need, Value};

/// A document for each row: some named columns, perhaps laid over other documents.
#[derive(Clone, Debug)]
pub struct Documents {
    pub(super) fields: Vec<Field>,
    pub(super) base: Option<Base>,
}

/// Documents that give the field order row by row. A named column stands where the base has that name, or else last.
#[derive(Clone, Debug)]
pub(super) struct Base {
    pub column: Column,
    /// Whether the base's other fields belong to the result.
    pub is_visible: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Name,
    pub(super) header: Header,
    pub column: Column,
    pub(super) place: Place,
}

impl Field {
    /// A field that leaves no trace where it is missing.
    pub fn stored(name: Name, column: Column) -> Self {
        Self::placed(name, column, Place::Nowhere)
    }

    /// A field that a stage computed. MongoDB remembers its position even if it came out missing.
    pub fn computed(name: Name, column: Column) -> Self {
        Self::placed(name, column, Place::Everywhere)
    }

    pub(super) fn placed(name: Name, column: Column, place: Place) -> Self {
        Self { header: Header::new(&name), name, column, place }
    }
}

impl Documents {
    pub(super) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.fields.iter().map(|field| &field.column).chain(self.base.as_ref().map(|base| &base.column))
    }

    pub(super) fn map(&self, change: impl Fn(&Column) -> Column) -> Arc<Self> {
        let place = |place: &Place| match place {
            Place::Where(rows) => Place::Where(change(rows).into()),
            uniform => uniform.clone(),
        };
        let field = |field: &Field| Field {
            name: field.name.clone(),
            header: field.header,
            column: change(&field.column),
            place: place(&field.place),
        };
        let base = |base: &Base| Base { column: change(&base.column), ..*base };
        Arc::new(Self { fields: self.fields.iter().map(field).collect(), base: self.base.as_ref().map(base) })
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| &*field.name == name)
    }
}

impl Column {
    pub fn documents(len: usize, fields: Vec<Field>) -> Self {
        debug_assert!(fields.iter().all(|field| field.column.len == len));
        Self::new(len, Data::Documents(Arc::new(Documents { fields, base: None })))
    }

    /// Documents of the named columns, in the order that each row of `base` has them, and of its other fields.
    pub fn documents_over(base: Self, fields: Vec<Field>) -> Self {
        base.overlay(fields, true)
    }

    fn overlay(self, fields: Vec<Field>, is_visible: bool) -> Self {
        let (len, base) = (self.len, Some(Base { column: self, is_visible }));
        Self::new(len, Data::Documents(Arc::new(Documents { fields, base })))
    }

    /// The fields of every document in order, if the layout fixes them.
    pub fn named_fields(&self) -> Option<&[Field]> {
        match &self.data {
            Data::Documents(documents) if documents.base.is_none() && self.kind().is_some() => Some(&documents.fields),
            _ => None,
        }
    }

    /// The field of each document. It is missing in rows that hold anything else.
    #[must_use]
    pub fn field(&self, name: &str) -> Self {
        match &self.data {
            Data::Documents(documents) => match (documents.position(name), &documents.base) {
                (Some(position), _) => documents.fields[position].column.clone(),
                (None, Some(base)) if base.is_visible => base.column.field(name),
                (None, _) => Self::missing(self.len),
            },
            Data::Dynamic(kinds, payloads) => cut_field(kinds, payloads, name),
            Data::Dictionary(dictionary)
                if matches!(dictionary.entries().column().kind(), None | Some(Kind::Document)) =>
            {
                dictionary.map_fewer(|entries| entries.field(name))
            }
            _ => match self.as_constant() {
                Some(Value::Document(document)) => Self::constant(document.get(name), self.len),
                _ => self.field_of_exceptions(name).unwrap_or_else(|| Self::missing(self.len)),
            },
        }
    }

    /// Sets a field: in its place where it has one, and otherwise last. Other values count as empty documents.
    #[must_use]
    pub fn with_field(self, field: Field) -> Self {
        self.put(field, Field::has_place)
    }

    /// Sets a field to values that are missing wherever it is missing now, so that it never has to move.
    #[must_use]
    pub fn with_replaced_field(self, name: Name, column: Self) -> Self {
        self.put(Field::stored(name, column), |_| true)
    }

    /// Like [`Column::with_replaced_field`], but the field keeps its position in the marked rows even if it is missing.
    #[must_use]
    pub fn with_held_field(self, name: Name, column: Self, places: &Mask) -> Self {
        self.put(Field::holding(name, column, places), |_| true)
    }

    fn put(mut self, field: Field, has_place: impl Fn(&Field) -> bool) -> Self {
        let Data::Documents(documents) = &mut self.data else { return self.overlay(vec![field], true) };
        match documents.position(&field.name) {
            Some(position) if has_place(&documents.fields[position]) => {
                Arc::make_mut(documents).fields[position] = field
            }
            None if documents.base.as_ref().is_none_or(|base| base.is_visible) => {
                let documents = Arc::make_mut(documents);
                if let Some(base) = &mut documents.base
                    && let Some(filled) = base.column.with_holes_filled(&field.name)
                {
                    base.column = filled;
                }
                documents.fields.push(field)
            }
            _ => return self.with_holes_filled(&field.name).unwrap_or(self).overlay(vec![field], true),
        }
        self.with_gaps(None)
    }

    /// Documents of just these fields, in the order that each row has them now.
    #[must_use]
    pub fn with_only_fields(&self, mut fields: Vec<Field>) -> Self {
        match &self.data {
            _ if fields.len() < 2 => Self::documents(self.len, fields),
            Data::Documents(documents) if documents.base.is_none() => {
                fields.sort_by_cached_key(|field| documents.position(&field.name).unwrap_or(usize::MAX));
                Self::documents(self.len, fields)
            }
            _ => self.clone().overlay(fields, false),
        }
    }

    /// Drops the named columns that are not needed, so that nothing is spent on moving them.
    #[must_use]
    pub fn prune(&self, need: &Need) -> Self {
        let data = match &self.data {
            _ if *need == Need::Whole => return self.clone(),
            Data::Documents(documents) => {
                let needed = |field: &Field| {
                    let column = field.column.prune(need.field(&field.name)?);
                    Some(Field { name: field.name.clone(), header: field.header, column, place: field.place.clone() })
                };
                let base = documents.base.as_ref().map(|base| Base { column: base.column.prune(need), ..*base });
                Data::Documents(Arc::new(Documents {
                    fields: documents.fields.iter().filter_map(needed).collect(),
                    base,
                }))
            }
            Data::Lists(lists) => Data::Lists(lists.with_elements(lists.elements().prune(need))),
            _ => return self.clone(),
        };
        Self { len: self.len, data, gaps: self.gaps.clone() }
    }
}

fn cut_field(kinds: &[u8], payloads: &Spans, name: &str) -> Column {
    let (mut found, mut starts, mut ends) = (vec![0; kinds.len()], vec![0; kinds.len()], vec![0; kinds.len()]);
    for (row, payload) in payloads.iter().enumerate().filter(|(row, _)| kinds[*row] == Kind::Document as u8) {
        if let Some(field) = Document::new(payload).find(name) {
            found[row] = field.kind as u8;
            starts[row] = payloads.start(row) + field.payload.start as u64;
            ends[row] = payloads.start(row) + field.payload.end as u64;
        }
    }
    Column::dynamic(found, Spans::new(starts, ends, payloads.bytes().clone()))
}
