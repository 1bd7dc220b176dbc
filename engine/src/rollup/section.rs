//! A rollup's stored states for consecutive data files.

use std::ops::Range;

use aggrow_document::{Document, Error, OwnedValue, Result, Value};
use aggrow_operators::group::rollup::KeySet;
use aggrow_storage::stored::{Derived, FileEntry};

use crate::run::Ordinals;
use crate::{Encode, object};

#[derive(Clone)]
pub struct Section<'a> {
    /// The positions of the data files.
    pub parts: Range<usize>,
    pub derived: &'a Derived,
    /// `None` if it has no states.
    pub irregular: Option<KeySet>,
}

/// What the manifest says of a section: which keys are irregular, or why it has no states.
pub struct Details<'a>(Document<'a>);

/// The ordinal of a part's first row. Stored ordinals count from the first part of their section.
pub fn first_ordinal(part: usize) -> u64 {
    (part as u64) << Ordinals::BITS_WITHIN_MORSEL
}

/// Finds sections among the data files.
pub struct Places<'a> {
    files: &'a [FileEntry],
    positions: hashbrown::HashMap<&'a str, usize>,
}

impl<'a> Places<'a> {
    pub fn new(files: &'a [FileEntry]) -> Self {
        Self { files, positions: files.iter().map(FileEntry::identity).zip(0..).collect() }
    }

    /// `None` if one of its files has changed or gone.
    pub fn of(&self, derived: &Derived) -> Option<Range<usize>> {
        let start = *self.positions.get(derived.covers.first()?.as_str())?;
        let parts = start..start + derived.covers.len();
        self.files.get(parts.clone())?.iter().map(FileEntry::identity).eq(&derived.covers).then_some(parts)
    }

    /// An owner's sections that still hold, in order.
    pub fn sections<'b>(&self, all: &'b [Derived], owner: &str) -> Vec<Section<'b>> {
        let section =
            |derived| Some(Section { parts: self.of(derived)?, derived, irregular: Details::of(derived).irregular() });
        let mut sections: Vec<_> = all.iter().filter(|derived| derived.owner == owner).filter_map(section).collect();
        sections.sort_by_key(|section| section.parts.start);
        sections
    }
}

impl<'a> Details<'a> {
    pub fn encode(outcome: Result<KeySet>) -> OwnedValue {
        match outcome {
            Ok(irregular) => object! {"irregular": irregular.0 as i64}.to_value(),
            Err(error) => object! {"code": error.code(), "error": error.to_string()}.to_value(),
        }
    }

    pub fn of(derived: &'a Derived) -> Self {
        Self(if let Value::Document(details) = derived.details.get() { details } else { Document::EMPTY })
    }

    pub fn irregular(&self) -> Option<KeySet> {
        self.0.get("irregular").as_integer().map(|keys| KeySet(keys as u64))
    }

    /// How the rollup's pipeline failed on one of the documents.
    pub fn failure(&self) -> Option<Error> {
        Some(Error::new(self.0.get("code").as_integer()? as i32, self.0.get("error").as_str()?))
    }
}
