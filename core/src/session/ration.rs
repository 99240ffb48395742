//! The byte budget: which updates go in this frame, and what is owed for the rest.
//!
//! A present entity that is not on the list of debts was brought up to date by every frame since the last ack. One that is on it
//! is sent with all its changes since its own baseline, or not at all, so the client never has a mixture of states.

use std::cmp::Reverse;
use std::ops::Range;

use bumpalo::Bump;
use purview_soa::prefetch;

use super::SessionStats;
use super::ledger::Ledger;
use super::updates::Updates;
use crate::chunks::Standing;
use crate::ids::Stamp;
use crate::visibility::Want;
use crate::wire::{CHECKSUM, Copied};
use crate::workers::List;

/// After this many ticks the update whose turn it is goes, even if structure has left no room for it.
const PATIENCE: Stamp = 30;

/// How much less urgent the farthest entity is than the nearest.
const FAR: f32 = 4.0;

/// How much less urgent it is to repeat an update that may yet be acknowledged.
const REPEAT: f32 = 4.0;

#[derive(Clone, Copy, Debug)]
struct Debt {
    index: u32,
    /// The client surely has the entity as of this tick or later. 0 once the debt is cancelled.
    baseline: Stamp,
    /// The last frame that brought it up to date.
    sent: Stamp,
    /// A bit for each frame that did, from this tick's in bit 0 backward.
    carried: u128,
}

impl Debt {
    fn pay(&mut self, now: Stamp) {
        (self.sent, self.carried) = (now, self.carried | 1);
    }
}

#[derive(Debug, Default)]
pub(super) struct Ration {
    /// Sorted by index.
    debts: Vec<Debt>,
    /// The bytes that the last tick's updates asked for.
    demand: usize,
    /// The size of an update whose turn has come, and for which entries in flight have left no room.
    hungry: usize,
}

/// One update's place in the queue and its bytes in the staging buffer.
#[derive(Clone, Copy)]
struct Bid {
    urgency: f32,
    debt: usize,
    start: usize,
    length: usize,
    /// Whether it has a change that no frame has carried.
    is_news: bool,
}

impl Ration {
    #[inline]
    pub fn begin_tick(&mut self, now: Stamp, acked: Stamp) {
        for debt in &mut self.debts {
            debt.carried <<= 1;
            if debt.carried.checked_shr(now - acked).is_some_and(|bits| bits & 1 != 0) {
                debt.baseline = acked;
            }
        }
    }

    /// Cancels the debt on an entity that is no longer updated, and gives its baseline.
    #[inline]
    pub fn cancel(&mut self, index: u32) -> Option<Stamp> {
        let at = self.find(index)?;
        Some(std::mem::take(&mut self.debts[at].baseline))
    }

    #[inline]
    pub fn owes(&self, index: u32) -> bool {
        !self.debts.is_empty() && self.find(index).is_some()
    }

    #[inline]
    fn find(&self, index: u32) -> Option<usize> {
        self.debts.binary_search_by_key(&index, |debt| debt.index).ok()
    }

    /// The length up to which entries may fill a frame.
    #[inline]
    pub fn room_for_entries(&self, budget: usize, ledger: &Ledger, leaving: usize, events: usize) -> usize {
        if budget == 0 {
            return usize::MAX;
        }
        let removals = ledger.leaves.bytes().len()
            + 3 * leaving
            + 4 * (ledger.despawns.len() + ledger.forgets.len())
            + 8;
        // Updates get an eighth more than they last took, since a frame that just overflows is the dearest to make.
        budget.saturating_sub(
            (self.demand + self.demand / 8).min(budget / 2).max(self.hungry) + removals + events + CHECKSUM,
        )
    }

    /// Whether an entry that does not fit may go anyway, because waiting would make no more room.
    pub fn lets_one_overrun(&self, ledger: &Ledger) -> bool {
        ledger.entries.is_empty() && self.hungry == 0
    }

    /// Ends the frame's ops with as many updates as fit in the `bounds` that a budget gives it in its bundle.
    #[inline]
    pub fn write(
        &mut self,
        updates: &Updates<'_>,
        bounds: Option<Range<usize>>,
        frame: &mut Vec<u8>,
        copied: &mut List<'_, Copied>,
        staging: &mut Vec<u8>,
        stats: &mut SessionStats,
    ) {
        let (start, room) =
            (frame.len(), bounds.map_or(0..usize::MAX, |bounds| bounds.start..bounds.end - CHECKSUM));
        let limit = room.end;
        self.hungry = 0;
        updates.write(frame, copied);
        self.demand = frame.len() - start;
        if self.debts.is_empty() && frame.len() <= limit {
            return;
        }
        if !self.repay_all(updates, limit, frame) {
            frame.truncate(start);
            copied.clear();
            self.add_debts(updates, updates.arena);
            let bids = self.take_bids(updates, staging, updates.arena);
            self.award(bids, updates.ledger, staging, room, frame, stats);
        }

        let Ledger { now, acked, .. } = *updates.ledger;
        let kept_up = |debt: &Debt| debt.baseline == acked && debt.carried.trailing_ones() >= now - acked;
        self.debts.retain(|debt| debt.baseline != 0 && !kept_up(debt));
    }

