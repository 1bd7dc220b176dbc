//! How far a running query has come.

use std::sync::Arc;

use crate::Plan;

impl Plan {
    /// About how many bytes of its collections the query has read, and how many they have. A pipe counts as none.
    pub fn progress(&self) -> (u64, u64) {
        let mut collections = self.catalog.collections();
        collections.sort_by_key(Arc::as_ptr);
        collections.dedup_by_key(|collection| Arc::as_ptr(collection));
        collections.iter().fold((0, 0), |(read, all), one| (read + one.bytes_read(), all + one.byte_size()))
    }
}
