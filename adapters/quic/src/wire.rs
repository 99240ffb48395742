//! What the two ends say to each other inside QUIC. `docs/network.md` has the format.

use std::time::Duration;

use bytes::{Buf, Bytes, TryGetError};
use quinn_proto::{ConnectionError, TransportErrorCode};

use crate::{Disconnect, limits};

/// Names the protocol and its version in the TLS handshake. The second adds receipts and resuming.
pub(crate) const ALPN_1: &[u8] = b"purview/1";
pub(crate) const ALPN_2: &[u8] = b"purview/2";

/// What a browser offers. Inside WebTransport it speaks `purview/2`.
pub(crate) const ALPN_HTTP_3: &[u8] = b"h3";

// A datagram's first byte.
pub(crate) const SLICE: u8 = 0;
pub(crate) const ACK: u8 = 1;
pub(crate) const MESSAGE: u8 = 2;
#[cfg(feature = "webtransport")]
pub(crate) const HEARTBEAT: u8 = 3;

// A verdict's first byte.
pub(crate) const ADMITTED: u8 = 0;
pub(crate) const REFUSED: u8 = 1;

// The codes of a close.
const CLOSED: u32 = 0;
const KICKED: u32 = 1;
const TIMED_OUT: u32 = 2;
const FLOODING: u32 = 3;
const BROKEN: u32 = 4;
const REPLACED: u32 = 5;
pub(crate) const HTTP_3_NO_ERROR: u32 = 0x100;

/// A record starts with its length in three bytes, and its kind.
pub(crate) const HEADER_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A join token, a verdict or a reliable message.
    Plain,
    Receipt,
    Resume,
    Welcome,
}

impl Kind {
    pub fn unexpected(self) -> Disconnect {
        Disconnect::Broken(format!("a record of the unexpected kind {}", self as u8))
    }
}

pub(crate) fn record(kind: Kind, body: &[u8]) -> Bytes {
    [&(body.len() as u32 | (kind as u32) << 24).to_le_bytes(), body].concat().into()
}

pub(crate) fn read_header(mut header: &[u8], limit: usize) -> Result<(Kind, usize), Disconnect> {
    let word = header.get_u32_le() as usize;
    let kind = [Kind::Plain, Kind::Receipt, Kind::Resume, Kind::Welcome].get(word >> 24);
    match (kind, kind.map_or(word, |_| word & 0xff_ffff)) {
        (Some(&kind), length) if length <= limit => Ok((kind, length)),
        (_, length) => {
            Err(Disconnect::Broken(format!("a record of {length} bytes is past the limit of {limit}")))
        }
    }
}

fn read_whole<T>(
    what: &str,
    mut body: &[u8],
    read: impl FnOnce(&mut &[u8]) -> Result<T, TryGetError>,
) -> Result<T, Disconnect> {
    read(&mut body)
        .ok()
        .filter(|_| body.is_empty())
        .ok_or_else(|| Disconnect::Broken(format!("a malformed {what}")))
}

pub(crate) fn read_receipt(body: &[u8]) -> Result<u64, Disconnect> {
    read_whole("receipt", body, |body| body.try_get_u64_le())
}

pub(crate) type Secret = [u8; 24];

pub(crate) fn new_secret() -> std::io::Result<Secret> {
    let mut secret = Secret::default();
    getrandom::fill(&mut secret).map_err(std::io::Error::other)?;
    Ok(secret)
}

fn read_secret(body: &mut &[u8]) -> Result<Secret, TryGetError> {
    let mut secret = Secret::default();
    body.try_copy_to_slice(&mut secret).map(|()| secret)
}

/// Names a session, and proves the right to it.
#[derive(Clone, Copy)]
pub(crate) struct ResumeToken {
    pub session: u64,
    pub secret: Secret,
}

impl ResumeToken {
    pub fn to_bytes(self) -> Vec<u8> {
        [&self.session.to_le_bytes()[..], &self.secret].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        read_whole("token", bytes, Self::read).ok()
    }

    fn read(body: &mut &[u8]) -> Result<Self, TryGetError> {
        Ok(Self { session: body.try_get_u64_le()?, secret: read_secret(body)? })
    }
}

impl std::fmt::Debug for ResumeToken {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ResumeToken").finish_non_exhaustive()
    }
}

/// A client's first record.
#[derive(Clone)]
pub(crate) enum Hello {
    Join(Vec<u8>),
    Resume(Resume),
}

#[derive(Clone, Copy)]
pub(crate) struct Resume {
    pub token: ResumeToken,
    /// The same in each attempt, so that only this client can use the token again if the host's answer is lost.
    pub nonce: Secret,
    /// How many of the host's reliable messages the client has, if it remembers.
    pub received: Option<u64>,
}

