//! The stages that must see all the documents before they can place any.

mod auto_buckets;
mod densify;
mod fields;
mod runs;
mod sorted;

pub use auto_buckets::AutoBucketer;
pub use densify::Densifier;
pub use fields::Window;

/// The room in which rows of some weight are joined, sorted and computed on, all at once.
fn working_bytes(rows: usize, weight: usize) -> usize {
    const BYTES_PER_ROW: usize = 40;
    2 * weight + BYTES_PER_ROW * rows
}
