//! Writes collections: by import, `$out` and `$merge`.

mod draft;
mod files;
mod ids;
mod import;

pub use draft::{Draft, Mode};
pub use ids::with_ids;
pub use import::{Existing, Import, Imported, Progress};
