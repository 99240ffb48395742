//! The game server's end: joins clients to sessions, and sends each its frames.

mod admitted;
mod budget;
mod end;
mod frames;
mod gate;
mod listener;
#[cfg(feature = "metrics")]
mod metrics;
mod places;
mod relay;
mod request;
#[cfg(feature = "webtransport")]
mod webtransport;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use purview::{Delivery, Server, Session};

use self::admitted::Admitted;
use self::budget::TickLength;
use self::end::HostEnd;
pub use self::frames::FrameCounts;
pub(crate) use self::frames::STREAMS;
use self::listener::Listener;
pub use self::relay::{Connection, Received, Relay};
pub use self::request::Request;
use crate::io::Handle;
use crate::wire::{Hello, Resume};
use crate::{Disconnect, Error, Identity, LinkStats, Options};

const NO_SUCH_SESSION: &str = "there is no such session to resume";

/// What happened at a [`Host`] since the last poll.
#[derive(Debug)]
#[non_exhaustive]
pub enum HostEvent {
    /// A client asks to join.
    Request(Request),
    /// A message from a client. Its session stays connected at least until the next poll.
    Message(Session, Vec<u8>),
    /// A client has gone, and its session has been disconnected. Comes once for each admitted client, after
    /// its last message.
    Disconnected(Session, Disconnect),
    /// A client's connection is lost, and its session is held for [`Options::grace`]. Reliable messages to it wait.
    Suspended(Session),
    /// A client has come back to its session on a new connection. The host may not have noticed the loss of the old one.
    Resumed(Session),
    /// So many reliable messages to a client may not have arrived, because it was restarted before it resumed.
    MessagesLost(Session, usize),
}

/// Serves one [`Server`]'s sessions on one UDP socket.
///
/// Each tick, call [`poll`](Self::poll), run the game, and pass the tick's frames to
/// [`send_frames`](Self::send_frames). Acks reach the engine by themselves.
///
/// Dropping it closes every connection, and waits up to 300 ms for the clients to hear of that.
#[derive(Debug)]
pub struct Host {
    clients: BTreeMap<Session, Admitted>,
    options: Options,
    tick: TickLength,
    #[cfg(feature = "metrics")]
    metrics: metrics::Reporter,
    listener: Listener,
}

impl Host {
    /// Listens on `address`. With port 0 the system picks one, which [`address`](Self::address) gives. `[::]` serves IPv4 too.
    pub fn bind(address: SocketAddr, identity: &Identity, options: Options) -> Result<Self, Error> {
        Ok(Self {
            listener: Listener::bind(address, identity, &options)?,
            clients: BTreeMap::new(),
            options,
            tick: TickLength::new(),
            #[cfg(feature = "metrics")]
            metrics: metrics::Reporter::default(),
        })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// Takes what has happened, and disconnects the sessions of clients that have gone.
    #[must_use = "a request that is dropped is refused"]
    pub fn poll(&mut self, server: &mut Server) -> Vec<HostEvent> {
        let (mut events, now) = (Vec::with_capacity(self.clients.len()), Instant::now());
        let has_ticked = self.tick.update(server.last_tick(), now);
        self.clients.retain(|&session, client| {
            let ended = match server.session(session) {
                Ok(_) => client.poll(now, &mut events),
                Err(_) => client.link.change(|link| {
                    link.peer.close(Disconnect::Kicked(String::new()));
                    link.peer.ended().cloned()
                }),
            };
            let Some(why) = ended else {
                if has_ticked {
                    client.prepare_tick(self.tick.seconds);
                }
                return true;
            };
            // Fails only where the game has done it already.
            let _ = server.disconnect(session);
            events.push(HostEvent::Disconnected(session, why));
            false
        });
        for (link, hello) in self.listener.hellos() {
            match hello {
                Hello::Join(token) => events.push(HostEvent::Request(Request { token, link })),
                Hello::Resume(request) => self.resume(&link, request, &mut events),
            }
        }
        #[cfg(feature = "metrics")]
        self.metrics.report(&self.clients, now);
        events
    }

    fn resume(&mut self, link: &Handle<HostEnd>, request: Resume, events: &mut Vec<HostEvent>) {
        let session = Session::from_bits(request.token.session);
        match self.clients.get_mut(&session).and_then(|client| client.resume(link, request)) {
            Some(lost) => {
                events.push(HostEvent::Resumed(session));
                events.extend((lost > 0).then_some(HostEvent::MessagesLost(session, lost as usize)));
            }
            None => link.change(|link| link.refuse(NO_SUCH_SESSION)),
        }
    }

    /// Lets a client in, with a new session. If the host or the server is full, refuses it and returns `None`.
    pub fn admit(&mut self, request: Request, server: &mut Server) -> Option<Session> {
        let session = (self.clients.len() < self.options.clients).then(|| server.connect().ok()).flatten();
        let Some((session, Ok(inbox))) = session.map(|session| (session, server.inbox(session))) else {
            request.refuse("the server is full");
            return None;
        };
        let has_budget = self.options.link_budget && server.config().protocol >= 2;
        let mut client = Admitted::new(request.link.clone(), session, inbox, has_budget, &self.options);
        client.prepare_tick(self.tick.seconds);
        self.clients.insert(session, client);
        Some(session)
    }

    /// Sends a tick's frames. Those for sessions that were not admitted here are passed over.
    ///
    /// Call it before the next tick, which then makes up for any frame that a busy link had no room for.
    pub fn send_frames<'a>(&mut self, frames: impl IntoIterator<Item = (Session, &'a [u8])>) {
        let now = Instant::now();
        for (session, frame) in frames {
            if let Some(client) = self.clients.get(&session) {
                client.send_frame(frame, now);
            }
        }
        self.listener.wake();
    }

    /// Sends a message to a client. Reliable ones arrive once and in order, but in no order with frames.
    ///
    /// A client that does not read causes [`Error::Backlog`]: kick it, rather than stop the server.
    pub fn send(&self, session: Session, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        self.clients
            .get(&session)
            .ok_or(Error::NotConnected)?
            .link
            .change(|link| link.send(delivery, message))
    }

    /// The same for a value of any `serde` type, which the client reads with [`purview::decode`].
    #[cfg(feature = "serde")]
    pub fn send_typed<T: serde::Serialize + ?Sized>(
        &self,
        session: Session,
        delivery: Delivery,
        message: &T,
    ) -> Result<(), Error> {
        self.send(session, delivery, &purview::encode(message).map_err(Error::Encode)?)
    }

    /// Closes a client's connection, if it has one. Messages still on their way are lost.
    /// A later poll reports it, and frees the session.
    pub fn kick(&self, session: Session, reason: &str) {
        if let Some(client) = self.clients.get(&session) {
            client.link.change(|link| link.peer.close(Disconnect::Kicked(reason.to_owned())));
        }
    }

    /// The smoothed time of a round trip to a client.
    pub fn round_trip(&self, session: Session) -> Option<Duration> {
        Some(self.link_stats(session)?.round_trip)
    }

    /// A client's loss, bytes and budget.
    pub fn link_stats(&self, session: Session) -> Option<LinkStats> {
        Some(self.clients.get(&session)?.stats())
    }

    /// What became of a client's frames so far.
    pub fn frame_counts(&self, session: Session) -> Option<FrameCounts> {
        Some(self.clients.get(&session)?.link.lock().end.frames.counts)
    }
}
