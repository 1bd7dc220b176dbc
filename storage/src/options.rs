//! Choices about how other people's files are read.

use std::path::PathBuf;
use std::sync::Arc;

use aggrow_document::{Kind, Path};

use crate::Cache;

/// How values are read from files that cannot say exactly what they mean.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// A null field of Parquet or Arrow is null, and not missing.
    pub keeps_nulls: bool,
    /// A struct that looks like one of Atlas's polymorphic fields is a document all the same.
    pub keeps_polymorphic_groups: bool,
    /// Text is CSV, whatever its file is called.
    pub is_csv: bool,
    /// The values at these paths are converted to these types.
    pub types: Vec<(Path, Kind)>,
    /// Where a stream is copied if it cannot be read from front to back. `None` is the system's temporary folder.
    pub temp_dir: Option<PathBuf>,
    /// An engine puts its own here.
    pub cache: Option<Arc<Cache>>,
}