    /// Adds to a frame that has every change since the last ack the older ones that are owed, and tells whether all that fits.
    fn repay_all(&mut self, updates: &Updates<'_>, limit: usize, frame: &mut Vec<u8>) -> bool {
        let Updates { context, outlook, ledger, .. } = *updates;
        for debt in self.debts.iter().filter(|debt| debt.baseline != 0) {
            if frame.len() > limit {
                return false;
            }
            let (access, published) = (
                outlook.access(context.scene, debt.index, context.audiences),
                context.encoder.published(debt.index),
            );
            let other = published.reparented.max(context.encoder.written(debt.index, debt.baseline, access));
            if other > debt.baseline || published.moved <= ledger.acked {
                context.encoder.update(frame, debt.index, debt.baseline, access);
            }
        }
        if frame.len() <= limit {
            self.debts.iter_mut().for_each(|debt| debt.pay(ledger.now));
        }
        frame.len() <= limit
    }

    fn add_debts(&mut self, updates: &Updates<'_>, arena: &Bump) {
        let mut changed = List::with_capacity_in(self.debts.len() + 64, arena);
        updates.list(&mut changed);
        changed.sort_unstable();
        changed.dedup();
        let (before, ledger) = (arena.alloc_slice_copy(&self.debts), updates.ledger);
        let mut before = before.iter().copied().filter(|debt| debt.baseline != 0).peekable();
        self.debts.clear();
        for index in changed {
            self.debts.extend(std::iter::from_fn(|| before.next_if(|debt| debt.index < index)));
            let new = Debt { index, baseline: ledger.acked, sent: ledger.now - 1, carried: u128::MAX << 1 };
            self.debts.push(before.next_if(|debt| debt.index == index).unwrap_or(new));
        }
        self.debts.extend(before);
    }

    /// Encodes every debt, and cancels those that have nothing to send.
    fn take_bids<'a>(
        &mut self,
        updates: &Updates<'_>,
        staging: &mut Vec<u8>,
        arena: &'a Bump,
    ) -> List<'a, Bid> {
        let Updates { context, outlook, ledger, .. } = *updates;
        let (scene, encoder, mut bids) =
            (context.scene, context.encoder, List::with_capacity_in(self.debts.len(), arena));
        staging.clear();
        for debt in self.debts.iter().take(256) {
            prefetch(scene.chunks.standing(debt.index));
            encoder.prefetch_move(debt.index);
            prefetch(&scene.world.importance[debt.index as usize]);
        }
        for (at, debt) in self.debts.iter_mut().enumerate() {
            let (index, start, standing) = (debt.index, staging.len(), scene.chunks.standing(debt.index));
            let (access, published) =
                (outlook.access(scene, index, context.audiences), encoder.published(index));
            encoder.update(staging, index, debt.baseline, access);
            if staging.len() == start {
                debt.baseline = 0;
                continue;
            }
            let is_news = published.moved.max(encoder.written(index, debt.sent, access)) > debt.sent;
            let urgency = if published.reparented > debt.baseline
                || outlook.pinned(scene, index, standing) == Some(Want::Forced)
            {
                f32::INFINITY
            } else {
                let discount =
                    (1.0 + (FAR - 1.0) * remoteness(updates, standing)) * if is_news { 1.0 } else { REPEAT };
                scene.world.importance[index as usize] * (ledger.now - debt.sent) as f32 / discount
            };
            bids.push(Bid { urgency, debt: at, start, length: staging.len() - start, is_news });
        }
        bids
    }

    fn award(
        &mut self,
        mut bids: List<'_, Bid>,
        ledger: &Ledger,
        staging: &[u8],
        room: Range<usize>,
        frame: &mut Vec<u8>,
        stats: &mut SessionStats,
    ) {
        let limit = room.end;
        if frame.len() + staging.len() > limit {
            bids.sort_unstable_by_key(|bid| {
                Reverse(u64::from(bid.urgency.to_bits()) << 32 | u64::from(!(bid.debt as u32)))
            });
        }
        let mut first = true;
        for Bid { urgency, debt, start, length, is_news } in bids {
            let debt = &mut self.debts[debt];
            let (waited, structure) = (ledger.now - debt.sent, urgency.is_infinite());
            let its_turn = !structure && std::mem::take(&mut first);
            let overdue = its_turn && (length > room.len() || waited > PATIENCE);
            if structure || overdue || frame.len() + length <= limit {
                frame.extend_from_slice(&staging[start..start + length]);
                debt.pay(ledger.now);
                continue;
            }
            if its_turn && !ledger.entries.is_empty() {
                self.hungry = length;
            }
            stats.held_back += 1;
            stats.longest_wait = stats.longest_wait.max(if is_news { waited } else { 0 });
        }
    }
}

/// From 0 for a chunk at one of the session's viewers to 1 at the end of their reach, or anywhere else.
#[inline]
fn remoteness(updates: &Updates<'_>, standing: &Standing) -> f32 {
    let size = updates.context.scene.config.chunk_size;
    let from_each = updates.outlook.eyes.iter().filter_map(|eye| {
        Some(eye.window(standing.anchor)?.squared_distance_to(standing.cell, size).sqrt() / eye.lens.reach)
    });
    from_each.fold(1.0, f32::min)
}
