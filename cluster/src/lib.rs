//! Runs aggrow's pipelines on several machines, over `datafusion-distributed`.
//!
//! ```no_run
//! use aggrow::{Engine, Query, Settings, Source};
//! use aggrow_cluster::Credentials;
//!
//! let addresses = ["127.0.0.1:7001".into(), "127.0.0.1:7002".into()];
//! let source = Source::Collection { database: "shop".into(), name: "orders".into() };
//! let workers = aggrow_cluster::connect(&addresses, &Credentials::from_environment()?, "shop".as_ref())?;
//! let engine = Engine::new(Settings { workers: Some(workers), ..Settings::default() })?;
//! let plan = engine.plan(&Query::parse(source, "[{$sortByCount: '$status'}]")?)?;
//! # Ok::<(), aggrow::Error>(())
//! ```

mod channels;
mod client;
mod credentials;
mod errors;
mod nodes;
mod service;

pub use client::connect;
pub use credentials::Credentials;
pub use service::{Identity, Listener};

/// The call by which a coordinator asks a worker something, beside those of the library. It stays open as the lease.
const ASK: &str = "/aggrow.Worker/Ask";
