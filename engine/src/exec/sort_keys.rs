//! Feeds DataFusion's sort with documents and keys whose bytes compare as MongoDB compares the documents.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::sort::SortOrder;
use aggrow_translator::{Origin, keyed_schema};
use arrow_array::RecordBatch;

use super::record_batches::{binary_array, bson_array, record_batch};
use super::{Operator, Site};
use crate::run::{Flow, Ordinals, Task, fold, until_failure};

pub struct SortKeys {
    pub order: SortOrder,
    pub origin: Origin,
    pub output: Need,
}

impl SortKeys {
    /// Each thread feeds a partition of its own. A key ends in the document's ordinal, which makes the sort stable.
    pub fn produce(
        &self,
        task: &Task,
        flow: Flow,
        send: &(dyn Fn(usize, RecordBatch) -> Result<()> + Sync),
    ) -> Result<()> {
        let evaluate = |documents: &Column| self.order.evaluate(documents).map_err(|error| self.origin.blame(error));
        let partitions = fold(
            task,
            flow,
            |partition| partition,
            |&mut partition, index, morsel| {
                let mut ordinals = Ordinals::of_morsel(index);
                let mut encode = |documents: &Column, keys: Vec<Column>| {
                    let (keys, first) =
                        (keys.iter().map(Column::values).collect::<Vec<_>>(), ordinals.take(documents.len()));
                    let keys = binary_array(documents.len(), |row, out| {
                        self.order.append_key(out, &keys, row, first + row as u64)
                    });
                    send(
                        partition,
                        record_batch(keyed_schema(), vec![bson_array(&documents.prune(&self.output)), keys]),
                    )
                };
                morsel(&mut |documents| until_failure(&documents, &evaluate, &mut encode))
            },
        );
        partitions.map(drop)
    }
}

impl Operator for SortKeys {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        site.open_input()
    }

    fn as_sort_keys(&self) -> Option<&SortKeys> {
        Some(self)
    }
}

impl fmt::Display for SortKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SortKeys: {}", self.order)
    }
}
