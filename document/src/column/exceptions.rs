//! Puts a few values of other types into a column without costing it its layout.

use std::sync::Arc;

use super::gaps::{Exceptions, with_bits};
use super::{Column, Data, Entries, Gaps, Lists, Mask, rows_of, uniform};
use crate::{Kind, Value};

/// With more than one exception in this many rows, the dynamic layout is quicker.
pub(super) const ROWS_PER_EXCEPTION: usize = 4;

impl Column {
    /// Puts the values into rows of a typed column that has no exceptions yet.
    pub(super) fn with_exceptions<'a>(self, rows: &Mask, values: impl Iterator<Item = Value<'a>>) -> Self {
        let gaps = self.gaps_or_none();
        let values: Vec<(u32, Value)> = rows.set_indices_u32().zip(values).collect();
        let null = with_bits(&gaps.null, values.iter().map(|(row, value)| (*row, value.kind() == Kind::Null)));
        let exceptions = values.into_iter().filter(|(_, value)| !matches!(value, Value::Null | Value::Missing));
        self.with_gaps(Some(Gaps { filled: &gaps.filled & &!rows, null, exceptions: Exceptions::collect(exceptions) }))
    }

    /// The values in the marked rows, and missing in the many others.
    pub fn sparse(marked: &Mask, values: &Self) -> Self {
        let mut codes = vec![0; marked.len()];
        marked.set_indices().zip(1..).for_each(|(row, code)| codes[row] = code);
        Self::dictionary(codes, Entries::new(&Self::concat(&[Self::missing(1), values.flatten()])))
    }

    /// The field of the exceptions that are documents, if any are.
    pub(super) fn field_of_exceptions(&self, name: &str) -> Option<Self> {
        let (rows, values) = self.exceptions_with(Kind::Document)?;
        let marked = with_bits(&uniform(false, self.len), rows.iter().map(|&row| (row, true)));
        Some(Self::sparse(&marked, &values.field(name)))
    }

    pub(super) fn arrays_of_exceptions(&self) -> Option<Lists> {
        let (rows, values) = self.exceptions_with(Kind::Array)?;
        let (lists, mut offsets) = (values.arrays()?, Vec::with_capacity(self.len + 1));
        for (&row, &start) in rows.iter().chain([&(self.len as u32)]).zip(lists.offsets()) {
            offsets.resize(row as usize + 1, start);
        }
        Some(Lists::new(offsets, lists.elements().clone()))
    }

    fn exceptions_with(&self, wanted: Kind) -> Option<(&[u32], &Self)> {
        self.gaps.as_ref()?.exceptions().filter(|(_, values)| values.has_kind(|kind| kind == wanted).has_true())
    }
}

/// Lays exceptions over batch after batch of a column. Batches that share dictionaries go on sharing one.
#[derive(Default)]
pub struct Blender {
    /// The usual entries, those of the exceptions, and the two end to end.
    joined: Option<[Arc<Entries>; 3]>,
}

impl Blender {
    /// In the marked rows, `usual` must not hold a document or an array.
    pub fn blend(&mut self, usual: Column, marked: &Mask, exceptions: &Column) -> Column {
        if let Some(blended) = self.blend_codes(&usual, marked, exceptions) {
            return blended;
        }
        if exceptions.is_empty() {
            return usual;
        }
        let usual = usual.flatten();
        let is_few = exceptions.len * ROWS_PER_EXCEPTION <= usual.len
            || !exceptions.has_kind(|kind| kind != Kind::Null).has_true();
        let clashes = usual.is_nested() && exceptions.has_kind(|kind| Some(kind) == usual.kind()).has_true();
        if is_few && !clashes && usual.is_typed() && usual.kind().is_some() {
            return usual.with_exceptions(marked, exceptions.values().iter());
        }
        Column::merge(marked, exceptions, &usual.filter(&!marked))
    }

    fn blend_codes(&mut self, usual: &Column, marked: &Mask, exceptions: &Column) -> Option<Column> {
        let Data::Dictionary(usual) = &usual.data else { return None };
        let known = self.joined.as_ref().filter(|[known, ..]| Arc::ptr_eq(known, usual.entries()));
        let Data::Dictionary(exceptions) = &exceptions.data else {
            let [.., joined] = known.filter(|_| exceptions.is_empty())?;
            return Some(Column::dictionary(usual.codes().clone(), joined.clone()));
        };
        let joined = match known.filter(|[_, known, _]| Arc::ptr_eq(known, exceptions.entries())) {
            Some([.., joined]) => joined.clone(),
            None => {
                let (first, second) = (usual.entries(), exceptions.entries());
                let joined = Entries::new(&Column::concat(&[first.column().clone(), second.column().clone()]));
                self.joined.insert([first.clone(), second.clone(), joined])[2].clone()
            }
        };
        let (mut codes, shift) = (usual.codes().to_vec(), usual.entries().column().len as u32);
        rows_of(marked).into_iter().zip(exceptions.codes()).for_each(|(row, code)| codes[row as usize] = shift + code);
        Some(Column::dictionary(codes, joined))
    }
}
