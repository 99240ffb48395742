//! The player's end: follows several zones over one connection.

mod link;
mod replicas;

use std::net::SocketAddr;
use std::time::Instant;

use purview::{Applied, Delivery, FrameError, Replica, ReplicaEntity, Schema};
use purview_quic::{ClientEvent as LinkEvent, Connector, Disconnect, LinkStats};

use self::link::Link;
use self::replicas::Replicas;
pub use self::replicas::Source;
use crate::channel::Channel;
use crate::packet::{self, FromClient, Home, Mail, SessionId, ToClient};
use crate::{Error, GlobalId, limits};

/// In keep-alives, which makes 15 s. A zone that takes a player in and restarts before its first frame cannot tell the client so.
const LONGEST_ARRIVAL: u32 = 30;

/// What happened at a [`Client`] since the last poll.
#[derive(Debug)]
#[non_exhaustive]
pub enum ClientEvent<'a> {
    /// A zone has let the client in.
    Joined,
    /// A zone's frame has been given to its replica.
    #[non_exhaustive]
    Frame {
        /// Which replica.
        source: Source,
        /// What came of it.
        applied: Applied<'a>,
        /// The frame, as for a recorder. `None` for one that had come early, and has now had its turn.
        bytes: Option<&'a [u8]>,
    },
    /// A replica has refused a frame, and has asked to start afresh.
    BadFrame(Source, FrameError),
    /// A replica is gone with all its entities, because its zone is out of sight or has stopped.
    ReplicaDropped(Source),
    /// This zone has stopped. If the player was in it, [`Disconnected`](Self::Disconnected) follows.
    ZoneLost(u16),
    /// A message from the player's home zone.
    Message(&'a [u8]),
    /// The gateway does not answer, and the client is trying others. Keep polling. Reliable messages wait, and unreliable ones are lost.
    Suspended,
    /// The client plays on through a new connection.
    Resumed,
    /// The game is over for this client, or never began. Nothing comes after it.
    Disconnected(Disconnect),
}

/// A player of a cluster. It keeps a [`Replica`] of each zone that it can see into, and moves to another gateway if its own fails.
///
/// Each tick, call [`poll`](Self::poll) and then [`send_acks`](Self::send_acks). Dropping it leaves the game.
#[derive(Debug)]
pub struct Client {
    /// `None` once it has ended.
    link: Option<Link>,
    replicas: Replicas,
    channel: Channel,
    home: Option<Home>,
    stay: Stay,
    last_frame: Instant,
}

/// How far the player has got into its home zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stay {
    /// The end of the zone that it comes `from` may yet lose the hand-over. Its wait is counted in the gateway's keep-alives.
    Arriving { from: Option<u16>, waited: u32 },
    /// A frame has come from there, of this session.
    Settled(SessionId),
}

