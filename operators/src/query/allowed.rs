//! The few values that a query leaves a field, if it does.

use aggrow_document::{Kind, OwnedValue, Path};

use super::{Predicate, Test};
use crate::comparison::Comparison;

impl Predicate {
    /// Values of which every match has one at the path, if that leads through no array. Null stands for missing too.
    pub fn allowed_values(&self, path: &Path) -> Option<Vec<OwnedValue>> {
        let allowed = |term: &Self| term.allowed_values(path);
        let values = match self {
            Self::And(terms) => terms.iter().filter_map(allowed).min_by_key(Vec::len)?,
            Self::Or(terms) => terms.iter().map(allowed).collect::<Option<Vec<_>>>()?.concat(),
            Self::Field(field) if field.path == *path => match &field.test {
                Test::Compare(Comparison::EQ, value) => vec![value.clone()],
                Test::In(values) => values.to_vec(),
                _ => return None,
            },
            _ => return None,
        };
        values.iter().all(|value| value.kind() != Kind::Regex).then_some(values)
    }
}
