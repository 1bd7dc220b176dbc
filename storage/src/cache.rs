//! What is kept of files from one query to the next.

use std::sync::Arc;

#[derive(Debug)]
pub struct Cache;

impl Cache {
    pub fn new(_capacity: usize) -> Arc<Self> {
        Arc::new(Self)
    }

    /// The bytes that it holds now.
    pub fn size(&self) -> usize {
        0
    }
}
