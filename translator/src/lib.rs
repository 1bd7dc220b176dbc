//! Checks a pipeline, rewrites it, and lowers it to a DataFusion logical plan.

mod describe;
mod lookup;
mod lower;
mod merge;
mod parse;
mod rewrite;
mod stage;

pub use lookup::{GraphLookup, Lookup};
pub use lower::{Node, Operation, ScanSpec, document_schema};
pub use merge::{Merge, WhenMatched, WhenNotMatched, is_id};
pub use parse::{Failure, Template, check_stage, stages};
pub use stage::{Action, CollectionStats, Origin, Pipeline, Slice, Source, Stage, Target};
