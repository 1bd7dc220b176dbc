//! Our flows as DataFusion's streams of record batches.

use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_translator::document_schema;
use arrow_array::RecordBatch;
use arrow_array::builder::LargeBinaryBuilder;
use datafusion_common::DataFusionError;
use datafusion_execution::SendableRecordBatchStream;
use datafusion_physical_plan::stream::RecordBatchReceiverStream;

use super::node::Shared;
use crate::Batch;
use crate::run::in_order;

pub fn stream(node: Arc<Shared>) -> SendableRecordBatchStream {
    let mut stream = RecordBatchReceiverStream::builder(document_schema(), 1);
    let (sender, external) = (stream.tx(), |error: aggrow_document::Error| DataFusionError::External(error.into()));
    stream.spawn_blocking(move || {
        let mut batches = in_order(&node.site.task.clone(), move || node.open(), record_batch).map_err(external)?;
        drop(batches.try_for_each(|batch| sender.blocking_send(batch.map_err(external)).map_err(Box::new)));
        Ok(())
    });
    stream.build()
}

fn record_batch(documents: Column) -> Result<RecordBatch> {
    let mut bson = LargeBinaryBuilder::new();
    Batch(documents.values()).iter().for_each(|document| bson.append_value(document.as_bytes()));
    Ok(RecordBatch::try_new(document_schema(), vec![Arc::new(bson.finish())]).expect("the column is the schema's"))
}
