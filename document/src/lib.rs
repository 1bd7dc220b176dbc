//! BSON values, their order and their text forms, and [`Column`], which holds a batch of them.

pub mod calendar;
pub mod column;
pub mod cpu;
mod decimal;
mod error;
mod kind;
mod need;
pub mod order;
mod owned;
mod path;
pub mod prefix;
mod raw;
mod shape;
pub mod sort_key;
mod statistics;
pub mod text;
mod validate;
mod value;
pub mod write;

pub use column::Column;
pub use decimal::{Decimal, Rounding, Scale};
pub use error::{Error, Result, code};
pub use kind::Kind;
pub use need::Need;
pub use owned::OwnedValue;
pub use path::{Name, Path};
pub use raw::{Document, payload_size};
pub use shape::Shape;
pub use statistics::{Bounds, Statistics};
pub use value::{Regex, Value};
