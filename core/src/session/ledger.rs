//! What a client holds, and what of that it has yet to acknowledge.
//!
//! An entity becomes present only in [`Ledger::enter`], and is detached or dropped only in [`Ledger::remove`]. A frame has the
//! leaves and despawns before the entries, so an entity that has left and come back needs neither taken out.

use purview_soa::{BitSet, Buffer};

use super::context::Context;
use super::detached::{Detached, Leaver};
use super::entries::{Entries, Entry};
use super::history::Deliveries;
use super::link::{Clock, Link};
use super::rates::Rates;
use super::rows::Rows;
use super::sent_links::SentLinks;
use super::unacked::Unacked;
use crate::Entity;
use crate::access::Access;
use crate::chunks::Member;
use crate::ids::Stamp;
use crate::interest::{Row, Scene};
use crate::wire::write;
use crate::workers::List;

/// The present entities whose entries and debts this tick cancels.
pub(super) struct Removals<'a> {
    pub leavers: List<'a, Leaver>,
    pub despawned: List<'a, u32>,
    /// Those that stay with another access, and so get a new entry. They are sorted.
    pub regraded: List<'a, Regrade>,
    /// Those that stay with other kinds of link readable. Nothing of theirs is cancelled.
    pub relinked: List<'a, u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Regrade {
    pub index: u32,
    pub had: Access,
    /// A tick at or after which the client surely had it with that access, or 0.
    pub baseline: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// The tick under way or last made, the last one acknowledged or 0, and the basis of its frame or 0.
    pub now: Stamp,
    pub acked: Stamp,
    pub basis: Stamp,
    /// The client has acknowledged every present entity as of this tick, but for those with a debt or a later entry.
    pub least_baseline: Stamp,
    pub(super) deliveries: Deliveries,
    pub present: usize,
    pub rows: Rows,
    pub detached: Detached,
    pub links: SentLinks,
    pub(super) entries: Entries,
    /// Leaves and despawns. Each weighs 1.
    pub(super) removals: Unacked,
    forgets: Buffer<(Stamp, Entity)>,
}

impl Ledger {
    #[inline]
    pub(super) fn prefetch(&self) {
        self.rows.prefetch();
        self.entries.prefetch();
        self.removals.prefetch();
    }

    pub(super) fn begin_tick(&mut self, clock: Clock, link: &Link, rates: &Rates) {
        let acked = clock.stamp(link.acked);
        (self.now, self.acked, self.basis) = (clock.now, acked, clock.stamp(link.basis()));
        (self.least_baseline, self.deliveries) = (rates.least_baseline(acked), link.deliveries(clock));
        self.entries.begin_tick(self.basis, acked, self.least_baseline);
        self.removals.acknowledge(acked);
        self.links.acknowledge(acked);
        self.forgets.trim();
        let count = self.forgets.iter().take_while(|&&(stamp, _)| stamp <= acked).count();
        self.forgets.drain(..count);
    }

