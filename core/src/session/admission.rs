//! The order in which waiting entities are offered to the [`Gate`].
//!
//! What waits is a bit in its chunk, so a view of any size waits at the cost of its chunks. To keep any entity from waiting for
//! ever behind later arrivals, a session takes note of all that are waiting. Once those are overdue they go first in every
//! other tick, and when none of them is left it takes note again.

use purview_soa::ones;

use super::context::Context;
use super::gate::Gate;
use super::ledger::Ledger;
use super::rows::{Flags, Rows};
use crate::chunks::{ANCHORS, Chunk, Chunks, Member, Word, is};
use crate::ids::Stamp;
use crate::interest::{Filter, View};
use crate::workers::List;

/// How many ticks after the session took note of an entity it is overdue.
const OVERDUE: Stamp = 30;

#[derive(Debug, Default)]
pub(super) struct Queue {
    /// When the session took note of the entities that are still noted, if any are.
    noted_at: Option<Stamp>,
    /// Whether the overdue went first in the last tick that admitted anything.
    overdue_went_first: bool,
}

impl Queue {
    /// Admits what the gate's allowance permits.
    #[inline]
    pub fn admit(&mut self, gate: &mut Gate<'_, '_>) {
        let rows = &gate.ledger.rows;
        let waiting = rows.pages.iter().flat_map(|page| page.subscriptions(page.waiting));
        let subscriptions = List::from_iter_in(waiting, gate.moved.bump());
        if subscriptions.is_empty() {
            return;
        }
        let (now, present) = (gate.ledger.now, gate.ledger.present);
        let overdue_go_first =
            !self.overdue_went_first && self.noted_at.is_some_and(|noted| now - noted >= OVERDUE);
        if overdue_go_first {
            Round { gate, subscriptions: &subscriptions, only_noted: true }.run();
        }
        Round { gate, subscriptions: &subscriptions, only_noted: false }.run();
        if gate.ledger.present > present {
            self.overdue_went_first = overdue_go_first;
        }
    }

    /// Takes note of all that wait, if none that was noted is left. Gives how many wait, and for how many frames the noted have.
    #[inline]
    pub fn end_tick(&mut self, rows: &mut Rows, chunks: &Chunks, now: Stamp) -> (usize, Stamp) {
        let (mut count, mut any_noted) = (0, false);
        for page in 0..rows.pages.len() {
            for at in rows.pages[page].subscriptions(rows.pages[page].waiting) {
                let subscription = rows.list[at];
                rows.summarise(subscription, chunks.get(subscription.chunk));
                for word in subscription.words().filter(|&word| rows.waiting[word] != 0) {
                    count += rows.waiting[word].count_ones() as usize;
                    rows.extra[word].noted &=
                        offered(subscription.chunk, rows.waiting[word], &rows.extra[word]);
                    any_noted |= rows.extra[word].noted != 0;
                }
            }
        }
        if !any_noted {
            self.noted_at = (count > 0).then_some(now);
            for page in &mut rows.pages {
                page.flagged |= page.waiting;
                for subscription in page.subscriptions(page.waiting).map(|at| rows.list[at]) {
                    for word in subscription.words() {
                        rows.extra[word].noted =
                            offered(subscription.chunk, rows.waiting[word], &rows.extra[word]);
                    }
                }
            }
        }
        (count, self.noted_at.map_or(0, |noted| now - noted + 1))
    }
}

/// The waiting entities that have a turn of their own. An anchor that is not pinned enters only with something on it.
#[inline]
fn offered(chunk: u32, waiting: u64, flags: &Flags) -> u64 {
    if chunk == ANCHORS { waiting & flags.pinned } else { waiting }
}

/// A waiting entity, after the key by which it has its turn.
#[derive(Clone, Copy)]
struct Candidate {
    key: u64,
    ordinal: u32,
    subscription: u32,
    slot: u32,
}

/// One pass over the waiting entities, in the order of `docs/rules.md`.
struct Round<'a, 'b, 'c> {
    gate: &'a mut Gate<'b, 'c>,
    /// Those in which any may wait.
    subscriptions: &'a [usize],
    only_noted: bool,
}

