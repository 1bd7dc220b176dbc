//! The bytes of a page, from front to back.

use aggrow_document::Result;
use bytes::{Buf, Bytes};

use super::snappy::{BLOCK, Inflater, Stored};
use crate::corrupt;

/// So much is decompressed at a time, which is then read while it is in the cache.
const PIECE_BYTES: usize = 192 << 10;

/// Snappy is decompressed only as far as it is read, and what has been read is let go.
pub struct Body {
    /// The latest bytes, of which those from `at` on are unread.
    window: Bytes,
    at: usize,
    inflater: Option<Inflater>,
}

impl From<Bytes> for Body {
    fn from(window: Bytes) -> Self {
        Self { window, at: 0, inflater: None }
    }
}

impl Body {
    pub fn new(stored: Bytes, is_snappy: bool) -> Result<Self> {
        if is_snappy && !stored.is_empty() { Self::of_snappy(stored.into()) } else { Ok(stored.into()) }
    }

    pub fn of_snappy(stored: Stored) -> Result<Self> {
        Ok(Self { window: Bytes::new(), at: 0, inflater: Some(Inflater::new(stored)?) })
    }

    /// How many bytes are unread.
    pub fn len(&self) -> usize {
        self.window.len() - self.at + self.inflater.as_ref().map_or(0, Inflater::left)
    }

    /// The unread bytes that are at hand, which are at least `len` unless the page ends first.
    pub fn peek(&mut self, len: usize) -> Result<Bytes> {
        if let Some(inflater) = self.inflater.as_mut().filter(|inflater| inflater.left() > 0)
            && let Some(lacking @ 1..) = len.checked_sub(self.window.len() - self.at)
        {
            let kept = self.at.min(self.window.len().saturating_sub(BLOCK));
            let window = inflater.continued(&self.window[kept..], lacking.max(PIECE_BYTES))?;
            (self.window, self.at) = (window.into(), self.at - kept);
        }
        let mut unread = self.window.clone();
        unread.advance(self.at);
        Ok(unread)
    }

    pub fn skip(&mut self, mut len: usize) -> Result<()> {
        if len > self.len() {
            return Err(corrupt("a page holds less than it claims"));
        }
        while let Some(beyond @ 1..) = len.checked_sub(self.window.len() - self.at) {
            (self.at, len) = (self.window.len(), beyond);
            self.peek(1)?;
        }
        self.at += len;
        Ok(())
    }

    pub fn take(&mut self, len: usize) -> Result<Bytes> {
        let bytes = self.peek(len)?;
        self.skip(len).map(|()| bytes.slice(..len))
    }

    pub fn into_rest(mut self) -> Result<Bytes> {
        self.peek(usize::MAX)
    }
}