    /// The entities that have entered in this tick.
    #[inline]
    pub fn arrivals(&self) -> impl Iterator<Item = u32> + '_ {
        self.entries.arrivals(self.now)
    }

    /// This tick's leaves and despawns, as they are in its frame.
    pub fn last_removals(&self) -> &[u8] {
        self.removals.after(self.now.saturating_sub(1)).0
    }

    /// Writes an entity's entry and makes it present, unless that takes the frame past the length `limit`. Then it gives the
    /// entry's length. If the entity is present already, its access has changed.
    #[inline]
    pub(super) fn enter(
        &mut self,
        context: &Context<'_>,
        (row, member): (Row, Member),
        (entry, was_detached): (Entry, bool),
        frame: &mut Vec<u8>,
        limit: usize,
    ) -> Result<(), usize> {
        let (access, start, word) = (entry.access, frame.len(), row.word as usize);
        let head = entry.encode(&context.encoder, frame);
        let length = frame.len() - start;
        if frame.len() > limit {
            frame.truncate(start);
            return Err(length);
        }
        if was_detached {
            self.detached.remove(member.ordinal);
        }
        if access.audiences() != Access::PUBLIC || self.rows.is_flagged(row.subscription as usize) {
            let flags = self.rows.extra_mut(row);
            for bits in [&mut flags.new, &mut flags.noted, &mut flags.owed] {
                *bits &= !row.bit();
            }
            flags.set_access(row.bit(), access);
        }
        self.rows.held[word] |= row.bit();
        self.rows.waiting[word] &= !row.bit();
        self.present += usize::from(entry.is_arrival);
        if context.scene.world.links.involve(entry.index) {
            self.links.enter(context, &self.rows, entry.index);
        }
        self.entries.push(entry, head, length);
        Ok(())
    }

    /// Detaches the leavers, drops what has despawned, and cancels the entries of all the removals. `cancel_others` does that
    /// for whatever else the session has for them, and reports the older baselines that it knows of.
    pub(super) fn remove(
        &mut self,
        scene: Scene<'_>,
        Removals { leavers, despawned, regraded, .. }: &mut Removals<'_>,
        marks: &mut BitSet,
        cancel_others: impl FnOnce(&BitSet, &mut dyn FnMut(u32, Stamp)),
    ) {
        let arena = leavers.bump();
        let mut indices = List::from_iter_in(leavers.iter().map(|leaver| leaver.index), arena);
        if !(leavers.is_empty() && despawned.is_empty() && regraded.is_empty()) {
            let mut baselines = List::new_in(arena);
            marks.with(
                indices
                    .iter()
                    .chain(&*despawned)
                    .copied()
                    .chain(regraded.iter().map(|regrade| regrade.index)),
                |gone| {
                    let mut set_baseline = |index: u32, baseline: Stamp| baselines.push((index, baseline));
                    self.entries.cancel(gone, [self.least_baseline, self.acked], &mut set_baseline);
                    cancel_others(gone, &mut set_baseline);
                },
            );
            baselines.sort_unstable();
            baselines.dedup_by_key(|&mut (index, _)| index);
            let all = leavers.iter_mut().map(|leaver| (leaver.index, &mut leaver.baseline));
            let all = all.chain(regraded.iter_mut().map(|regrade| (regrade.index, &mut regrade.baseline)));
            for (index, baseline) in all.take(if baselines.is_empty() { 0 } else { usize::MAX }) {
                let found = baselines.binary_search_by_key(&index, |&(index, _)| index);
                *baseline = found.map_or(*baseline, |at| baselines[at].1);
            }
            self.present -= leavers.len() + despawned.len();
            marks.sort(&mut indices);
        }
        let ordinals = &scene.chunks.ordinals;
        let mut dropped = List::with_capacity_in(2 * despawned.len(), arena);
        if !ordinals.despawned_words.is_empty() {
            self.detached.each_despawned(ordinals, |ordinal| dropped.push(ordinal));
            dropped.iter().for_each(|&ordinal| self.detached.prefetch_tag(ordinal));
            for ordinal in &mut dropped {
                self.detached.remove(*ordinal);
                *ordinal = ordinals.entity(*ordinal);
            }
            dropped.extend_from_slice_copy(despawned);
            marks.sort(&mut dropped);
        }
        if leavers.is_empty() && dropped.is_empty() {
            return;
        }
        self.detached.extend(leavers, self.now);
        self.removals.push(self.now, leavers.len() + dropped.len(), |out| {
            write::leaves(out, indices.iter().copied());
            write::despawns(out, dropped.iter().map(|&index| scene.world.entity(index)));
        });
    }

    /// About as many bytes as [`forget`](Self::forget) will write.
    #[inline]
    pub(super) fn room_for_forgets(&self, cap: usize) -> usize {
        match self.forgets_in_flight().len() + self.detached.len().saturating_sub(cap) {
            0 => 0,
            count => 4 + 5 * count,
        }
    }

    #[inline]
    fn forgets_in_flight(&self) -> &[(Stamp, Entity)] {
        &self.forgets[self.forgets.partition_point(|&(stamp, _)| stamp <= self.basis)..]
    }

    /// Forgets the entities that left first until no more than the cap are detached, and gives their number. Writes every
    /// forget after the basis, but for those whose entity has entered again.
    pub(super) fn forget(&mut self, scene: Scene<'_>, marks: &mut BitSet, frame: &mut Vec<u8>) -> usize {
        if !self.forgets.is_empty() && self.arrivals().next().is_some() {
            let arrivals = self.entries.arrivals(self.now);
            marks.with(arrivals, |arrived| {
                self.forgets.retain(|&(_, entity)| {
                    !arrived.contains(entity.index()) || scene.world.index(entity).is_err()
                });
            });
        }
        let excess = self.detached.len().saturating_sub(scene.config.detached_cap as usize);
        let oldest = (0..excess).filter_map(|_| self.detached.forget_oldest(&scene.chunks.ordinals));
        self.forgets.extend(oldest.map(|index| (self.now, scene.world.entity(index))));
        write::forgets(frame, self.forgets_in_flight().iter().map(|&(_, entity)| entity));
        excess
    }
}
