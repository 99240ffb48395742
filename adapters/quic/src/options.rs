//! The limits that a game chooses, and the QUIC settings that follow from them.

use std::sync::Arc;
use std::time::Duration;

use quinn_proto::{AckFrequencyConfig, Side, TransportConfig};

use crate::link::{ACK_DELAY, Congestion};
use crate::{Error, host, limits};

/// Settings of a [`Host`](crate::Host). A [`Connector`](crate::Connector) reads only `timeout` and
/// `window_floor`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How long a peer may be silent, and how long joining may take, the game's decision included.
    /// Shorter frees a dead client's session sooner; longer rides out worse outages. A connection uses the
    /// shorter of its two ends' values for silence. From 100 ms to an hour; 10 s by default.
    pub timeout: Duration,
    /// The most clients admitted at once. 4,096 by default.
    pub clients: usize,
    /// The most connections that may be joining at once. Further ones get no answer, and try again by
    /// themselves until their time is up. 1,024 by default.
    pub joining: usize,
    /// The same for one IPv4 address or one IPv6 /64, so that nobody can take all the places. Players behind
    /// one NAT share it. 64 by default.
    pub joining_per_address: usize,
    /// The most acks and unreliable messages that a client may send in a second before it is dropped.
    /// 1,000 by default.
    pub datagrams_per_second: usize,
    /// The bytes that may be under way to a peer however many packets are lost. Above it, the window follows the path's delay,
    /// so that random loss does not slow a game. 0 is standard congestion control, which yields more to others on a link that is
    /// full. At most 1 MiB; 16 KiB by default.
    pub window_floor: usize,
    /// How long a session is held after its connection is lost, for its client to resume it. The engine goes on making its frames
    /// meanwhile. At most a day; by default zero, which disconnects it at once.
    pub grace: Duration,
    /// Whether each session under protocol 2 gets a byte budget from what its path carries, within the game's own. Without one, a
    /// poor link gets fewer frames instead of smaller ones. On by default.
    pub link_budget: bool,
    /// How many threads decrypt, encrypt and send packets. With more than one, a further thread reads the socket and hands out
    /// the work. At most 256; 1 by default.
    pub threads: usize,
    /// The sites whose pages may join over WebTransport, such as `https://play.example.com`. A page from any other is turned away
    /// before the game hears of it. It needs the feature `webtransport`. None by default.
    pub origins: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            clients: 4096,
            joining: 1024,
            joining_per_address: 64,
            datagrams_per_second: 1000,
            window_floor: 16 << 10,
            grace: Duration::ZERO,
            link_budget: true,
            threads: 1,
            origins: Vec::new(),
        }
    }
}

impl Options {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        if !(Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&self.timeout) {
            let timeout = self.timeout;
            return Err(Error::Invalid(format!(
                "`timeout` is {timeout:?}; it must be from 100 ms to an hour"
            )));
        }
        if self.grace > Duration::from_secs(24 * 3600) {
            return Err(Error::Invalid(format!("`grace` is {:?}; it must be at most a day", self.grace)));
        }
        if !self.origins.is_empty() && !cfg!(feature = "webtransport") {
            return Err(Error::Invalid("`origins` needs the feature `webtransport` of purview-quic".into()));
        }
        for (name, value, min, max) in [
            ("clients", self.clients, 1, purview::limits::SESSIONS),
            ("joining", self.joining, 1, purview::limits::SESSIONS),
            ("joining_per_address", self.joining_per_address, 1, purview::limits::SESSIONS),
            ("datagrams_per_second", self.datagrams_per_second, 1, 1_000_000),
            ("window_floor", self.window_floor, 0, 1 << 20),
            ("threads", self.threads, 1, 256),
        ] {
            if !(min..=max).contains(&value) {
                return Err(Error::Invalid(format!("`{name}` is {value}; it must be from {min} to {max}")));
            }
        }
        Ok(())
    }

    /// What this end allows its peer. quinn's defaults would let a stranger fill 200 streams of 1.25 MB.
    pub(crate) fn transport(&self, side: Side, congestion: &Congestion) -> Arc<TransportConfig> {
        let (mut config, mut acks) = (TransportConfig::default(), AckFrequencyConfig::default());
        // The peer then has an acknowledgement ready for the next packet that it sends, and `Peer` chooses when that is.
        acks.ack_eliciting_threshold(0u8.into()).max_ack_delay(Some(ACK_DELAY));
        config
            .max_idle_timeout(self.timeout.try_into().ok())
            .keep_alive_interval(Some(self.timeout / 4))
            // Sets how soon a lost first packet is sent again: after 300 ms, not a second.
            .initial_rtt(Duration::from_millis(100))
            .congestion_controller_factory(Arc::new(congestion.clone()))
            .ack_frequency_config(Some(acks))
            .send_window(4 << 20)
            .datagram_send_buffer_size(64 << 10)
            .datagram_receive_buffer_size(Some(limits::QUEUE_BYTES));
        match side {
            Side::Server if self.origins.is_empty() => config
                .max_concurrent_bidi_streams(1u8.into())
                .max_concurrent_uni_streams(0u8.into())
                .stream_receive_window((limits::QUEUE_BYTES as u32).into()),
            // HTTP/3 takes a two-way stream for its request, and needs three one-way streams.
            Side::Server => config
                .max_concurrent_bidi_streams(2u8.into())
                .max_concurrent_uni_streams(3u8.into())
                .stream_receive_window((limits::QUEUE_BYTES as u32).into())
                .receive_window((2 * limits::QUEUE_BYTES as u32).into()),
            // Twice what the host uses, as the credit for a finished stream comes back late and in batches.
            Side::Client => config
                .max_concurrent_bidi_streams(0u8.into())
                .max_concurrent_uni_streams((2 * host::STREAMS as u32).into()),
        };
        Arc::new(config)
    }
}
