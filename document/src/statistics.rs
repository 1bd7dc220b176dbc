//! What a file can say about some of its documents without reading them.

use crate::{Column, Name, OwnedValue, Path, Value};

/// The range of the values at a path, which all have one type. Elements of arrays count as values.
#[derive(Clone, Debug)]
pub struct Bounds {
    /// No value lies outside these, except that a double may be NaN. `None` if there are no values.
    pub range: Option<(OwnedValue, OwnedValue)>,
    /// Whether the path may be missing or null somewhere.
    pub has_gaps: bool,
    /// Whether the path leads through or to an array.
    pub has_arrays: bool,
    /// Values that the range leaves out, each column with the part of the path that is still to be followed in it.
    pub exceptions: Vec<(Column, Path)>,
}

impl Bounds {
    /// The bounds of a path that leads to no value.
    pub fn empty(has_arrays: bool) -> Self {
        Self { range: None, has_gaps: true, has_arrays, exceptions: Vec::new() }
    }

    /// Whether each document has exactly one value, and that within the range.
    pub fn is_regular(&self) -> bool {
        !self.has_gaps && !self.has_arrays && self.exceptions.is_empty()
    }

    /// Widens the range to cover another.
    pub fn include(&mut self, (low, high): (OwnedValue, OwnedValue)) {
        let order = |a: &OwnedValue, b: &OwnedValue| crate::order::compare(a.get(), b.get());
        self.range = Some(match self.range.take() {
            Some((from, to)) => (std::cmp::min_by(from, low, order), std::cmp::max_by(to, high, order)),
            None => (low, high),
        });
    }
}

pub trait Statistics {
    /// `None` if nothing is known.
    fn bounds(&self, path: &[Name]) -> Option<Bounds>;

    /// False only if no value at the path equals `value`.
    fn may_contain(&self, _path: &[Name], _value: Value) -> bool {
        true
    }

    /// Every value that occurs at the path, if they are listed anywhere.
    fn distinct_values(&self, _path: &[Name]) -> Option<Column> {
        None
    }
}
