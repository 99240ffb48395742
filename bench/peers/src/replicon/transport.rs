//! The channels that bevy_replicon asks of a transport.

use bevy_replicon::{bytes::Bytes, prelude::Channel};

use crate::link::Lane;

/// One way for one client, by channel id. Each has its own lane, so a resend holds up no other channel.
pub struct Channels(Vec<(Channel, Lane<Bytes>)>);

impl Channels {
    pub fn new(channels: &[Channel], mut lane: impl FnMut() -> Lane<Bytes>) -> Self {
        Self(channels.iter().map(|&channel| (channel, lane())).collect())
    }

    /// Returns the bytes that it costs.
    pub fn send(&mut self, id: usize, message: Bytes) -> usize {
        match &mut self.0[id] {
            (Channel::Unreliable, lane) => lane.send(message),
            (Channel::Unordered | Channel::Ordered, lane) => lane.send_reliably(message),
        }
    }

    /// Lets a tick pass, and hands over each message that has arrived with its channel's id.
    pub fn advance(&mut self, mut receive: impl FnMut(usize, Bytes)) {
        for (id, (_, lane)) in self.0.iter_mut().enumerate() {
            lane.advance().for_each(|message| receive(id, message));
        }
    }
}
