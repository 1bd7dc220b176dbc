//! Who is connected, what each is doing, and the means to stop it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use aggrow::{Cancellation, Error, Object, OwnedValue, code, error};

use crate::errors::MAX_TIME_EXPIRED;
use crate::lock;
use crate::security::{Conversation, User};
use crate::service::Counter;

/// The longest TLS record that only says goodbye. Any message is longer.
const MAX_GOODBYE_BYTES: usize = 31;

pub struct Clients {
    pub limit: usize,
    /// How many have ever connected.
    pub admitted: Counter,
    connected: Mutex<BTreeMap<i64, Arc<Client>>>,
}

pub struct Client {
    pub id: i64,
    pub peer: SocketAddr,
    pub socket: TcpStream,
    is_encrypted: bool,
    pub application: OnceLock<String>,
    pub user: OnceLock<User>,
    pub conversation: Mutex<Option<Conversation>>,
    /// The client's own thread leaves the socket alone while there is one, so others may look at it under this lock.
    pub operation: Mutex<Option<Operation>>,
}

/// A command that is running.
pub struct Operation {
    pub id: i32,
    pub started: Instant,
    pub deadline: Option<Instant>,
    /// The command, or just its name and database if it is large.
    pub command: Object,
    pub session: OwnedValue,
    /// A write is finished even if nobody waits for its reply.
    pub ends_with_client: bool,
    pub cancellation: Cancellation,
    /// Why it was cancelled.
    pub interruption: Option<Error>,
}

/// A client's place among those connected, which it gives up when this is dropped.
pub struct Seat<'a> {
    clients: &'a Clients,
    pub client: Arc<Client>,
}

impl Clients {
    pub fn new(limit: usize) -> Self {
        Self { limit, admitted: Counter::default(), connected: Mutex::default() }
    }

    /// On a server that `has_users`, strangers cannot keep them out: the one who has been there longest makes room.
    pub fn admit(&self, socket: TcpStream, is_encrypted: bool, has_users: bool) -> io::Result<Seat<'_>> {
        let mut connected = lock(&self.connected);
        if connected.len() >= self.limit {
            let stranger = connected.extract_if(.., |_, client| has_users && client.user.get().is_none()).next();
            let (_, stranger) =
                stranger.ok_or_else(|| io::Error::other(format!("{} are open, which is the limit", self.limit)))?;
            drop(stranger.socket.shutdown(Shutdown::Both));
        }
        let client = Arc::new(Client {
            id: self.admitted.add(1),
            peer: socket.peer_addr()?,
            socket,
            is_encrypted,
            application: OnceLock::new(),
            user: OnceLock::new(),
            conversation: Mutex::default(),
            operation: Mutex::default(),
        });
        connected.insert(client.id, client.clone());
        Ok(Seat { clients: self, client })
    }

    pub fn all(&self) -> Vec<Arc<Client>> {
        lock(&self.connected).values().cloned().collect()
    }

    /// Interrupts the operations that are past their time, or whose client has gone.
    pub fn watch(&self) {
        let now = Instant::now();
        self.interrupt(|client, operation| {
            if operation.deadline.is_some_and(|deadline| deadline <= now) {
                return Some(out_of_time());
            }
            let is_long = now.saturating_duration_since(operation.started) > Duration::from_millis(50);
            (is_long && operation.ends_with_client && client.has_gone())
                .then(|| error!(code::INTERRUPTED, "the client has gone"))
        });
    }

    /// Cancels each operation for which there is a reason.
    pub fn interrupt(&self, reason: impl Fn(&Client, &Operation) -> Option<Error>) {
        for client in self.all() {
            if let Some(operation) = &mut *lock(&client.operation)
                && operation.interruption.is_none()
                && let Some(reason) = reason(&client, operation)
            {
                operation.interruption = Some(reason);
                operation.cancellation.cancel();
            }
        }
    }

    /// Makes every client's thread end. One with a command in hand may still send the reply.
    pub fn dismiss(&self) {
        self.interrupt(|_, operation| operation.ends_with_client.then(|| error!(11600, "the server is stopping")));
        for client in self.all() {
            let operation = lock(&client.operation);
            drop(client.socket.set_write_timeout(Some(Duration::from_secs(1))));
            drop(client.socket.shutdown(if operation.is_some() { Shutdown::Read } else { Shutdown::Both }));
        }
    }
}

pub fn out_of_time() -> Error {
    error!(MAX_TIME_EXPIRED, "the operation ran past its maxTimeMS")
}

impl Client {
    pub fn user_name(&self) -> Option<&str> {
        self.user.get().map(|user| &*user.name)
    }

    fn has_gone(&self) -> bool {
        let waiting = self.socket.set_nonblocking(true).and_then(|()| self.socket.peek(&mut [0; 64]));
        drop(self.socket.set_nonblocking(false));
        match waiting {
            Ok(bytes) => bytes == 0 || self.is_encrypted && bytes <= MAX_GOODBYE_BYTES,
            Err(cause) => !matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        lock(&self.clients.connected).remove(&self.client.id);
    }
}