impl Round<'_, '_, '_> {
    fn run(&mut self) {
        let (Context { scene, .. }, interest) = (*self.gate.context, self.gate.interest);
        self.by_depth(
            |rows, at, _| rows.pages[rows.list[at].page()].pinned & rows.list[at].bit() != 0,
            |_, flags| flags.pinned,
            |_| 0,
        );
        self.by_depth(
            |_, _, chunk| chunk.may_have(is::IMPORTANT),
            |word, _| word.important,
            |index| !scene.world.importance[index as usize].to_bits(),
        );

        let past_filter = interest.past_filter();
        let filter: Filter<'_> = past_filter.as_ref().map(|filter| filter as _);
        let has_one_view = interest.viewers.len() == 1 && interest.identity.groups.is_empty();
        interest.views(scene, filter).for_each(|view| self.by_distance(&view, has_one_view));
        if !interest.identity.groups.is_empty() {
            self.by_depth(|_, _, _| true, |_, _| u64::MAX, |_| 0);
        }
    }

    /// Leaves in a set of a subscription's slots those that this round may still admit, and tells whether any is left.
    #[inline]
    fn keep_eligible(&mut self, at: usize, chunk: &Chunk, set: &mut [u64]) -> bool {
        let (Ledger { rows, detached, .. }, mut any) = (&mut *self.gate.ledger, 0);
        let (subscription, is_flagged) = (rows.list[at], rows.is_flagged(at));
        for (nth, (word, bits)) in subscription.words().zip(set).enumerate() {
            let flags = if is_flagged { &rows.extra[word] } else { &Flags::NONE };
            *bits &= offered(subscription.chunk, rows.waiting[word], flags)
                & if self.only_noted { flags.noted } else { u64::MAX };
            if self.gate.allowance.new == 0 && *bits != 0 {
                let is_new = |bit: &usize| !detached.contains(chunk.members[nth * 64 + bit].ordinal);
                let new = ones(*bits & !flags.new).filter(is_new).fold(flags.new, |new, bit| new | 1 << bit);
                rows.extra_mut(rows.row(at, nth as u32 * 64)).new = new;
                *bits &= !new;
            }
            any |= *bits;
        }
        any != 0
    }

    /// Offers the entities that `among` picks in the subscriptions that `may_have` any, by `rank`, then depth, then index.
    #[inline]
    fn by_depth(
        &mut self,
        may_have: impl Fn(&Rows, usize, &Chunk) -> bool,
        among: impl Fn(&Word, &Flags) -> u64,
        rank: impl Fn(u32) -> u32,
    ) {
        if self.gate.is_closed() {
            return;
        }
        let (Context { scene, encoder, .. }, arena) = (*self.gate.context, self.gate.moved.bump());
        let (mut candidates, mut set) = (List::new_in(arena), List::new_in(arena));
        for &at in self.subscriptions {
            let rows = &self.gate.ledger.rows;
            let chunk = scene.chunks.get(rows.list[at].chunk);
            if !may_have(rows, at, chunk) {
                continue;
            }
            set.clear();
            set.extend(
                (0..)
                    .step_by(64)
                    .zip(&chunk.words)
                    .map(|(slot, word)| among(word, rows.flags(rows.row(at, slot)))),
            );
            self.keep_eligible(at, chunk, &mut set);
            for (word, &bits) in set.iter().enumerate() {
                for slot in ones(bits).map(|bit| word * 64 + bit) {
                    let member = chunk.members[slot];
                    let key = u64::from(rank(member.index())) << 32
                        | u64::from(Member::key(chunk.depth(member), member.index()));
                    candidates.push(Candidate {
                        key,
                        ordinal: member.ordinal,
                        subscription: at as u32,
                        slot: slot as u32,
                    });
                }
            }
        }
        // Only as many are sorted as could enter.
        while !candidates.is_empty() && !self.gate.is_closed() {
            let count = self.affordable().min(candidates.len());
            candidates.select_nth_unstable_by_key(count - 1, |candidate| candidate.key);
            candidates[..count].sort_unstable_by_key(|candidate| candidate.key);
            candidates[..count]
                .iter()
                .for_each(|candidate| encoder.prefetch(candidate.key as u32 & 0xff_ffff));
            for Candidate { subscription, slot, .. } in candidates.drain(..count) {
                let rows = &self.gate.ledger.rows;
                self.gate.admit(
                    rows.row(subscription as usize, slot),
                    scene.chunks.get(rows.list[subscription as usize].chunk),
                );
            }
            if self.gate.allowance.new == 0 {
                candidates.retain(|candidate| self.gate.ledger.detached.contains(candidate.ordinal));
            }
        }
    }

    /// How many entities to offer at once.
    #[inline]
    fn affordable(&self) -> usize {
        let (enter, new) = (self.gate.allowance.enter, self.gate.allowance.new);
        // A few returning entities would otherwise be sorted one at a time.
        (if new == 0 { enter } else { enter.min(new) } as usize).max(16)
    }

    /// Offers what one viewer has in view, the nearest chunk first. With `has_one_view`, that is all that is not pinned.
    fn by_distance(&mut self, view: &View<'_>, has_one_view: bool) {
        if self.gate.is_closed() {
            return;
        }
        let (Context { scene, encoder, .. }, arena) = (*self.gate.context, self.gate.moved.bump());
        let mut order = List::with_capacity_in(self.subscriptions.len(), arena);
        for &at in self.subscriptions {
            let site = scene.chunks.get(self.gate.ledger.rows.list[at].chunk).site;
            if let Some(window) = view.viewer.window(site.anchor) {
                let distance = window.squared_distance_to(site.cell, scene.config.chunk_size);
                order.push(((distance.to_bits(), site.anchor, site.cell[1], site.cell[0]), at));
            }
        }
        order.sort_unstable();

        let (mut set, mut slots) = (List::new_in(arena), List::with_capacity_in(64, arena));
        for (_, at) in order {
            let chunk = scene.chunks.get(self.gate.ledger.rows.list[at].chunk);
            set.clear();
            set.resize(chunk.words.len(), u64::MAX);
            if !(has_one_view
                || self.keep_eligible(at, chunk, &mut set)
                    && view.test(chunk, self.gate.held_before(at), &mut set))
            {
                continue;
            }
            while self.keep_eligible(at, chunk, &mut set) {
                chunk.sorted(&set, self.affordable(), &mut slots);
                slots.iter().for_each(|&slot| encoder.prefetch(chunk.members[slot as usize].index()));
                for &slot in &slots {
                    self.gate.admit(self.gate.ledger.rows.row(at, slot), chunk);
                    set[slot as usize / 64] &= !(1 << (slot % 64));
                }
                if self.gate.is_closed() {
                    return;
                }
            }
        }
    }
}
