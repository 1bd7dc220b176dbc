//! The reference: a real MongoDB server.

pub mod process;
mod ways;
pub mod wire;

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aggrow::{Error, Result, Value};
use process::Process;
pub use ways::Way;

use crate::answer::Answer;
use crate::case::{DATABASE, NO_COLLECTION, Request};
use crate::tree::{Tree, tree};

pub struct Mongod {
    binary: PathBuf,
    socket: TcpStream,
    _process: Process,
    /// How long one query may take.
    time_limit: Duration,
}

/// The code for a server that died or stopped answering, which is MongoDB's for a failed socket.
pub const LOST: i32 = 9001;
pub const TIMED_OUT: i32 = 50;

impl Mongod {
    pub fn start(binary: &Path, time_limit: Duration) -> Result<Self> {
        Self::connect(binary, Process::start(binary)?, time_limit)
    }

    /// Keeps its data in the folder.
    pub fn open(binary: &Path, data: &Path, time_limit: Duration) -> Result<Self> {
        Self::connect(binary, Process::open(binary, Some(data))?, time_limit)
    }

    fn connect(binary: &Path, (process, socket): (Process, TcpStream), time_limit: Duration) -> Result<Self> {
        socket.set_read_timeout(Some(time_limit + Duration::from_secs(20)))?;
        Ok(Self { binary: binary.into(), socket, _process: process, time_limit })
    }

    /// Starts again, with no collections.
    pub fn restart(&mut self) -> Result<()> {
        Self::start(&self.binary, self.time_limit).map(|fresh| *self = fresh)
    }

    fn command<'a>(&mut self, fields: impl IntoIterator<Item = (&'a str, Tree)>) -> Result<Tree> {
        self.send(&Tree::document(fields.into_iter().chain([("$db", Tree::text(DATABASE))])))
    }

    fn send(&mut self, command: &Tree) -> Result<Tree> {
        let reply = wire::exchange(&mut self.socket, command).map_err(|error| Error::new(LOST, error))?;
        let failure = reply.get("writeErrors").children().first().copied().unwrap_or(&reply);
        match failure.get("code").value() {
            Value::Int(code) => Err(Error::new(code, failure.get("errmsg"))),
            _ => Ok(reply),
        }
    }

    pub fn clear(&mut self, collection: &str) -> Result<()> {
        self.command([("delete", Tree::text(collection)), ("deletes", tree!("[{{q: {{}}, limit: 0}}]"))]).map(drop)
    }

    pub fn insert(&mut self, collection: &str, documents: &[Tree]) -> Result<()> {
        documents.chunks(10_000).try_for_each(|chunk| {
            self.command([("insert", Tree::text(collection)), ("documents", Tree::Array(chunk.into()))]).map(drop)
        })
    }

    pub fn remove(&mut self, collection: &str) -> Result<()> {
        self.command([("drop", Tree::text(collection))]).map(drop)
    }

    /// Writes everything to its files.
    pub fn flush(&mut self) -> Result<()> {
        self.send(&tree!("{{fsync: 1, $db: 'admin'}}")).map(drop)
    }

    pub fn add_unique_index(&mut self, collection: &Tree, fields: &[&Tree]) -> Result<()> {
        let key = Tree::document(fields.iter().filter_map(|name| Some((name.value().as_str()?, tree!("1")))));
        let indexes = tree!("[{{key: {key}, name: 'unique', unique: true}}]");
        self.command([("createIndexes", collection.clone()), ("indexes", indexes)]).map(drop)
    }

    pub fn drop_indexes(&mut self, collection: &Tree) -> Result<()> {
        self.command([("dropIndexes", collection.clone()), ("index", Tree::text("*"))]).map(drop)
    }

    pub fn aggregate(&mut self, request: &Request) -> Answer {
        let source = if request.collection == NO_COLLECTION { tree!("1") } else { Tree::text(&request.collection) };
        let mut reply = self.command([
            ("aggregate", source),
            ("pipeline", request.pipeline.clone()),
            ("collation", request.collation.clone()),
            ("let", request.variables.clone()),
            ("cursor", Tree::document([("batchSize", Value::Int(i32::MAX).into())])),
            ("maxTimeMS", Value::Long(self.time_limit.as_millis() as i64).into()),
        ])?;
        let mut documents = Vec::new();
        loop {
            let cursor = reply.get("cursor");
            documents
                .extend(["firstBatch", "nextBatch"].iter().flat_map(|batch| cursor.get(batch).children()).cloned());
            if !cursor.get("id").value().is_truthy() {
                return Ok(documents);
            }
            reply =
                self.command([("getMore", cursor.get("id").clone()), ("collection", Tree::text(&request.collection))])?;
        }
    }

    /// The names in one group of the server's operator counters.
    pub fn operators(&mut self, group: &str) -> Result<Vec<String>> {
        let status = self.command([("serverStatus", Value::Int(1).into())])?;
        let counters = status.get("metrics").get("operatorCounters").get(group);
        Ok(counters.fields().iter().map(|(name, _)| name.clone()).collect())
    }
}
