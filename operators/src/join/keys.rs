//! The values by which documents are matched. A document may have any number of them.

use aggrow_document::column::{Lists, Mask, rows_of};
use aggrow_document::{Column, Kind, Name, Path, Result, Value};

use crate::collation::Collation;
use crate::pattern::Pattern;
use crate::query::evaluate::matches;

/// Values in no particular order, each of which belongs to a row.
#[derive(Clone)]
pub struct Keys {
    /// `None` if each row has just the one value beside it.
    pub(super) owners: Option<Vec<u32>>,
    pub(super) values: Column,
    pub(super) rows: usize,
}

fn is(column: &Column, wanted: Kind) -> Mask {
    column.has_kind(|kind| kind == wanted)
}

fn arrays(column: &Column) -> Option<Lists> {
    is(column, Kind::Array).has_true().then(|| column.arrays()).flatten()
}

impl Keys {
    pub fn single(values: Column) -> Self {
        Self { owners: None, rows: values.len(), values }
    }

    /// The elements of each row's array.
    pub(super) fn elements(column: &Column) -> Self {
        match arrays(column) {
            Some(lists) => Self::single(lists.elements().clone()).lifted(&lists),
            None => Self { owners: Some(Vec::new()), values: Column::missing(0), rows: column.len() },
        }
    }

    /// The values at a path. An array stands for its elements, and a number in the path picks one of them.
    pub fn at(column: &Column, path: &[Name]) -> Self {
        let direct = || match path.split_first() {
            Some((name, rest)) => Self::at(&column.field(name), rest),
            None => Self::single(column.clone()),
        };
        let Some(lists) = arrays(column) else { return direct() };
        let within = match path.split_first() {
            None => Self::single(lists.elements().clone()).lifted(&lists),
            Some((name, rest)) => match Path::position(name) {
                Some(position) => Self::at(&lists.pick(|_, _| Some(position)), rest),
                None => Self::at(&lists.elements().field(name), rest).lifted(&lists),
            },
        };
        Self::union([direct().of_rows(&!&is(column, Kind::Array)), within])
    }

    /// The values that a query on the path tests: an array as well as its elements, and missing where the path ends early.
    pub fn queried(column: &Column, path: &[Name]) -> Self {
        let Some((name, rest)) = path.split_first() else {
            let whole = Self::single(column.clone());
            return if is(column, Kind::Array).has_true() {
                Self::union([whole, Self::elements(column)])
            } else {
                whole
            };
        };
        let direct = Self::queried(&column.field(name), rest);
        let Some(lists) = arrays(column) else { return direct };
        let elements = lists.elements();
        let in_documents = Self::queried(&elements.field(name), rest).of_rows(&is(elements, Kind::Document));
        let by_position = Path::position(name).map(|position| {
            let element = lists.pick(|_, _| Some(position));
            match rest {
                [] => Self::single(element).present(),
                _ => {
                    Self::queried(&element, rest).of_rows(&(&is(&element, Kind::Document) | &is(&element, Kind::Array)))
                }
            }
        });
        let by_name = [direct.of_rows(&!&is(column, Kind::Array)), in_documents.lifted(&lists)];
        Self::union(by_name.into_iter().chain(by_position))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Drops the missing values.
    #[must_use]
    pub fn present(self) -> Self {
        let present = !&is(&self.values, Kind::Missing);
        self.retain(&present)
    }

    /// Drops the missing values, and gives null to each row that is left with none.
    pub(super) fn present_or_null(self) -> Self {
        if self.owners.is_none() {
            return self.or_null();
        }
        let present = self.present();
        let null = Self::single(Column::constant(Value::Null, present.rows)).of_rows(&!&present.occupied());
        Self::union([present, null])
    }

    #[must_use]
    pub fn or_null(self) -> Self {
        Self { values: self.values.or_null(), ..self }
    }

    #[must_use]
    pub fn collated(self, collation: &Collation) -> Self {
        Self { values: collation.keys(&self.values), ..self }
    }

    /// Drops the rows in which every value is missing.
    #[must_use]
    pub fn of_existing(self) -> Self {
        let existing = Self { owners: self.owners.clone(), values: self.values.outline(), rows: self.rows }.present();
        self.of_rows(&existing.occupied())
    }

    /// The keys that are regular expressions.
    pub fn patterns(&self) -> Column {
        self.values.filter(&is(&self.values, Kind::Regex))
    }

    /// The rows that have a key which any of the patterns matches.
    pub fn matching(&self, patterns: &Column) -> Result<Mask> {
        let mut is_match = Mask::new_unset(self.values.len());
        for pattern in patterns.values().iter() {
            if let Value::Regex(regex) = pattern {
                is_match = &is_match | &matches(&Pattern::new(regex.pattern(), regex.options())?, &self.values)?;
            }
        }
        Ok(self.clone().retain(&is_match).occupied())
    }

    pub fn memory_size(&self) -> usize {
        self.values.memory_size() + 4 * self.owners.as_ref().map_or(0, Vec::len)
    }

    /// The keys of several batches as those of one.
    pub fn concat(batches: Vec<Self>) -> Self {
        let (mut owners, mut rows) = (batches.iter().any(|keys| keys.owners.is_some()).then(Vec::new), 0);
        for keys in &batches {
            owners.iter_mut().for_each(|owners| owners.extend(keys.owners().map(|owner| owner + rows as u32)));
            rows += keys.rows;
        }
        Self { owners, values: Column::concat(&batches.into_iter().map(|keys| keys.values).collect::<Vec<_>>()), rows }
    }

    /// A hash of each of the first keys together with its row's other keys, and those rows.
    pub fn hashes(keys: &[Self]) -> (Vec<u32>, Vec<u64>) {
        let owners: Vec<u32> = keys[0].owners().collect();
        let columns =
            std::iter::once(keys[0].values.clone()).chain(keys[1..].iter().map(|other| other.values.take(&owners)));
        let hashes = crate::group::hashes(&columns.collect::<Vec<_>>());
        (owners, hashes)
    }

    pub(super) fn owners(&self) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone {
        (0..self.values.len()).map(|key| self.owners.as_ref().map_or(key as u32, |owners| owners[key]))
    }

    fn occupied(&self) -> Mask {
        let mut occupied = vec![false; self.rows];
        self.owners().for_each(|owner| occupied[owner as usize] = true);
        occupied.into()
    }

    fn of_rows(self, rows: &Mask) -> Self {
        let kept = self.owners().map(|owner| rows.value(owner as usize)).collect();
        self.retain(&kept)
    }

    pub(super) fn retain(self, kept: &Mask) -> Self {
        if !kept.has_false() {
            return self;
        }
        let kept = rows_of(kept);
        let values = self.values.take(&kept);
        let owners = self.owners.map(|owners| kept.iter().map(|&key| owners[key as usize]).collect());
        Self { owners: Some(owners.unwrap_or(kept)), values, rows: self.rows }
    }

    /// Hands the keys of the lists' elements to the lists' rows.
    fn lifted(self, lists: &Lists) -> Self {
        let parents = lists.parents();
        let owners = self.owners().map(|element| parents[element as usize]).collect();
        Self { owners: Some(owners), values: self.values, rows: lists.rows() }
    }

    /// All the keys of the same rows.
    fn union(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut owners, mut values, mut rows) = (Vec::new(), Vec::new(), 0);
        for part in parts {
            owners.extend(part.owners());
            rows = part.rows;
            values.extend((!part.values.is_empty()).then_some(part.values));
        }
        let values = if values.len() == 1 { values.remove(0) } else { Column::concat(&values) };
        Self { owners: Some(owners), values, rows }
    }
}
