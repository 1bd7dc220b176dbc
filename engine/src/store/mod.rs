//! Writes stored collections: imports, `$out`, and the write log as it becomes files.

mod draft;
mod files;
mod ids;
mod import;
mod keeper;
mod partitioning;
mod settle;
mod stored;

pub use draft::{Draft, Mode};
pub use files::file_bytes;
pub use ids::{storable, with_ids};
pub use import::{Existing, Import, Imported, Progress};
pub use keeper::Keeper;
pub use partitioning::Partitioning;
pub use stored::{Stored, check_takes_changes, check_takes_writes};