type Each<'e> = &'e mut dyn FnMut(ClientEvent<'_>);

impl Client {
    /// Starts to join through a gateway, as [`Connector::connect`] does. The certificates of all gateways must be good for `name`.
    pub fn connect(
        connector: &Connector,
        gateway: SocketAddr,
        name: &str,
        token: &[u8],
        schema: Schema,
    ) -> Result<Self, Error> {
        Ok(Self {
            link: Some(Link::new(connector, gateway, name, token)?),
            replicas: Replicas::new(schema),
            channel: Channel::default(),
            home: None,
            stay: Stay::Arriving { from: None, waited: 0 },
            last_frame: Instant::now(),
        })
    }

    /// Applies the frames that have come, and gives `each` what has happened.
    pub fn poll(&mut self, mut each: impl FnMut(ClientEvent<'_>)) {
        if let Err(why) = self.advance(Instant::now(), &mut each) {
            self.link = None;
            each(ClientEvent::Disconnected(why));
        }
    }

    fn advance(&mut self, now: Instant, each: Each) -> Result<(), Disconnect> {
        let Some(link) = &mut self.link else { return Ok(()) };
        let zones = || {
            self.replicas
                .iter()
                .map(|(source, _)| source.zone())
                .chain(self.home.map(|home| home.zone))
                .collect()
        };
        for event in link.poll(now, zones) {
            match event {
                LinkEvent::Joined => each(ClientEvent::Joined),
                LinkEvent::Frame(bytes) | LinkEvent::Message(bytes) => {
                    packet::decode_all(&bytes).try_for_each(|packet| self.receive(packet, now, each))?;
                }
                LinkEvent::Suspended => each(ClientEvent::Suspended),
                LinkEvent::Resumed => {
                    self.channel.repeat();
                    each(ClientEvent::Resumed);
                }
                LinkEvent::Disconnected(why) => return Err(why),
                _ => {}
            }
        }
        self.send_due(now);
        if now > self.last_frame + limits::CLIENT_PATIENCE { Err(Disconnect::TimedOut) } else { Ok(()) }
    }

    fn receive(&mut self, packet: ToClient<'_>, now: Instant, each: Each) -> Result<(), Disconnect> {
        match packet {
            ToClient::Frame(session, home, frame) => {
                self.last_frame = now;
                match self.replicas.session_in(session.zone) {
                    Some(held) if held.run < session.run => self.lose(session.zone, each)?,
                    Some(held) if held < session => self.close(held, each),
                    _ => {}
                }
                self.follow(home, session);
                self.apply(session, frame, each);
            }
            ToClient::Mail(mail) => self.channel.receive(mail, |message| {
                each(ClientEvent::Message(message));
                true
            }),
            ToClient::Closed(session) => self.close(session, each),
            ToClient::Lost { zone, before } => match self.replicas.session_in(zone) {
                Some(held) if held.run < before => self.lose(zone, each)?,
                None if before == u32::MAX && self.home() == Some(zone) => self.lose(zone, each)?,
                _ => {}
            },
            ToClient::Gateways(others) => {
                self.link.iter_mut().for_each(|link| link.set_alternatives(&others));
                if let Stay::Arriving { waited, .. } = &mut self.stay {
                    *waited += 1;
                    if *waited > LONGEST_ARRIVAL {
                        return Err(Disconnect::Unreachable("no zone has this player".into()));
                    }
                }
            }
        }
        Ok(())
    }

    /// Any zone's frame may be the first to tell of a new home.
    fn follow(&mut self, home: Home, session: SessionId) {
        if Some(home) > self.home {
            self.stay = Stay::Arriving { from: self.home().or(Some(session.zone)), waited: 0 };
            self.home = Some(home);
        }
        let is_from_home = Some(home) == self.home && home.zone == session.zone;
        if is_from_home && matches!(self.stay, Stay::Arriving { .. }) && self.replicas.of(session).is_some() {
            self.stay = Stay::Settled(session);
            self.channel.repeat();
        }
    }

    fn apply(&mut self, session: SessionId, frame: &[u8], each: Each) {
        let Some((source, replica)) = self.replicas.of(session) else { return };
        let (mut outcome, mut bytes) = (replica.apply(frame).map(Some), Some(frame));
        while let Ok(Some(applied)) = outcome {
            each(ClientEvent::Frame { source, applied, bytes: bytes.take() });
            outcome = replica.catch_up();
        }
        if let Err(error) = outcome {
            replica.request_restart();
            each(ClientEvent::BadFrame(source, error));
        }
    }

    /// If that was its home, it may have moved, and the frames that said so been lost.
    fn close(&mut self, session: SessionId, each: Each) {
        self.replicas.close(session).into_iter().for_each(|source| each(ClientEvent::ReplicaDropped(source)));
        if self.stay == Stay::Settled(session) {
            self.stay = Stay::Arriving { from: None, waited: 0 };
        }
    }

    fn lose(&mut self, zone: u16, each: Each) -> Result<(), Disconnect> {
        self.replicas.remove(zone).into_iter().for_each(|source| each(ClientEvent::ReplicaDropped(source)));
        each(ClientEvent::ZoneLost(zone));
        if self.home() == Some(zone) || matches!(self.stay, Stay::Arriving { from, .. } if from == Some(zone))
        {
            Err(Disconnect::Unreachable(packet::home_has_stopped(zone)))
        } else {
            Ok(())
        }
    }

    /// Sends each replica's ack. Do so once a tick, even if no frame came.
    pub fn send_acks(&self) {
        let (Some(link), Some(home), mut bytes) = (&self.link, self.home, Vec::new()) else { return };
        for (source, replica) in self.replicas.iter() {
            packet::append(&mut bytes, &FromClient::Ack(source.session, &replica.ack()));
        }
        // This also tells a new home where the client is, should it have changed gateways during the hand-over.
        packet::append(&mut bytes, &FromClient::Mail(home.zone, self.channel.receipt()));
        link.send(Delivery::Unreliable, &bytes);
    }

    /// Sends a message to the player's home zone. Reliable ones arrive once and in order, also across a hand-over. Unreliable ones
    /// are lost before the first frame, and while a hand-over lasts.
    pub fn send(&mut self, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        let link = self.link.as_ref().filter(|link| link.has_joined()).ok_or(Error::NotConnected)?;
        if let Some((mail, home)) = self.channel.send(delivery, message)?.zip(self.home) {
            send_mail(link, home, mail);
        }
        self.send_due(Instant::now());
        Ok(())
    }

    fn send_due(&mut self, now: Instant) {
        if let Some((link, home)) = self.link.as_ref().zip(self.home) {
            self.channel.due(now).for_each(|mail| send_mail(link, home, mail));
        }
    }

    /// The entities that are present in any replica, each once. Every zone's map is among them.
    pub fn entities(&self) -> impl Iterator<Item = (GlobalId, ReplicaEntity<'_>)> {
        self.replicas.entities()
    }

    /// Its replicas, by the number of their zone.
    pub fn replicas(&self) -> impl Iterator<Item = (Source, &Replica)> {
        self.replicas.iter()
    }

    /// The zone that has the player's own entity, from the first frame on.
    pub fn home(&self) -> Option<u16> {
        self.home.map(|home| home.zone)
    }

    /// Its gateway's address, while it has one.
    pub fn address(&self) -> Option<SocketAddr> {
        self.link.as_ref()?.address()
    }

    /// The loss and the bytes of its connection, while it has one.
    pub fn link_stats(&self) -> Option<LinkStats> {
        self.link.as_ref()?.stats()
    }
}

fn send_mail(link: &Link, home: Home, mail: Mail<'_>) {
    link.send(mail.delivery(), &packet::encode(&FromClient::Mail(home.zone, mail)));
}
