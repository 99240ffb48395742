//! A QUIC connection that chooses when to send, and remembers why it ended.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::crypto::rustls::HandshakeData;
use quinn_proto::{Connection, ConnectionError, ConnectionEvent, Transmit};

use super::datagrams::Datagrams;
use super::records::Records;
use super::{ACK_DELAY, Congestion};
use crate::{Disconnect, wire};

/// So many packets in a row are a bulk transfer, which must not wait for acknowledgements or timers.
const BULK_PACKETS: usize = 8;

/// On a short path quinn expects an acknowledgement within 25 ms. Its timers get the rest of [`ACK_DELAY`] on top.
const TIMER_SLACK: Duration = ACK_DELAY.saturating_sub(Duration::from_millis(25));

/// How long a connection outlives its WebTransport session, for the page to hear why that ended.
const SESSION_LINGER: Duration = Duration::from_millis(150);

/// How a connection is doing. The counts start again when a client resumes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LinkStats {
    /// The smoothed time of a round trip.
    pub round_trip: Duration,
    /// The share of what this end has sent lately that was lost, from 0 to 1.
    pub loss: f32,
    /// The bytes that this end has sent, with QUIC's headers but without those of UDP and IP.
    pub bytes_sent: u64,
    /// The same for what it has received.
    pub bytes_received: u64,
    /// What the path from this end is taken to carry. It grows only while a good part of it is used.
    pub bytes_per_second: u64,
    /// The byte budget that a host has given the session's next frame, if any. The game's own may be lower.
    pub frame_budget: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Peer {
    pub connection: Connection,
    pub congestion: Congestion,
    pub records: Records,
    pub datagrams: Datagrams,
    /// Whether both ends speak `purview/2`, and so send receipts. It is known once the handshake is done.
    pub can_resume: bool,
    /// Whether the other end is a browser. That is known then too.
    pub is_web: bool,
    /// A browser shows a page no reason for the close of a connection, so its WebTransport session is first closed by this.
    pub close_session: Option<fn(&mut Connection, u32, &str)>,
    close_at: Option<Instant>,
    /// Kept here because quinn reports every close by this end as just that.
    ended: Option<Disconnect>,
    is_lost: bool,
    /// quinn is not asked for packets before this time, so that it puts more into each.
    transmit_at: Option<Instant>,
    /// How many packets have come since it was last asked, and how many it has given in this turn.
    packets_received: usize,
    packets_sent: usize,
    timer_slack: Duration,
}

impl Peer {
    pub fn new(mut connection: Connection, congestion: Congestion, now: Instant) -> Self {
        Self {
            datagrams: Datagrams::new(&mut connection),
            connection,
            congestion,
            records: Records::default(),
            can_resume: false,
            is_web: false,
            close_session: None,
            close_at: None,
            ended: None,
            is_lost: false,
            transmit_at: Some(now),
            packets_received: 0,
            packets_sent: 0,
            timer_slack: Duration::ZERO,
        }
    }

    /// An IPv4 address is given as one, also on an IPv6 socket.
    pub fn address(&self) -> SocketAddr {
        let mut address = self.connection.remote_address();
        address.set_ip(address.ip().to_canonical());
        address
    }

    pub fn stats(&self) -> LinkStats {
        let (stats, (bytes_per_second, loss)) = (self.connection.stats(), self.congestion.rate_and_loss());
        LinkStats {
            round_trip: stats.path.rtt,
            loss: loss as f32,
            bytes_sent: stats.udp_tx.bytes,
            bytes_received: stats.udp_rx.bytes,
            bytes_per_second: bytes_per_second as u64,
            frame_budget: None,
        }
    }

    pub fn on_handshake(&mut self) {
        let data = self
            .connection
            .crypto_session()
            .handshake_data()
            .and_then(|data| data.downcast::<HandshakeData>().ok());
        let protocol = data.and_then(|data| data.protocol).unwrap_or_default();
        self.is_web = protocol == wire::ALPN_HTTP_3;
        self.can_resume = self.is_web || protocol == wire::ALPN_2;
    }

