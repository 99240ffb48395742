//! What can go wrong: a caller's mistake is an [`Error`], the end of a connection a [`Disconnect`].

use std::fmt::{self, Write};
use std::io;

/// Why a call failed. A call that fails changes nothing.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The socket or the network thread could not be set up, or a file could not be read.
    Io(io::Error),
    /// A certificate, a key or a server name cannot be used.
    Tls(String),
    /// An option or an address makes no sense.
    Invalid(String),
    /// A token or a message is past its [limit](crate::limits).
    #[non_exhaustive]
    TooLong {
        /// What was too long.
        what: &'static str,
        /// Its length in bytes.
        length: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The peer has not taken the reliable messages sent so far, and their queue is full.
    Backlog,
    /// The client has not joined yet, or the end of its connection has been reported.
    NotConnected,
    /// A typed message could not be encoded.
    Encode(purview::Error),
}

impl Error {
    pub(crate) fn tls(cause: impl fmt::Display) -> Self {
        Self::Tls(cause.to_string())
    }

    pub(crate) fn check_length(what: &'static str, bytes: &[u8], limit: usize) -> Result<(), Self> {
        if bytes.len() > limit { Err(Self::TooLong { what, length: bytes.len(), limit }) } else { Ok(()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(cause) => cause.fmt(f),
            Self::Tls(cause) => write!(f, "unusable certificate, key or server name: {cause}"),
            Self::Invalid(cause) => f.write_str(cause),
            Self::TooLong { what, length, limit } => {
                write!(f, "{what} of {length} bytes is past the limit of {limit}")
            }
            Self::Backlog => f.write_str("the peer is not keeping up with its reliable messages"),
            Self::NotConnected => f.write_str("not connected"),
            Self::Encode(cause) => cause.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// Why a connection ended, or never began.
///
/// The texts may come from the peer. `Display` escapes their control characters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disconnect {
    /// The other end was dropped: the client left, or the host shut down.
    Closed,
    /// The host did not let the client in, for this reason.
    Refused(String),
    /// The game threw the client out, for this reason.
    Kicked(String),
    /// The peer was silent, or joining took, longer than [`Options::timeout`](crate::Options::timeout).
    TimedOut,
    /// The client went past [`Options::datagrams_per_second`](crate::Options::datagrams_per_second).
    Flooding,
    /// The TLS handshake failed: the certificate is not trusted or is for another name, or the peer speaks
    /// another protocol.
    Handshake(String),
    /// One end broke the protocol, or no longer knows the connection.
    Broken(String),
    /// Another connection has resumed this one's session.
    Replaced,
    /// The host's name has no address, or no socket could be made to reach it.
    Unreachable(String),
}

impl Disconnect {
    pub(crate) fn broken(cause: impl fmt::Display) -> Self {
        Self::Broken(cause.to_string())
    }
}

impl fmt::Display for Disconnect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (what, detail) = match self {
            Self::Closed => ("closed by the other end", ""),
            Self::Refused(text) => ("refused", text.as_str()),
            Self::Kicked(text) => ("kicked", text.as_str()),
            Self::TimedOut => ("timed out", ""),
            Self::Flooding => ("dropped for sending too many datagrams", ""),
            Self::Handshake(text) => ("the TLS handshake failed", text.as_str()),
            Self::Broken(text) => ("the connection broke", text.as_str()),
            Self::Replaced => ("replaced by another connection", ""),
            Self::Unreachable(text) => ("the host cannot be reached", text.as_str()),
        };
        f.write_str(what)?;
        if !detail.is_empty() {
            f.write_str(": ")?;
        }
        detail.chars().try_for_each(|c| {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

impl std::error::Error for Disconnect {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peers_text_cannot_drive_the_terminal() {
        let shown = Disconnect::Kicked("don't\x1b[2J\n".into()).to_string();
        assert_eq!(shown, r"kicked: don't\u{1b}[2J\n");
    }
}
