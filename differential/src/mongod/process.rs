//! A mongod of our own, on a free loopback port.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use aggrow::{Result, code};
use aggrow_document::ensure;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it stops the server.
pub struct Process {
    child: Child,
    _folder: TempDir,
}

impl Process {
    pub fn start(binary: &Path) -> Result<(Self, TcpStream)> {
        Self::open(binary, None)
    }

    /// Data in a folder that is given outlives the server.
    pub fn open(binary: &Path, data: Option<&Path>) -> Result<(Self, TcpStream)> {
        let folder = tempfile::tempdir()?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let child = Command::new(binary)
            .args(["--bind_ip", "127.0.0.1", "--port", &port.to_string(), "--nounixsocket", "--quiet", "--dbpath"])
            .arg(std::path::absolute(data.unwrap_or(folder.path()))?)
            .args(["--setParameter", "internalQueryFrameworkControl=forceClassicEngine"])
            .args(["--setParameter", "diagnosticDataCollectionEnabled=false"])
            .args(["--setParameter", "enableTestCommands=1"])
            .current_dir(folder.path())
            .stdout(Stdio::null())
            .spawn()
            .map_err(|error| aggrow::Error::from(error).within(binary.display()))?;
        let (mut process, started) = (Self { child, _folder: folder }, Instant::now());
        loop {
            ensure!(process.child.try_wait()?.is_none(), code::INTERNAL, "mongod stopped as it was starting");
            if let Ok(socket) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
                socket.set_nodelay(true)?;
                return Ok((process, socket));
            }
            ensure!(started.elapsed() < PATIENCE, code::INTERNAL, "mongod did not start listening");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
