//! The ticks at which the chunks of one period and phase have their turn, and the baseline that those chunks share.

use super::history::{Deliveries, History};
use crate::ids::Stamp;

/// A cadence has a turn in every tick once acks have advanced for so many periods without naming one of its turns. Otherwise a
/// link that loses every third frame could lose them all.
const PATIENCE: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cadence {
    pub period: u32,
    phase: u32,
    /// A bit for every `period`th tick.
    pattern: u64,
    /// It has no turns before `start`, and one in every tick from `hurried` on.
    start: Stamp,
    hurried: Stamp,
    /// The last of its turns that the client has acknowledged.
    pub baseline: Stamp,
    /// In how many ticks acks have advanced since then.
    misses: u32,
}

impl Cadence {
    /// For chunks that the client has acknowledged as of `baseline`.
    pub fn new(period: u32, phase: u32, baseline: Stamp, start: Stamp) -> Self {
        let pattern = (0..u64::BITS).step_by(period as usize).fold(0, |pattern, bit| pattern | 1 << bit);
        Self { period, phase, pattern, start, hurried: Stamp::MAX, baseline, misses: 0 }
    }

    /// That of the chunks which are not slowed.
    #[inline]
    pub fn every_tick(baseline: Stamp) -> Self {
        Self { period: 1, phase: 0, pattern: u64::MAX, start: 0, hurried: 0, baseline, misses: 0 }
    }

    /// A bit for each of the 64 ticks from `first` on in which it has a turn.
    #[inline]
    fn turns(&self, first: Stamp) -> u64 {
        let from = |stamp: Stamp| u64::MAX.unbounded_shl(stamp.saturating_sub(first));
        let next =
            if self.period == 1 { 0 } else { (self.phase + self.period - first % self.period) % self.period };
        (self.pattern << next | from(self.hurried)) & from(self.start)
    }

    #[inline]
    pub fn is_due(&self, now: Stamp) -> bool {
        now >= self.hurried || now % self.period == self.phase
    }

    /// Call it in each tick in which an ack has shown progress.
    pub fn acknowledge(&mut self, deliveries: Deliveries, now: Stamp) {
        let first = deliveries.last.saturating_sub(63);
        let latest = deliveries.latest_of(self.turns(first), first);
        if latest > self.baseline {
            (self.baseline, self.misses) = (latest, 0);
            self.hurried = if self.hurried <= latest { Stamp::MAX } else { self.hurried };
        } else {
            self.misses += 1;
            self.hurried =
                self.hurried.min(if self.misses >= PATIENCE * self.period { now } else { Stamp::MAX });
        }
    }

    /// Its turns up to the tick `last`.
    #[inline]
    pub fn history(&self, deliveries: Deliveries, last: Stamp) -> History {
        let up_to_last =
            |first: Stamp| self.turns(first) & !u64::MAX.unbounded_shl((last + 1).saturating_sub(first));
        let (first, recent) = (deliveries.last + 1, last.saturating_sub(63));
        let sent = up_to_last(recent).checked_ilog2().map_or(0, |at| recent + at).max(self.baseline);
        History { baseline: self.baseline, sent, carried: up_to_last(first), first }
    }
}
