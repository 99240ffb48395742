//! Takes a browser's connection through HTTP/3 to one WebTransport session, which then carries what a bare connection would.
//!
//! The browser's own one-way streams are never read. They hold its settings, and a table for headers that the host does not allow.

use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::{Connection, Dir, ReadError, Side, StreamId};
use url::Url;
use web_transport_proto::http::{StatusCode, header};
use web_transport_proto::{Capsule, ConnectError, ConnectRequest, ConnectResponse, Frame, Settings, VarInt};

use super::frames::FrameSender;
use crate::link::{ACK_DELAY, Peer};
use crate::{Disconnect, Error, wire};

// A session has the number of its request's stream. That is the first, so these name session 0.
const DATAGRAM_PREFIX: &[u8] = &[0];
const ONE_WAY_PREFIX: &[u8] = &[0x40, 0x54, 0];

/// The longest request, with any frames before it.
const REQUEST_BYTES: usize = 1 << 14;

/// A page cannot see QUIC's own signs of life, so it is sent one this often.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// The sites whose pages may connect, as browsers write them.
#[derive(Clone, Debug)]
pub(super) struct Origins(Arc<[String]>);

impl Origins {
    pub fn parse(origins: &[String]) -> Result<Self, Error> {
        let parse = |text: &String| {
            let url = Url::parse(text).ok().filter(|url| url.origin().is_tuple() && url.path() == "/");
            url.map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
                Error::Invalid(format!("{text:?} is not an origin, such as \"https://example.com:8443\""))
            })
        };
        origins.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    fn allow(&self, request: &ConnectRequest) -> bool {
        request
            .headers
            .get(header::ORIGIN)
            .is_some_and(|origin| self.0.iter().any(|allowed| origin == allowed))
    }
}

#[derive(Debug)]
pub(super) struct WebSession {
    origins: Origins,
    stage: Stage,
    /// What has come of the request, or of the header of the stream of records.
    partial: Vec<u8>,
    last_heartbeat: Option<Instant>,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    New,
    AwaitingRequest(Option<StreamId>),
    AwaitingRecords(Option<StreamId>),
    Open,
    /// The browser hangs up, or its time to join runs out.
    Forbidden,
}

impl WebSession {
    pub fn new(origins: Origins) -> Self {
        Self { origins, stage: Stage::New, partial: Vec::new(), last_heartbeat: None }
    }

    pub fn advance(
        &mut self,
        peer: &mut Peer,
        frames: &mut FrameSender,
        now: Instant,
    ) -> Result<(), Disconnect> {
        if let Stage::New = self.stage {
            send_settings(&mut peer.connection)?;
            peer.send_by(now);
            (peer.datagrams.prefix, frames.prefix) = (DATAGRAM_PREFIX, ONE_WAY_PREFIX);
            self.stage = Stage::AwaitingRequest(None);
        }
        if let Stage::AwaitingRequest(stream) = &mut self.stage
            && let Some(stream) = accept(&mut peer.connection, stream)
        {
            self.answer(peer, stream, now)?;
        }
        if let Stage::AwaitingRecords(_) | Stage::Open = self.stage {
            // Only the end of the request's stream matters from here on, which is the end of the session.
            read(&mut peer.connection, request_stream(), usize::MAX, |_| ())?;
        }
        if let Stage::AwaitingRecords(stream) = &mut self.stage
            && let Some(stream) = accept(&mut peer.connection, stream)
            && self.read_header(&mut peer.connection, stream)?
        {
            peer.records.open(stream);
            self.stage = Stage::Open;
        }
        Ok(())
    }

    /// It needs no timer of its own, since the page's acks and QUIC's keep-alive both advance the link.
    pub fn keep_alive(&mut self, peer: &mut Peer, now: Instant) {
        if self.last_heartbeat.is_none_or(|last| last + HEARTBEAT <= now) {
            self.last_heartbeat = Some(now);
            peer.datagrams.push(wire::HEARTBEAT, &[], now);
            peer.send_by(now + ACK_DELAY);
        }
    }

