//! One direction of a network that loses, doubles, delays and reorders packets.

use fastrand::Rng;

use crate::plain::CLIENTS;

/// For each client: the percentage of packets lost, the least delay in ticks, and the most that is added to it.
const QUALITY: [(u32, u64, u64); CLIENTS] = [(0, 0, 0), (10, 1, 2), (30, 3, 6), (60, 0, 12)];

pub struct Link {
    client: usize,
    rng: Rng,
    outage_until: u64,
    /// Each packet with the tick at which it arrives.
    in_flight: Vec<(u64, Vec<u8>)>,
}

impl Link {
    pub fn new(client: usize, rng: Rng) -> Self {
        Self { client, rng, outage_until: 0, in_flight: Vec::new() }
    }

    /// Sends a packet, and returns those that arrive now. Unless the link `is_rough`, the packet arrives at once.
    pub fn carry(&mut self, packet: Vec<u8>, now: u64, is_rough: bool) -> Vec<Vec<u8>> {
        let (loss, delay, jitter) = QUALITY[self.client];
        if !is_rough || loss == 0 {
            self.in_flight.push((now, packet));
        } else if self.rng.u32(..150) == 0 {
            self.outage_until = now + self.rng.u64(5..60);
        } else if now >= self.outage_until {
            for _ in 0..if self.rng.u32(..8) == 0 { 2 } else { 1 } {
                if self.rng.u32(..100) >= loss {
                    self.in_flight.push((now + delay + self.rng.u64(..=jitter), packet.clone()));
                }
            }
        }
        self.in_flight.extract_if(.., |(due, _)| *due <= now).map(|(_, packet)| packet).collect()
    }
}
