//! Groupings whose states are stored beside the data, and that queries use by themselves.

/// Brings a manifest's rollups up to date with its files, before it is committed.
pub(crate) fn maintain(
    _: &crate::store::Stored,
    _: &mut aggrow_storage::stored::Manifest,
    _: &mut aggrow_storage::stored::Transaction,
) -> crate::Result<()> {
    Ok(())
}
