//! What a byte budget has held back.
//!
//! A present entity with no debt has been brought up to date by every frame since the last ack, so its baseline is that ack.
//! One with a debt has a baseline of its own. It is sent with all its changes since then or not at all, so the client never
//! has a mixture of states. Between turns a debt is looked at only by a periodic review, and when some entity leaves or
//! is edited, so a tick costs about what it sends.

use std::collections::VecDeque;

use purview_soa::{BitSet, Buffer};

use crate::ids::Stamp;

#[derive(Clone, Copy, Debug)]
pub(super) struct Debt {
    /// Its turn, on the scheduler's clock.
    pub due: f64,
    pub index: u32,
    /// The client surely has the entity as of this tick or a later one.
    pub baseline: Stamp,
    /// The last frame that brought it up to date.
    pub sent: Stamp,
    /// A bit for each unacknowledged frame that did, from the tick `first` on. Those too late for a bit go unrecorded.
    pub carried: u32,
    pub first: Stamp,
}

/// A bit for each frame after `acked` up to `last`.
#[inline]
fn all_frames(acked: Stamp, last: Stamp) -> u32 {
    !u32::MAX.unbounded_shl(last - acked)
}

impl Debt {
    /// For an entity that had none in the last tick.
    #[inline]
    pub fn new(index: u32, acked: Stamp, now: Stamp) -> Self {
        Self {
            due: f64::INFINITY,
            index,
            baseline: acked,
            sent: now - 1,
            carried: all_frames(acked, now - 1),
            first: acked + 1,
        }
    }

    /// Notes that this tick's frame brings it up to date.
    #[inline]
    pub fn pay(&mut self, now: Stamp) {
        self.first = if self.carried == 0 { now } else { self.first };
        (self.sent, self.carried) = (now, self.carried | 1u32.unbounded_shl(now - self.first));
    }

    /// An ack names one frame, so it moves the baseline only if that frame carried the entity.
    #[inline]
    pub fn acknowledge(&mut self, acks: Acks) {
        let Some(age) = acks.last.checked_sub(self.first) else { return };
        let both = u64::from(self.carried) & acks.recent.unbounded_shr(63u32.wrapping_sub(age));
        self.baseline = both.checked_ilog2().map_or(self.baseline, |latest| self.first + latest);
        (self.carried, self.first) = (self.carried.unbounded_shr(age + 1), acks.last + 1);
    }

    /// Whether every frame from the last ack up to this tick's has carried it.
    #[inline]
    pub fn has_kept_up(&self, acked: Stamp, now: Stamp) -> bool {
        (self.baseline, self.first, self.carried) == (acked, acked + 1, all_frames(acked, now))
            && now - acked <= u32::BITS
    }
}

/// The frames that have been acknowledged lately.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Acks {
    last: Stamp,
    /// A bit for each of 64 frames. The highest is the last.
    recent: u64,
}

impl Acks {
    #[inline]
    pub fn add(&mut self, acked: Stamp) {
        *self = Self { last: acked, recent: self.recent.unbounded_shr(acked - self.last) | 1 << 63 };
    }
}

/// Their order rests only on what the session may read.
#[derive(Debug, Default)]
pub(super) struct Debts {
    /// Those that wait for their turn, the next first.
    pub queue: VecDeque<Debt>,
    /// Those that the next choice looks at whatever their turn.
    pub to_review: Buffer<Debt>,
    pub acks: Acks,
}

impl Debts {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.to_review.is_empty()
    }

    /// Cancels the debts of some entities, and tells `each` the index and the baseline of each.
    pub fn cancel(&mut self, entities: &BitSet, each: &mut dyn FnMut(u32, Stamp)) {
        let mut keep = |debt: &mut Debt| {
            let is_cancelled = entities.contains(debt.index);
            if is_cancelled {
                debt.acknowledge(self.acks);
                each(debt.index, debt.baseline);
            }
            !is_cancelled
        };
        self.queue.retain_mut(&mut keep);
        self.to_review.retain_mut(keep);
    }

    /// Has the next choice look at the debts of some entities.
    #[inline]
    pub fn review(&mut self, entities: &BitSet) {
        self.to_review.extend(self.queue.iter().filter(|debt| entities.contains(debt.index)));
        self.queue.retain(|debt| !entities.contains(debt.index));
    }

    /// Merges some into the queue. That costs only those that end up behind the first of them.
    pub fn enqueue(&mut self, debts: &mut [Debt]) {
        // The bits of floats that are not negative sort as their values do.
        if !debts.is_sorted_by_key(|debt| debt.due.to_bits()) {
            debts.sort_unstable_by_key(|debt| (debt.due.to_bits(), debt.index));
        }
        let (mut old, mut new) = (self.queue.len(), debts.len());
        if self.queue.capacity() < old + new {
            // There is one for each session, so doubling would waste too much.
            self.queue.reserve_exact(new + old / 4);
        }
        self.queue.extend(&*debts);
        while new > 0 && old > 0 {
            let takes_old = self.queue[old - 1].due > debts[new - 1].due;
            self.queue[old + new - 1] = if takes_old { self.queue[old - 1] } else { debts[new - 1] };
            (old, new) = (old - usize::from(takes_old), new - usize::from(!takes_old));
        }
        self.queue.iter_mut().zip(&debts[..new]).for_each(|(place, debt)| *place = *debt);
        if self.queue.capacity() > 8 * self.queue.len() + 4096 {
            self.queue.shrink_to(2 * self.queue.len());
        }
    }
}
