//! One connection, and all that works alike at its two ends.

mod congestion;
mod datagrams;
mod mailbox;
mod peer;
mod rate;
mod records;

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use purview::Delivery;
use quinn_proto::{ConnectionEvent, Event, StreamEvent};

pub(crate) use self::congestion::Congestion;

pub(crate) use self::mailbox::Mailbox;
pub use self::peer::LinkStats;
pub(crate) use self::peer::Peer;
use crate::io::Handle;
use crate::{Disconnect, Error, limits, wire};

/// How long a QUIC acknowledgement or a receipt waits to ride in the same packet as the next tick's frame or input.
pub(crate) const ACK_DELAY: Duration = Duration::from_millis(40);

/// What only the host's end of a connection does, or only the client's. An error closes the connection.
pub(crate) trait End: Send + Sized + 'static {
    /// Whether the game has let the client in. Until then, no message or datagram is read.
    fn has_joined(&self) -> bool;

    /// When joining has taken too long.
    fn deadline(&self) -> Option<Instant>;

    fn on_event(&mut self, peer: &mut Peer, event: &Event);

    /// Sees every datagram, and must deal with those that are not messages.
    fn on_datagram(&mut self, tag: u8, body: &Bytes, now: Instant) -> Result<(), Disconnect>;

    /// Takes joining, or the frames on streams, as far as they can go.
    fn advance(link: &mut Link<Self>, handle: &Handle<Self>, now: Instant) -> Result<(), Disconnect>;

    /// Frees what it holds for the connection, which quinn has finished with.
    fn on_drained(&mut self);
}

#[derive(Debug)]
pub(crate) struct Link<E> {
    pub peer: Peer,
    pub mailbox: Mailbox,
    pub end: E,
}

impl<E: End> Link<E> {
    pub fn send(&mut self, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        let now = Instant::now();
        match delivery {
            Delivery::Reliable => {
                Error::check_length("a reliable message", message, limits::RELIABLE_BYTES)?;
                self.mailbox.send(message)
            }
            Delivery::Unreliable => {
                Error::check_length("an unreliable message", message, limits::UNRELIABLE_BYTES)?;
                self.send_datagram(wire::MESSAGE, message, now, Duration::ZERO);
                Ok(())
            }
        }
    }

    /// The datagram waits up to `delay` for others to share its packet.
    pub fn send_datagram(&mut self, tag: u8, body: &[u8], now: Instant, delay: Duration) {
        if self.end.has_joined() && self.peer.ended().is_none() {
            self.peer.datagrams.push(tag, body, now);
            self.peer.send_by(now + delay);
        }
    }

    /// Hands the game the messages that have come, and returns whether that leaves work for the network thread.
    pub fn take_messages(&mut self, take: impl FnMut(Vec<u8>)) -> bool {
        let has_taken = self.mailbox.take(take);
        has_taken && (self.mailbox.owes_receipt() || self.peer.records.is_readable)
    }

    /// Takes in packets and the passing of time, and queues what is to be sent.
    pub fn advance(
        &mut self,
        packets: impl Iterator<Item = ConnectionEvent>,
        handle: &Handle<E>,
        now: Instant,
    ) {
        self.peer.receive(packets, self.end.has_joined(), now);
        let mut lost = None;
        while let Some(event) = self.peer.connection.poll() {
            self.end.on_event(&mut self.peer, &event);
            match event {
                Event::ConnectionLost { reason } => lost = Some(reason),
                Event::Stream(StreamEvent::Readable { id }) => self.peer.records.on_readable(id),
                _ => {}
            }
        }
        // Reading comes first, so that what arrived together with a close is still delivered.
        if self.peer.ended().is_none() {
            match (self.exchange(handle, now), lost) {
                (Err(refusal @ Disconnect::Refused(_)), _) => self.peer.close(refusal),
                (_, Some(cause)) => self.peer.on_lost(cause),
                (Err(why), None) => self.peer.close(why),
                (Ok(()), None) => {}
            }
        }
        if self.peer.connection.is_drained() {
            self.end.on_drained();
        }
    }

    fn exchange(&mut self, handle: &Handle<E>, now: Instant) -> Result<(), Disconnect> {
        if self.end.deadline().is_some_and(|at| at <= now) {
            return Err(Disconnect::TimedOut);
        }
        E::advance(self, handle, now)?;
        if self.end.has_joined() {
            self.mailbox.read(&mut self.peer)?;
            self.read_datagrams(now)?;
            self.mailbox.write(&mut self.peer, now)?;
        }
        self.peer.write_records(now)
    }

    fn read_datagrams(&mut self, now: Instant) -> Result<(), Disconnect> {
        while let Some(mut body) = self.peer.connection.datagrams().recv() {
            let prefix = self.peer.datagrams.prefix;
            if !body.starts_with(prefix) {
                return Err(Disconnect::broken("a datagram for another WebTransport session"));
            }
            body.advance(prefix.len());
            let tag = body.try_get_u8().map_err(|_| Disconnect::broken("an empty datagram"))?;
            self.end.on_datagram(tag, &body, now)?;
            if tag == wire::MESSAGE {
                Error::check_length("an unreliable message", &body, limits::UNRELIABLE_BYTES)
                    .map_err(Disconnect::broken)?;
                self.mailbox.receive_unreliable(&body);
            }
        }
        Ok(())
    }

    /// When it must be advanced, if no packet comes.
    pub fn deadline(&mut self) -> Option<Instant> {
        let joining = self.end.deadline().filter(|_| self.peer.ended().is_none());
        self.peer.deadline().into_iter().chain(joining).min()
    }
}
