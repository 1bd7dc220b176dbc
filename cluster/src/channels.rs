//! Connections to workers, from a coordinator or from another worker.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use aggrow::{Result, code, ensure, error};
use async_trait::async_trait;
use datafusion::error::DataFusionError;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{ChannelResolver, WorkerChannel};
use tonic::codegen::http::Request;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tower::ServiceExt;
use url::Url;

use crate::Credentials;
use crate::errors::to_datafusion;

/// A peer that is busy still answers a ping, and one that hangs does not.
pub const PING_INTERVAL: Duration = Duration::from_secs(1);
pub const PING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Channels {
    credentials: Arc<Credentials>,
    open: Arc<Mutex<HashMap<Url, BoxCloneSyncChannel>>>,
}

impl Channels {
    pub fn new(credentials: &Credentials) -> Self {
        Self { credentials: credentials.clone().into(), open: Arc::default() }
    }

    /// The token never leaves this machine unencrypted.
    pub fn url(&self, address: &str) -> Result<Url> {
        let is_encrypted = self.credentials.authority.is_some();
        let url = Url::parse(&format!("{}://{}", if is_encrypted { "https" } else { "http" }, address.trim())).ok();
        let has_port = address.trim().rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let url = url.filter(|url| has_port && url.path() == "/" && url.username().is_empty());
        let url = url.ok_or_else(|| error!(code::BAD_VALUE, "a worker's address is HOST:PORT, not '{address}'"))?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        ensure!(
            is_encrypted || host == "localhost" || host.parse().is_ok_and(|host: IpAddr| host.is_loopback()),
            code::BAD_VALUE,
            "the worker {address} is on another machine, so it needs TLS; set AGGROW_CLUSTER_CA to a file of certificates"
        );
        Ok(url)
    }

    /// It connects when it is first used, and again after a failure.
    pub fn channel(&self, url: &Url) -> Result<BoxCloneSyncChannel> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(channel) = open.get(url) {
            return Ok(channel.clone());
        }
        let address =
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let mut endpoint = Endpoint::new(self.url(&address)?.to_string());
        if let Some(authority) = &self.credentials.authority {
            let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)).timeout(PING_TIMEOUT);
            endpoint = Endpoint::from_shared(url.to_string()).and_then(|endpoint| endpoint.tls_config(tls));
        }
        let channel = endpoint
            .map_err(|cause| error!(code::BAD_VALUE, "{address}: {cause}"))?
            .connect_timeout(PING_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_connection_window_size(WINDOW_BYTES)
            .connect_lazy();
        let credentials = self.credentials.clone();
        let channel = BoxCloneSyncChannel::new(channel.map_request(move |mut request: Request<_>| {
            credentials.show(request.headers_mut());
            request
        }));
        Ok(open.entry(url.clone()).or_insert(channel).clone())
    }
}

/// Streams that wait for their turn in a merge must not use up what the others share with them.
const WINDOW_BYTES: u32 = i32::MAX as u32;

#[async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>, DataFusionError> {
        self.channel(url).map(create_worker_client).map_err(to_datafusion)
    }
}
