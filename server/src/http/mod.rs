//! The HTTP front.

use std::net::TcpListener;
use std::sync::Arc;

use aggrow::{Result, code, fail};

use crate::service::Service;

/// Answers requests on a thread of its own, until the service stops.
pub fn serve(_: Arc<Service>, _: TcpListener) -> Result<()> {
    fail!(code::NOT_SUPPORTED, "--http is not built yet")
}
