//! The coordinator's side: it turns the engine's steps into a distributed plan, and starts that.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use aggrow::shards::{self, Answer, Check, HASH, Step, Stream, Transport, Workers};
use aggrow::{Result, code, ensure};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::error::DataFusionError;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_expr::Partitioning;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExt, NetworkCoalesceExec, NetworkShuffleExec, RouteTasksEvent, RouteTasksEventResponse,
    SessionStateBuilderExt, WorkerResolver,
};
use futures::future::Either;
use futures::{FutureExt, StreamExt};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::oneshot;
use tonic::codegen::http::uri::PathAndQuery;
use tonic_prost::ProstCodec;
use url::Url;

use crate::channels::Channels;
use crate::errors::{from_datafusion, from_status};
use crate::nodes::{Codec, Node, Role, blocking};
use crate::{ASK, Credentials};

/// A shuffle gathers this many rows for each receiver before it sends them.
const SHUFFLE_ROWS: usize = 2048;
const MAX_WORKERS: usize = 1024;

type Planned = Result<Arc<dyn ExecutionPlan>, DataFusionError>;

struct Client {
    addresses: Vec<String>,
    urls: Vec<Url>,
    channels: Channels,
    handle: Handle,
    runtime: Option<Runtime>,
}

/// The workers at these addresses, each `HOST:PORT`. `root` stands here for each worker's own folder.
///
/// Workers use the same addresses to reach each other. Nothing is sent until a query runs.
pub fn connect(addresses: &[String], credentials: &Credentials, root: &Path) -> Result<Workers> {
    ensure!(
        (1..=MAX_WORKERS).contains(&addresses.len()),
        code::BAD_VALUE,
        "a cluster has from 1 to {MAX_WORKERS} workers"
    );
    let channels = Channels::new(credentials);
    let urls = addresses.iter().map(|address| channels.url(address)).collect::<Result<_>>()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("aggrow-cluster").enable_all().build()?;
    let addresses = addresses.iter().map(|address| address.trim().into()).collect();
    let client = Client { addresses, urls, channels, handle: runtime.handle().clone(), runtime: Some(runtime) };
    Ok(Workers { transport: Arc::new(client), root: root.into() })
}

/// The library finishes whatever a planner gives it, and this one has its plan already.
#[derive(Debug)]
struct Ready(Arc<dyn ExecutionPlan>);

#[async_trait]
impl QueryPlanner for Ready {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> Planned {
        Ok(self.0.clone())
    }
}

struct Addresses(Vec<Url>);

impl WorkerResolver for Addresses {
    fn get_urls(&self) -> Result<Vec<Url>, DataFusionError> {
        Ok(self.0.clone())
    }
}

/// The engine has chosen a worker for each task, by where the data is.
fn route(event: RouteTasksEvent) -> Option<Result<RouteTasksEventResponse, DataFusionError>> {
    let mut plans = std::iter::successors(Some(event.plan), |plan| plan.children().first().copied());
    match &plans.find_map(|plan| plan.downcast_ref::<Node>())?.role {
        Role::Fragment { urls, .. } => Some(Ok(RouteTasksEventResponse::new(urls.clone()))),
        Role::Head(_) => None,
    }
}

impl Client {
    fn plan(&self, step: &Step) -> Planned {
        let shuffle = |input: &Step| -> Planned {
            let by_hash = Partitioning::Hash(vec![col(HASH, &shards::schema())?], 1);
            let dealt = Arc::new(RepartitionExec::try_new(self.plan(input)?, by_hash)?);
            Ok(Arc::new(NetworkShuffleExec::try_new(dealt, input.workers.len())?))
        };
        let urls = step.workers.iter().map(|&worker| self.urls[worker].clone()).collect();
        let role = Role::Fragment { bytes: step.fragment.clone(), urls, worker: None };
        Ok(Node::plan(role, step.inputs.iter().map(shuffle).collect::<Result<_, _>>()?))
    }

    async fn launch(&self, step: &Step) -> Result<Vec<SendableRecordBatchStream>, DataFusionError> {
        let (sender, streams) = oneshot::channel();
        let tasks = Arc::new(NetworkCoalesceExec::try_new(self.plan(step)?, step.workers.len(), 1)?);
        let head = Node::plan(Role::Head(Arc::new(Mutex::new(Some(sender)))), vec![tasks]);
        let session = SessionStateBuilder::new()
            .with_config(SessionConfig::new().with_batch_size(SHUFFLE_ROWS))
            .with_query_planner(Arc::new(Ready(head)))
            .with_distributed_worker_resolver(Addresses(self.urls.clone()))
            .with_distributed_channel_resolver(self.channels.clone())
            .with_distributed_user_codec(Codec(None))
            .with_distributed_route_tasks_handler(route)
            .with_distributed_metrics_collection(false)?
            // LZ4 is slower than a 10 Gbit link.
            .with_distributed_compression(None)?
            .with_distributed_planner()
            .build();
        let nothing = LogicalPlanBuilder::empty(false).build()?;
        let plan = session.query_planner().create_physical_plan(&nothing, &session).await?;

        // The plan's own stream only ever ends in an error, and keeps the query alive while any task's is read.
        let failure = plan.execute(0, session.task_ctx())?.into_future().map(|(failure, _)| match failure {
            Some(Err(error)) => Arc::new(error),
            _ => Arc::new(DataFusionError::Execution("the query ended early".into())),
        });
        let failure = failure.shared();
        let streams = match futures::future::select(streams, failure.clone()).await {
            Either::Left((Ok(streams), _)) => streams,
            _ => return Err(DataFusionError::Shared(failure.await)),
        };
        let keep_alive = |stream: SendableRecordBatchStream| -> SendableRecordBatchStream {
            let query = failure.clone();
            Box::pin(RecordBatchStreamAdapter::new(stream.schema(), stream.inspect(move |_| _ = &query)))
        };
        Ok(streams.into_iter().map(keep_alive).collect())
    }

    async fn call(&self, worker: usize, request: &[u8]) -> Result<Answer> {
        let mut client = tonic::client::Grpc::new(self.channels.channel(&self.urls[worker])?);
        client.ready().await.map_err(|cause| from_status(tonic::Status::from_error(cause.into())))?;
        let request = tonic::Request::new(request.to_vec());
        let call = client.server_streaming(request, PathAndQuery::from_static(ASK), ProstCodec::default()).await;
        let mut call = call.map_err(from_status)?.into_inner();
        Ok(Answer { bytes: call.message().await.map_err(from_status)?.unwrap_or_default(), lease: Box::new(call) })
    }

    /// Unlike the runtime's own way to wait, this also works on a thread of the host's runtime.
    fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        let _runtime = self.handle.enter();
        futures::executor::block_on(future)
    }
}

impl Transport for Client {
    fn addresses(&self) -> &[String] {
        &self.addresses
    }

    fn ask(&self, workers: &[usize], request: &[u8]) -> Vec<Result<Answer>> {
        self.wait(futures::future::join_all(workers.iter().map(|&worker| self.call(worker, request))))
    }

    fn start(&self, step: &Step, check: Check) -> Result<Vec<Stream>> {
        let streams = self.wait(self.launch(step)).map_err(from_datafusion)?;
        Ok(streams.into_iter().map(|stream| blocking(stream, self.handle.clone(), check.clone())).collect())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.addresses.fmt(f)
    }
}
