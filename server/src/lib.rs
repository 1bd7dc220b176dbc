//! Serves aggrow to MongoDB's drivers and tools.
//!
//! Each connection has a thread, on which its commands call the engine. One more thread, the watchdog, stops the work
//! that is past its time or whose client has gone.

mod clients;
mod commands;
mod connection;
mod cursors;
mod errors;
mod http;
mod options;
mod request;
mod root;
mod security;
mod server;
mod service;
pub mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use root::Folder;
pub use security::{Role, Tls, Users};
pub use server::{Allocator, Config, Server, Stopper};

/// A request that panics must not take the server's tables with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
