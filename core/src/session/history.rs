//! Works out a baseline for something that not every frame carries, from the frames that did and those that have arrived.

use crate::ids::Stamp;

/// What is known of the frames that a client has applied, if it can apply this tick's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Deliveries {
    /// The last frame that it has acknowledged, or else the epoch's first.
    pub last: Stamp,
    /// A bit for each of the 64 frames up to that one which it has applied. The highest is for the last.
    pub applied: u64,
    /// From the frame `steady_from` on, it has not missed more than `repeats` in a row.
    pub steady_from: Stamp,
    pub repeats: u32,
}

impl Deliveries {
    /// The latest of some frames that it has acknowledged, or 0. `frames` has a bit for each from `first` on.
    #[inline]
    pub fn latest_of(self, frames: u64, first: Stamp) -> Stamp {
        let applied = match self.last.checked_sub(first) {
            None => 0,
            Some(age @ ..64) => self.applied >> (63 - age),
            Some(age) => self.applied.unbounded_shl(age - 63),
        };
        (frames & applied).checked_ilog2().map_or(0, |latest| first + latest)
    }
}

/// The frames that have brought an entity up to date, or all the entities of a chunk.
#[derive(Clone, Copy, Debug)]
pub(super) struct History {
    /// The client has acknowledged having it as of this tick or a later one.
    pub baseline: Stamp,
    /// The last such frame, and the first of an unbroken run that ends there.
    pub sent: Stamp,
    run_start: Stamp,
    /// A bit for each that is not acknowledged, from the tick `first` on. Those too late for a bit have none, even `sent`.
    carried: u64,
    first: Stamp,
}

impl History {
    /// That of what every frame before this tick's has brought up to date.
    #[inline]
    pub fn of_every_frame(Deliveries { last, .. }: Deliveries, now: Stamp) -> Self {
        let (first, sent) = (last + 1, last.max(now - 1));
        Self { baseline: last, sent, run_start: first, carried: low_bits(sent - last), first }
    }

    /// Notes that this tick's frame brings it up to date.
    #[inline]
    pub fn carry(&mut self, now: Stamp) {
        self.run_start = if self.carried == 0 || self.sent + 1 < now { now } else { self.run_start };
        self.first = if self.carried == 0 { now } else { self.first };
        (self.sent, self.carried) = (now, self.carried | 1u64.unbounded_shl(now - self.first));
    }

    /// Notes that the client has acknowledged having it as of a tick, by way of a transfer.
    #[inline]
    pub fn settle(&mut self, made: Stamp) {
        self.run_start = if made > self.sent { made } else { self.run_start };
        (self.baseline, self.sent) = (self.baseline.max(made), self.sent.max(made));
    }

    #[inline]
    pub fn acknowledge(&mut self, deliveries: Deliveries) {
        if let Some(age) = deliveries.last.checked_sub(self.first) {
            let is_in_run = (self.run_start..=self.sent).contains(&deliveries.last);
            let latest =
                if is_in_run { deliveries.last } else { deliveries.latest_of(self.carried, self.first) };
            self.baseline = self.baseline.max(latest);
            (self.carried, self.first) = (self.carried.unbounded_shr(age + 1), deliveries.last + 1);
        }
    }

    /// The baseline on which this tick's frame may build. A client that can apply the frame has one of any `repeats + 1` in a
    /// row, so it may be later than the acknowledged one.
    #[inline]
    pub fn frame_baseline(&self, Deliveries { steady_from, repeats, .. }: Deliveries) -> Stamp {
        if self.sent < steady_from {
            return self.baseline;
        }
        let runs = (0..repeats).fold(self.carried, |runs, _| runs & runs >> 1);
        let latest =
            if repeats == 0 { self.sent } else { runs.checked_ilog2().map_or(0, |at| self.first + at) };
        if latest < steady_from { self.baseline } else { self.baseline.max(latest) }
    }

    /// Whether all that another says holds of it too. Both have been acknowledged as far as they can be.
    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        let carried = match self.first.checked_sub(other.first) {
            Some(later) => self.carried.unbounded_shl(later),
            None => self.carried.unbounded_shr(other.first - self.first),
        };
        let before = |stamp: Stamp| low_bits(stamp.saturating_sub(other.first));
        let needed = other.carried | before(other.sent + 1) & !before(other.run_start);
        self.baseline >= other.baseline
            && self.sent >= other.sent
            && other.sent < other.first.saturating_add(u64::BITS)
            && needed & !carried & !before(self.baseline + 1) == 0
    }
}

#[inline]
fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The history of some turns, after an ack of all the frames up to the tenth.
    fn of_turns(turns: &[Stamp]) -> History {
        let mut history = History::of_every_frame(Deliveries { last: 1, ..Deliveries::default() }, 2);
        turns.iter().for_each(|&turn| history.carry(turn));
        history.acknowledge(Deliveries { last: 10, applied: u64::MAX, ..Deliveries::default() });
        history
    }

    #[test]
    fn a_turn_that_came_too_late_for_a_bit_must_be_covered_all_the_same() {
        assert!(of_turns(&[2, 20, 30]).covers(&of_turns(&[2, 20])));
        assert!(!of_turns(&[2]).covers(&of_turns(&[2, 70])));
        assert!(!of_turns(&[2, 71]).covers(&of_turns(&[2, 70])));
    }
}
