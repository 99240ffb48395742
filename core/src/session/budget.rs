//! The byte budget: how much of a frame entries may take, and which updates get the rest. It chooses before anything is written.

use std::cmp::Reverse;
use std::ops::Range;

use super::context::Context;
use super::debts::{Debt, Debts};
use super::stats::SessionStats;
use super::updates::{Picked, Updates};
use crate::Budget;
use crate::ids::Stamp;
use crate::interest::{Interest, Pinned};
use crate::log::{Access, Pick};

/// After this many ticks the update whose turn it is goes, even if structure has left no room for it.
const PATIENCE: Stamp = 30;

/// How much less urgent the farthest entity is than the nearest.
const FAR: f32 = 4.0;

/// How much less urgent it is to repeat an update that may yet be acknowledged.
const REPEAT: f32 = 4.0;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    pub debts: Debts,
    /// The bytes that the last tick's updates asked for, or at least the budget if they did not fit.
    demand: usize,
    /// The size of an update whose turn has come, and for which entries in flight have left no room.
    pub blocked: usize,
}

impl Scheduler {
    /// Whether it has a say in this tick's updates.
    #[inline]
    pub fn may_hold_back(&self, budget: Budget) -> bool {
        budget.frame_bytes != 0 || !self.debts.0.is_empty()
    }

    /// How many bytes of a budget entries must leave for updates.
    #[inline]
    pub fn reserve(&self, budget: usize) -> usize {
        // Updates get an eighth more than they last took, since a frame that just overflows is the dearest to make.
        (self.demand + self.demand / 8).min(budget / 2).max(self.blocked)
    }

    /// Leaves in `updates` those that fit. `frame` is where the frame may lie in its buffer, which is filled up to `used`.
    #[inline]
    pub fn choose(
        &mut self,
        updates: &mut Updates<'_>,
        interest: &Interest,
        frame: Range<usize>,
        used: usize,
        stats: &mut SessionStats,
    ) {
        let room = frame.end.saturating_sub(used);
        self.blocked = 0;
        if self.debts.0.is_empty()
            && let Some(length) = updates.len_within(room)
        {
            self.demand = length;
            return;
        }
        self.debts.take(updates);
        let has_origin = updates.picks.bump().alloc_slice_fill_copy(updates.ledger.rows.list.len(), false);
        let mut chosen = Chosen { updates, has_origin, bytes: 0 };
        let queue = self.queue(&mut chosen, interest);
        self.fill(&mut chosen, queue, room, frame.len());

        let now = updates.ledger.now;
        let (held_back, longest_wait) =
            self.debts.0.iter().fold((0, stats.longest_wait), |(count, longest), debt| {
                (
                    count + usize::from(debt.sent != now),
                    longest.max((now - debt.sent) * Stamp::from(debt.changed > debt.sent)),
                )
            });
        (stats.held_back, stats.longest_wait) = (held_back, longest_wait);
        self.demand = if stats.held_back > 0 { frame.len() } else { self.demand };
    }

