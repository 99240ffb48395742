//! A QUIC connection that remembers why it ended, and tells the other end.

use std::sync::{Arc, OnceLock};

use quinn::{Connection, ConnectionError, TransportErrorCode};

use crate::{Disconnect, wire};

// quinn itself closes with 0 when a connection's last handle is dropped.
pub(crate) const CLOSED: u32 = 0;
const KICKED: u32 = 1;
const TIMED_OUT: u32 = 2;
const FLOODING: u32 = 3;
const BROKEN: u32 = 4;

#[derive(Clone, Debug)]
pub(crate) struct Peer {
    pub connection: Connection,
    /// Kept here because quinn reports every close by this end as just that.
    ended: Arc<OnceLock<Disconnect>>,
}

impl Peer {
    pub fn new(connection: Connection) -> Self {
        Self { connection, ended: Arc::default() }
    }

    /// Closes the connection, and returns the first reason that was given.
    pub fn close(&self, why: Disconnect) -> &Disconnect {
        let why = self.ended.get_or_init(|| why);
        let (code, text) = match why {
            Disconnect::Closed | Disconnect::Refused(_) => (CLOSED, ""),
            Disconnect::Kicked(text) => (KICKED, text.as_str()),
            Disconnect::TimedOut => (TIMED_OUT, ""),
            Disconnect::Flooding => (FLOODING, ""),
            Disconnect::Handshake(text) | Disconnect::Broken(text) => (BROKEN, text.as_str()),
        };
        self.connection.close(code.into(), wire::cut_reason(text).as_bytes());
        why
    }

    pub fn ended(&self) -> Option<&Disconnect> {
        self.ended.get()
    }
}

impl Disconnect {
    pub(crate) fn from_quic(error: ConnectionError) -> Self {
        // QUIC gives each of the 256 TLS alerts a code of its own.
        let is_tls = |code: TransportErrorCode| u64::from(code) >> 8 == 1;
        match error {
            ConnectionError::ApplicationClosed(close) => {
                let text = String::from_utf8_lossy(&close.reason).into_owned();
                match u32::try_from(close.error_code.into_inner()) {
                    Ok(CLOSED) => Self::Closed,
                    Ok(KICKED) => Self::Kicked(text),
                    Ok(TIMED_OUT) => Self::TimedOut,
                    Ok(FLOODING) => Self::Flooding,
                    _ => Self::Broken(text),
                }
            }
            ConnectionError::LocallyClosed => Self::Closed,
            ConnectionError::TimedOut => Self::TimedOut,
            ConnectionError::TransportError(error) if is_tls(error.code) => Self::Handshake(error.reason),
            ConnectionError::ConnectionClosed(close) if is_tls(close.error_code) => {
                Self::Handshake(String::from_utf8_lossy(&close.reason).into_owned())
            }
            other => Self::broken(other),
        }
    }
}
