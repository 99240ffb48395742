//! Chooses the debts that a frame pays, and keeps its updates within the byte budget. It chooses before anything is written.
//!
//! Debts take turns by weighted fair queueing. A clock runs as turns are taken, and after its turn an entity's next is due in
//! the inverse of its weight.
//!
//! With rates, the chunks that are due share what the debts leave. Each goes whole or is passed over, so its entities need no debts.

use purview_soa::BitSet;

use super::assemblies;
use super::choice::{Choice, Outcome, Owed};
use super::context::Context;
use super::debts::{Debt, Debts};
use super::rates::Offer;
use super::rows::Rows;
use super::stats::SessionStats;
use crate::Budget;
use crate::ids::Stamp;
use crate::workers::List;

/// After this many ticks the update whose turn it is goes, even if structure has left no room for it.
const PATIENCE: Stamp = 30;

/// Once in so many ticks all debts are reviewed, which keeps their acks and their weights fresh.
const REVIEW_PERIOD: Stamp = 32;

/// A frame counts as full once so many updates have not fitted.
const MISFITS: usize = 4;

/// The same for chunks, which cost more to try.
const CHUNK_MISFITS: usize = 2;

/// Once the first chunk has not fitted in so many frames in a row, its entities take turns with the debts.
const STALLS: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    pub debts: Debts,
    clock: f64,
    /// Whether some update did not fit in the last frame. If so, all updates take turns with the debts.
    is_full: bool,
    /// In how many frames in a row the first chunk has not fitted.
    stalls: u32,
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

    /// Has the next choice look at some entities that may have been forced or given another parent, and at the assemblies that they
    /// are in now.
    pub fn review(&mut self, context: &Context<'_>, rows: &Rows, entities: &[u32], marks: &mut BitSet) {
        let entities = entities.iter().flat_map(|&index| [index, assemblies::root(context.scene, index)]);
        let is_owed = |index: u32| rows.of(context.scene.chunks, index).is_some_and(|row| rows.is_owed(row));
        if !self.debts.queue.is_empty() && entities.clone().any(is_owed) {
            let Debts { queue, to_review } = &mut self.debts;
            marks.with(entities, |marks| Debts::take(queue, |index| marks.contains(index), &mut **to_review));
        }
    }

    /// Picks the choice's updates, keeps those that fit in `room`, out of a frame's `budget` if it has one, and adds the `offers`
    /// that do. `incomplete` has the roots of the assemblies that the frame must bring up to date.
    pub fn choose(
        &mut self,
        choice: &mut Choice<'_, '_>,
        (offers, incomplete): (&[Offer], &[u32]),
        room: usize,
        budget: Option<usize>,
        stats: &mut SessionStats,
    ) {
        let (arena, ledger) = (choice.toggled.bump(), choice.updates.ledger);
        let mut to_review = List::from_iter_in(self.debts.to_review.drain(..), arena);
        if ledger.now.wrapping_add(choice.interest.identity.session.index()) % REVIEW_PERIOD == 0 {
            to_review.extend(self.debts.queue.drain(..));
        }
        choice.gather(&mut to_review, incomplete, &mut self.debts.queue);
        choice.pick_changes();

        let has_debts = !(to_review.is_empty() && self.debts.queue.is_empty());
        let fitting = match budget {
            None => Some(0),
            Some(_) if self.is_full && has_debts || self.stalls >= STALLS => None,
            Some(_) => choice.updates.len_within(room),
        };
        match fitting {
            Some(length) if !has_debts && offers.is_empty() => {
                (self.demand, self.clock, self.is_full, self.stalls) = (length, 0.0, false, 0);
                return;
            }
            Some(length) => choice.bytes = length,
            None => {
                let mut debts = List::new_in(arena);
                choice.take_updates(&mut debts);
                choice.gather(&mut debts, &[], &mut self.debts.queue);
                to_review.extend_from_slice(&debts);
            }
        }
        choice.is_short_of_room = fitting.is_none();
        let frame_bytes = budget.unwrap_or(usize::MAX);
        let in_pieces = self.send_structure(choice, &to_review, frame_bytes);
        let settled = self.take_turns(choice, room, frame_bytes);
        let passed_over = self.take_offers(choice, offers, room);

        stats.held_back = self.debts.queue.len() - settled + in_pieces + passed_over;
        self.demand = budget.filter(|_| self.is_full || passed_over > 0).unwrap_or(choice.bytes);
        stats.longest_wait =
            stats.longest_wait.max(if stats.held_back > 0 { choice.longest_wait } else { 0 });
    }

    /// Adds chunks until `room` is full, first those that have waited longest for their interval. Gives how many are passed over.
    fn take_offers(&mut self, choice: &mut Choice<'_, '_>, offers: &[Offer], room: usize) -> usize {
        let (arena, stalls) = (choice.toggled.bump(), std::mem::take(&mut self.stalls));
        // The bits of floats that are not negative sort as their values do.
        let key =
            |(at, &offer): (usize, &Offer)| u64::from(!choice.priority(offer).to_bits()) << 32 | at as u64;
        let order = arena.alloc_slice_fill_iter(offers.iter().enumerate().map(key));
        order.sort_unstable();
        let (mut passed_over, mut is_first) = (0, true);
        for offer in order.iter().map(|&key| offers[key as u32 as usize]) {
            let before = choice.bytes;
            if passed_over < CHUNK_MISFITS {
                if choice.add_turn(offer, room) {
                    is_first &= choice.bytes == before;
                    continue;
                }
                if std::mem::take(&mut is_first) {
                    self.stalls = stalls + 1;
                    if self.stalls > STALLS {
                        let mut debts = List::new_in(arena);
                        choice.take_updates(&mut debts);
                        self.debts.to_review.extend_from_slice(&debts);
                        passed_over += debts.len();
                        continue;
                    }
                }
                choice.updates.pass_over();
            }
            passed_over += 1;
            choice.longest_wait = choice.longest_wait.max(offer.age.saturating_sub(offer.period));
        }
        passed_over
    }

    /// Of the debts to review, sends those that wait for no turn, and queues the others. Gives how many of the former are longer
    /// than the whole `budget`, and so travel in pieces.
    fn send_structure(&mut self, choice: &mut Choice<'_, '_>, debts: &[Debt], budget: usize) -> usize {
        let arena = choice.toggled.bump();
        let (mut waiting, mut owed, mut in_pieces) =
            (List::with_capacity_in(debts.len(), arena), List::new_in(arena), 0);
        for assembly in debts.chunk_by(|a, b| a.assembly == b.assembly) {
            if !choice.open(assembly.iter().copied(), &mut owed) {
                continue;
            }
            let is_structure = choice.is_structure(&owed);
            if !is_structure && !choice.is_forced(&owed) {
                let due =
                    owed.iter().map(|owed| owed.debt.due).fold(self.clock + choice.interval(&owed), f64::min);
                waiting.extend(due_at(&owed, due));
                continue;
            }
            let room = if is_structure || !choice.may_go_in_pieces(0) {
                usize::MAX
            } else {
                choice.bytes.saturating_add(budget)
            };
            let mut outcome =
                (is_structure || !choice.is_in_pieces(&owed)).then(|| choice.add(&mut owed, room));
            match outcome {
                Some(Outcome::TooLong(length)) if choice.may_go_in_pieces(length) => {
                    choice.send_in_pieces(&owed)
                }
                Some(Outcome::TooLong(_)) => outcome = Some(choice.add(&mut owed, usize::MAX)),
                _ => {}
            }
            in_pieces += usize::from(matches!(outcome, None | Some(Outcome::TooLong(_))));
            if outcome != Some(Outcome::Over) {
                self.debts.to_review.extend(owed.iter().map(|owed| owed.debt));
            }
        }
        self.debts.to_review.trim();
        self.debts.enqueue(&mut waiting);
        in_pieces
    }

    /// Sends debts in turn until `room` is full. Gives how many in the queue have been sent, or wait only for their rate.
    fn take_turns(&mut self, choice: &mut Choice<'_, '_>, room: usize, budget: usize) -> usize {
        let (ledger, arena, start) = (choice.updates.ledger, choice.toggled.bump(), self.clock);
        let mut paid = List::with_capacity_in(256.min(self.debts.queue.len()), arena);
        let (mut passed, mut owed) = (List::new_in(arena), List::new_in(arena));
        let (mut misfits, mut slowed, mut is_first, mut next_due) = (0, 0, true, f64::INFINITY);
        while misfits < MISFITS && !self.debts.queue.is_empty() {
            if !choice.open(self.debts.pop_turn(), &mut owed) {
                continue;
            }
            let (is_in_pieces, due) = (choice.is_in_pieces(&owed), owed[0].debt.due);
            if is_in_pieces || !choice.is_due(&owed) {
                slowed += if is_in_pieces { 0 } else { owed.len() };
                passed.extend(due_at(&owed, due));
                continue;
            }
            let (mut outcome, its_turn) = (choice.add(&mut owed, room), std::mem::take(&mut is_first));
            let is_overdue = || owed.iter().any(|owed| ledger.now - owed.debt.history.sent > PATIENCE);
            match outcome {
                Outcome::TooLong(length) if length > budget / 2 && choice.may_go_in_pieces(length) => {
                    choice.send_in_pieces(&owed);
                    is_first = its_turn;
                    passed.extend(due_at(&owed, due));
                    continue;
                }
                Outcome::TooLong(length)
                    if its_turn && choice.is_short_of_room && (length > budget || is_overdue()) =>
                {
                    outcome = choice.add(&mut owed, usize::MAX);
                }
                Outcome::TooLong(length) if its_turn && choice.has_entries() => self.blocked = length,
                _ => {}
            }
            self.clock = self.clock.max(if misfits == 0 { due } else { 0.0 });
            if let Outcome::TooLong(_) = outcome {
                misfits += 1;
                passed.extend(due_at(&owed, due));
                continue;
            }
            let due = due.max(start) + choice.interval(&owed);
            next_due = next_due.min(due);
            if outcome == Outcome::Paid {
                paid.extend(due_at(&owed, due));
            }
        }
        // Spare room goes to later turns, which must not put off those that come round again in the next tick.
        self.clock = self.clock.min(next_due);
        self.is_full = misfits > 0;
        passed.iter().rev().for_each(|&debt| self.debts.queue.push_front(debt));
        self.debts.enqueue(&mut paid);
        paid.len() + slowed
    }
}

/// Some debts, with this turn.
#[inline(always)]
fn due_at(owed: &[Owed], due: f64) -> impl Iterator<Item = Debt> {
    owed.iter().map(move |owed| Debt { due, ..owed.debt })
}
