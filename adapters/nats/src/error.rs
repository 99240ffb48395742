//! Why a call can fail.

use std::fmt;

use purview::Session;

/// Why a call failed. A call that fails changes nothing.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// NATS cannot be reached, or has refused.
    Nats(String),
    /// An option or an argument makes no sense.
    Invalid(String),
    /// Something is past its [limit](crate::limits), or past what NATS carries.
    #[non_exhaustive]
    TooLong {
        /// What was too long.
        what: &'static str,
        /// Its length in bytes.
        length: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The peer has not confirmed the reliable messages sent so far, and their queue is full.
    Backlog,
    /// The client has not joined or has gone, or its home is another zone.
    NotConnected,
    /// Nothing can be handed to this zone now, because it or NATS does not answer.
    Unavailable(u16),
    /// This session's client is a plain [`purview_quic::Client`], which cannot follow a hand-over.
    CannotFollow(Session),
    /// The engine has refused a call.
    Engine(purview::Error),
    /// The transport has refused a call.
    Transport(purview_quic::Error),
}

impl Error {
    pub(crate) fn nats(cause: impl fmt::Display) -> Self {
        Self::Nats(cause.to_string())
    }

    pub(crate) fn check_length(what: &'static str, bytes: &[u8], limit: usize) -> Result<(), Self> {
        if bytes.len() > limit { Err(Self::TooLong { what, length: bytes.len(), limit }) } else { Ok(()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nats(cause) => write!(f, "NATS: {cause}"),
            Self::Invalid(cause) => f.write_str(cause),
            Self::TooLong { what, length, limit } => {
                write!(f, "{what} of {length} bytes is past the limit of {limit}")
            }
            Self::Backlog => f.write_str("the peer is not keeping up with its reliable messages"),
            Self::NotConnected => f.write_str("not connected"),
            Self::Unavailable(zone) => write!(f, "zone {zone} or NATS does not answer"),
            Self::CannotFollow(session) => write!(f, "the client of {session:?} cannot follow a hand-over"),
            Self::Engine(cause) => cause.fmt(f),
            Self::Transport(cause) => cause.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<purview::Error> for Error {
    fn from(cause: purview::Error) -> Self {
        Self::Engine(cause)
    }
}

impl From<purview_quic::Error> for Error {
    fn from(cause: purview_quic::Error) -> Self {
        Self::Transport(cause)
    }
}
