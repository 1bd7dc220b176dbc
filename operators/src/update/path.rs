//! The dotted paths of an update, which are compared and followed without being split.

use std::borrow::Cow;
use std::cmp::Ordering;

use aggrow_document::{Result, code, ensure, fail};

use super::Change;

const MAX_PARTS: usize = 255;

pub fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'.')
}

pub fn show(path: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(path)
}

impl<'a> Change<'a> {
    /// The part of the path that starts at a byte.
    #[inline]
    pub fn name_at(&self, offset: usize) -> &'a [u8] {
        parts(&self.path[offset..]).next().unwrap_or_default()
    }
}

/// The order in which fields are changed, and so added. Of two names that start as numbers do, the shorter is first.
#[inline]
pub fn compare_names(a: &[u8], b: &[u8]) -> Ordering {
    match (a, b) {
        ([b'1'..=b'9', ..], [b'1'..=b'9', ..]) => (a.len(), a).cmp(&(b.len(), b)),
        _ => a.cmp(b),
    }
}

/// Sorts the changes, and fails with `conflict` if a path is, or leads into, another.
pub fn arrange(changes: &mut [Change], conflict: i32) -> Result<()> {
    changes.sort_by(|a, b| {
        let difference = parts(a.path).zip(parts(b.path)).find(|(a, b)| a != b);
        difference.map_or_else(|| a.path.len().cmp(&b.path.len()), |(a, b)| compare_names(a, b))
    });
    for [outer, inner] in changes.array_windows() {
        match inner.path.strip_prefix(outer.path) {
            Some([]) => fail!(conflict, "the path '{}' is given twice", show(outer.path)),
            Some([b'.', ..]) => {
                fail!(conflict, "the path '{}' conflicts with '{}'", show(inner.path), show(outer.path))
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn check(path: &[u8]) -> Result<()> {
    let is_positional = |name: &[u8]| matches!(name, b"$" | [b'$', b'[', .., b']']);
    ensure!(parts(path).count() <= MAX_PARTS, 10396001, "a path has at most {MAX_PARTS} parts");
    ensure!(!parts(path).any(<[u8]>::is_empty), 56, "the path '{}' has an empty part", show(path));
    match parts(path).position(is_positional) {
        None => Ok(()),
        Some(0) => fail!(code::BAD_VALUE, "the path '{}' starts with a positional operator", show(path)),
        Some(_) => fail!(
            code::NOT_SUPPORTED,
            "the positional operator in '{}' is not supported; give an index, or use a pipeline with $map",
            show(path)
        ),
    }
}

/// The element of an array that a name stands for. Unlike in a query, it may have leading zeros.
pub fn index(name: &[u8]) -> Option<usize> {
    str::from_utf8(name).ok().filter(|name| !name.starts_with('+'))?.parse().ok()
}
