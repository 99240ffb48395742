//! A client that waits for the game's verdict.

use std::fmt;
use std::net::SocketAddr;

use subtle::ConstantTimeEq;

use super::end::HostEnd;
use crate::io::Handle;

/// A client that asks to join. Pass it to [`Host::admit`](crate::Host::admit), or [refuse](Self::refuse) it.
///
/// It may be kept, or sent to another thread, while the token is checked, for what is left of
/// [`Options::timeout`](crate::Options::timeout). Dropping it refuses the client with no reason.
pub struct Request {
    pub(super) token: Vec<u8>,
    pub(super) link: Handle<HostEnd>,
}

impl Request {
    /// What the client gave to [`Connector::connect`](crate::Connector::connect).
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// Compares the token with a secret, in a time that does not tell where they differ.
    pub fn has_token(&self, secret: &[u8]) -> bool {
        self.token.ct_eq(secret).into()
    }

    /// Where the client's packets come from.
    pub fn address(&self) -> SocketAddr {
        self.link.lock().peer.address()
    }

    /// Turns the client away. It gets the reason as [`Disconnect::Refused`](crate::Disconnect::Refused).
    pub fn refuse(self, reason: &str) {
        self.link.change(|link| link.refuse(reason));
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.link.change(|link| link.refuse(""));
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Request").field("address", &self.address()).finish_non_exhaustive()
    }
}
