//! Values as text: Extended JSON and the syntax of mongosh.

mod constructors;
mod parse;
mod print;
mod records;
mod scalars;
mod wrappers;

use std::fmt::Display;

pub use parse::{Parser, Purpose, SyntaxError, parse};
pub use print::{Style, print};
pub use records::Records;
pub use scalars::{date, object_id};
pub use wrappers::unwrap_member;

/// Lists items with commas between them.
pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
