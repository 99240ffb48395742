//! The host's side of a connection, from its first packet to the game's verdict and on.
//!
//! Until it is admitted, a connection holds one of a bounded number of places, for a bounded time, and is
//! sent nothing of the game.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use purview::{AckError, Inbox};
use quinn::{Endpoint, Incoming};
use subtle::ConstantTimeEq;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use crate::link::{Link, Pump, Streams};
use crate::peer::Peer;
use crate::places::{Place, Places};
use crate::{Disconnect, Options, limits, wire};

/// A client that asks to join. Pass it to [`Host::admit`](crate::Host::admit), or [refuse](Self::refuse) it.
///
/// It may be kept, or sent to another thread, while the token is checked, for what is left of
/// [`Options::timeout`]. Dropping it refuses the client with no reason.
pub struct Request {
    token: Vec<u8>,
    peer: Peer,
    verdict: oneshot::Sender<Verdict>,
}

enum Verdict {
    Admitted(Pump, Inbox),
    Refused(String),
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
        self.peer.connection.remote_address()
    }

    /// Turns the client away. It gets the reason as [`Disconnect::Refused`].
    pub fn refuse(self, reason: &str) {
        let _ = self.verdict.send(Verdict::Refused(wire::cut_reason(reason).to_owned()));
    }

    /// If the client has gone meanwhile, the link has ended already.
    pub(crate) fn admit(self, inbox: Inbox) -> Link {
        let (link, pump) = Link::new(self.peer);
        let _ = self.verdict.send(Verdict::Admitted(pump, inbox));
        link
    }

    pub(crate) fn is_waiting(&self) -> bool {
        !self.verdict.is_closed()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Request").field("address", &self.address()).finish_non_exhaustive()
    }
}

/// Accepts connections until the endpoint is closed.
pub(crate) async fn listen(endpoint: Endpoint, options: Options, requests: mpsc::Sender<Request>) {
    let places = Places::default();
    while let Some(incoming) = endpoint.accept().await {
        // Half the places are kept for those who have shown that their address is not forged.
        let proven = incoming.remote_address_validated();
        let share = if proven { 1 } else { 2 };
        let address = incoming.remote_address().ip();
        match places.take(address, options.joining / share, options.joining_per_address / share) {
            Some(place) => drop(tokio::spawn(serve(incoming, place, options.clone(), requests.clone()))),
            None if proven => incoming.ignore(),
            None => drop(incoming.retry()),
        }
    }
}

async fn serve(incoming: Incoming, place: Place, options: Options, requests: mpsc::Sender<Request>) {
    let deadline = Instant::now() + options.timeout;
    let Ok(Ok(connection)) = timeout_at(deadline, incoming).await else { return };
    let peer = Peer::new(connection);
    let joined = timeout_at(deadline, join(&peer, requests)).await.unwrap_or(Err(Disconnect::TimedOut));
    drop(place);
    match joined {
        Ok((streams, pump, inbox)) => {
            pump.run(streams, ack_reader(inbox, options.datagrams_per_second)).await
        }
        Err(why) => {
            peer.close(why);
        }
    }
}

async fn join(peer: &Peer, requests: mpsc::Sender<Request>) -> Result<(Streams, Pump, Inbox), Disconnect> {
    let (mut send, mut receive) = peer.connection.accept_bi().await.map_err(Disconnect::from_quic)?;
    let token = wire::read_record(&mut receive, limits::TOKEN_BYTES).await?;
    let (verdict, decided) = oneshot::channel();
    requests.send(Request { token, peer: peer.clone(), verdict }).await.map_err(|_| Disconnect::Closed)?;
    let verdict = tokio::select! {
        verdict = decided => verdict.unwrap_or(Verdict::Refused(String::new())),
        cause = peer.connection.closed() => return Err(Disconnect::from_quic(cause)),
    };
    match verdict {
        Verdict::Admitted(pump, inbox) => {
            wire::write_record(&mut send, &[wire::ADMITTED]).await?;
            Ok(((send, receive), pump, inbox))
        }
        Verdict::Refused(reason) => {
            // A close can be lost and a record cannot, so the client is told, and left to hang up.
            wire::write_record(&mut send, &wire::tagged(wire::REFUSED, reason.as_bytes())).await?;
            Err(Disconnect::from_quic(peer.connection.closed().await))
        }
    }
}

/// Hands a client's acks to the engine, and counts all its datagrams.
fn ack_reader(inbox: Inbox, per_second: usize) -> impl FnMut(u8, &Bytes) -> Result<(), Disconnect> {
    let (mut since, mut count) = (Instant::now(), 0);
    move |tag, body| {
        if since.elapsed() >= Duration::from_secs(1) {
            (since, count) = (Instant::now(), 0);
        }
        count += 1;
        match tag {
            _ if count > per_second => Err(Disconnect::Flooding),
            wire::MESSAGE => Ok(()),
            wire::ACK => match inbox.push(body) {
                // The game has disconnected the session itself, which the next poll notices.
                Ok(()) | Err(AckError::UnknownSession(_)) => Ok(()),
                Err(cause) => Err(Disconnect::broken(cause)),
            },
            _ => Err(wire::unknown_datagram(tag)),
        }
    }
}
