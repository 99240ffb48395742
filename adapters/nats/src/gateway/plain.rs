//! Speaks to the zones for a client that knows only of hosts.

use std::time::Instant;

use purview_quic::{Connection, Disconnect, Received};

use crate::channel::Channel;
use crate::packet::{self, FromClient, SessionId, ToClient};

/// What its messages that the zone has not confirmed may weigh. That is several times what a host takes at once, and a minute of inputs.
const QUEUE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Plain {
    zone: u16,
    session: Option<SessionId>,
    channel: Channel,
}

impl Plain {
    pub fn new(zone: u16) -> Self {
        Self { zone, session: None, channel: Channel::default() }
    }

    /// Adds to `bytes` what a [`Client`](crate::Client) would have sent. The transport does not say which messages were reliable, so
    /// all are from here on.
    pub fn receive(&mut self, received: Received<'_>, bytes: &mut Vec<u8>) -> Result<(), Disconnect> {
        match (received, self.session) {
            (Received::Ack(ack), Some(session)) => packet::append(bytes, &FromClient::Ack(session, ack)),
            (Received::Message(message), _) => {
                self.channel.queue(message, QUEUE_BYTES).map_err(|_| Disconnect::Flooding)?
            }
            _ => {}
        }
        Ok(())
    }

    pub fn append_due(&mut self, now: Instant, bytes: &mut Vec<u8>) {
        self.channel.due(now).for_each(|mail| packet::append(bytes, &FromClient::Mail(self.zone, mail)));
    }

    /// Returns `false` if the link had no room for a frame.
    pub fn deliver(&mut self, packet: &ToClient<'_>, connection: &Connection) -> bool {
        match *packet {
            ToClient::Frame(session, _, frame) => {
                self.session = Some(session);
                return connection.send_frame(frame, 1);
            }
            ToClient::Mail(mail) => {
                self.channel.receive(mail, |message| connection.send(mail.delivery(), message).is_ok());
            }
            ToClient::Closed(_) => connection.close(Disconnect::Closed),
            ToClient::Lost { zone, .. } => {
                connection.close(Disconnect::Kicked(packet::home_has_stopped(zone)))
            }
            ToClient::Gateways(_) => {}
        }
        true
    }
}
