//! The player's end: joins a host, and hands over the frames that arrive whole.

mod connector;
mod end;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use purview::{Ack, Delivery};

pub use self::connector::Connector;
use self::connector::{Lookup, Shared};
use self::end::ClientEnd;
use crate::io::Handle;
use crate::link::{End, Mailbox};
use crate::wire::{self, Hello, Resume, Welcome};
use crate::{Disconnect, Error, LinkStats, tls};

/// How long an ack waits for the tick's input to share its packet.
const ACK_LINGER: Duration = Duration::from_millis(2);

/// An attempt that the host has not answered for this long is made again, since QUIC's own repeats come ever more slowly.
const ATTEMPT: Duration = Duration::from_secs(3);

/// The same for the first try of each of several addresses. It doubles with each round of them.
const FIRST_ATTEMPT: Duration = Duration::from_millis(250);

/// What happened at a [`Client`] since the last poll.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientEvent {
    /// The host has let the client in. Comes before any frame or message.
    Joined,
    /// A frame, for [`Replica::apply`](purview::Replica::apply). Frames can overtake each other, so call
    /// [`Replica::catch_up`](purview::Replica::catch_up) after it.
    Frame(Vec<u8>),
    /// A message from the host.
    Message(Vec<u8>),
    /// The connection has ended, or could not be made. Nothing comes after it.
    Disconnected(Disconnect),
    /// The connection is lost, and the client is making a new one while the host holds its session. Keep the replica, and keep
    /// polling. Reliable messages wait, and unreliable ones are lost.
    Suspended,
    /// The session goes on over a new connection, and has a new [`resume_token`](Client::resume_token).
    Resumed,
    /// After [`Connector::resume`], so many of the host's reliable messages may not have reached the earlier client.
    MessagesLost(usize),
}

/// One connection to a [`Host`](crate::Host), made by a [`Connector`].
///
/// Dropping it leaves the game, and loses the messages still on their way. The last of a connector and its
/// clients to be dropped waits up to 300 ms for the host to hear of that.
#[derive(Debug)]
pub struct Client {
    state: State,
    /// The latest connection. It holds the messages, also after it has ended.
    link: Option<Handle<ClientEnd>>,
    name: String,
    /// The one in use comes first.
    addresses: Vec<SocketAddr>,
    has_joined: bool,
    welcome: Option<Welcome>,
    connector: Arc<Shared>,
}

#[derive(Debug)]
enum State {
    LookingUp(Lookup, Joining),
    Joining(Joining),
    Joined,
    Ended,
}

#[derive(Debug)]
struct Joining {
    hello: Hello,
    deadline: Instant,
    attempts: usize,
    /// Whether the client's link is one of these attempts, and not the one that was lost.
    has_link: bool,
    next_attempt: Instant,
}

impl Joining {
    fn new(hello: Hello, time: Duration) -> Self {
        let now = Instant::now();
        Self { hello, deadline: now + time, attempts: 0, has_link: false, next_attempt: now }
    }
}

impl Client {
    fn new(connector: &Arc<Shared>, name: &str, addresses: Vec<SocketAddr>, state: State) -> Self {
        Self {
            state,
            link: None,
            name: name.into(),
            addresses,
            has_joined: false,
            welcome: None,
            connector: connector.clone(),
        }
    }

    fn at_address(
        connector: &Arc<Shared>,
        address: SocketAddr,
        name: &str,
        hello: Hello,
    ) -> Result<Self, Error> {
        tls::check_name(name)?;
        let mut client = Self::new(connector, name, vec![address], State::Ended);
        let mut joining = Joining::new(hello, connector.options.timeout);
        client.attempt(&mut joining)?;
        client.state = State::Joining(joining);
        Ok(client)
    }

    fn after_lookup(connector: &Arc<Shared>, lookup: Lookup, name: &str, hello: Hello) -> Self {
        Self::new(
            connector,
            name,
            Vec::new(),
            State::LookingUp(lookup, Joining::new(hello, connector.options.timeout)),
        )
    }

    /// Takes what has happened.
    #[must_use]
    pub fn poll(&mut self) -> Vec<ClientEvent> {
        let mut events = Vec::new();
        let next = match std::mem::replace(&mut self.state, State::Ended) {
            State::LookingUp(lookup, joining) => self.poll_lookup(lookup, joining, &mut events),
            State::Joining(joining) => self.poll_joining(joining, &mut events),
            State::Joined => self.poll_joined(&mut events),
            State::Ended => return events,
        };
        match next {
            Ok(state) => self.state = state,
            Err(why) => {
                self.close(why.clone());
                events.push(ClientEvent::Disconnected(why));
            }
        }
        events
    }

    fn poll_lookup(
        &mut self,
        lookup: Lookup,
        joining: Joining,
        events: &mut Vec<ClientEvent>,
    ) -> Result<State, Disconnect> {
        match lookup.get() {
            None if Instant::now() < joining.deadline => Ok(State::LookingUp(lookup, joining)),
            None => Err(Disconnect::TimedOut),
            Some(Err(cause)) => Err(Disconnect::Unreachable(cause.clone())),
            Some(Ok(none)) if none.is_empty() => {
                Err(Disconnect::Unreachable(format!("{} has no address", self.name)))
            }
            Some(Ok(addresses)) => {
                self.addresses.clone_from(addresses);
                self.poll_joining(Joining::new(joining.hello, self.connector.options.timeout), events)
            }
        }
    }

