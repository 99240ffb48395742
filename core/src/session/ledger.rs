//! What a client holds, and what of that it has yet to acknowledge.
//!
//! An entity becomes present only in [`Ledger::enter`], and is detached or dropped only in [`Ledger::remove`]. A frame has the
//! leaves and despawns before the entries, so an entity that has left and come back needs neither taken out.

use purview_soa::{BitSet, Buffer};

use super::context::Context;
use super::detached::Detached;
use super::entries::{Entries, Entry};
use super::rows::Rows;
use super::unacked::Unacked;
use crate::Entity;
use crate::chunks::Member;
use crate::ids::Stamp;
use crate::interest::{Row, Scene};
use crate::log::Access;
use crate::wire::write;
use crate::workers::List;

/// An entity that has lost its present bit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaver {
    pub index: u32,
    pub ordinal: u32,
    pub access: Access,
    /// A tick at or after which the client surely had it, or 0.
    pub baseline: Stamp,
}

/// The present entities for which this tick ends what the client has been sent.
pub(super) struct Removals<'a> {
    pub leavers: List<'a, Leaver>,
    pub despawned: List<'a, u32>,
    /// Those that stay and must be sent whole, because the session may read other components of them.
    pub resent: List<'a, u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// The tick under way or last made, the last one acknowledged or 0, and the one that opened the epoch.
    pub now: Stamp,
    pub acked: Stamp,
    opened: Stamp,
    pub present: usize,
    pub rows: Rows,
    pub detached: Detached,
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

    #[inline]
    pub(super) fn begin_tick(&mut self, now: Stamp, acked: Stamp) {
        self.opened = if self.now == 0 { now } else { self.opened };
        (self.now, self.acked) = (now, acked);
        self.entries.acknowledge(acked);
        self.removals.acknowledge(acked);
        self.forgets.trim();
        let count = self.forgets.iter().take_while(|&&(stamp, _)| stamp <= acked).count();
        self.forgets.drain(..count);
    }

    /// The entities that have entered in this tick.
    pub fn arrivals(&self) -> impl Iterator<Item = u32> + '_ {
        let newest = self.entries.latest_first().take_while(|(entry, _)| entry.stamp == self.now);
        newest.filter(|(entry, _)| entry.is_arrival).map(|(entry, _)| entry.index)
    }

    /// Writes an entity's entry and makes it present, unless that takes the frame past the length `limit`. If it is present
    /// already it is sent whole. Gives whether its updates must be left out of the frame.
    #[inline]
    pub(super) fn enter(
        &mut self,
        context: &Context<'_>,
        (row, member): (Row, Member),
        access: Access,
        frame: &mut Vec<u8>,
        limit: usize,
    ) -> Option<bool> {
        let (index, start, word) = (member.index(), frame.len(), row.word as usize);
        let may_return = self.rows.extra[word].returning & row.bit() != 0;
        let baseline = may_return.then(|| self.detached.baseline(member.ordinal, access)).flatten();
        context.encoder.entry(frame, index, baseline.unwrap_or(0), access);
        if frame.len() > limit {
            frame.truncate(start);
            return None;
        }
        if baseline.is_some() {
            self.detached.remove(member.ordinal);
        }
        let (flags, is_arrival) = (&mut self.rows.extra[word], self.rows.held[word] & row.bit() == 0);
        [&mut flags.waiting, &mut flags.returning, &mut flags.noted]
            .into_iter()
            .for_each(|bits| *bits &= !row.bit());
        flags.set_access(row.bit(), access);
        self.rows.held[word] |= row.bit();
        self.present += usize::from(is_arrival);

        let record = context.encoder.record(index);
        let is_changing = record.changed().max(record.secret) > self.acked.max(self.opened);
        let entry = Entry { stamp: self.now, index, baseline: baseline.unwrap_or(0), access, is_arrival };
        self.entries.push(entry, &frame[start..], is_changing);
        Some(is_changing)
    }

    /// Detaches the leavers, drops what has despawned, and cancels the entries of all the removals. `cancel_others` does that
    /// for whatever else the session has for them, and reports the older baselines that it knows of.
    #[inline]
    pub(super) fn remove(
        &mut self,
        scene: Scene<'_>,
        Removals { leavers, despawned, resent }: &mut Removals<'_>,
        marks: &mut BitSet,
        cancel_others: impl FnOnce(&BitSet, &mut dyn FnMut(u32, Stamp)),
    ) {
        if !(leavers.is_empty() && despawned.is_empty() && resent.is_empty()) {
            leavers.sort_unstable_by_key(|leaver| leaver.index);
            leavers
                .iter()
                .map(|leaver| &leaver.index)
                .chain(&*despawned)
                .chain(&*resent)
                .for_each(|&index| marks.insert(index));
            let mut set_baseline = |index: u32, baseline: Stamp| {
                if let Ok(at) = leavers.binary_search_by_key(&index, |leaver| leaver.index) {
                    leavers[at].baseline = baseline;
                }
            };
            self.entries.cancel(marks, &mut set_baseline);
            cancel_others(marks, &mut set_baseline);
            marks.clear();
            self.present -= leavers.len() + despawned.len();
            despawned.sort_unstable();
        }
        let ordinals = &scene.chunks.ordinals;
        let mut dropped = List::new_in(leavers.bump());
        if !ordinals.despawned_words.is_empty() {
            self.detached.each_despawned(ordinals, |ordinal| dropped.push(ordinal));
            for ordinal in &mut dropped {
                self.detached.remove(*ordinal);
                *ordinal = ordinals.entity(*ordinal);
            }
            dropped.extend_from_slice_copy(despawned);
            dropped.sort_unstable();
        }
        if leavers.is_empty() && dropped.is_empty() {
            return;
        }
        for leaver in &*leavers {
            self.detached.insert(leaver.ordinal, self.now, leaver.baseline, leaver.access);
        }
        self.removals.push(self.now, leavers.len() + dropped.len(), |out| {
            write::leaves(out, leavers.iter().map(|leaver| leaver.index));
            write::despawns(out, dropped.iter().map(|&index| scene.world.entity(index)));
        });
    }

    /// About as many bytes as [`forget`](Self::forget) will write.
    #[inline]
    pub(super) fn room_for_forgets(&self, cap: usize) -> usize {
        match self.forgets.len() + self.detached.len().saturating_sub(cap) {
            0 => 0,
            count => 4 + 5 * count,
        }
    }

    /// Forgets the entities that left first until no more than the cap are detached, and gives their number. Writes every
    /// forget that is not acknowledged, but for those whose entity has entered again.
    #[inline]
    pub(super) fn forget(&mut self, scene: Scene<'_>, marks: &mut BitSet, frame: &mut Vec<u8>) -> usize {
        if !self.forgets.is_empty() && self.arrivals().next().is_some() {
            self.arrivals().for_each(|index| marks.insert(index));
            self.forgets
                .retain(|&(_, entity)| !marks.contains(entity.index()) || scene.world.index(entity).is_err());
            marks.clear();
        }
        let excess = self.detached.len().saturating_sub(scene.config.detached_cap as usize);
        let oldest = (0..excess).filter_map(|_| self.detached.forget_oldest(&scene.chunks.ordinals));
        self.forgets.extend(oldest.map(|index| (self.now, scene.world.entity(index))));
        write::forgets(frame, self.forgets.iter().map(|&(_, entity)| entity));
        excess
    }
}
