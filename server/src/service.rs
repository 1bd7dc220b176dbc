//! What all connections share, whichever protocol they speak.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Instant, SystemTime};

use aggrow::{
    Cancellation, Database, Engine, OwnedValue, Query, Reach, ReadOptions, Result, Source, Value, code, ensure,
};

use crate::clients::Clients;
use crate::cursors::Cursors;
use crate::root::{Root, check_collection_name};
use crate::{Role, Tls, Users};

pub struct Service {
    pub engine: Engine,
    pub root: Root,
    pub address: SocketAddr,
    pub reading: ReadOptions,
    pub is_read_only: bool,
    /// `None` lets everybody in.
    pub users: Option<Arc<Users>>,
    pub tls: Option<Tls>,
    pub clients: Clients,
    pub cursors: Cursors,
    pub tally: Tally,
    /// Cancelled when the server begins to stop.
    pub stopping: Cancellation,
}

/// What `serverStatus` reports.
pub struct Tally {
    pub started: Instant,
    pub inserted: Counter,
    /// By [`Tally::KINDS`].
    pub commands: [Counter; 5],
    pub requests: Counter,
    pub bytes_in: Counter,
    pub bytes_out: Counter,
}

#[derive(Default)]
pub struct Counter(AtomicI64);

impl Service {
    pub fn database(&self, name: &str) -> Result<Database> {
        self.engine.database(self.root.path(name)?)
    }

    /// A query that stays inside the served folder, and writes only if the role and the server allow it.
    pub fn query(&self, role: Role, database: &str, collection: &str, pipeline: OwnedValue) -> Result<Query> {
        check_collection_name(collection)?;
        let source = Source::Collection { database: self.root.path(database)?, name: collection.into() };
        let is_read_only = self.check_writing(role, database).is_err();
        let reach = Reach { is_read_only, is_confined: self.root.is_one_database() };
        Ok(Query { reach, reading: self.reading.clone(), ..Query::new(source, pipeline) })
    }

    pub fn check_writing(&self, role: Role, database: &str) -> Result<()> {
        ensure!(role == Role::ReadWrite, code::UNAUTHORIZED, "not authorized: this user may only read");
        ensure!(!self.is_read_only, aggrow::code::ILLEGAL_OPERATION, "this server is read-only");
        self.root.check_writing(database)
    }

    pub fn expire_partitions(&self) {
        let names = self.root.names(&self.engine).into_iter().flatten().filter(|_| !self.is_read_only);
        for error in names.filter_map(|name| self.database(&name).and_then(|database| database.expire()).err()) {
            tracing::warn!("could not drop expired partitions: {error}");
        }
    }

    /// `name:port`, as MongoDB names itself in reports.
    pub fn host(&self) -> String {
        static NAME: LazyLock<String> = LazyLock::new(|| sysinfo::System::host_name().unwrap_or_default());
        format!("{}:{}", *NAME, self.address.port())
    }
}

impl Tally {
    /// Each counter's name, and the command that it counts. The last counts all the others.
    pub const KINDS: [(&str, &str); 5] =
        [("query", "find"), ("update", "update"), ("delete", "delete"), ("getmore", "getMore"), ("command", "")];

    pub fn count(&self, command: &str) {
        let kind = Self::KINDS.iter().position(|(_, counted)| *counted == command);
        self.commands[kind.unwrap_or(Self::KINDS.len() - 1)].add(1);
    }
}

impl Default for Tally {
    fn default() -> Self {
        let [inserted, requests, bytes_in, bytes_out] = Default::default();
        Self { started: Instant::now(), commands: Default::default(), inserted, requests, bytes_in, bytes_out }
    }
}

impl Counter {
    /// Gives the new total.
    pub fn add(&self, amount: usize) -> i64 {
        self.0.fetch_add(amount as i64, Ordering::Relaxed) + amount as i64
    }

    pub fn get(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn now() -> Value<'static> {
    Value::Date(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64)
}
