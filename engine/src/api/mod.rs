//! The API for programs that embed the engine, in the manner of MongoDB's drivers.

mod action;
mod aggregate;
mod arrow;
mod collection;
mod cursor;
mod memory;
mod table;
mod values;

pub use action::Action;
pub use aggregate::Aggregate;
pub use cursor::Cursor;
pub use values::IntoBson;