    fn answer(&mut self, peer: &mut Peer, stream: StreamId, now: Instant) -> Result<(), Disconnect> {
        read(&mut peer.connection, stream, REQUEST_BYTES - self.partial.len(), |bytes| {
            self.partial.extend(bytes)
        })?;
        let is_allowed = match ConnectRequest::decode(&mut &self.partial[..]) {
            Ok(request) => self.origins.allow(&request),
            Err(ConnectError::UnexpectedEnd) if self.partial.len() < REQUEST_BYTES => return Ok(()),
            Err(cause) => return Err(Disconnect::Broken(format!("not a request for WebTransport: {cause}"))),
        };
        self.partial = Vec::new();
        let (status, mut response) =
            (if is_allowed { StatusCode::OK } else { StatusCode::FORBIDDEN }, Vec::new());
        ConnectResponse::new(status).encode(&mut response).map_err(Disconnect::broken)?;
        write(&mut peer.connection, stream, &response)?;
        peer.send_by(now);
        if is_allowed {
            self.stage = Stage::AwaitingRecords(None);
            peer.close_session = Some(close);
        } else {
            self.stage = Stage::Forbidden;
            let _ = peer.connection.send_stream(stream).finish();
        }
        Ok(())
    }

    /// Reads byte by byte, so as to take nothing of the first record. Returns whether the header is whole.
    fn read_header(&mut self, connection: &mut Connection, stream: StreamId) -> Result<bool, Disconnect> {
        while read(connection, stream, 1, |bytes| self.partial.extend(bytes))? == 1 {
            let mut header = &self.partial[..];
            match Frame::decode(&mut header)
                .and_then(|frame| Ok((frame, VarInt::decode(&mut header)?.into_inner())))
            {
                Ok((Frame::WEBTRANSPORT, 0)) => return Ok(true),
                Ok(_) => return Err(Disconnect::broken("a stream that is not of the WebTransport session")),
                Err(_) => {}
            }
        }
        Ok(false)
    }
}

fn request_stream() -> StreamId {
    StreamId::new(Side::Client, Dir::Bi, 0)
}

/// The stream that has been accepted for some purpose, or else the next that the browser has opened.
fn accept(connection: &mut Connection, accepted: &mut Option<StreamId>) -> Option<StreamId> {
    *accepted = accepted.or_else(|| connection.streams().accept(Dir::Bi));
    *accepted
}

fn send_settings(connection: &mut Connection) -> Result<(), Disconnect> {
    let (mut settings, mut bytes) = (Settings::default(), Vec::new());
    settings.enable_webtransport(1);
    settings.encode(&mut bytes);
    let stream = connection
        .streams()
        .open(Dir::Uni)
        .ok_or_else(|| Disconnect::broken("the browser allows no stream"))?;
    write(connection, stream, &bytes)
}

fn close(connection: &mut Connection, code: u32, reason: &str) {
    let (mut capsule, mut frame) = (Vec::new(), Vec::new());
    Capsule::CloseWebTransportSession { code, reason: reason.into() }.encode(&mut capsule);
    Frame::DATA.encode(&mut frame);
    VarInt::from_u32(capsule.len() as u32).encode(&mut frame);
    frame.extend(capsule);
    // These fail if the browser has gone first.
    let _ = write(connection, request_stream(), &frame);
    let _ = connection.send_stream(request_stream()).finish();
}

/// Gives `take` at most `limit` bytes of what has come, and returns how many. A stream that has ended is a browser that has left.
fn read(
    connection: &mut Connection,
    stream: StreamId,
    limit: usize,
    mut take: impl FnMut(&[u8]),
) -> Result<usize, Disconnect> {
    let mut stream = connection.recv_stream(stream);
    let (mut chunks, mut count) = (stream.read(true).map_err(|_| Disconnect::Closed)?, 0);
    while count < limit {
        match chunks.next(limit - count) {
            Ok(Some(chunk)) => {
                count += chunk.bytes.len();
                take(&chunk.bytes);
            }
            Err(ReadError::Blocked) => break,
            Ok(None) | Err(ReadError::Reset(_)) => return Err(Disconnect::Closed),
        }
    }
    Ok(count)
}

/// For a few bytes at the start of a stream, which any browser has room for.
fn write(connection: &mut Connection, stream: StreamId, bytes: &[u8]) -> Result<(), Disconnect> {
    match connection.send_stream(stream).write(bytes) {
        Ok(written) if written == bytes.len() => Ok(()),
        _ => Err(Disconnect::broken("the browser takes no answer")),
    }
}
