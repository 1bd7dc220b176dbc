//! Which parts of a document somebody will look at.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Name, Path};

/// The parts of a value that are in use. Arrays are transparent: a need applies to each element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// Only the value's type and, if it is an array, its length.
    Length,
    /// These fields, and the value's outline: the types and lengths of it and of its elements.
    Fields(BTreeMap<Name, Need>),
    Whole,
}

impl Need {
    pub const OUTLINE: Self = Self::Fields(BTreeMap::new());

    /// Adds `need` for the value at `path`.
    pub fn add(&mut self, path: &[Name], need: &Self) {
        if *self == Self::Length && (!path.is_empty() || *need != Self::Length) {
            *self = Self::OUTLINE;
        }
        let Self::Fields(fields) = self else { return };
        match (path.split_first(), need) {
            (Some((name, rest)), _) => fields.entry(name.clone()).or_insert(Self::Length).add(rest, need),
            (None, Self::Length) => {}
            (None, Self::Whole) => *self = Self::Whole,
            (None, Self::Fields(others)) => {
                others.iter().for_each(|(name, need)| self.add(std::slice::from_ref(name), need));
            }
        }
    }

    /// Adds `need` for a path of the query language, where a number may pick an element of the array before it.
    pub fn add_positional(&mut self, path: &[Name], need: &Self) {
        match path.iter().skip(1).position(|name| Path::position(name).is_some()) {
            Some(array) => self.add(&path[..=array], &Self::Whole),
            None => self.add(path, need),
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Length => None,
            Self::Whole => Some(self),
            Self::Fields(fields) => fields.get(name),
        }
    }

    /// The paths of the innermost fields in use.
    pub fn paths(&self) -> Vec<Path> {
        let Self::Fields(fields) = self else { return Vec::new() };
        let below = |(name, need): (&Name, &Self)| {
            let (parent, paths) = (Path::from_iter([name.clone()]), need.paths());
            if paths.is_empty() { vec![parent] } else { paths.iter().map(|path| parent.join(path)).collect() }
        };
        fields.iter().flat_map(below).collect()
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole => f.write_str("all"),
            _ => write!(f, "[{}]", crate::text::join(self.paths())),
        }
    }
}
