//! The byte budget: how much of a frame entries may take, and which updates get the rest. It chooses before anything is written.
//!
//! Updates take turns by weighted fair queueing. A clock runs as turns are taken, and after its turn an entity's next is due in
//! the inverse of its weight.

use std::ops::Range;

use purview_soa::BitSet;

use super::context::Context;
use super::debts::{Debt, Debts};
use super::rows::Rows;
use super::stats::SessionStats;
use super::updates::{Picked, Updates};
use crate::Budget;
use crate::ids::Stamp;
use crate::interest::{Interest, Pinned, Row};
use crate::log::Pick;
use crate::workers::List;

/// After this many ticks the update whose turn it is goes, even if structure has left no room for it.
const PATIENCE: Stamp = 30;

/// How much less the farthest entity weighs than the nearest.
const FAR: f32 = 4.0;

/// Once in so many ticks all debts are reviewed, which keeps their acks and their weights fresh.
const REVIEW_PERIOD: Stamp = 32;

/// A frame counts as full once so many updates have not fitted.
const MISFITS: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    pub debts: Debts,
    clock: f64,
    /// The bytes that the last tick's updates asked for, or at least the budget if they did not fit.
    demand: usize,
    /// The size of an update whose turn has come, and for which entries in flight have left no room.
    pub blocked: usize,
}

impl Scheduler {
    /// Whether it has a say in this tick's updates.
    #[inline]
    pub fn may_hold_back(&self, budget: Budget) -> bool {
        budget.frame_bytes != 0 || !self.debts.is_empty()
    }

    /// How many bytes of a budget entries must leave for updates.
    #[inline]
    pub fn reserve(&self, budget: usize) -> usize {
        // Updates get an eighth more than they last took, since a frame that just overflows is the dearest to make.
        (self.demand + self.demand / 8).min(budget / 2).max(self.blocked)
    }

    /// Has the next choice look at some entities that may have been forced or given another parent.
    pub fn review(&mut self, context: &Context<'_>, rows: &Rows, entities: &[u32], marks: &mut BitSet) {
        let is_owed = |&index: &u32| {
            rows.of(context.scene.chunks, index).is_some_and(|row| rows.flags(row).owed & row.bit() != 0)
        };
        if !self.debts.queue.is_empty() && entities.iter().any(is_owed) {
            marks.with(entities.iter().copied(), |marks| self.debts.review(marks));
        }
    }

    /// Leaves in `updates` those that fit, and gives the rows whose `owed` bit the caller must flip. A row may come twice.
    /// `frame` is where the frame may lie in its buffer, which is filled up to `used`.
    pub fn choose<'a>(
        &mut self,
        updates: &mut Updates<'a>,
        interest: &Interest,
        frame: Range<usize>,
        used: usize,
        stats: &mut SessionStats,
    ) -> List<'a, Row> {
        let (room, arena, ledger) = (frame.end.saturating_sub(used), updates.picks.bump(), updates.ledger);
        let mut toggled = List::new_in(arena);
        if self.debts.is_empty()
            && let Some(length) = updates.len_within(room)
        {
            (self.demand, self.clock) = (length, 0.0);
            return toggled;
        }
        let mut to_review = List::from_iter_in(self.debts.to_review.drain(..), arena);
        if ledger.now.wrapping_add(interest.identity.session.index()) % REVIEW_PERIOD == 0 {
            to_review.extend(self.debts.queue.drain(..));
        }
        updates.take_all(|index, row| {
            to_review.push(Debt::new(index, ledger.acked, ledger.now));
            toggled.push(row);
        });
        let has_origin = arena.alloc_slice_fill_copy(ledger.rows.list.len(), false);
        let nearness = arena.alloc_slice_fill_copy(ledger.rows.list.len(), 0.0);
        let mut choice =
            Choice { updates, interest, has_origin, nearness, toggled, bytes: 0, longest_wait: 0 };
        self.send_structure(&mut choice, to_review);
        let paid = self.take_turns(&mut choice, room, frame.len());

        stats.held_back = self.debts.queue.len() - paid;
        self.demand = if stats.held_back > 0 { frame.len() } else { choice.bytes };
        stats.longest_wait =
            stats.longest_wait.max(if stats.held_back > 0 { choice.longest_wait } else { 0 });
        choice.toggled
    }

    /// Of the debts to review, sends those that no budget holds back, and queues the others.
    fn send_structure(&mut self, choice: &mut Choice<'_, '_>, mut debts: List<'_, Debt>) {
        let (Context { scene, encoder, .. }, ledger) = (choice.updates.context, choice.updates.ledger);
        debts.retain_mut(|debt| {
            debt.acknowledge(self.debts.acks);
            let Some(row) = choice.row_if_owed(debt) else { return false };
            let is_forced = ledger.rows.flags(row).pinned & row.bit() != 0
                && choice.interest.pinned(*scene, debt.index) == Some(Pinned::Forced);
            if is_forced || encoder.record(debt.index).reparented > debt.baseline {
                let is_owed = choice.add(debt, row, usize::MAX) == Ok(true);
                self.debts.to_review.extend(is_owed.then_some(*debt));
                return false;
            }
            debt.due = debt.due.min(self.clock + choice.interval(debt.index, row));
            true
        });
        self.debts.to_review.trim();
        self.debts.enqueue(&mut debts);
    }

    /// Sends debts in turn until `room` is full. Gives how many of those are in the queue again.
    fn take_turns(&mut self, choice: &mut Choice<'_, '_>, room: usize, budget: usize) -> usize {
        let (ledger, arena, start) = (choice.updates.ledger, choice.toggled.bump(), self.clock);
        let (mut paid, mut misfits, mut is_first) =
            (List::with_capacity_in(256, arena), List::new_in(arena), true);
        while misfits.len() < MISFITS
            && let Some(mut debt) = self.debts.queue.pop_front()
        {
            debt.acknowledge(self.debts.acks);
            let Some(row) = choice.row_if_owed(&debt) else { continue };
            let (mut outcome, its_turn) = (choice.add(&mut debt, row, room), std::mem::take(&mut is_first));
            match outcome {
                Err(length) if its_turn && (length > budget || ledger.now - debt.sent > PATIENCE) => {
                    outcome = choice.add(&mut debt, row, usize::MAX);
                }
                Err(length) if its_turn && ledger.entries.latest_first().next().is_some() => {
                    self.blocked = length
                }
                _ => {}
            }
            self.clock = self.clock.max(if misfits.is_empty() { debt.due } else { 0.0 });
            match outcome {
                Ok(true) => {
                    paid.push(Debt { due: debt.due.max(start) + choice.interval(debt.index, row), ..debt })
                }
                Ok(false) => {}
                Err(_) => misfits.push(debt),
            }
        }
        misfits.iter().rev().for_each(|&debt| self.debts.queue.push_front(debt));
        self.debts.enqueue(&mut paid);
        paid.len()
    }
}

