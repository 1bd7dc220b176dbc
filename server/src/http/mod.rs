//! The HTTP front: cubes as JSON, and a page to browse them. It only reads.

mod cubes;
mod guard;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use aggrow::Result;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::service::Service;

/// How long a connection may take over its handshake, or stay without a request.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Each runs a query, which has threads of its own.
const MAX_REQUESTS_AT_ONCE: usize = 16;

/// Answers requests on a thread of its own, until the service stops.
pub fn serve(service: Arc<Service>, listener: TcpListener) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime =
        runtime.max_blocking_threads(MAX_REQUESTS_AT_ONCE).thread_stack_size(32 << 20).enable_all().build()?;
    listener.set_nonblocking(true)?;
    runtime.block_on(async {
        let (listener, router) = (tokio::net::TcpListener::from_std(listener)?, router(&service));
        let seats = Arc::new(Semaphore::new(service.clients.limit.min(Semaphore::MAX_PERMITS)));
        while !service.stopping.is_cancelled() {
            match timeout(POLL, listener.accept()).await {
                Ok(Ok((socket, _))) => {
                    let Ok(seat) = seats.clone().try_acquire_owned() else { continue };
                    let (tls, router) =
                        (service.tls.as_ref().map(|tls| TlsAcceptor::from(tls.0.clone())), router.clone());
                    tokio::spawn(async move {
                        connect(socket, tls, router).await;
                        drop(seat);
                    });
                }
                // The process may be out of descriptors for now.
                Ok(Err(_)) => sleep(POLL).await,
                Err(_) => {}
            }
        }
        Ok(())
    })
}

fn router(service: &Arc<Service>) -> Router {
    let file = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    let script = |text| file("text/javascript; charset=utf-8", text);
    cubes::routes()
        .route("/", file("text/html; charset=utf-8", include_str!("page/index.html")))
        .route("/page.css", file("text/css; charset=utf-8", include_str!("page/page.css")))
        .route("/page.js", script(include_str!("page/page.js")))
        .route("/charts.js", script(include_str!("page/charts.js")))
        .route("/filters.js", script(include_str!("page/filters.js")))
        .route("/common.js", script(include_str!("page/common.js")))
        .layer(axum::middleware::from_fn_with_state(service.clone(), guard::admit))
        .with_state(service.clone())
}

async fn connect(socket: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
    drop(socket.set_nodelay(true));
    let Some(tls) = tls else { return converse(socket, router).await };
    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(socket)).await {
        converse(stream, router).await;
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
    drop(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await);
}
