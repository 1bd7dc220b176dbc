//! Reads one client's messages and answers them, in turn.

use std::io::{self, BufReader, Read, Write};
use std::time::{Duration, Instant};

use aggrow::{Result, code, ensure};
use socket2::{SockRef, TcpKeepalive};

use crate::clients::{Client, Seat};

use crate::errors::{self};
use crate::service::Service;
use crate::wire::{Frame, Header, MAX_MESSAGE_BYTES};
use crate::{Allocator, commands};

/// A handshake or a step of authentication fits this, and a stranger may send nothing else.
const MAX_STRANGER_BYTES: usize = 16 << 10;
/// Drivers watch a server over connections that never authenticate, but that speak every ten seconds.
const MAX_STRANGER_SILENCE: Duration = Duration::from_secs(60);

const TRIM_PERIOD: Duration = Duration::from_millis(20);

pub fn serve(service: &Service, seat: &Seat, allocator: Allocator) {
    let client = &*seat.client;
    let _span = tracing::info_span!("client", id = client.id, peer = %client.peer).entered();
    tracing::debug!("connected");
    let serve = || {
        let mut socket = &client.socket;
        socket.set_nodelay(true)?;
        SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(300)))?;
        socket.set_read_timeout(service.users.as_ref().map(|_| MAX_STRANGER_SILENCE))?;
        match &service.tls {
            Some(tls) => converse(service, client, rustls::Stream::new(&mut tls.accept()?, &mut socket), allocator),
            None => converse(service, client, socket, allocator),
        }
    };
    match serve() {
        Ok(()) => tracing::debug!("disconnected"),
        Err(error) => tracing::info!("disconnected: {error}"),
    }
}

fn converse(service: &Service, client: &Client, stream: impl Read + Write, allocator: Allocator) -> Result<()> {
    let (mut stream, mut trimmed) = (BufReader::new(stream), Instant::now());
    while let Some(header) = Header::read(&mut stream)?.filter(|_| !service.stopping.is_cancelled()) {
        let is_stranger = service.users.is_some() && client.user.get().is_none();
        let limit = if is_stranger { MAX_STRANGER_BYTES } else { MAX_MESSAGE_BYTES };
        if let Err(error) = check_size(header, limit) {
            // Unless its message is taken first, the client sees a broken connection and not the reason.
            io::copy(&mut (&mut stream).take(header.body_bytes as u64), &mut io::sink())?;
            header.reply(stream.get_mut(), errors::reply(&error).document())?;
            return Err(error);
        }
        let frame = Frame::read(header, &mut stream, limit)?;
        service.tally.bytes_in.add(header.body_bytes);
        let reply = frame.parse().and_then(|message| commands::run(service, client, &message));
        if frame.wants_reply() {
            let reply = reply.unwrap_or_else(|error| errors::reply(&error));
            service.tally.bytes_out.add(reply.document().as_bytes().len());
            frame.reply(stream.get_mut(), reply.document())?;
        } else if let Err(error) = reply {
            tracing::info!("an unacknowledged command failed: {error}");
        }
        if trimmed.elapsed() > TRIM_PERIOD {
            drop(frame);
            (allocator.trim_thread)();
            trimmed = Instant::now();
        }
    }
    Ok(())
}

fn check_size(header: Header, limit: usize) -> Result<()> {
    ensure!(
        header.body_bytes <= limit,
        code::UNAUTHORIZED,
        "not authorized: authenticate before sending over {limit} bytes"
    );
    Ok(())
}
