//! Listens, and starts and stops the threads.

use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use aggrow::{Engine, Error, ReadOptions, Result, Settings, code, ensure};

use crate::clients::Clients;
use crate::cursors::Cursors;
use crate::root::Root;
use crate::service::Service;
use crate::{Folder, Tls, Users, connection, http};

/// How often the watchdog looks, and so how late `maxTimeMS` can be.
const TICK: Duration = Duration::from_millis(20);

/// Room to plan the deepest pipelines, even in a debug build.
const STACK_BYTES: usize = 32 << 20;

/// What to serve, where, and to whom.
pub struct Config {
    pub folder: Folder,
    pub address: IpAddr,
    /// Zero lets the system choose.
    pub port: u16,
    pub http_port: Option<u16>,
    pub is_read_only: bool,
    /// Without them anybody who connects may do anything, so the address must be a loopback one.
    pub users: Option<Users>,
    pub tls: Option<Tls>,
    pub max_connections: usize,
    /// How long a cursor may lie unused.
    pub cursor_timeout: Duration,
    pub settings: Settings,
    pub reading: ReadOptions,
}

/// How to make the program's allocator let go of memory that has been freed.
#[derive(Clone, Copy)]
pub struct Allocator {
    /// Called now and then on each connection's thread, all of which would otherwise keep the most they ever used.
    pub trim_thread: fn(),
    /// Called once the server has fallen idle.
    pub trim_process: fn(),
}

impl Default for Allocator {
    fn default() -> Self {
        Self { trim_thread: || {}, trim_process: || {} }
    }
}

/// A server that has its ports, and answers once it runs.
pub struct Server {
    service: Arc<Service>,
    listener: TcpListener,
    http_listener: Option<TcpListener>,
    allocator: Allocator,
}

/// Ends [`Server::run`] from another thread.
pub struct Stopper(Arc<Service>);

impl Server {
    pub fn bind(config: Config) -> Result<Self> {
        let is_local = config.address.to_canonical().is_loopback();
        ensure!(
            is_local || config.users.is_some(),
            code::BAD_VALUE,
            "anybody who reaches {} could read and write everything; give --users, or listen on 127.0.0.1",
            config.address
        );
        ensure!(
            is_local || config.http_port.is_none() || config.tls.is_some(),
            code::BAD_VALUE,
            "HTTP on {} would carry passwords in the clear; give --tls-cert",
            config.address
        );
        let listen = |port| {
            let address = SocketAddr::new(config.address, port);
            TcpListener::bind(address)
                .map_err(|cause| Error::from(cause).within(format_args!("listening on {address}")))
        };
        let (listener, http_listener) = (listen(config.port)?, config.http_port.map(listen).transpose()?);
        let root = Root::new(config.folder, config.is_read_only)?;
        let service = Service {
            engine: Engine::new(Settings { boundary: root.boundary(), ..config.settings })?,
            root,
            address: listener.local_addr()?,
            reading: config.reading,
            is_read_only: config.is_read_only,
            users: config.users.map(Arc::new),
            tls: config.tls,
            clients: Clients::new(config.max_connections),
            cursors: Cursors::new(config.cursor_timeout),
            tally: Default::default(),
            stopping: Default::default(),
        };
        Ok(Self { service: service.into(), listener, http_listener, allocator: Allocator::default() })
    }

    #[must_use]
    pub fn with_allocator(self, allocator: Allocator) -> Self {
        Self { allocator, ..self }
    }

    pub fn address(&self) -> SocketAddr {
        self.service.address
    }

    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http_listener.as_ref()?.local_addr().ok()
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.service.clone())
    }

    /// Serves until it is stopped. It then interrupts the queries, and waits for the writes that have begun.
    pub fn run(self) -> Result<()> {
        let Self { service, listener, http_listener, allocator } = self;
        let service = &service;
        let outcome = thread::scope(|scope| {
            let http = http_listener
                .map(|listener| scope.spawn(|| http::serve(service.clone(), listener).inspect_err(|_| stop(service))));
            scope.spawn(|| repeat(service, TICK, || service.clients.watch()));
            scope.spawn(|| repeat(service, Duration::from_secs(1), || service.cursors.expire()));
            scope.spawn(|| repeat(service, Duration::from_secs(60), || service.expire_partitions()));
            let mut requests = 0;
            let trim_if_idle = move || {
                if std::mem::replace(&mut requests, service.tally.requests.get()) == requests {
                    (allocator.trim_process)();
                }
            };
            scope.spawn(move || repeat(service, Duration::from_secs(4), trim_if_idle));
            for socket in listener.incoming().take_while(|_| !service.stopping.is_cancelled()) {
                let admit = |socket| {
                    let seat = service.clients.admit(socket, service.tls.is_some(), service.users.is_some())?;
                    let thread = thread::Builder::new().name("aggrow-client".into()).stack_size(STACK_BYTES);
                    thread.spawn_scoped(scope, move || connection::serve(service, &seat, allocator))
                };
                if let Err(cause) = socket.and_then(admit) {
                    tracing::warn!("refused a connection: {cause}");
                    // If it is descriptors that ran out, the next attempt would fail at once too.
                    thread::sleep(Duration::from_millis(1));
                }
            }
            drop(listener);
            service.clients.dismiss();
            http.map_or(Ok(()), |http| http.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        service.cursors.kill(|_, _| true);
        outcome.and(service.engine.flush()).inspect(|()| tracing::info!("stopped"))
    }
}

impl Stopper {
    pub fn stop(&self) {
        stop(&self.0);
    }
}

fn repeat(service: &Service, period: Duration, mut chore: impl FnMut()) {
    let mut last = Instant::now();
    while !service.stopping.is_cancelled() {
        thread::sleep(TICK);
        if last.elapsed() >= period {
            last = Instant::now();
            chore();
        }
    }
}

fn stop(service: &Service) {
    service.stopping.cancel();
    // Nothing else wakes the thread that waits for a connection.
    drop(TcpStream::connect(service.address));
}
