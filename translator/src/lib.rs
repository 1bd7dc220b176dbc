//! Checks a pipeline, rewrites it, and lowers it to a DataFusion logical plan.

mod lower;
mod parse;
mod rewrite;
mod stage;

pub use lower::{DOCUMENT, KEY, Node, Operation, ScanSpec, document_schema, keyed_schema};
pub use stage::{Action, Origin, Pipeline, Slice, Source, Stage, Target};
