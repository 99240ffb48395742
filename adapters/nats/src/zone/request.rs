//! A client that waits for the game's verdict.

use std::fmt;
use std::net::SocketAddr;

use subtle::ConstantTimeEq;

use crate::cluster::bundle::{Address, Outbox};
use crate::cluster::record::{self, Route, ToGateway};
use crate::packet::Secret;

/// A client that asks to join, as a [`purview_quic::Request`] is. Pass it to [`Zone::admit`](crate::Zone::admit), or
/// [refuse](Self::refuse) it. It may be kept while its token is checked. Dropping it refuses the client with no reason.
pub struct Request {
    pub(super) token: Vec<u8>,
    pub(super) address: SocketAddr,
    pub(super) secret: Secret,
    pub(super) route: Route,
    pub(super) is_plain: bool,
    pub(super) zone: u16,
    /// `None` once it has its verdict.
    pub(super) outbox: Option<Box<Outbox>>,
}

impl Request {
    /// What the client gave to connect.
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// Compares the token with a secret, in a time that does not tell where they differ.
    pub fn has_token(&self, secret: &[u8]) -> bool {
        self.token.ct_eq(secret).into()
    }

    /// Where the client's packets come from.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Turns the client away. It gets the reason as [`Disconnect::Refused`](purview_quic::Disconnect::Refused).
    pub fn refuse(mut self, reason: &str) {
        self.answer(Err(record::shorten(reason)));
    }

    pub(super) fn answer(&mut self, verdict: Result<(), &str>) {
        if let Some(mut outbox) = self.outbox.take() {
            let record = ToGateway::Verdict(self.zone, self.route.attempt, verdict);
            outbox.push(Address::Gateway(self.route.gateway), self.secret, &record);
            outbox.flush();
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.answer(Err(""));
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Request").field("address", &self.address).finish_non_exhaustive()
    }
}
