//! As much of MongoDB's wire protocol as one client needs: a command in an OP_MSG, and its reply.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use aggrow::{Document, Value};

use crate::tree::Tree;

const OP_MSG: u32 = 2013;
/// Four words of header, the flags, and the kind of the only section.
const PREFIX: usize = 21;

pub fn exchange(socket: &mut TcpStream, command: &Tree) -> io::Result<Tree> {
    let mut message = vec![0; PREFIX];
    command.encode(&mut message);
    let size = message.len() as u32;
    message[..4].copy_from_slice(&size.to_le_bytes());
    message[12..16].copy_from_slice(&OP_MSG.to_le_bytes());
    socket.write_all(&message)?;

    let mut prefix = [0; PREFIX];
    socket.read_exact(&mut prefix)?;
    let size = u32::from_le_bytes([prefix[0], prefix[1], prefix[2], prefix[3]]) as usize;
    let mut reply = vec![0; size.saturating_sub(PREFIX)];
    socket.read_exact(&mut reply)?;
    Ok(Value::Document(Document::parse(&reply).map_err(io::Error::other)?).into())
}
