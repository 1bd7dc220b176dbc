//! Choices about how other people's files are read.

/// How values are read from files that cannot say exactly what they mean.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// A null field of Parquet or Arrow is null, and not missing.
    pub keeps_nulls: bool,
}
