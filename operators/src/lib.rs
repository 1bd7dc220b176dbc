//! What MongoDB's expressions, query operators, accumulators and stages mean, over columns.

pub mod bucket;
mod choices;
pub mod collation;
mod comparison;
pub mod expression;
mod functions;
pub mod group;
pub mod join;
mod names;
pub mod options;
mod pattern;
pub mod projection;
pub mod query;
pub mod redact;
mod replace_root;
pub mod sort;
mod top_k;
mod unwind;
pub mod update;
pub mod window;

pub use names::Family;
pub use replace_root::ReplaceRoot;
pub use top_k::TopK;
pub use unwind::Unwind;
