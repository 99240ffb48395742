//! The entities whose updates have a history of their own.
//!
//! A present entity with no debt has been brought up to date by each of its chunk's [turns](super::rates), and so has its chunk's
//! baseline. An entity gets a debt when a byte budget holds it back, or when its chunk's turns change. It is then sent with all
//! its changes since its own baseline or not at all, so the client never has a mixture of states. Between turns a debt is looked
//! at only by a periodic review, and when some entity leaves or is edited, so a tick costs about what it sends.

use std::collections::VecDeque;

use purview_soa::{BitSet, Buffer};

use super::history::{Deliveries, History};
use crate::ids::Stamp;

#[derive(Clone, Copy, Debug)]
pub(super) struct Debt {
    /// Its turn, on the scheduler's clock.
    pub due: f64,
    pub index: u32,
    /// The root of its [assembly](super::assemblies). The debts of one assembly lie together, and have one turn.
    pub assembly: u32,
    pub history: History,
}

impl Debt {
    #[inline]
    pub fn new(index: u32, history: History) -> Self {
        Self { due: f64::INFINITY, index, assembly: index, history }
    }
}

/// Their order rests only on what the session may read.
#[derive(Debug, Default)]
pub(super) struct Debts {
    /// Those that wait for their turn, the next first.
    pub queue: VecDeque<Debt>,
    /// Those that the next choice looks at whatever their turn.
    pub to_review: Buffer<Debt>,
}

impl Debts {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.to_review.is_empty()
    }

    /// Cancels the debts of some entities, and tells `each` the index and the baseline of each.
    pub fn cancel(&mut self, entities: &BitSet, deliveries: Deliveries, each: &mut dyn FnMut(u32, Stamp)) {
        let mut keep = |debt: &mut Debt| {
            let is_cancelled = entities.contains(debt.index);
            if is_cancelled {
                debt.history.acknowledge(deliveries);
                each(debt.index, debt.history.baseline);
            }
            !is_cancelled
        };
        self.queue.retain_mut(&mut keep);
        self.to_review.retain_mut(keep);
    }

    /// Moves the debts of some entities from the queue to the end of a list.
    #[inline]
    pub fn take(queue: &mut VecDeque<Debt>, is_taken: impl Fn(u32) -> bool, list: &mut impl Extend<Debt>) {
        list.extend(queue.iter().copied().filter(|debt| is_taken(debt.index)));
        queue.retain(|debt| !is_taken(debt.index));
    }

    /// Takes the debts of the assembly whose turn is next.
    #[inline]
    pub fn pop_turn(&mut self) -> impl Iterator<Item = Debt> + '_ {
        let assembly = self.queue.front().map(|debt| debt.assembly);
        std::iter::from_fn(move || self.queue.pop_front_if(|debt| Some(debt.assembly) == assembly))
    }

    /// Merges some into the queue. That costs only those that end up behind the first of them.
    pub fn enqueue(&mut self, debts: &mut [Debt]) {
        // The bits of floats that are not negative sort as their values do.
        if !debts.is_sorted_by_key(|debt| debt.due.to_bits()) {
            debts.sort_unstable_by_key(|debt| (debt.due.to_bits(), debt.assembly, debt.index));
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
