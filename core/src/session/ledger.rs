//! What a client holds, and the journal of what it has not acknowledged.
//!
//! In the journal an entity's item of one tick supersedes those of earlier ticks. Every frame carries all of it.

use purview_soa::{AHEAD, BitSet, SparseMap, prefetch, prefetch_slice};

use super::entries::Entries;
use super::holding::{Fit, Holding};
use super::leaves::Leaves;
use super::loose::Loose;
use super::retire::retire;
use crate::Entity;
use crate::changes::{Access, Recent};
use crate::ids::Stamp;
use crate::workers::List;
use crate::world::World;

/// How many detached entities are looked at to guess how old the oldest are.
const SAMPLE: usize = 512;

/// An entity that left with changes unacknowledged. An ack of a tick at which it was present still improves its baseline.
#[derive(Clone, Copy, Debug)]
struct Unsure {
    index: u32,
    entered: Stamp,
    left: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub table: SparseMap,
    pub present: usize,
    /// The tick under way or last made, and the last one acknowledged or 0.
    pub now: Stamp,
    pub acked: Stamp,
    pub loose: Loose,
    /// The journal. Each list is oldest first.
    pub entries: Entries,
    pub leaves: Leaves,
    pub despawns: Vec<(Stamp, Entity)>,
    pub forgets: Vec<(Stamp, Entity)>,
    unsure: Vec<Unsure>,
    /// Some of the detached entities, next to be forgotten last. Any not listed left later.
    oldest: Vec<(Stamp, u32)>,
}

/// What one tick's edits to a ledger leave to be tidied.
pub(crate) struct Edits<'a> {
    superseded: &'a mut BitSet,
    /// The same as a list.
    obsolete: List<'a, u32>,
    /// The ticks at which any of them may have a leave in flight.
    recalled: List<'a, Stamp>,
    refitted: List<'a, u32>,
    pub entered: usize,
    pub left: List<'a, u32>,
    pub forgotten: usize,
}

impl<'a> Edits<'a> {
    #[inline]
    pub fn new(superseded: &'a mut BitSet, arena: &'a bumpalo::Bump) -> Self {
        Self {
            superseded,
            obsolete: List::with_capacity_in(16, arena),
            recalled: List::new_in(arena),
            refitted: List::new_in(arena),
            entered: 0,
            left: List::with_capacity_in(32, arena),
            forgotten: 0,
        }
    }

    #[inline]
    fn supersede(&mut self, index: u32) {
        self.superseded.insert(index);
        self.obsolete.push(index);
    }
}

