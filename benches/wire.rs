//! A client of MongoDB's wire protocol that does next to nothing while a benchmark runs.

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Document, OwnedValue, Result, Value, code, ensure};

const OP_MSG: u32 = 2013;
/// Four words of header, the flags, and the kind of the first section.
const PREFIX: usize = 21;

/// Reads text that is part of a benchmark.
pub fn parse(source: &str) -> OwnedValue {
    text::parse(source, Purpose::Query).unwrap_or_else(|error| panic!("{source}: {error}"))
}

/// An encoded command.
pub struct Request(Vec<u8>);

impl Request {
    /// Takes the command's fields in mongosh's syntax.
    pub fn new(database: &str, fields: &str) -> Self {
        let mut message = vec![0; PREFIX];
        message[12..16].copy_from_slice(&OP_MSG.to_le_bytes());
        parse(&format!("{{{fields}, $db: '{database}'}}")).get().encode(&mut message);
        Self(message).sized(0)
    }

    /// Adds the documents that `write` appends, as drivers send a batch.
    pub fn with_sequence(mut self, name: &str, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let start = self.0.len() + 1;
        self.0.extend([1, 0, 0, 0, 0].iter().chain(name.as_bytes()).chain(&[0]));
        write(&mut self.0);
        self.0.shrink_to_fit();
        self.sized(start).sized(0)
    }

    fn sized(mut self, start: usize) -> Self {
        let size = (self.0.len() - start) as u32;
        self.0[start..start + 4].copy_from_slice(&size.to_le_bytes());
        self
    }
}

pub struct Connection {
    socket: BufReader<TcpStream>,
    reply: Vec<u8>,
}

impl Connection {
    pub fn open(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        Ok(Self { socket: BufReader::new(socket), reply: Vec::new() })
    }

    /// The reply, unless the command or any of its writes failed.
    pub fn send(&mut self, request: &Request) -> Result<Document<'_>> {
        self.socket.get_mut().write_all(&request.0)?;
        let mut prefix = [0; PREFIX];
        self.socket.read_exact(&mut prefix)?;
        let [a, b, c, d, ..] = prefix;
        self.reply.resize((u32::from_le_bytes([a, b, c, d]) as usize).saturating_sub(PREFIX), 0);
        self.socket.read_exact(&mut self.reply)?;
        let reply = Document::new(&self.reply);
        let is_success = reply.get("ok").is_truthy() && reply.get("writeErrors").is_missing();
        ensure!(is_success, code::INTERNAL, "the server answered {}", Value::Document(reply));
        Ok(reply)
    }
}
