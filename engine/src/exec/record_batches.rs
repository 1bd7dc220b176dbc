//! The edges between our flows and DataFusion's streams of record batches.

use std::sync::{Arc, Mutex};

use aggrow_document::column::Spans;
use aggrow_document::{Column, Result};
use aggrow_translator::{DOCUMENT, document_schema};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::SchemaRef;
use datafusion_common::{DataFusionError, internal_datafusion_err};
use datafusion_execution::SendableRecordBatchStream;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::{ExecutionPlan, PlanProperties, execute_stream};
use futures::StreamExt;
use tokio::sync::mpsc;

use super::node::Shared;
use crate::run::{Clock, Flow, Task, catching, from_datafusion, in_order, interrupted, lock, ready, worker_thread};

type Batch = datafusion_common::Result<RecordBatch>;

/// The documents that one of DataFusion's nodes gives, with a morsel for each record batch.
pub fn read(plan: &Arc<dyn ExecutionPlan>, task: &Arc<Task>) -> Result<Flow> {
    let runtime = task.resources.runtime()?;
    let stream = runtime.block_on(async { execute_stream(plan.clone(), task.resources.task_context()) });
    let mut stream = stream.map_err(from_datafusion)?;
    Ok(Box::new(std::iter::from_fn(move || {
        let batch = Clock::default().charge(|| runtime.block_on(stream.next()))?;
        Some(batch.map(|batch| ready(documents(&batch))).map_err(from_datafusion))
    })))
}

fn documents(batch: &RecordBatch) -> Column {
    let documents = batch[DOCUMENT].as_binary::<i64>();
    Column::bson(Spans::contiguous(documents.offsets().inner().inner().clone().into(), documents.values().clone()))
}

/// An array of whatever `write` appends for each row.
pub fn binary_array(rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> ArrayRef {
    let (mut offsets, mut bytes) = (Vec::with_capacity(rows + 1), Vec::new());
    offsets.push(0);
    for row in 0..rows {
        write(row, &mut bytes);
        offsets.push(bytes.len() as i64);
    }
    // DataFusion accounts for a buffer by its capacity.
    bytes.shrink_to_fit();
    Arc::new(LargeBinaryArray::new(OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes), None))
}

pub fn bson_array(documents: &Column) -> ArrayRef {
    binary_array(documents.len(), |row, out| _ = documents.encode_row(row, out))
}

pub fn record_batch(schema: SchemaRef, columns: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(schema, columns).expect("the columns are those of the schema")
}

/// The partitions of one of our nodes, which all start when DataFusion first polls one.
pub struct Streams {
    schema: SchemaRef,
    receivers: Mutex<Vec<Option<mpsc::Receiver<Batch>>>>,
    producer: Arc<Mutex<Option<Producer>>>,
}

struct Producer {
    node: Arc<Shared>,
    senders: Vec<mpsc::Sender<Batch>>,
}

impl Streams {
    pub fn new(node: Arc<Shared>, properties: &PlanProperties) -> Self {
        let channels = (0..properties.partitioning.partition_count()).map(|_| mpsc::channel(1));
        let (senders, receivers) = channels.map(|(sender, receiver)| (sender, Some(receiver))).unzip();
        let producer = Arc::new(Mutex::new(Some(Producer { node, senders })));
        Self { schema: properties.eq_properties.schema().clone(), receivers: Mutex::new(receivers), producer }
    }

    pub fn take(&self, partition: usize) -> datafusion_common::Result<SendableRecordBatchStream> {
        let receiver = lock(&self.receivers).get_mut(partition).and_then(Option::take);
        let mut receiver = receiver.ok_or_else(|| internal_datafusion_err!("a plan runs only once"))?;
        let producer = self.producer.clone();
        let stream = futures::stream::poll_fn(move |context| {
            match lock(&producer).take().map(|producer| worker_thread().spawn(|| producer.run())) {
                Some(Err(error)) => Some(Err(error.into())).into(),
                _ => receiver.poll_recv(context),
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), stream)))
    }
}

impl Producer {
    fn run(self) {
        if let Err(error) = catching(|| self.node.clock().charge(|| self.produce())) {
            drop(self.senders[0].blocking_send(Err(DataFusionError::External(error.into()))));
        }
    }

    fn produce(&self) -> Result<()> {
        let send = |partition: usize, batch| {
            Clock::default().charge(|| self.senders[partition].blocking_send(Ok(batch))).map_err(|_| interrupted())
        };
        let (task, flow) = (&self.node.site.task, self.node.open()?);
        if let Some(keys) = self.node.operator.as_sort_keys() {
            return keys.produce(task, flow, &send);
        }
        let convert = |documents| Ok(record_batch(document_schema(), vec![bson_array(&documents)]));
        in_order(task, || Ok(flow), convert)?.try_for_each(|batch| send(0, batch?))
    }
}