/// The updates that have been chosen so far.
struct Choice<'a, 'b> {
    updates: &'a mut Updates<'b>,
    interest: &'a Interest,
    /// By subscription: whether a step of its chunk has been chosen, which brings the chunk's origin, and its nearness or 0.
    has_origin: &'b mut [bool],
    nearness: &'b mut [f32],
    toggled: List<'b, Row>,
    bytes: usize,
    longest_wait: Stamp,
}

impl Choice<'_, '_> {
    /// The row of a debt's entity, unless the client has all of it. Then the debt is over.
    #[inline]
    fn row_if_owed(&mut self, debt: &Debt) -> Option<Row> {
        let (encoder, ledger) = (&self.updates.context.encoder, self.updates.ledger);
        let row = ledger.rows.find(encoder.record(debt.index).address)?;
        let changed = encoder.changed(debt.index, self.updates.access(row));
        if changed <= debt.baseline {
            self.toggled.push(row);
            return None;
        }
        self.longest_wait =
            self.longest_wait.max(if changed > debt.sent { ledger.now - debt.sent - 1 } else { 0 });
        Some(row)
    }

    /// The time between an entity's turns: the inverse of its importance times its nearness.
    #[inline]
    fn interval(&mut self, index: u32, row: Row) -> f64 {
        let (scene, nearness) = (self.updates.context.scene, &mut self.nearness[row.subscription as usize]);
        if *nearness == 0.0 {
            let site = scene.chunks.get(self.updates.ledger.rows.list[row.subscription as usize].chunk).site;
            let from_each = self.interest.viewers.iter().filter_map(|viewer| {
                let squared =
                    viewer.window(site.anchor)?.squared_distance_to(site.cell, scene.config.chunk_size);
                Some(squared.sqrt() / viewer.ranges.reach)
            });
            *nearness = 1.0 / (1.0 + (FAR - 1.0) * from_each.fold(1.0, f32::min));
        }
        1.0 / f64::from(scene.world.importance[index as usize] * *nearness).max(1e-6)
    }

    /// Adds all that is owed of an entity if the total then fits in `room`, and tells whether it still has a debt. Otherwise
    /// gives its length.
    #[inline]
    fn add(&mut self, debt: &mut Debt, row: Row, room: usize) -> Result<bool, usize> {
        let (Debt { index, baseline, .. }, updates, at) =
            (*debt, &mut *self.updates, row.subscription as usize);
        let (Context { scene, encoder, .. }, ledger) = (updates.context, updates.ledger);
        let step = Some(scene.log.moves.of(index)).filter(|op| op.is_step);
        let pick = Pick { index, baseline, access: updates.access(row), stepped: step.is_some() };
        let origin = || if self.has_origin[at] { 0 } else { updates.stretch(row.subscription).origin_len() };
        let (picked, step) =
            (encoder.update_len(pick), step.map_or(0, |op| origin() + usize::from(op.length)));
        if self.bytes + picked + step > room {
            return Err(picked + step);
        }
        if pick.stepped {
            updates.copied[row.word as usize] |= row.bit();
            self.has_origin[at] = true;
        }
        if picked > 0 {
            updates.picks.push(Picked::Own(pick));
        }
        self.bytes += picked + step;
        debt.pay(ledger.now);
        let has_kept_up = debt.has_kept_up(ledger.acked, ledger.now);
        self.toggled.extend(has_kept_up.then_some(row));
        Ok(!has_kept_up)
    }
}
