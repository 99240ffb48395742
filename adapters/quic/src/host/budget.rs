//! Turns the rate of a path into a byte budget for each tick's frame.

use std::time::Instant;

use purview::Tick;

use crate::LinkStats;
use crate::link::Peer;

/// What a packet takes besides a frame's bytes: QUIC's header and tag, an acknowledgement and the slice's header.
const OVERHEAD: f64 = 60.0;

/// After a frame that went far past its budget, the next ones make up for at most so many ticks' worth.
const DEBT_TICKS: f64 = 8.0;

/// Measures how long the game's ticks are.
#[derive(Debug)]
pub(super) struct TickLength {
    pub seconds: f64,
    last: Option<(Tick, Instant)>,
}

impl TickLength {
    pub fn new() -> Self {
        Self { seconds: 1.0 / 30.0, last: None }
    }

    /// Returns whether a tick has run since the last call.
    pub fn update(&mut self, tick: Tick, now: Instant) -> bool {
        let (last, then) = *self.last.get_or_insert((tick, now));
        if tick <= last {
            return false;
        }
        // One pause of the game must not pass for a slow tick rate.
        let seconds =
            (now.duration_since(then).as_secs_f64() / (tick.0 - last.0) as f64).min(4.0 * self.seconds);
        self.seconds = (self.seconds + (seconds - self.seconds) / 8.0).max(1e-4);
        self.last = Some((tick, now));
        true
    }
}

/// A token bucket that is charged for everything on the wire: frames, messages and what is sent again.
#[derive(Debug)]
pub(super) struct LinkBudget {
    credit: f64,
    bytes_sent: u64,
}

impl LinkBudget {
    /// What the connection has sent so far is not charged.
    pub fn of(peer: &Peer) -> Self {
        Self { credit: 0.0, bytes_sent: peer.stats().bytes_sent }
    }

    /// The next frame's budget, before a tick of that length. `None` if the client takes no datagrams.
    pub fn next_for(&mut self, peer: &mut Peer, seconds: f64) -> Option<u32> {
        let LinkStats { bytes_per_second, bytes_sent, .. } = peer.stats();
        // What enters during an outage may have left by its end.
        let share = if peer.is_down() { 0.0 } else { bytes_per_second as f64 * seconds };
        super::frames::packet_room(peer).map(|room| self.next(share, bytes_sent, room))
    }

    /// The next frame's budget, if the path carries `share` bytes in a tick and `room` bytes of a frame fill a packet.
    ///
    /// From one packet up it is a whole number of them, and what is left over goes to the next tick.
    fn next(&mut self, share: f64, bytes_sent: u64, room: usize) -> u32 {
        let (spent, packet) =
            (bytes_sent - std::mem::replace(&mut self.bytes_sent, bytes_sent), room as f64 + OVERHEAD);
        let carried = (self.credit - spent as f64)
            .clamp(-DEBT_TICKS * share, if share < packet { 0.0 } else { packet });
        self.credit = carried + share;
        if self.credit < packet {
            (self.credit - OVERHEAD) as u32
        } else {
            ((self.credit / packet).floor() * room as f64) as u32
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const ROOM: usize = 1140;

    /// The budgets of 100 ticks whose frames use them up, beside so many bytes of messages in each.
    fn budgets(share: f64, messages: u64) -> Vec<u32> {
        let (mut budget, mut sent) = (LinkBudget { credit: 0.0, bytes_sent: 0 }, 0);
        let tick = |_| {
            let bytes = budget.next(share, sent, ROOM);
            sent += u64::from(bytes + bytes.div_ceil(ROOM as u32) * OVERHEAD as u32) + messages;
            bytes
        };
        (0..100).map(tick).collect()
    }

    #[test]
    fn budgets_are_whole_packets_that_add_up_to_the_rate() {
        let budgets = budgets(2.25 * 1200.0, 0);

        assert!(budgets.iter().all(|&bytes| bytes == 2 * 1140 || bytes == 3 * 1140), "{budgets:?}");
        assert_eq!(budgets.iter().sum::<u32>(), 225 * 1140);
    }

    #[test]
    fn messages_come_out_of_the_frames_share() {
        assert_eq!(budgets(900.0, 0)[1..], [840; 99]);
        assert_eq!(budgets(900.0, 200)[1..], [640; 99]);
    }

    #[test]
    fn the_length_of_a_tick_is_measured_however_often_the_game_polls() {
        let (mut length, start) = (TickLength::new(), Instant::now());

        let ticks =
            (0..=500).filter(|&poll| length.update(Tick(poll / 5), start + Duration::from_millis(10 * poll)));

        assert_eq!(ticks.count(), 100);
        assert!((length.seconds - 0.05).abs() < 1e-4, "{length:?}");
    }
}
