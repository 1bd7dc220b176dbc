//! Databases and their collections, as things to list, create and write to.

/// What a pipeline's stages may touch, beside reading the database of its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// `$out` and `$merge` are refused.
    pub is_read_only: bool,
    /// A stage that names another database, which is a folder beside the source's, is refused.
    pub is_confined: bool,
}