    /// Chooses the debts that are structure, and gives a key for each of the others: its urgency above its inverted position.
    fn queue<'a>(&mut self, chosen: &mut Chosen<'_, 'a>, interest: &Interest) -> &'a mut [u64] {
        let (scene, ledger, arena) =
            (chosen.updates.context.scene, chosen.updates.ledger, chosen.updates.picks.bump());
        let nearness = arena.alloc_slice_fill_iter(ledger.rows.list.iter().map(|subscription| {
            let site = scene.chunks.get(subscription.chunk).site;
            let from_each = interest.viewers.iter().filter_map(|viewer| {
                let squared =
                    viewer.window(site.anchor)?.squared_distance_to(site.cell, scene.config.chunk_size);
                Some(squared.sqrt() / viewer.ranges.reach)
            });
            1.0 / (1.0 + (FAR - 1.0) * from_each.fold(1.0, f32::min))
        }));
        let pinned = arena.alloc_slice_fill_copy(ledger.rows.held.len(), 0);
        for at in ledger.rows.pages.iter().flat_map(|page| page.subscriptions(page.pinned)) {
            ledger.rows.list[at].words().for_each(|word| pinned[word] = ledger.rows.extra[word].pinned);
        }
        let (queue, mut count) = (arena.alloc_slice_fill_copy(self.debts.0.len(), 0), 0);
        let (importance, now) = (&scene.world.importance[..], ledger.now);
        for (at, debt) in (0u32..).zip(self.debts.0.iter_mut()) {
            if debt.reparented > debt.baseline
                || (debt.row.is_in(pinned) && interest.pinned(scene, debt.index) == Some(Pinned::Forced))
            {
                chosen.add(debt, usize::MAX).ok();
                continue;
            }
            let weight = importance[debt.index as usize] * nearness[debt.row.subscription as usize];
            let urgency = weight
                * (now - debt.sent) as f32
                * [1.0 / REPEAT, 1.0][usize::from(debt.changed > debt.sent)];
            (queue[count], count) = (u64::from(urgency.to_bits()) << 32 | u64::from(!at), count + 1);
        }
        &mut queue[..count]
    }

    /// Chooses by urgency until some update does not fit in `room`. Only about as many are sorted as could fit.
    fn fill(&mut self, chosen: &mut Chosen<'_, '_>, mut queue: &mut [u64], room: usize, budget: usize) {
        let ledger = chosen.updates.ledger;
        let (mut is_first, mut is_full) = (true, false);
        while !queue.is_empty() && !is_full {
            let count = queue.len().min(room.saturating_sub(chosen.bytes) / 6 + 8);
            queue.select_nth_unstable_by_key(count - 1, |&key| Reverse(key));
            let batch;
            (batch, queue) = queue.split_at_mut(count);
            batch.sort_unstable_by_key(|&key| Reverse(key));
            for debt in batch.iter().map(|&key| !key as u32 as usize) {
                let (debt, its_turn) = (&mut self.debts.0[debt], std::mem::take(&mut is_first));
                let Err(length) = chosen.add(debt, room) else { continue };
                if its_turn && (length > budget || ledger.now - debt.sent > PATIENCE) {
                    chosen.add(debt, usize::MAX).ok();
                } else if its_turn && ledger.entries.latest_first().next().is_some() {
                    self.blocked = length;
                }
                is_full = true;
                if chosen.bytes + 4 > room {
                    break;
                }
            }
        }
        self.demand = chosen.bytes;
    }
}

/// The updates that have been chosen so far.
struct Chosen<'a, 'b> {
    updates: &'a mut Updates<'b>,
    /// By subscription, whether a step of its chunk has been, which brings the chunk's origin.
    has_origin: &'b mut [bool],
    bytes: usize,
}

impl Chosen<'_, '_> {
    /// Adds all that is owed of an entity if the total then fits in `room`, and otherwise gives its length.
    #[inline]
    fn add(&mut self, debt: &mut Debt, room: usize) -> Result<(), usize> {
        let (Debt { index, row, baseline, .. }, updates) = (*debt, &mut *self.updates);
        let (Context { scene, encoder, audiences, .. }, at) = (updates.context, row.subscription as usize);
        let step = scene.log.move_of(index).filter(|op| op.is_step);
        let access = if *audiences == Access::PUBLIC { *audiences } else { updates.ledger.rows.access(row) };
        let pick = Pick { index, baseline, access, stepped: step.is_some() };
        let origin = || if self.has_origin[at] { 0 } else { updates.stretch(row.subscription).origin_len() };
        let (picked, step) =
            (encoder.update_len(pick), step.map_or(0, |op| origin() + usize::from(op.length)));
        if self.bytes + picked + step > room {
            return Err(picked + step);
        }
        if pick.stepped {
            updates.rows[row.word as usize] |= row.bit();
            self.has_origin[row.subscription as usize] = true;
        }
        if picked > 0 {
            updates.picks.push(Picked { pick, row, encoded: None });
        }
        self.bytes += picked + step;
        debt.pay(updates.ledger.now);
        Ok(())
    }
}
