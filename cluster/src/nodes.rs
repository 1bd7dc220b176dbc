//! Our two nodes in a distributed plan: a fragment on the workers, and the coordinator's hold on their streams.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use aggrow::Cancellation;
use aggrow::shards::{self, Stream, Worker};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use datafusion_distributed::DistributedTaskContext;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::StreamExt;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use url::Url;

use crate::errors::{from_datafusion, to_datafusion};

/// As much as the engine's own threads have.
pub const STACK_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub enum Role {
    /// It is only described on the coordinator, with where its tasks go, and has a worker once it has arrived.
    Fragment { bytes: Vec<u8>, urls: Vec<Url>, worker: Option<Arc<Worker>> },
    /// It hands over the stream of each task, so that they can be merged in order and each is held back by itself.
    Head(Arc<Mutex<Option<oneshot::Sender<Vec<SendableRecordBatchStream>>>>>),
}

pub struct Node {
    pub role: Role,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
}

impl Node {
    pub fn plan(role: Role, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Arc<dyn ExecutionPlan> {
        let (schema, partitioning) =
            (EquivalenceProperties::new(shards::schema()), Partitioning::UnknownPartitioning(1));
        let properties = PlanProperties::new(schema, partitioning, EmissionType::Both, Boundedness::Bounded).into();
        Arc::new(Self { role, inputs, properties })
    }
}

/// Cancels a task when nobody reads its results any more.
struct Interest(Cancellation);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Reads a stream from a thread that may block, for as long as `check` passes.
///
/// A remote task starts only when its stream is polled, so that happens at once, and not when its turn comes.
pub fn blocking(mut remote: SendableRecordBatchStream, runtime: Handle, check: shards::Check) -> Stream {
    let mut ahead = RecordBatchReceiverStream::builder(remote.schema(), 1);
    let sender = ahead.tx();
    let forward = async move {
        while let Some(batch) = remote.next().await
            && sender.send(batch).await.is_ok()
        {}
        Ok(())
    };
    ahead.spawn_on(forward, &runtime);
    let mut stream = ahead.build();
    let mut next = move || loop {
        check()?;
        let soon = async { tokio::time::timeout(std::time::Duration::from_millis(50), stream.next()).await };
        if let Ok(batch) = runtime.block_on(soon) {
            return batch.transpose().map_err(from_datafusion);
        }
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn run(
    worker: Arc<Worker>,
    fragment: Vec<u8>,
    task: usize,
    inputs: Vec<SendableRecordBatchStream>,
) -> Result<SendableRecordBatchStream> {
    let (interest, (sender, mut receiver)) = (Interest(Cancellation::default()), mpsc::channel(2));
    let (cancellation, watched) = (interest.0.clone(), interest.0.clone());
    let check: shards::Check = Arc::new(move || {
        aggrow::ensure!(!watched.is_cancelled(), aggrow::code::INTERRUPTED, "the query was interrupted");
        Ok(())
    });
    let inputs = inputs.into_iter().map(|input| blocking(input, Handle::current(), check.clone())).collect();
    let work = move || {
        tracing::debug!("task {task} starts");
        let batches = worker.run(&fragment, task, inputs, cancellation);
        let mut batches = batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        batches.all(|batch| sender.blocking_send(batch.map_err(to_datafusion)).is_ok());
        drop(batches);
        tracing::debug!("task {task} ends");
    };
    std::thread::Builder::new().name("aggrow-task".into()).stack_size(STACK_BYTES).spawn(work)?;
    let batches = futures::stream::poll_fn(move |context| {
        let _interest = &interest;
        receiver.poll_recv(context)
    });
    Ok(Box::pin(RecordBatchStreamAdapter::new(shards::schema(), batches)))
}

impl ExecutionPlan for Node {
    fn name(&self) -> &str {
        "AggrowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::plan(self.role.clone(), inputs))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let partitions = |input: &Arc<dyn ExecutionPlan>| {
            let start = |partition| input.execute(partition, context.clone());
            (0..input.output_partitioning().partition_count()).map(start).collect::<Vec<_>>()
        };
        let inputs = self.inputs.iter().flat_map(partitions).collect::<Result<Vec<_>>>()?;
        match &self.role {
            Role::Fragment { bytes, worker, .. } => {
                let worker =
                    worker.clone().ok_or_else(|| internal_datafusion_err!("a fragment runs only on a worker"))?;
                run(worker, bytes.clone(), DistributedTaskContext::from_ctx(&context).task_index, inputs)
            }
            Role::Head(receiver) => {
                let receiver = receiver.lock().unwrap_or_else(PoisonError::into_inner).take();
                drop(receiver.map(|receiver| receiver.send(inputs)));
                Ok(Box::pin(RecordBatchStreamAdapter::new(shards::schema(), futures::stream::pending())))
            }
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for Node {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A fragment travels as the engine has encoded it.
pub struct Codec(pub Option<Arc<Worker>>);

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Node::plan(Role::Fragment { bytes: bytes.into(), urls: Vec::new(), worker: self.0.clone() }, inputs.into()))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(Node { role: Role::Fragment { bytes, .. }, .. }) = node.downcast_ref() else {
            return Err(internal_datafusion_err!("{} is not a fragment", node.name()));
        };
        out.extend_from_slice(bytes);
        Ok(())
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Codec")
    }
}
