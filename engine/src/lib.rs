// A vendored copy of this crate has no docs folder, and must still build.
#![cfg_attr(any(doc, doctest), doc = include_str!("../../docs/rust.md"))]

mod api;
mod catalog;
pub mod cube;
mod database;
mod engine;
mod exec;
mod export;
mod object;
mod pool;
mod query;
pub mod reads;
pub mod rollup;
mod run;
pub mod shards;
mod source;
mod store;

pub use aggrow_document::{
    Document, Error, Kind, OwnedValue, Path, Result, Shape, Value, code, ensure, error, fail, order, text, write,
};
pub use aggrow_storage::{ReadOptions, Supply};
pub use api::{Action, Aggregate, Cursor, IntoBson};
pub use bson;
pub use database::*;
pub use engine::{Engine, Settings};
pub use export::Tabular;
pub use object::{Encode, Object};
pub use query::{Batch, Plan, Query, Results};
pub use run::Cancellation;
pub use source::Source;
pub use store::{Existing, Import, Imported, Progress};
