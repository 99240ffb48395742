//! The order in which waiting entities are offered to the [`Gate`]. It is that of `docs/rules.md`.

use purview_soa::{ones, prefetch};

use super::context::Context;
use super::gate::Gate;
use super::ledger::Ledger;
use super::rows::{Flags, offered};
use crate::chunks::{Chunk, Member, Word, is};
use crate::interest::{Filter, View};
use crate::workers::List;

/// A waiting entity, after the key by which it has its turn.
#[derive(Clone, Copy)]
struct Candidate {
    key: u64,
    member: Member,
    subscription: u32,
    slot: u32,
}

/// One pass over the waiting entities.
pub(super) struct Round<'a, 'b, 'c> {
    pub gate: &'a mut Gate<'b, 'c>,
    /// Those in which any may wait.
    pub subscriptions: &'a [usize],
    pub only_noted: bool,
}

impl Round<'_, '_, '_> {
    pub fn run(&mut self) {
        let (Context { scene, groups, .. }, interest) = (*self.gate.context, self.gate.interest);
        let (rows, arena) = (&self.gate.ledger.rows, self.gate.moved.bump());
        let pinned = rows.pages.iter().flat_map(|page| page.subscriptions(page.pinned & page.waiting));
        let (pinned, mut important) = (List::from_iter_in(pinned, arena), List::new_in(arena));
        if scene.chunks.flags & is::IMPORTANT != 0 {
            let may_have = |&&at: &&usize| scene.chunks.get(rows.list[at].chunk).may_have(is::IMPORTANT);
            important.extend(self.subscriptions.iter().filter(may_have));
        }
        self.by_depth(&pinned, |_, flags| flags.pinned, |_| 0);
        self.by_depth(
            &important,
            |word, _| word.important,
            |index| !scene.world.importance[index as usize].to_bits(),
        );
        let past_filter = interest.past_filter();
        let filter: Filter<'_> = past_filter.as_ref().map(|filter| filter as _);
        let shares_sight = interest.identity.groups.iter().any(|&group| !groups.get(group).places.is_empty());
        let has_one_view = interest.viewers.len() == 1 && !shares_sight;
        interest.views(scene, filter).for_each(|view| self.by_distance(&view, has_one_view));
        if shares_sight {
            self.by_depth(self.subscriptions, |_, _| u64::MAX, |_| 0);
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

    /// Offers the entities that `among` picks in some subscriptions, by `rank`, then depth, then index.
    fn by_depth(
        &mut self,
        subscriptions: &[usize],
        among: impl Fn(&Word, &Flags) -> u64,
        rank: impl Fn(u32) -> u32,
    ) {
        let (chunks, arena) = (self.gate.context.scene.chunks, self.gate.moved.bump());
        let (mut batch, mut set, mut first) = (List::new_in(arena), List::new_in(arena), 0);
        // Each pass finds the next few that could enter, so that a long queue is never sorted.
        while !subscriptions.is_empty() && !self.gate.is_closed() {
            let (count, mut bound) = (self.affordable(), u64::MAX);
            for &at in subscriptions {
                let rows = &self.gate.ledger.rows;
                let chunk = chunks.get(rows.list[at].chunk);
                set.clear();
                let words = (0..).step_by(64).zip(&chunk.words);
                set.extend(words.map(|(slot, word)| among(word, rows.flags(rows.row(at, slot)))));
                if !self.keep_eligible(at, chunk, &mut set) {
                    continue;
                }
                for (word, &bits) in set.iter().enumerate() {
                    for slot in ones(bits).map(|bit| word * 64 + bit) {
                        let member = chunk.members[slot];
                        let order = Member::key(chunk.depth(member), member.index());
                        let key = u64::from(rank(member.index())) << 32 | u64::from(order);
                        if (first..bound).contains(&key) {
                            batch.push(Candidate { key, member, subscription: at as u32, slot: slot as u32 });
                        }
                    }
                }
                if batch.len() / 3 > count {
                    bound = batch.select_nth_unstable_by_key(count, |candidate| candidate.key).1.key;
                    batch.truncate(count);
                }
            }
            batch.sort_unstable_by_key(|candidate| candidate.key);
            self.offer(&mut batch);
            if bound == u64::MAX {
                return;
            }
            first = bound;
        }
    }

    /// How many entities to offer at once.
    #[inline]
    fn affordable(&self) -> usize {
        let (enter, new) = (self.gate.allowance.enter, self.gate.allowance.new);
        (if new == 0 { enter } else { enter.min(new) } as usize).max(16)
    }

    /// Offers what one viewer has in view, the nearest chunk first. With `has_one_view`, that is all that is not pinned.
    fn by_distance(&mut self, view: &View<'_>, has_one_view: bool) {
        if self.gate.is_closed() {
            return;
        }
        let (Context { scene, .. }, arena) = (*self.gate.context, self.gate.moved.bump());
        let (rows, mut order) =
            (&self.gate.ledger.rows, List::with_capacity_in(self.subscriptions.len(), arena));
        for &at in self.subscriptions {
            let page = rows.pages[rows.list[at].page()].set;
            let Some(window) = view.viewer.window(page.key.anchor) else { continue };
            let cell = page.key.cell(rows.list[at].position());
            if has_one_view
                || window.may_cover(cell)
                || scene.chunks.lattice.pages[page.number as usize].with_extents != 0
            {
                let distance = window.squared_distance_to(cell, scene.config.chunk_size);
                prefetch(scene.chunks.get(rows.list[at].chunk));
                order.push(((distance.to_bits(), page.key.anchor, cell[1], cell[0]), at));
            }
        }
        order.sort_unstable();

        let (mut set, mut slots) = (List::new_in(arena), List::with_capacity_in(64, arena));
        let mut batch = List::with_capacity_in(64, arena);
        for (_, at) in order {
            let chunk = scene.chunks.get(self.gate.ledger.rows.list[at].chunk);
            set.clear();
            set.resize(chunk.words.len(), u64::MAX);
            if !(has_one_view || view.test(chunk, self.gate.held_before(at), &mut set, arena).is_some()) {
                continue;
            }
            while self.keep_eligible(at, chunk, &mut set) {
                chunk.sorted(&set, self.affordable() - batch.len(), &mut slots);
                for &slot in &slots {
                    let member = chunk.members[slot as usize];
                    batch.push(Candidate { key: member.key.into(), member, subscription: at as u32, slot });
                    set[slot as usize / 64] &= !(1 << (slot % 64));
                }
                if batch.len() < self.affordable() {
                    break;
                }
                self.offer(&mut batch);
                if self.gate.is_closed() {
                    return;
                }
            }
        }
        self.offer(&mut batch);
    }

    /// Offers a batch in order and empties it. Its entities are loaded together, which overlaps the waits for memory.
    fn offer(&mut self, batch: &mut List<'_, Candidate>) {
        let Context { scene, encoder, .. } = *self.gate.context;

        let near = batch.len().min(self.affordable());
        let detached = &self.gate.ledger.detached;
        for Candidate { member, .. } in &batch[..near] {
            encoder.prefetch(member.index());
            detached.prefetch(member.ordinal);
        }
        batch[..near].iter().for_each(|candidate| encoder.prefetch_components(candidate.member.index()));
        for &Candidate { subscription, slot, .. } in &*batch {
            if self.gate.is_closed() {
                break;
            }
            let rows = &self.gate.ledger.rows;
            let chunk = scene.chunks.get(rows.list[subscription as usize].chunk);
            self.gate.admit(rows.row(subscription as usize, slot), chunk);
        }
        batch.clear();
    }
}
