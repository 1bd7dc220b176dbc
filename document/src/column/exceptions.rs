//! Puts a few values of other types into a column without costing it its layout.

use std::sync::{Arc, LazyLock};

use super::gaps::{Exceptions, with_bits};
use super::{Builder, Column, Data, Entries, Gaps, Lists, Mask, rows_of, uniform};
use crate::Kind;

/// With more than one exception in this many rows, the dynamic layout is quicker.
pub(super) const ROWS_PER_EXCEPTION: usize = 4;

impl Column {
    /// Puts the values into the marked rows of a typed column that has no exceptions yet.
    #[must_use]
    pub fn patched(self, marked: &Mask, values: &Self) -> Self {
        let (gaps, rows, values) = (self.gaps_or_none(), rows_of(marked), values.flatten());
        let (is_null, is_other) = (
            values.has_kind(|kind| kind == Kind::Null),
            values.has_kind(|kind| !matches!(kind, Kind::Null | Kind::Missing)),
        );
        let null = with_bits(&gaps.null, rows.iter().copied().zip(&is_null));
        let others = rows_of(&is_other);
        let exceptions = Exceptions::new(others.iter().map(|&index| rows[index as usize]).collect(), || {
            values.take(&others).plain()
        });
        self.with_gaps(Some(Gaps { filled: &gaps.filled & &!marked, null, exceptions }))
    }

    /// The same values in a layout that is fit to hold exceptions.
    fn plain(self) -> Self {
        if !self.is_nested() && self.gaps.is_none() {
            return self;
        }
        let mut values = Builder::with_capacity(self.len);
        (0..self.len).for_each(|row| values.push_with(|out| self.encode_row(row, out)));
        values.finish_dynamic()
    }

    /// Both columns end to end, in the layout of the first if it has one, however many the others are.
    pub(super) fn followed_by(&self, others: &Self) -> Self {
        if !self.is_typed() || self.is_nested() || self.kind().is_none_or(|kind| Some(kind) == others.kind()) {
            return Self::concat(&[self.clone(), others.clone()]);
        }
        let (own, all) = (self.len as u32, self.len + others.len);
        let padded = self.take(&(0..all as u32).map(|row| if row < own { row } else { 0 }).collect::<Vec<_>>());
        padded.patched(&Mask::collect_bool(all, |row| row >= self.len), others)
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

static ONLY_NULL: LazyLock<Arc<Entries>> = LazyLock::new(|| Entries::new(&Column::constant(crate::Value::Null, 1)));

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
        let (usual, exceptions) = (usual.flatten(), &exceptions.flatten());
        let is_few = exceptions.len * ROWS_PER_EXCEPTION <= usual.len
            || !exceptions.has_kind(|kind| kind != Kind::Null).has_true();
        let clashes = usual.is_nested() && exceptions.has_kind(|kind| Some(kind) == usual.kind()).has_true();
        if is_few && !clashes && usual.is_typed() && usual.kind().is_some() {
            return usual.patched(marked, exceptions);
        }
        Column::merge(marked, exceptions, &usual.filter(&!marked))
    }

    fn blend_codes(&mut self, usual: &Column, marked: &Mask, exceptions: &Column) -> Option<Column> {
        let Data::Dictionary(usual) = &usual.data else { return None };
        let known = self.joined.as_ref().filter(|[known, ..]| Arc::ptr_eq(known, usual.entries()));
        let (exceptions, entries): (&[u32], _) = match &exceptions.data {
            _ if exceptions.is_empty() => return Some(Column::dictionary(usual.codes().clone(), known?[2].clone())),
            Data::Dictionary(exceptions) => (exceptions.codes(), exceptions.entries()),
            Data::Constant(value) if value.kind() == Kind::Null => (&vec![0; exceptions.len], &*ONLY_NULL),
            _ => return None,
        };
        let joined = match known.filter(|[_, known, _]| Arc::ptr_eq(known, entries)) {
            Some([.., joined]) => joined.clone(),
            None => {
                let (first, second) = (usual.entries(), entries);
                let joined = Entries::new(&first.column().followed_by(second.column()));
                self.joined.insert([first.clone(), second.clone(), joined])[2].clone()
            }
        };
        let (mut codes, shift) = (usual.codes().to_vec(), usual.entries().column().len as u32);
        rows_of(marked).into_iter().zip(exceptions).for_each(|(row, code)| codes[row as usize] = shift + code);
        Some(Column::dictionary(codes, joined))
    }
}
