//! The player's end: joins a host, and hands over the frames that arrive whole.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use crossbeam_queue::ArrayQueue;
use purview::{Ack, Delivery};
use quinn::{ConnectError, Connecting, Connection, Side};
use tokio::sync::oneshot::{self, error::TryRecvError};

use crate::link::{Link, Streams};
use crate::network::Network;
use crate::peer::Peer;
use crate::slices::Reassembly;
use crate::{Disconnect, Error, Options, limits, tls, wire};

type Frames = Arc<ArrayQueue<Vec<u8>>>;
type Joined = Result<Link, Disconnect>;

/// Makes [`Client`]s, which share its trust and its network thread. They may outlive it.
#[derive(Debug)]
pub struct Connector {
    config: quinn::ClientConfig,
    timeout: Duration,
    network: Arc<Network>,
}

impl Connector {
    /// Trusts these DER certificates and no others: a host's self-signed one, or those of authorities.
    pub fn new(trusted: &[&[u8]], options: Options) -> Result<Self, Error> {
        options.validate()?;
        let mut config = tls::client_config(trusted)?;
        config.transport_config(options.transport(Side::Client));
        Ok(Self { config, timeout: options.timeout, network: Arc::new(Network::start()?) })
    }

    /// Starts to join the host at `address`, from a new socket; [`Client::poll`] tells how it went.
    ///
    /// The host's certificate must be trusted and made out to `name`. Only then is the token sent.
    pub fn connect(&self, address: SocketAddr, name: &str, token: &[u8]) -> Result<Client, Error> {
        Error::check_length("a token", token, limits::TOKEN_BYTES)?;
        let local: IpAddr = match address.ip() {
            ip @ (IpAddr::V4(Ipv4Addr::LOCALHOST) | IpAddr::V6(Ipv6Addr::LOCALHOST)) => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let endpoint = self.network.bind((local, 0).into(), None)?;
        let _context = self.network.runtime().enter();
        let connecting =
            endpoint.connect_with(self.config.clone(), address, name).map_err(|cause| match cause {
                ConnectError::InvalidServerName(_) => {
                    Error::Tls(format!("{name:?} is not a DNS name or an address"))
                }
                other => Error::Invalid(other.to_string()),
            })?;

        let frames = Frames::new(ArrayQueue::new(limits::QUEUED_FRAMES));
        let (joined, joining) = oneshot::channel();
        tokio::spawn(run(connecting, token.to_vec(), self.timeout, joined, frames.clone()));
        Ok(Client { state: State::Joining(joining), frames, _network: self.network.clone() })
    }
}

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
}

/// One connection to a [`Host`](crate::Host), made by a [`Connector`].
///
/// Dropping it leaves the game, and loses the messages still on their way. The last of a connector and its
/// clients to be dropped waits up to 300 ms for the host to hear of that.
#[derive(Debug)]
pub struct Client {
    state: State,
    frames: Frames,
    /// Last, as it waits for the tasks that the fields above keep alive.
    _network: Arc<Network>,
}

#[derive(Debug)]
enum State {
    Joining(oneshot::Receiver<Joined>),
    Joined(Link),
    Ended,
}

impl Client {
    /// Takes what has happened.
    #[must_use]
    pub fn poll(&mut self) -> Vec<ClientEvent> {
        let mut events = Vec::new();
        let mut ended = None;
        if let State::Joining(joining) = &mut self.state {
            match joining.try_recv() {
                Ok(Ok(link)) => {
                    self.state = State::Joined(link);
                    events.push(ClientEvent::Joined);
                }
                Ok(Err(why)) => ended = Some(why),
                Err(TryRecvError::Closed) => {
                    ended = Some(Disconnect::broken("the network thread has failed"))
                }
                Err(TryRecvError::Empty) => {}
            }
        }
        if let State::Joined(link) = &mut self.state {
            ended = link.ended();
            events.extend(link.messages().map(ClientEvent::Message));
            events.extend((0..self.frames.len()).map_while(|_| self.frames.pop()).map(ClientEvent::Frame));
        }
        if let Some(why) = ended {
            self.state = State::Ended;
            events.push(ClientEvent::Disconnected(why));
        }
        events
    }

    /// Sends a replica's ack. Do so once a tick, even if no frame came, since that is how the server learns of congestion
    /// and of gaps.
    pub fn send_ack(&self, ack: Ack) {
        if let Some(link) = self.link() {
            link.send_datagram(wire::ACK, &ack);
        }
    }

    /// Sends a message to the host. Reliable ones arrive once and in order; unreliable ones at most once.
    pub fn send(&self, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        self.link().ok_or(Error::NotConnected)?.send(delivery, message)
    }

    /// The smoothed time of a round trip to the host, while joined.
    pub fn round_trip(&self) -> Option<Duration> {
        Some(self.link()?.peer.connection.rtt())
    }

    fn link(&self) -> Option<&Link> {
        if let State::Joined(link) = &self.state { Some(link) } else { None }
    }
}

async fn run(
    connecting: Connecting,
    token: Vec<u8>,
    timeout: Duration,
    mut joined: oneshot::Sender<Joined>,
    frames: Frames,
) {
    let outcome = tokio::select! {
        outcome = tokio::time::timeout(timeout, join(connecting, &token)) => outcome,
        () = joined.closed() => return,
    };
    match outcome.unwrap_or(Err(Disconnect::TimedOut)) {
        Ok((connection, streams)) => {
            tokio::spawn(read_streams(connection.clone(), frames.clone()));
            let (link, pump) = Link::new(Peer::new(connection));
            let _ = joined.send(Ok(link));
            pump.run(streams, slice_reader(frames)).await;
        }
        Err(why) => drop(joined.send(Err(why))),
    }
}

async fn join(connecting: Connecting, token: &[u8]) -> Result<(Connection, Streams), Disconnect> {
    let connection = connecting.await.map_err(Disconnect::from_quic)?;
    let (mut send, mut receive) = connection.open_bi().await.map_err(Disconnect::from_quic)?;
    wire::write_record(&mut send, token).await?;
    match wire::read_record(&mut receive, 1 + limits::REASON_BYTES).await?.as_slice() {
        [wire::ADMITTED] => Ok((connection, (send, receive))),
        [wire::REFUSED, reason @ ..] => {
            Err(Disconnect::Refused(String::from_utf8_lossy(reason).into_owned()))
        }
        _ => Err(Disconnect::broken("a malformed verdict")),
    }
}

fn slice_reader(frames: Frames) -> impl FnMut(u8, &Bytes) -> Result<(), Disconnect> {
    let mut reassembly = Reassembly::default();
    move |tag, body| {
        match tag {
            wire::MESSAGE => {}
            wire::SLICE => drop(reassembly.add(body.clone())?.map(|frame| frames.force_push(frame))),
            _ => return Err(wire::unknown_datagram(tag)),
        }
        Ok(())
    }
}

/// Reads streams side by side, so that a frame which waits for a lost packet holds up no later one.
async fn read_streams(connection: Connection, frames: Frames) {
    while let Ok(mut stream) = connection.accept_uni().await {
        let frames = frames.clone();
        tokio::spawn(async move {
            if let Ok(frame) = stream.read_to_end(purview::limits::FRAME_BYTES).await {
                frames.force_push(frame);
            }
        });
    }
}
