//! One client's connection and replicas, whether the invite names a server or a gateway.

use super::{Invite, SERVER_NAME};
use crate::{Error, Result};
use purview::{Delivery, Replica, Schema};
use purview_nats::ClientEvent as ClusterEvent;
use purview_quic::{ClientEvent, Connector, Disconnect};

pub enum Connection {
    Server(Box<(purview_quic::Client, Replica)>),
    Gateway(Box<purview_nats::Client>),
}

pub enum Event<'a> {
    Joined,
    /// A frame of this zone, or else of zone 0, has been applied to this replica.
    Applied(u16, &'a Replica),
    /// A frame of so many bytes has been applied at once, or kept for later.
    Received(usize),
    Ended(Disconnect),
}

impl Connection {
    pub fn new(invite: &Invite, connector: &Connector, schema: Schema) -> Result<Self, purview_nats::Error> {
        Ok(match invite.zones {
            None => {
                Self::Server(Box::new((invite.connect(connector, invite.address)?, Replica::new(schema))))
            }
            Some(_) => Self::Gateway(Box::new(purview_nats::Client::connect(
                connector,
                invite.address,
                SERVER_NAME,
                &invite.token,
                schema,
            )?)),
        })
    }

    pub fn poll(&mut self, mut each: impl FnMut(Event<'_>)) -> Result<()> {
        match self {
            Self::Server(both) => both.0.poll().into_iter().try_for_each(|event| {
                match event {
                    ClientEvent::Joined => each(Event::Joined),
                    ClientEvent::Frame(frame) => apply(&mut both.1, &frame, &mut each)?,
                    ClientEvent::Disconnected(why) => each(Event::Ended(why)),
                    _ => {}
                }
                Ok(())
            }),
            Self::Gateway(client) => {
                let mut outcome = Ok(());
                client.poll(|event| match event {
                    ClusterEvent::Joined => each(Event::Joined),
                    ClusterEvent::Frame { source, applied, bytes, .. } => {
                        bytes
                            .filter(|_| !applied.is_stale() || applied.is_early())
                            .into_iter()
                            .for_each(|bytes| each(Event::Received(bytes.len())));
                        if !applied.is_stale() {
                            each(Event::Applied(source.zone(), applied.replica()));
                        }
                    }
                    ClusterEvent::BadFrame(_, error) => outcome = Err(error.into()),
                    ClusterEvent::Disconnected(why) => each(Event::Ended(why)),
                    _ => {}
                });
                outcome
            }
        }
    }

    /// The zone that has its player.
    pub fn home(&self) -> Option<u16> {
        match self {
            Self::Server(_) => Some(0),
            Self::Gateway(client) => client.home(),
        }
    }

    pub fn present(&self) -> usize {
        match self {
            Self::Server(both) => both.1.present().count(),
            Self::Gateway(client) => client.entities().count(),
        }
    }

    pub fn send_acks(&self) {
        match self {
            Self::Server(both) => both.0.send_ack(both.1.ack()),
            Self::Gateway(client) => client.send_acks(),
        }
    }

    pub fn send(&mut self, delivery: Delivery, message: &[u8]) -> Result<()> {
        let sent = match self {
            Self::Server(both) => both.0.send(delivery, message).map_err(Into::into),
            Self::Gateway(client) => client.send(delivery, message),
        };
        sent.map_err(|error| Error::Protocol(format!("input: {error}")))
    }
}

/// Applies a frame, and then the early ones that it lets in.
fn apply(replica: &mut Replica, frame: &[u8], each: &mut impl FnMut(Event<'_>)) -> Result<()> {
    let applied = replica.apply(frame)?;
    let mut is_applied = !applied.is_stale();
    if is_applied || applied.is_early() {
        each(Event::Received(frame.len()));
    }
    while is_applied {
        each(Event::Applied(0, replica));
        is_applied = replica.catch_up()?.is_some();
    }
    Ok(())
}
