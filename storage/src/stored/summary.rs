//! What a manifest says about the values in a file.

use std::sync::Arc;

use aggrow_document::order::compare;
use aggrow_document::{Bounds, Kind, Name, OwnedValue, Path, Statistics, Value, write};

use crate::parquet::{GroupStatistics, ParquetFile};
use crate::tree::{Form, Node};

/// A manifest is read for every query, so it describes only a file's first few fields.
const SUMMARIZED_FIELDS: usize = 32;

/// For some dotted paths that lead through no array, `[lowest, highest, has gaps]`.
#[derive(Debug)]
pub struct Summary(pub(super) OwnedValue);

impl Summary {
    pub(super) fn of(file: &Arc<ParquetFile>) -> Self {
        let (mut paths, mut bytes) = (Vec::new(), Vec::new());
        leaf_paths(file.root(), &Path::default(), &mut paths);
        let start = write::begin(&mut bytes);
        for path in paths.iter().take(SUMMARIZED_FIELDS) {
            if let Some(Bounds { range: Some((low, high)), has_gaps, .. }) = bounds_of_file(file, path) {
                write::field_with(&mut bytes, path.to_string().as_bytes(), |out| {
                    write::array(out, [low.get(), high.get(), Value::Bool(has_gaps)]);
                    Kind::Array
                });
            }
        }
        write::end(&mut bytes, start);
        Self(OwnedValue::from_payload(Kind::Document, &bytes))
    }

    /// False only if no value at the path can be in both files.
    pub fn may_share(&self, other: &Self, path: &[Name]) -> bool {
        let range = |summary: &Self| summary.bounds(path)?.range.filter(|(low, _)| low.kind() != Kind::Double);
        let (Some(ours), Some(theirs)) = (range(self), range(other)) else { return true };
        compare(ours.0.get(), theirs.1.get()).is_le() && compare(theirs.0.get(), ours.1.get()).is_le()
    }
}

fn leaf_paths(node: &Node, path: &Path, paths: &mut Vec<Path>) {
    match &node.form {
        Form::Leaf(_) => paths.push(path.clone()),
        Form::Struct(members) => {
            for (name, field) in members.fields.iter().filter(|(name, _)| !name.contains('.')) {
                leaf_paths(field, &path.join(std::slice::from_ref(name)), paths);
            }
        }
        _ => {}
    }
}

fn bounds_of_file(file: &Arc<ParquetFile>, path: &Path) -> Option<Bounds> {
    let mut all = Bounds { has_gaps: false, ..Bounds::empty(false) };
    for group in file.row_groups() {
        let bounds = GroupStatistics::new(&group).bounds(path).filter(|bounds| bounds.exceptions.is_empty())?;
        all.has_gaps |= bounds.has_gaps;
        bounds.range.into_iter().for_each(|range| all.include(range));
    }
    Some(all)
}

impl Statistics for Summary {
    fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        let Value::Document(paths) = self.0.get() else { return None };
        let Value::Array(bounds) = paths.get(&path.join(".")) else { return None };
        let [low, high, Value::Bool(has_gaps)] = bounds.values().collect::<Vec<_>>()[..] else { return None };
        Some(Bounds { range: Some((low.into(), high.into())), has_gaps, ..Bounds::empty(false) })
    }
}
