//! `$collStats`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Document, Result, Value, ensure, write};
use aggrow_storage::Collection;
use aggrow_translator::CollectionStats;

use super::{Operator, Site};
use crate::run::{Flow, fold, ready};

/// Its input is a scan of the collection that reads no fields.
pub struct Stats {
    pub stats: CollectionStats,
    pub collection: Arc<Collection>,
    pub namespace: String,
}

fn document<'a>(fields: impl IntoIterator<Item = (&'static str, Value<'a>)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write::document(&mut bytes, fields.into_iter().map(|(name, value)| (name.as_bytes(), value)));
    bytes
}

impl Stats {
    fn count(&self, site: &Site) -> Result<i64> {
        ensure!(self.collection.exists(), 26, "the collection {} does not exist", self.namespace);
        let counts = fold(
            &site.task,
            site.open_input()?,
            |_| 0,
            |count, _, morsel| {
                morsel(&mut |documents| {
                    *count += documents.len() as i64;
                    Ok(())
                })
            },
        );
        Ok(counts?.iter().sum())
    }

    /// Every size is that of the files, and there are no indexes.
    fn storage(&self, count: i64, scale: i64) -> Vec<u8> {
        let bytes = self.collection.byte_size() as i64;
        let (size, zero) = (Value::integer(bytes / scale), Value::Int(0));
        document([
            ("size", size),
            ("count", Value::integer(count)),
            ("avgObjSize", bytes.checked_div(count).map_or(Value::Missing, Value::integer)),
            ("numOrphanDocs", zero),
            ("storageSize", size),
            ("freeStorageSize", zero),
            ("capped", Value::Bool(false)),
            ("nindexes", zero),
            ("indexBuilds", Value::Array(Document::EMPTY)),
            ("totalIndexSize", zero),
            ("indexSizes", Value::Document(Document::EMPTY)),
            ("totalSize", size),
            ("scaleFactor", Value::integer(scale)),
        ])
    }
}

impl Operator for Stats {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let CollectionStats { count: reports_count, storage_scale, now, .. } = &self.stats;
        let count = if *reports_count || storage_scale.is_some() { self.count(site)? } else { 0 };
        let storage = storage_scale.map(|scale| self.storage(count, scale));
        let stats = document([
            ("ns", Value::text(&self.namespace)),
            ("host", Value::text(&sysinfo::System::host_name().unwrap_or_default())),
            ("localTime", now.get()),
            ("storageStats", storage.as_ref().map_or(Value::Missing, |bytes| Value::Document(Document::new(bytes)))),
            ("count", if *reports_count { Value::integer(count) } else { Value::Missing }),
        ]);
        Ok(Box::new(std::iter::once(Ok(ready(Column::from_iter([Value::Document(Document::new(&stats))]))))))
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stats: {}", self.stats)
    }
}
