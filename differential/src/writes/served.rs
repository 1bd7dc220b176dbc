//! An aggrow server on a thread of this process.

use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use aggrow::Result;
use aggrow_server::{Config, Folder, Server, Stopper};

/// Dropping it stops the server.
pub struct Served {
    pub socket: TcpStream,
    stopper: Stopper,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Served {
    pub fn start(folder: &Path) -> Result<Self> {
        let server = Server::bind(Config {
            folder: Folder::OfDatabases(folder.into()),
            address: Ipv4Addr::LOCALHOST.into(),
            port: 0,
            http_port: None,
            is_read_only: false,
            users: None,
            tls: None,
            max_connections: 2,
            cursor_timeout: Duration::from_secs(600),
            settings: Default::default(),
            reading: Default::default(),
        })?;
        let socket = TcpStream::connect(server.address())?;
        socket.set_nodelay(true)?;
        Ok(Self { socket, stopper: server.stopper(), thread: Some(thread::spawn(|| server.run())) })
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.stopper.stop();
        self.thread.take().map(JoinHandle::join);
    }
}
