//! The places that missing fields keep in their documents, for a later value to take, as they do in MongoDB.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::documents::Base;
use super::{Column, Data, Documents, Field, Mask, uniform};
use crate::{Kind, Name, Value};

/// The rows in which a field keeps its position even if it is missing.
#[derive(Clone, Debug)]
pub(super) enum Place {
    Nowhere,
    Everywhere,
    /// The rows that are true.
    Where(Box<Column>),
}

impl Field {
    /// A field that keeps its position in the marked rows.
    pub fn holding(name: Name, column: Column, places: &Mask) -> Self {
        let is_missing = column.missing_rows();
        let place = match ((&is_missing & places).has_true(), (&is_missing & &!places).has_true()) {
            (false, _) => Place::Nowhere,
            (true, false) => Place::Everywhere,
            (true, true) => Place::Where(Column::bools(places.clone()).into()),
        };
        Self::placed(name, column, place)
    }

    /// The same field of several batches, end to end.
    pub(super) fn concat(parts: &[&Self]) -> Self {
        let column = Column::concat(&parts.iter().map(|part| part.column.clone()).collect::<Vec<_>>());
        if parts.iter().all(|part| matches!(part.place, Place::Nowhere)) {
            return Self::stored(parts[0].name.clone(), column);
        }
        if parts.iter().all(|part| matches!(part.place, Place::Everywhere)) {
            return Self::computed(parts[0].name.clone(), column);
        }
        let places = Column::concat(&parts.iter().map(|part| Column::bools(part.places())).collect::<Vec<_>>());
        Self::holding(parts[0].name.clone(), column, &places.test(|held| held.is_truthy()))
    }

    /// Whether a new value can take its position in every row.
    pub(super) fn has_place(&self) -> bool {
        matches!(self.place, Place::Everywhere) || !self.column.missing_rows().has_true()
    }

    fn places(&self) -> Mask {
        match &self.place {
            Place::Where(rows) => rows.test(|held| held.is_truthy()),
            place => uniform(matches!(place, Place::Everywhere), self.column.len),
        }
    }

    /// The rows in which it is missing but keeps its position, if there are any.
    fn holes(&self) -> Option<Mask> {
        if matches!(self.place, Place::Nowhere) {
            return None;
        }
        Some(&self.places() & &self.column.missing_rows()).filter(Mask::has_true)
    }
}

impl Column {
    fn missing_rows(&self) -> Mask {
        self.has_kind(|kind| kind == Kind::Missing)
    }

    /// Whether turning the documents into BSON would lose the place of one of their own fields.
    pub fn has_holes(&self) -> bool {
        !self.names_with_holes().is_empty()
    }

    fn names_with_holes(&self) -> Vec<Name> {
        self.names_where(|field| field.holes().is_some())
    }

    fn names_with_holes_at_any_depth(&self) -> Vec<Name> {
        self.names_where(|field| field.holes().is_some() || !field.column.names_with_holes_at_any_depth().is_empty())
    }

    fn names_where(&self, test: fn(&Field) -> bool) -> Vec<Name> {
        let Data::Documents(documents) = &self.data else { return Vec::new() };
        let own = documents.fields.iter().filter(|field| test(field)).map(|field| field.name.clone());
        let base = documents.base.iter().filter(|base| base.is_visible);
        own.chain(base.flat_map(|base| base.column.names_where(test))).collect()
    }

    /// The rows in which a field has a value or keeps a place.
    pub fn places_of(&self, name: &str) -> Mask {
        !&self.with_holes_filled(name).as_ref().unwrap_or(self).field(name).missing_rows()
    }

    /// The documents with null in each place that the field keeps, if it keeps any.
    pub(super) fn with_holes_filled(&self, name: &str) -> Option<Self> {
        let Data::Documents(documents) = &self.data else { return None };
        let filled = match documents.position(name) {
            Some(position) => {
                let (holes, mut filled) = (documents.fields[position].holes()?, Documents::clone(documents));
                let column = &mut filled.fields[position].column;
                *column = Self::choose(&holes, &Self::constant(Value::Null, self.len), column);
                filled
            }
            None => {
                let column = documents.base.as_ref().filter(|base| base.is_visible)?.column.with_holes_filled(name)?;
                Documents { fields: documents.fields.clone(), base: Some(Base { column, is_visible: true }) }
            }
        };
        Some(Self { data: Data::Documents(Arc::new(filled)), ..self.clone() })
    }

    /// Values that BSON can hold: the documents with null in their holes, and a document that names each row's holes.
    pub fn split_holes(&self) -> [Self; 2] {
        let mut names = self.names_with_holes();
        names.sort();
        names.dedup();
        if names.is_empty() {
            return [self.clone(), Self::missing(self.len)];
        }
        let mark = |name: &Name| {
            let holes = &self.places_of(name) & &self.field(name).missing_rows();
            Field::stored(
                name.clone(),
                Self::choose(&holes, &Self::constant(Value::Null, self.len), &Self::missing(self.len)),
            )
        };
        let filled =
            names.iter().fold(self.clone(), |documents, name| documents.with_holes_filled(name).unwrap_or(documents));
        [filled, Self::documents(self.len, names.iter().map(mark).collect())]
    }

    /// Undoes [`Column::split_holes`].
    #[must_use]
    pub fn with_holes(self, marks: &Self) -> Self {
        let (values, mut names) = (marks.values(), BTreeSet::new());
        for marks in values.iter() {
            if let Value::Document(marks) = marks {
                names.extend(marks.entries().map(|(name, _)| name));
            }
        }
        let field = |name: &&str| {
            let (column, is_kept) = (self.field(name), marks.field(name).missing_rows());
            Field::holding((*name).into(), Self::choose(&is_kept, &column, &Self::missing(self.len)), &!&is_kept)
        };
        let fields: Vec<_> = names.iter().map(field).collect();
        if fields.is_empty() { self } else { Self::documents_over(self, fields) }
    }

    /// Joins documents of any layouts, if assembling them would lose places.
    pub(super) fn concat_with_holes(parts: &[Self]) -> Option<Self> {
        let mut names: Vec<Name> = parts.iter().flat_map(Self::names_with_holes_at_any_depth).collect();
        names.sort();
        names.dedup();
        if names.is_empty() || parts.iter().any(|part| part.has_kind(|kind| kind != Kind::Document).has_true()) {
            return None;
        }
        let each = |change: &dyn Fn(&Self) -> Self| parts.iter().map(change).collect::<Vec<_>>();
        let fill = |part: Self, name: &Name| part.with_holes_filled(name).unwrap_or(part);
        let base = Self::concat_assembled(&each(&|part| names.iter().fold(part.clone(), fill)));
        let field = |name: &Name| {
            let places = Self::concat(&each(&|part| Self::bools(part.places_of(name)))).test(|held| held.is_truthy());
            Field::holding(name.clone(), Self::concat(&each(&|part| part.field(name))), &places)
        };
        Some(Self::documents_over(base, names.iter().map(field).collect()))
    }
}