impl Hello {
    pub fn record(&self) -> Bytes {
        match self {
            Self::Join(token) => record(Kind::Plain, token),
            Self::Resume(Resume { token, nonce, received }) => {
                let received = received.map(u64::to_le_bytes);
                record(
                    Kind::Resume,
                    &[&token.to_bytes(), &nonce[..], received.as_slice().as_flattened()].concat(),
                )
            }
        }
    }

    pub fn read(kind: Kind, body: Vec<u8>) -> Result<Self, Disconnect> {
        match kind {
            Kind::Plain => Ok(Self::Join(body)),
            Kind::Resume => read_whole("request to resume", &body, |body| {
                let (token, nonce) = (ResumeToken::read(body)?, read_secret(body)?);
                Ok(Self::Resume(Resume { token, nonce, received: body.try_get_u64_le().ok() }))
            }),
            other => Err(other.unexpected()),
        }
    }
}

impl std::fmt::Debug for Resume {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Resume").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Hello {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(if let Self::Join(_) = self { "Join" } else { "Resume" })
    }
}

/// Lets in a client that may resume later.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Welcome {
    pub token: ResumeToken,
    pub grace: Duration,
    /// How many of the client's reliable messages the host has, and the number of the host's next one.
    pub received: u64,
    pub next: u64,
    /// How many of its own the host has dropped, not knowing whether they had arrived.
    pub lost: u32,
}

impl Welcome {
    pub fn record(&self) -> Bytes {
        let [grace, lost] = [self.grace.as_millis() as u32, self.lost].map(u32::to_le_bytes);
        let [received, next] = [self.received, self.next].map(u64::to_le_bytes);
        record(Kind::Welcome, &[&self.token.to_bytes()[..], &grace, &received, &next, &lost].concat())
    }

    pub fn read(body: &[u8]) -> Result<Self, Disconnect> {
        // Counts stay far enough below the end of their range that adding to them is safe.
        let count = |body: &mut &[u8]| body.try_get_u64_le().map(|count| count.min(1 << 62));
        read_whole("verdict", body, |body| {
            Ok(Self {
                token: ResumeToken::read(body)?,
                grace: Duration::from_millis(body.try_get_u32_le()?.into()),
                received: count(body)?,
                next: count(body)?,
                lost: body.try_get_u32_le()?,
            })
        })
    }
}

pub(crate) fn refusal(reason: &str) -> Bytes {
    record(Kind::Plain, &[&[REFUSED], cut_reason(reason).as_bytes()].concat())
}

pub(crate) fn unknown_datagram(tag: u8) -> Disconnect {
    Disconnect::Broken(format!("a datagram with the unexpected tag {tag}"))
}

fn cut_reason(reason: &str) -> &str {
    &reason[..reason.floor_char_boundary(limits::REASON_BYTES)]
}

impl Disconnect {
    /// The code and the text of the close that tells the other end.
    pub(crate) fn to_close(&self) -> (u32, &str) {
        match self {
            Self::Closed | Self::Refused(_) | Self::Unreachable(_) => (CLOSED, ""),
            Self::Kicked(text) => (KICKED, cut_reason(text)),
            Self::TimedOut => (TIMED_OUT, ""),
            Self::Flooding => (FLOODING, ""),
            Self::Handshake(text) | Self::Broken(text) => (BROKEN, cut_reason(text)),
            Self::Replaced => (REPLACED, ""),
        }
    }

    pub(crate) fn from_quic(error: ConnectionError) -> Self {
        // QUIC gives each of the 256 TLS alerts a code of its own.
        let is_tls = |code: TransportErrorCode| u64::from(code) >> 8 == 1;
        match error {
            ConnectionError::ApplicationClosed(close) => {
                let text = String::from_utf8_lossy(&close.reason).into_owned();
                match u32::try_from(close.error_code.into_inner()) {
                    Ok(CLOSED | HTTP_3_NO_ERROR) => Self::Closed,
                    Ok(KICKED) => Self::Kicked(text),
                    Ok(TIMED_OUT) => Self::TimedOut,
                    Ok(FLOODING) => Self::Flooding,
                    Ok(REPLACED) => Self::Replaced,
                    _ => Self::Broken(text),
                }
            }
            ConnectionError::LocallyClosed => Self::Closed,
            ConnectionError::ConnectionClosed(close) if close.error_code == TransportErrorCode::NO_ERROR => {
                Self::Closed
            }
            ConnectionError::TimedOut => Self::TimedOut,
            ConnectionError::TransportError(error) if is_tls(error.code) => Self::Handshake(error.reason),
            ConnectionError::ConnectionClosed(close) if is_tls(close.error_code) => {
                Self::Handshake(String::from_utf8_lossy(&close.reason).into_owned())
            }
            other => Self::broken(other),
        }
    }
}