    /// Asks quinn for packets no later than `at`.
    pub fn transmit_by(&mut self, at: Instant) {
        self.transmit_at = Some(self.transmit_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// The same after queueing data, which the other end must acknowledge.
    pub fn send_by(&mut self, at: Instant) {
        self.congestion.expect_ack(at);
        self.transmit_by(at);
    }

    pub(super) fn receive(
        &mut self,
        packets: impl Iterator<Item = ConnectionEvent>,
        may_wait: bool,
        now: Instant,
    ) {
        let before = self.packets_received;
        for packet in packets {
            self.connection.handle_event(packet);
            self.packets_received += 1;
        }
        if self.packets_received > before {
            let is_urgent = self.congestion.take_unblocked()
                || self.packets_received >= BULK_PACKETS
                || self.connection.is_closed();
            self.transmit_by(if may_wait && !is_urgent { now + ACK_DELAY } else { now });
        }
        if self.close_at.take_if(|at| *at <= now).is_some() {
            self.connection.close(now, wire::HTTP_3_NO_ERROR.into(), Bytes::new());
            self.congestion.probe(now);
            self.transmit_by(now);
        }
        if self.timer().is_some_and(|at| at <= now) {
            self.connection.handle_timeout(now);
            self.transmit_by(now);
        }
        if self.next_probe().is_some_and(|at| at <= now) {
            self.congestion.probe(now);
            self.connection.ping();
            self.transmit_by(now);
        }
    }

    pub(super) fn write_records(&mut self, now: Instant) -> Result<(), Disconnect> {
        if self.records.flush(&mut self.connection)? {
            self.send_by(now);
        }
        Ok(())
    }

    pub fn poll_transmit(&mut self, now: Instant, segments: usize, buffer: &mut Vec<u8>) -> Option<Transmit> {
        self.transmit_at.filter(|&at| at <= now)?;
        self.datagrams.flush(&mut self.connection, now);
        let transmit = self.connection.poll_transmit(now, segments, buffer);
        match &transmit {
            Some(sent) => self.packets_sent += sent.segment_size.map_or(1, |size| sent.size.div_ceil(size)),
            None => {
                let is_quiet = (1..BULK_PACKETS).contains(&self.packets_sent);
                self.timer_slack = if is_quiet { TIMER_SLACK } else { Duration::ZERO };
                (self.transmit_at, self.packets_received, self.packets_sent) = (None, 0, 0);
            }
        }
        transmit
    }

    pub(super) fn deadline(&mut self) -> Option<Instant> {
        [self.transmit_at, self.close_at, self.timer(), self.next_probe()].into_iter().flatten().min()
    }

    fn timer(&mut self) -> Option<Instant> {
        Some(self.connection.poll_timeout()? + self.timer_slack)
    }

    fn next_probe(&self) -> Option<Instant> {
        let is_open = !self.connection.is_handshaking() && !self.connection.is_closed();
        is_open.then(|| self.congestion.next_probe()).flatten()
    }

    /// Closes the connection, and tells the other end why. The first reason stays, unless the connection was only lost.
    pub fn close(&mut self, why: Disconnect) {
        if self.ended.is_none() || self.is_lost {
            let (now, (code, text)) = (Instant::now(), why.to_close());
            match self.close_session.take() {
                Some(close_session) => {
                    close_session(&mut self.connection, code, text);
                    self.close_at = Some(now + SESSION_LINGER);
                }
                None => self.connection.close(now, code.into(), Bytes::copy_from_slice(text.as_bytes())),
            }
            // A full window would hold the close back.
            self.congestion.probe(now);
            self.transmit_by(now);
            (self.is_lost, self.ended) = (why == Disconnect::TimedOut, Some(why));
        }
    }

    pub(super) fn on_lost(&mut self, cause: ConnectionError) {
        let is_forgotten = cause == ConnectionError::Reset;
        let why = Disconnect::from_quic(cause);
        (self.is_lost, self.ended) = (is_forgotten || why == Disconnect::TimedOut, Some(why));
    }

    pub fn ended(&self) -> Option<&Disconnect> {
        self.ended.as_ref()
    }

    /// Whether it has ended, or acknowledgements are overdue.
    pub fn is_down(&self) -> bool {
        self.ended.is_some() || self.congestion.is_in_outage()
    }

    /// Whether it has ended though neither end chose that.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }
}