impl Ledger {
    #[inline]
    pub fn get(&self, index: u32) -> Option<Holding> {
        self.table.get(index).map(Holding)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Holding)> + '_ {
        self.table.iter().map(|(index, packed)| (index, Holding(packed)))
    }

    #[inline]
    pub fn is_present(&self, index: u32) -> bool {
        self.get(index).is_some_and(Holding::is_present)
    }

    /// Whether an entity is present and was before this tick, which earns it the margin.
    #[inline]
    pub fn has_margin(&self, index: u32) -> bool {
        self.get(index).is_some_and(|held| held.was_present(self.now))
    }

    #[inline]
    pub fn detached(&self) -> usize {
        self.table.len() - self.present
    }

    #[inline]
    pub fn prefetch(&self) {
        self.entries.prefetch();
        self.leaves.prefetch();
        prefetch_slice(&self.forgets);
        self.oldest.last().map(prefetch);
        self.unsure.iter().take(8).for_each(|unsure| self.table.prefetch(unsure.index));
        self.loose.recent.prefetch();
    }

    /// Drops from the journal what the client has acknowledged.
    #[inline]
    pub fn begin_tick(&mut self, now: Stamp, acked: Stamp) {
        self.now = now;
        if std::mem::replace(&mut self.acked, acked) == acked {
            return;
        }
        self.entries.retire(acked);
        self.leaves.retire(acked);
        retire(&mut self.despawns, |&(stamp, _)| stamp <= acked);
        retire(&mut self.forgets, |&(stamp, _)| stamp <= acked);
        retire(&mut self.unsure, |unsure| unsure.left <= acked);
        for &Unsure { index, left, .. } in self.unsure.iter().filter(|unsure| unsure.entered <= acked) {
            if let Some(held) =
                self.table.get(index).map(Holding).filter(|held| !held.is_present() && held.since() == left)
            {
                self.table.insert(index, Holding::detached(held.fit().access, left, Some(acked)).0);
            }
        }
    }

    /// Replaces a holding by one that has an item of its own in the journal, or by none.
    #[inline(always)]
    fn replace(&mut self, index: u32, old: Option<Holding>, new: Option<Holding>, edits: &mut Edits<'_>) {
        if let Some(old) = old.filter(|old| old.since() > self.acked) {
            edits.supersede(index);
            edits.recalled.extend((!old.is_present()).then_some(old.since()));
        }
        if old.map_or(0, Holding::own_share) != new.map_or(0, Holding::own_share) {
            edits.refitted.push(index);
        }
        let present = |holding: Option<Holding>| usize::from(holding.is_some_and(Holding::is_present));
        self.present = self.present + present(new) - present(old);
        match new {
            Some(new) if old.is_none() => self.table.insert_new(index, new.0),
            Some(new) => self.table.insert(index, new.0),
            None => drop(self.table.remove(index)),
        }
    }

    /// Makes an entity present that is `held` as detached or not at all. `written` is the length of its entry if that is in
    /// the frame already, and otherwise 0.
    #[inline(always)]
    pub fn enter(
        &mut self,
        index: u32,
        held: Option<Holding>,
        fit: Fit,
        written: usize,
        edits: &mut Edits<'_>,
    ) {
        let baseline = held.and_then(|held| held.baseline_for(fit.access));
        self.replace(index, held, Some(Holding::entered(fit, self.now, baseline)), edits);
        self.entries.push(self.now, index, baseline, fit.access, written);
        edits.entered += 1;
    }

    /// The short way to [`enter`](Self::enter) an entity that is public and not loose, unless it is present or has a leave in
    /// flight. `write` is told whether it is new and its baseline, and gives the length of its entry if it has written one.
    #[inline(always)]
    pub fn enter_plainly(
        &mut self,
        index: u32,
        write: impl FnOnce(bool, Option<Stamp>) -> Option<usize>,
    ) -> bool {
        self.table.update(
            index,
            #[inline(always)]
            |held| {
                let held = held.map(Holding);
                if held.is_some_and(|held| held.is_present() || held.since() > self.acked) {
                    return None;
                }
                let baseline = held.and_then(|held| held.baseline_for(Access::PUBLIC));
                let written = write(held.is_none(), baseline)?;
                self.entries.push(self.now, index, baseline, Access::PUBLIC, written);
                self.present += 1;
                Some(Holding::entered(Fit::PLAIN, self.now, baseline).0)
            },
        )
    }

    /// Keeps an entity present. A change of access sends it whole, which both delivers and removes secrets; tells if so.
    #[inline]
    pub fn refit(&mut self, index: u32, held: Holding, fit: Fit, edits: &mut Edits<'_>) -> bool {
        let resent = fit.access != held.fit().access;
        if resent {
            self.replace(index, Some(held), Some(Holding::resent(fit, self.now)), edits);
            self.entries.push(self.now, index, None, fit.access, 0);
        } else if fit != held.fit() {
            self.table.insert(index, held.refitted(fit).0);
            edits.refitted.push(index);
        }
        resent
    }

    /// Detaches an entity. `owed` is its baseline if a byte budget had held it back; `changing` says whether a later ack
    /// may yet cover one of its changes.
    #[inline(always)]
    pub fn leave(
        &mut self,
        index: u32,
        held: Holding,
        owed: Option<Stamp>,
        changing: bool,
        edits: &mut Edits<'_>,
    ) {
        let settled = held.since() <= self.acked;
        let baseline = if settled { owed.or(Some(self.acked)) } else { held.baseline() };
        if owed.is_none() && (changing || !settled) {
            self.unsure.push(Unsure { index, entered: held.since(), left: self.now });
        }
        self.replace(
            index,
            Some(held),
            Some(Holding::detached(held.fit().access, self.now, baseline)),
            edits,
        );
        edits.left.push(index);
    }

    /// The short way to [`leave`](Self::leave), for an entity that is owed nothing and not changing. Tells whether it was enough.
    #[inline(always)]
    pub fn leave_plainly(&mut self, index: u32, left: &mut List<'_, u32>) -> bool {
        let mut enough = true;
        self.table.update(index, |held| {
            let held = held.map(Holding).filter(|held| held.is_present())?;
            enough = held.fit() == Fit::PLAIN && held.since() <= self.acked;
            enough.then(|| {
                self.present -= 1;
                left.push(index);
                Holding::detached(Access::PUBLIC, self.now, Some(self.acked)).0
            })
        });
        enough
    }

    /// The same for many. It leaves in the list those for which it was not enough.
    #[inline(never)]
    pub fn leave_all_plainly(&mut self, leaving: &mut List<'_, u32>, left: &mut List<'_, u32>) {
        let (all, mut kept) = (&mut leaving[..], 0);
        left.reserve(all.len());
        all.iter().take(AHEAD).for_each(|&index| self.table.prefetch(index));
        for at in 0..all.len() {
            all.get(at + AHEAD).inspect(|&&later| self.table.prefetch(later));
            if !self.leave_plainly(all[at], left) {
                (all[kept], kept) = (all[at], kept + 1);
            }
        }
        leaving.truncate(kept);
    }

    pub fn despawn(&mut self, entity: Entity, held: Holding, edits: &mut Edits<'_>) {
        self.replace(entity.index(), Some(held), None, edits);
        self.despawns.push((self.now, entity));
    }

    /// Starts loading what forgetting will read, if so many more entities leave.
    #[inline]
    pub fn prefetch_oldest(&self, leaving: usize, cap: usize, world: &World) {
        let excess = (self.detached() + leaving).saturating_sub(cap);
        self.oldest
            .iter()
            .rev()
            .take(excess.min(AHEAD))
            .for_each(|&(_, index)| self.prefetch_forget(index, world));
    }

    #[inline(always)]
    fn prefetch_forget(&self, index: u32, world: &World) {
        self.table.prefetch(index);
        world.slots.prefetch(index);
    }

    /// Forgets the entities that left first, until `cap` are detached.
    #[inline]
    pub fn forget_beyond(&mut self, cap: usize, world: &World, edits: &mut Edits<'_>) {
        self.prefetch_oldest(0, cap, world);
        while self.detached() > cap {
            self.oldest.iter().nth_back(AHEAD).inspect(|&&(_, later)| self.prefetch_forget(later, world));
            let Some((left, index)) = self.oldest.pop() else {
                self.find_oldest(self.detached() - cap, edits.refitted.bump());
                continue;
            };
            if let Some(held) = self.get(index).filter(|held| !held.is_present() && held.since() == left) {
                self.replace(index, Some(held), None, edits);
                self.forgets.push((self.now, world.entity(index)));
                edits.forgotten += 1;
            }
        }
    }

    /// A list of every detached entity by age would double the ledger's size. One scan for each eighth of them costs little.
    #[cold]
    fn find_oldest(&mut self, needed: usize, arena: &bumpalo::Bump) {
        // The table is in no order, so its start is a fair sample. Whatever is found is among the oldest in any case.
        let sample = self.iter().filter(|(_, held)| !held.is_present()).map(|(_, held)| held.since());
        let (mut sample, most) =
            (List::from_iter_in(sample.take(SAMPLE), arena), needed.max(self.detached() / 8));
        let place = (sample.len() * most / self.detached()).min(sample.len() - 1);
        let (limit, mut ages) =
            (*sample.select_nth_unstable(place).1, List::with_capacity_in(2 * most, arena));
        self.table.each_up_to(limit, |index, held| {
            if !Holding(held).is_present() {
                ages.push(u64::from(Holding(held).since()) << 32 | u64::from(index));
            }
        });
        let count = ages.len().min(most);
        ages.select_nth_unstable(count - 1);
        ages[..count].sort_unstable();
        self.oldest.reserve_exact(most);
        self.oldest.extend(ages[..count].iter().rev().map(|&age| ((age >> 32) as Stamp, age as u32)));
    }

    /// Makes it ready for its entries to be written. What enters later in the tick supersedes none.
    #[inline]
    pub fn prepare_entries(&mut self, recent: &Recent, edits: &mut Edits<'_>) {
        self.refile_loose(recent, edits);
        if !edits.obsolete.is_empty() {
            self.entries.supersede(edits.superseded, self.now);
        }
    }

    /// Ends a tick's edits.
    #[inline]
    pub fn tidy(&mut self, world: &World, recent: &Recent, edits: &mut Edits<'_>) {
        if !self.forgets.is_empty() {
            self.entries.newest(self.now).for_each(|index| edits.supersede(index));
        }
        if !edits.obsolete.is_empty() {
            // What was forgotten as it left has both in flight.
            self.forgets.retain(|&(stamp, entity)| {
                let superseded = stamp != self.now && edits.superseded.contains(entity.index());
                edits.recalled.extend(superseded.then_some(stamp));
                !superseded || world.entity(entity.index()) != entity
            });
            if !edits.recalled.is_empty() {
                self.leaves.supersede(edits.superseded, &mut edits.recalled);
            }
            edits.obsolete.iter().for_each(|&index| _ = edits.superseded.remove(index));
        }
        edits.superseded.sort(&mut edits.left);
        self.leaves.push(self.now, &edits.left);
        self.refile_loose(recent, edits);
    }

    #[inline]
    fn refile_loose(&mut self, recent: &Recent, edits: &mut Edits<'_>) {
        if !edits.refitted.is_empty() {
            let share = |index: u32| self.table.get(index).map_or(0, |packed| Holding(packed).own_share());
            self.loose.refile(&mut edits.refitted, recent, share);
        }
    }
}
