//! The game server's end: joins clients to sessions, and sends each its frames.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use purview::{Delivery, Server, Session};
use quinn::{Endpoint, Side};
use tokio::sync::mpsc;

use crate::frames::FrameSender;
use crate::link::Link;
use crate::network::Network;
use crate::{Disconnect, Error, FrameCounts, Identity, Options, Request, gate, peer};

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
    client_limit: usize,
    requests: mpsc::Receiver<Request>,
    address: SocketAddr,
    endpoint: Endpoint,
    /// Last, as it waits for the tasks that the fields above keep alive.
    network: Network,
}

#[derive(Debug)]
struct Admitted {
    link: Link,
    frames: FrameSender,
}

impl Host {
    /// Listens on `address`. With port 0 the system picks one, which [`address`](Self::address) gives.
    pub fn bind(address: SocketAddr, identity: &Identity, options: Options) -> Result<Self, Error> {
        options.validate()?;
        let mut config = identity.server_config()?;
        config
            .transport_config(options.transport(Side::Server))
            .max_incoming(options.joining)
            .incoming_buffer_size(16 << 10);
        let network = Network::start()?;
        let endpoint = network.bind(address, Some(config))?;
        let address = endpoint.local_addr()?;
        let (sender, requests) = mpsc::channel(options.joining);
        let client_limit = options.clients;
        network.runtime().spawn(gate::listen(endpoint.clone(), options, sender));
        Ok(Self { clients: BTreeMap::new(), client_limit, requests, address, endpoint, network })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Takes what has happened, and disconnects the sessions of clients that have gone.
    #[must_use = "a request that is dropped is refused"]
    pub fn poll(&mut self, server: &mut Server) -> Vec<HostEvent> {
        let mut events = Vec::new();
        self.clients.retain(|&session, Admitted { link, .. }| {
            let ended = match server.session(session) {
                Ok(_) => link.ended(),
                Err(_) => Some(link.peer.close(Disconnect::Kicked(String::new())).clone()),
            };
            let Some(why) = ended else {
                events.extend(link.messages().map(|message| HostEvent::Message(session, message)));
                return true;
            };
            // Fails only where the game has done it already.
            let _ = server.disconnect(session);
            events.push(HostEvent::Disconnected(session, why));
            false
        });
        let requests = (0..self.requests.len()).map_while(|_| self.requests.try_recv().ok());
        events.extend(requests.filter(Request::is_waiting).map(HostEvent::Request));
        events
    }

    /// Lets a client in, with a new session. If the host or the server is full, refuses it and returns `None`.
    pub fn admit(&mut self, request: Request, server: &mut Server) -> Option<Session> {
        let session = (self.clients.len() < self.client_limit).then(|| server.connect().ok()).flatten();
        let Some((session, Ok(inbox))) = session.map(|session| (session, server.inbox(session))) else {
            request.refuse("the server is full");
            return None;
        };
        let frames = FrameSender::new(inbox.clone());
        self.clients.insert(session, Admitted { link: request.admit(inbox), frames });
        Some(session)
    }

    /// Sends a tick's frames. Those for sessions that were not admitted here are passed over.
    ///
    /// Call it before the next tick, which then makes up for any frame that a busy link had no room for.
    pub fn send_frames<'a>(&mut self, frames: impl IntoIterator<Item = (Session, &'a [u8])>) {
        for (session, frame) in frames {
            if let Some(Admitted { link, frames }) = self.clients.get_mut(&session) {
                frames.send(self.network.runtime(), &link.peer.connection, frame);
            }
        }
    }

    /// Sends a message to a client. Reliable ones arrive once and in order, but in no order with frames.
    ///
    /// A client that does not read causes [`Error::Backlog`]: kick it, rather than stop the server.
    pub fn send(&self, session: Session, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        self.clients.get(&session).ok_or(Error::NotConnected)?.link.send(delivery, message)
    }

    /// Closes a client's connection, if it has one. Messages still on their way are lost.
    /// A later poll reports it, and frees the session.
    pub fn kick(&self, session: Session, reason: &str) {
        if let Some(client) = self.clients.get(&session) {
            client.link.peer.close(Disconnect::Kicked(reason.to_owned()));
        }
    }

    /// The smoothed time of a round trip to a client.
    pub fn round_trip(&self, session: Session) -> Option<Duration> {
        Some(self.clients.get(&session)?.link.peer.connection.rtt())
    }

    /// What became of a client's frames so far.
    pub fn frame_counts(&self, session: Session) -> Option<FrameCounts> {
        Some(self.clients.get(&session)?.frames.counts)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.endpoint.close(peer::CLOSED.into(), &[]);
    }
}
