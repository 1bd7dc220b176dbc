//! `worker`, and the option that has other commands use workers.

use std::path::{Path, PathBuf};

use aggrow::shards::{Worker, Workers};
use aggrow::{Error, Result};
use aggrow_cluster::{Credentials, Identity, Listener};
use clap::Args;

use crate::arguments::{LogArguments, ResourceArguments};

#[derive(Args)]
pub struct Arguments {
    /// Where to listen. Any but a loopback address needs --tls-cert
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7017")]
    listen: String,
    /// The folder or s3:// URL of the collections. Nothing outside it is read
    #[arg(long, value_name = "DIR")]
    db: PathBuf,
    /// Accept only TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    log: LogArguments,
    #[command(flatten)]
    resources: ResourceArguments,
}

#[derive(Args)]
pub struct ClusterArguments {
    /// Run pipelines on these workers, with the secret in AGGROW_CLUSTER_TOKEN
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',')]
    pub workers: Vec<String>,
}

impl ClusterArguments {
    /// `root` stands here for each worker's `--db`.
    pub fn connect(&self, root: &Path) -> Result<Option<Workers>> {
        let connect = || aggrow_cluster::connect(&self.workers, &Credentials::from_environment()?, root);
        (!self.workers.is_empty()).then(connect).transpose()
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.log.start();
    let read = |path: &PathBuf| std::fs::read(path).map_err(|cause| Error::from(cause).within(path.display()));
    let identity = |certificate| {
        Ok::<_, Error>(Identity {
            certificate: read(certificate)?,
            key: read(arguments.tls_key.as_ref().unwrap_or(certificate))?,
        })
    };
    let identity = arguments.tls_cert.as_ref().map(identity).transpose()?;
    let worker = Worker::new(&arguments.db, arguments.resources.settings())?;
    let listener = Listener::bind(&arguments.listen, Credentials::from_environment()?, identity)?;
    crate::print(format!("listening on {}\n", listener.address()?))?;
    listener.serve(worker)
}
