//! Column chunks that stay in memory from one query to the next, verified and decompressed.

use std::sync::Arc;

use aggrow_document::Result;
use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata};

use super::chunk::{Opened, Pages, ended};
use crate::cache::Cached;
use crate::corrupt;

pub struct Kept {
    pages: Vec<(PageMetadata, Page, Bytes)>,
    size: usize,
}

impl Cached for Kept {
    fn size(&self) -> usize {
        self.size
    }
}

impl Kept {
    /// Fails if the pages take more than the footer `claimed`.
    pub fn read(mut chunk: impl Pages, claimed: usize) -> Result<Self> {
        let (mut pages, mut size) = (Vec::new(), 0);
        while let Some(metadata) = chunk.peek()? {
            let (page, body) = chunk.open()?;
            size += page.buffer().len() + body.len();
            if size > claimed {
                return Err(corrupt("a column is larger than its footer says"));
            }
            pages.push((metadata, page, body.into_rest()?));
        }
        Ok(Self { size: size + size_of_val(&pages[..]), pages })
    }

    pub fn pages(self: Arc<Self>) -> impl Pages {
        Replay { kept: self, next: 0 }
    }
}

struct Replay {
    kept: Arc<Kept>,
    next: usize,
}

impl Pages for Replay {
    fn peek(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.kept.pages.get(self.next).map(|(metadata, ..)| metadata.clone()))
    }

    fn skip(&mut self) -> Result<()> {
        self.next += 1;
        Ok(())
    }

    fn open(&mut self) -> Result<Opened> {
        let (_, page, body) = self.kept.pages.get(self.next).ok_or_else(ended)?;
        self.next += 1;
        Ok((page.clone(), body.clone().into()))
    }
}
