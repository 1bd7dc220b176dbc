//! A worker's side: it listens, checks who calls, and runs what they send.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::task::Poll;

use aggrow::shards::{Answer, Worker};
use aggrow::{Error, Result, code, ensure, error};
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion_distributed::{DistributedExt, WorkerQueryContext};
use futures::{StreamExt, stream};
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};
use tonic::{Response, Status};
use tonic_prost::ProstCodec;

use crate::channels::{Channels, PING_INTERVAL, PING_TIMEOUT};
use crate::errors::to_status;
use crate::nodes::{Codec, STACK_BYTES};
use crate::{ASK, Credentials};

/// A pipeline, its variables, and a little more.
const MAX_REQUEST_BYTES: usize = 64 << 20;

/// A worker's certificate chain and private key, as PEM.
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// A worker that has its port.
pub struct Listener {
    socket: TcpListener,
    server: Server,
    credentials: Credentials,
}

fn failure(cause: tonic::transport::Error) -> Error {
    let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
    error!(code::BAD_VALUE, "{}", causes.last().unwrap_or(&cause))
}

impl Listener {
    /// Without an identity, the address must be one of loopback.
    pub fn bind(address: &str, credentials: Credentials, identity: Option<Identity>) -> Result<Self> {
        let named = |cause| Error::from(cause).within(address);
        let addresses: Vec<SocketAddr> = address.to_socket_addrs().map_err(named)?.collect();
        ensure!(
            identity.is_some() || addresses.iter().all(|address| address.ip().is_loopback()),
            code::BAD_VALUE,
            "a worker needs a TLS certificate to listen on {address}, which is not loopback"
        );
        ensure!(
            identity.is_some() == credentials.authority.is_some(),
            code::BAD_VALUE,
            "a worker with TLS needs both its own certificate and AGGROW_CLUSTER_CA, by which it trusts other workers"
        );
        let mut server = Server::builder()
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .http2_keepalive_timeout(Some(12 * PING_TIMEOUT));
        if let Some(Identity { certificate, key }) = identity {
            let tls = ServerTlsConfig::new().identity(tonic::transport::Identity::from_pem(certificate, key));
            server = server
                .tls_config(tls.timeout(PING_TIMEOUT))
                .map_err(|cause| failure(cause).within("the certificate"))?;
        }
        Ok(Self { socket: TcpListener::bind(&addresses[..]).map_err(named)?, server, credentials })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    /// Works until the process ends. A worker writes nothing, so it can be stopped at any moment.
    pub fn serve(mut self, worker: Worker) -> Result<()> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
        self.socket.set_nonblocking(true)?;
        runtime.block_on(async {
            let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(self.socket)?).with_nodelay(Some(true));
            self.server
                .add_routes(routes(worker.into(), self.credentials))
                .serve_with_incoming(incoming)
                .await
                .map_err(failure)
        })
    }
}

fn routes(worker: Arc<Worker>, credentials: Credentials) -> Routes {
    let (runner, channels) = (worker.clone(), Channels::new(&credentials));
    let session = move |context: WorkerQueryContext| {
        let builder = context.builder.with_distributed_user_codec(Codec(Some(runner.clone())));
        std::future::ready(Ok(builder.with_distributed_channel_resolver(channels.clone()).build()))
    };
    // A plan could otherwise hold one of DataFusion's own scans, which would read any file.
    let environment = RuntimeEnv::default();
    drop(environment.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref()));
    let tasks = datafusion_distributed::Worker::from_session_builder(session).with_runtime_env(environment.into());

    let answer = tower::service_fn(move |request: tonic::Request<Vec<u8>>| {
        let worker = worker.clone();
        async move {
            let answer = tokio::task::spawn_blocking(move || worker.answer(request.get_ref())).await;
            let Answer { bytes, lease } =
                answer.map_err(|cause| Status::internal(cause.to_string()))?.map_err(to_status)?;
            let held = stream::poll_fn(move |_| {
                let _lease = &lease;
                Poll::Pending
            });
            Ok::<_, Status>(Response::new(stream::iter([Ok(bytes)]).chain(held)))
        }
    });
    let ask = move |request: Request| async move {
        let mut call = tonic::server::Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_REQUEST_BYTES);
        call.server_streaming(answer, request).await
    };
    let admit = move |request: Request, next: Next| {
        let verdict = credentials.check(request.headers());
        async move {
            match verdict {
                Ok(()) => next.run(request).await,
                Err(status) => status.into_http(),
            }
        }
    };
    let router = Routes::new(tasks.into_worker_server()).into_axum_router();
    router.route(ASK, axum::routing::post(ask)).layer(from_fn(admit)).into()
}
