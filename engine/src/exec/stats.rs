//! `$collStats`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Document, Result, Value, ensure};
use aggrow_storage::Collection;
use aggrow_translator::CollectionStats;

use super::{Operator, Site};
use crate::run::{Flow, fold, ready};
use crate::{Object, object};

/// Its input is a scan of the collection that reads no fields.
pub struct Stats {
    pub stats: CollectionStats,
    pub collection: Arc<Collection>,
    pub namespace: String,
}

impl Stats {
    fn count(&self, site: &Site) -> Result<i64> {
        ensure!(self.collection.exists(), 26, "the collection {} does not exist", self.namespace);
        if let Some(version) = self.collection.version() {
            return Ok(version.documents() as i64);
        }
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

    /// An index takes no room of its own. Only a stored collection knows the size of its documents.
    fn storage(&self, count: i64, scale: i64) -> Object {
        let (version, bytes) = (self.collection.version(), self.collection.byte_size() as i64);
        let size = version.map_or(bytes, |version| version.bson_bytes() as i64);
        let declared = version.into_iter().flat_map(|version| version.manifest().properties.indexes());
        let names = declared
            .filter_map(|index| index.get("name").as_str())
            .filter(|name| *name != "_id_" && !name.contains('\0'));
        let indexes: Object = ["_id_"].into_iter().chain(names).map(|name| (name, 0)).collect();
        object! {
            "size": Value::integer(size / scale),
            "count": Value::integer(count),
            "avgObjSize": size.checked_div(count).map(Value::integer),
            "numOrphanDocs": 0,
            "storageSize": Value::integer(bytes / scale),
            "freeStorageSize": 0,
            "capped": false,
            "nindexes": indexes.document().len(),
            "indexBuilds": Value::Array(Document::EMPTY),
            "totalIndexSize": 0,
            "indexSizes": indexes,
            "totalSize": Value::integer(bytes / scale),
            "scaleFactor": Value::integer(scale),
        }
    }
}

impl Operator for Stats {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let CollectionStats { count: reports_count, storage_scale, now, .. } = &self.stats;
        let count = if *reports_count || storage_scale.is_some() { self.count(site)? } else { 0 };
        let stats = object! {
            "ns": self.namespace.as_str(),
            "host": sysinfo::System::host_name().unwrap_or_default(),
            "localTime": now,
            "storageStats": storage_scale.map(|scale| self.storage(count, scale)),
            "count": reports_count.then(|| Value::integer(count)),
        };
        Ok(Box::new(std::iter::once(Ok(ready(Column::from_iter([Value::Document(stats.document())]))))))
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stats: {}", self.stats)
    }
}
