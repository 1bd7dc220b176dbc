//! What an update means, for one BSON document.
//!
//! Nothing is decoded but the fields on an update's paths, so changing a counter in a large document costs one copy.

mod action;
mod apply;
mod arrays;
mod parse;
mod path;
mod replace;
mod rules;
mod seed;

use aggrow_document::Document;

use self::action::Action;
pub use self::replace::{Author, replace};
pub use self::rules::check_id;
pub use self::seed::{check_upsert_filter, seed, seed_id};
use crate::collation::Collation;

/// The checked operators of an update, such as `{$inc: {"2011.02.t": 1}}`.
pub struct Changes<'a> {
    /// In the order of their paths, of which none leads into another.
    list: Vec<Change<'a>>,
    collation: Collation,
}

struct Change<'a> {
    /// With its dots.
    path: &'a [u8],
    action: Action<'a>,
}

/// What is being updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A stored document.
    Match,
    /// The [`seed`] of an upsert that matched nothing.
    Insert,
}

/// The new document, or `None` if the update changes nothing.
pub type Revision = Option<Vec<u8>>;

/// Whether an update is a whole document rather than operators.
pub fn is_replacement(update: Document) -> bool {
    update.fields().next().is_none_or(|(name, _)| !name.starts_with(b"$"))
}