    fn poll_joining(
        &mut self,
        mut joining: Joining,
        events: &mut Vec<ClientEvent>,
    ) -> Result<State, Disconnect> {
        let mut is_answered = false;
        if let Some(handle) = self.link.clone().filter(|_| joining.has_link) {
            let link = handle.lock();
            if link.end.has_joined() {
                self.welcome = link.end.welcome;
                drop(link);
                events.push(if std::mem::replace(&mut self.has_joined, true) {
                    ClientEvent::Resumed
                } else {
                    ClientEvent::Joined
                });
                events.extend(
                    self.welcome
                        .filter(|welcome| welcome.lost > 0)
                        .map(|welcome| ClientEvent::MessagesLost(welcome.lost as usize)),
                );
                return self.poll_joined(events);
            }
            match link.peer.ended() {
                None => is_answered = link.end.is_answered,
                // A join token that has been sent is not sent again, as the game may take it only once.
                Some(_)
                    if link.peer.is_lost()
                        && (!link.end.is_answered || matches!(joining.hello, Hello::Resume(_))) => {}
                Some(Disconnect::Broken(_)) if matches!(joining.hello, Hello::Resume(_)) => {}
                Some(why) => return Err(why.clone()),
            }
        }
        let now = Instant::now();
        if now >= joining.deadline && !is_answered {
            return Err(Disconnect::TimedOut);
        }
        if now >= joining.next_attempt && !is_answered {
            match self.attempt(&mut joining) {
                // Another address may do, and a network that has gone may come back.
                Err(cause) if self.link.is_none() && joining.attempts == self.addresses.len() => {
                    return Err(Disconnect::Unreachable(cause.to_string()));
                }
                _ => {}
            }
        }
        Ok(State::Joining(joining))
    }

    /// Makes a new connection, to the next address, in place of the last.
    fn attempt(&mut self, joining: &mut Joining) -> Result<(), Error> {
        let patience = match self.addresses.len() {
            1 => ATTEMPT,
            several => ATTEMPT.min(FIRST_ATTEMPT * (1 << (joining.attempts / several).min(8))),
        };
        self.addresses.rotate_left(usize::from(joining.attempts > 0));
        (joining.attempts, joining.next_attempt) = (joining.attempts + 1, Instant::now() + patience);
        self.close(Disconnect::TimedOut);
        let mailbox = || {
            self.link.as_ref().map_or_else(Mailbox::default, |link| std::mem::take(&mut link.lock().mailbox))
        };
        let end = ClientEnd::new(joining.hello.clone(), joining.deadline);
        self.link = Some(self.connector.dial(self.addresses[0], &self.name, end, mailbox)?);
        joining.has_link = true;
        Ok(())
    }

    fn poll_joined(&mut self, events: &mut Vec<ClientEvent>) -> Result<State, Disconnect> {
        let handle = self.link.as_ref().ok_or(Disconnect::Closed)?;
        let mut link = handle.lock();
        let has_work = link.take_messages(|message| events.push(ClientEvent::Message(message)));
        events.extend(link.end.frames.drain(..).map(ClientEvent::Frame));
        match (link.peer.ended(), self.welcome) {
            (None, _) => {
                drop(link);
                if has_work {
                    handle.change(|_| ());
                }
                Ok(State::Joined)
            }
            (Some(why), Some(Welcome { token, grace, .. })) if link.peer.is_lost() => {
                let nonce = wire::new_secret().map_err(|_| why.clone())?;
                events.push(ClientEvent::Suspended);
                let hello = Hello::Resume(Resume { token, nonce, received: Some(link.mailbox.received()) });
                Ok(State::Joining(Joining::new(hello, grace)))
            }
            (Some(why), _) => Err(why.clone()),
        }
    }

    fn close(&self, why: Disconnect) {
        if let Some(link) = &self.link {
            link.change(|link| link.peer.close(why));
        }
    }

    /// Sends a replica's ack. Do so once a tick, even if no frame came, since that is how the server learns of congestion
    /// and of gaps. An unreliable message that is sent right after it travels in the same packet.
    pub fn send_ack(&self, ack: Ack) {
        if let Some(link) = self.link() {
            link.change(|link| link.send_datagram(wire::ACK, &ack, Instant::now(), ACK_LINGER));
        }
    }

    /// Sends a message to the host. Reliable ones arrive once and in order; unreliable ones at most once.
    pub fn send(&self, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        self.link().ok_or(Error::NotConnected)?.change(|link| link.send(delivery, message))
    }

    /// The same for a value of any `serde` type, which the host reads with [`purview::decode`].
    #[cfg(feature = "serde")]
    pub fn send_typed<T: serde::Serialize + ?Sized>(
        &self,
        delivery: Delivery,
        message: &T,
    ) -> Result<(), Error> {
        self.send(delivery, &purview::encode(message).map_err(Error::Encode)?)
    }

    /// The smoothed time of a round trip to the host, while joined.
    pub fn round_trip(&self) -> Option<Duration> {
        Some(self.link_stats()?.round_trip)
    }

    /// The loss and the bytes of its connection, while joined.
    pub fn link_stats(&self) -> Option<LinkStats> {
        Some(self.link()?.lock().peer.stats())
    }

    /// The host's address, while joined.
    pub fn address(&self) -> Option<SocketAddr> {
        Some(self.link()?.lock().peer.address())
    }

    /// The secret with which [`Connector::resume`] takes over this session, if the host [holds sessions](crate::Options::grace).
    /// It works once.
    pub fn resume_token(&self) -> Option<Vec<u8>> {
        Some(self.link().and(self.welcome)?.token.to_bytes())
    }

    fn link(&self) -> Option<&Handle<ClientEnd>> {
        self.link.as_ref().filter(|_| self.has_joined && !matches!(self.state, State::Ended))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close(Disconnect::Closed);
    }
}
