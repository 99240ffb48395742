//! The order in which waiting entities are offered to the [`Gate`].
//!
//! What waits is a bit in its chunk, so a view of any size waits at the cost of its chunks. To keep any entity from waiting for
//! ever behind later arrivals, a session takes note of all that are waiting. Once those are overdue they go first in every
//! other tick, and when none of them is left it takes note again.

use purview_soa::ones;

use super::context::Context;
use super::gate::Gate;
use super::rows::{Flags, Rows};
use crate::chunks::{ANCHORS, Chunk, Word, is};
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
        let subscriptions = List::from_iter_in(waiting, gate.changing.bump());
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
    pub fn end_tick(&mut self, rows: &mut Rows, now: Stamp) -> (usize, Stamp) {
        let (mut count, mut any_noted) = (0, false);
        for page in &mut rows.pages {
            let waiting = std::mem::take(&mut page.waiting);
            for subscription in page.subscriptions(waiting).map(|at| rows.list[at]) {
                for flags in rows.extra[subscription.words()].iter_mut().filter(|flags| flags.waiting != 0) {
                    flags.noted &= offered(subscription.chunk, flags);
                    (count, any_noted) =
                        (count + flags.waiting.count_ones() as usize, any_noted || flags.noted != 0);
                    page.waiting |= subscription.bit();
                }
            }
        }
        if !any_noted {
            self.noted_at = (count > 0).then_some(now);
            for subscription in
                rows.pages.iter().flat_map(|page| page.subscriptions(page.waiting)).map(|at| rows.list[at])
            {
                let all = rows.extra[subscription.words()].iter_mut();
                all.for_each(|flags| flags.noted = offered(subscription.chunk, flags));
            }
        }
        (count, self.noted_at.map_or(0, |noted| now - noted + 1))
    }
}

/// The waiting entities that have a turn of their own. An anchor that is not pinned enters only with something on it.
#[inline]
fn offered(chunk: u32, flags: &Flags) -> u64 {
    if chunk == ANCHORS { flags.waiting & flags.pinned } else { flags.waiting }
}

/// A waiting entity, after the key by which it has its turn.
#[derive(Clone, Copy)]
struct Candidate {
    key: u64,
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
        self.by_depth(|_, _, flags| flags.pinned, |_| 0);
        let important = |chunk: &Chunk, word: &Word, _: &Flags| {
            if chunk.may_have(is::IMPORTANT) { word.important } else { 0 }
        };
        self.by_depth(important, |index| !scene.world.importance[index as usize].to_bits());

        let past_filter = interest.past_filter();
        let filter: Filter<'_> = past_filter.as_ref().map(|filter| filter as _);
        let has_one_view = interest.viewers.len() == 1 && interest.identity.groups.is_empty();
        interest.views(scene, filter).for_each(|view| self.by_distance(&view, has_one_view));
        if !interest.identity.groups.is_empty() {
            self.by_depth(|_, _, _| u64::MAX, |_| 0);
        }
    }

    /// The entities of a word that this round may still admit.
    #[inline]
    fn eligible(&self, chunk: u32, flags: &Flags) -> u64 {
        let noted = if self.only_noted { flags.noted } else { u64::MAX };
        offered(chunk, flags) & noted & if self.gate.allowance.new == 0 { flags.returning } else { u64::MAX }
    }

    /// Offers the entities that `among` picks, by `rank`, then depth, then index.
    #[inline]
    fn by_depth(&mut self, among: impl Fn(&Chunk, &Word, &Flags) -> u64, rank: impl Fn(u32) -> u32) {
        if self.gate.allowance.enter == 0 {
            return;
        }
        let (Context { scene, encoder, .. }, rows) = (*self.gate.context, &self.gate.ledger.rows);
        let mut candidates = List::new_in(self.gate.changing.bump());
        for &at in self.subscriptions {
            let (subscription, chunk) = (rows.list[at], scene.chunks.get(rows.list[at].chunk));
            for (word, (bits, flags)) in chunk.words.iter().zip(&rows.extra[subscription.words()]).enumerate()
            {
                for slot in ones(self.eligible(subscription.chunk, flags) & among(chunk, bits, flags))
                    .map(|bit| word * 64 + bit)
                {
                    let (member, slot) = (chunk.members[slot], slot as u32);
                    let order = u32::from(chunk.depth(member)) << 24 | member.index();
                    candidates.push(Candidate {
                        key: u64::from(rank(member.index())) << 32 | u64::from(order),
                        subscription: at as u32,
                        slot,
                    });
                }
            }
        }
        // Only as many are sorted as could enter.
        while !candidates.is_empty() && self.gate.allowance.enter > 0 {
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
                let rows = &self.gate.ledger.rows;
                candidates.retain(|candidate| {
                    let row = rows.row(candidate.subscription as usize, candidate.slot);
                    rows.flags(row).returning & row.bit() != 0
                });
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
        if self.gate.allowance.enter == 0 {
            return;
        }
        let (Context { scene, encoder, .. }, arena) = (*self.gate.context, self.gate.changing.bump());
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
            let rows = &self.gate.ledger.rows;
            let (subscription, chunk) = (rows.list[at], scene.chunks.get(rows.list[at].chunk));
            let (held, flags) = (&rows.held[subscription.words()], &rows.extra[subscription.words()]);
            set.clear();
            set.resize(held.len(), u64::MAX);
            let is_any = flags.iter().any(|flags| self.eligible(subscription.chunk, flags) != 0);
            if !is_any || !(has_one_view || view.test(chunk, self.gate.held_before(at), &mut set)) {
                continue;
            }
            while self.gate.allowance.enter > 0 {
                let flags = &self.gate.ledger.rows.extra[subscription.words()];
                set.iter_mut()
                    .zip(flags)
                    .for_each(|(bits, flags)| *bits &= self.eligible(subscription.chunk, flags));
                let count = self.affordable();
                chunk.sorted(&set, count, &mut slots);
                slots.iter().for_each(|&slot| encoder.prefetch(chunk.members[slot as usize].index()));
                for &slot in &slots {
                    self.gate.admit(self.gate.ledger.rows.row(at, slot), chunk);
                    set[slot as usize / 64] &= !(1 << (slot % 64));
                }
                if slots.len() < count {
                    break;
                }
            }
            if self.gate.allowance.enter == 0 {
                break;
            }
        }
    }
}
