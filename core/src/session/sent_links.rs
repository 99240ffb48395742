//! The links that a client has: of each present holder's, those whose target is present too.
//!
//! They differ between sessions, so they are not in the log. A list is worked out again when it is written, and when either end
//! enters or leaves, and it travels only if that has changed it. So nothing that concerns a hidden target leaves a trace.

use ahash::{AHashMap, AHashSet};
use purview_soa::Buffer;
use smallvec::SmallVec;

use super::context::Context;
use super::ledger::Removals;
use super::rows::Rows;
use crate::ComponentKind;
use crate::access::Access;
use crate::ids::Stamp;
use crate::interest::Scene;
use crate::wire::write::{self, LINKS_OVERHEAD, LONGEST_LINK};

/// One holder's targets of one kind. An empty one is kept until the client has acknowledged it.
#[derive(Debug)]
struct LinkList {
    kind: ComponentKind,
    changed: Stamp,
    targets: SmallVec<[u32; 4]>,
}

#[derive(Debug, Default)]
pub(crate) struct SentLinks {
    by_holder: AHashMap<u32, SmallVec<[LinkList; 1]>>,
    /// When which lists have changed since the last ack. A list counts only where it has that stamp.
    changes: Buffer<(Stamp, u32, ComponentKind)>,
    /// How many of those were left when the outdated were last dropped.
    current: usize,
    /// The holders and kinds whose lists are to be worked out again.
    stale: AHashSet<(u32, ComponentKind)>,
}

impl SentLinks {
    /// The indices of a present holder's targets, as of the last tick.
    pub fn get(&self, holder: u32, kind: ComponentKind) -> &[u32] {
        self.find(holder, kind).map_or(&[], |list| &list.targets)
    }

    fn find(&self, holder: u32, kind: ComponentKind) -> Option<&LinkList> {
        self.by_holder.get(&holder)?.iter().find(|list| list.kind == kind)
    }

    #[inline]
    pub(super) fn acknowledge(&mut self, acked: Stamp) {
        self.changes.trim();
        let count = self.changes.partition_point(|&(stamp, ..)| stamp <= acked);
        for (_, holder, _) in self.changes.drain(..count) {
            let Some(lists) = self.by_holder.get_mut(&holder) else { continue };
            lists.retain(|list| list.changed > acked || !list.targets.is_empty());
            if lists.is_empty() {
                self.by_holder.remove(&holder);
            }
        }
        if self.changes.len() > 2 * self.current + 64 {
            let mut changes = std::mem::take(&mut self.changes);
            changes.retain(|&(stamp, holder, kind)| {
                self.find(holder, kind).is_some_and(|list| list.changed == stamp)
            });
            (self.current, self.changes) = (changes.len(), changes);
        }
    }

    /// Follows this tick's removals and writes.
    #[inline]
    pub(super) fn update(&mut self, context: &Context<'_>, rows: &Rows, removals: &Removals<'_>) {
        let (links, log) = (&context.scene.world.links, context.scene.log);
        if !self.by_holder.is_empty() {
            let left =
                removals.leavers.iter().map(|leaver| leaver.index).filter(|&index| links.involve(index));
            let gone = left.clone().chain(removals.despawned.iter().copied());
            gone.for_each(|holder| drop(self.by_holder.remove(&holder)));
            left.for_each(|target| self.mark_holders(context, rows, target));
        }
        if !links.is_empty() {
            let regraded = removals.relinked.iter().filter(|&&holder| links.involve(holder));
            rows.filed(&log.relinked)
                .flatten()
                .chain(regraded)
                .for_each(|&holder| self.mark_lists(context, rows, holder));
        }
        // Which lists are stale now depends on hidden targets, so `cost` must not see that.
        self.refresh(context, rows);
    }

    /// At most how many bytes they would gain in this frame if an entity entered with this access, among some others.
    pub(super) fn cost(
        &self,
        context: &Context<'_>,
        rows: &Rows,
        (index, access): (u32, Access),
        is_entering: impl Fn(u32) -> bool,
    ) -> usize {
        let (links, chunks, classes) =
            (&context.scene.world.links, context.scene.chunks, &context.scene.world.classes);
        let own = links.of(index).into_iter().flat_map(|lists| lists.iter());
        let own = own.filter(|&(kind, _)| classes.reads(access, kind)).map(|(_, targets)| {
            let is_there = |&target: &u32| rows.is_present(chunks, target) || is_entering(target);
            let count = targets.iter().map(|target| target.index()).filter(is_there).count();
            if count == 0 { 0 } else { LINKS_OVERHEAD + count * LONGEST_LINK }
        });
        let others = links.to(index).filter(|&list| is_read(context, rows, list)).map(|(holder, kind)| {
            let list = self.find(holder, kind);
            let is_in_frame = self.stale.contains(&(holder, kind))
                || list.is_some_and(|list| list.changed == context.clock.now);
            let before = LINKS_OVERHEAD + list.map_or(0, |list| list.targets.len() * LONGEST_LINK);
            LONGEST_LINK + if is_in_frame { 0 } else { before }
        });
        own.chain(others).sum()
    }

    /// Follows an entity's entry. That has no links, so one that is sent again starts from none too.
    pub(super) fn enter(&mut self, context: &Context<'_>, rows: &Rows, index: u32) {
        self.by_holder.remove(&index);
        self.mark_lists(context, rows, index);
        self.mark_holders(context, rows, index);
    }

    fn mark_holders(&mut self, context: &Context<'_>, rows: &Rows, target: u32) {
        self.stale.extend(context.scene.world.links.to(target).filter(|&list| is_read(context, rows, list)));
    }

    fn mark_lists(&mut self, context: &Context<'_>, rows: &Rows, holder: u32) {
        let Scene { world, chunks, .. } = context.scene;
        if rows.is_present(chunks, holder) {
            let had = self.by_holder.get(&holder).into_iter().flatten().map(|list| list.kind);
            let has = world.links.of(holder).into_iter().flat_map(|lists| lists.iter());
            let has = has
                .filter(|(_, targets)| targets.iter().any(|target| rows.is_present(chunks, target.index())));
            self.stale.extend(had.chain(has.map(|(kind, _)| kind)).map(|kind| (holder, kind)));
        }
    }

    #[inline]
    fn refresh(&mut self, context: &Context<'_>, rows: &Rows) {
        if self.stale.is_empty() {
            return;
        }
        let (Scene { world, chunks, .. }, now) = (context.scene, context.clock.now);
        let mut stale = std::mem::take(&mut self.stale);
        for (holder, kind) in stale.drain() {
            let all =
                if is_read(context, rows, (holder, kind)) { world.links.get(holder, kind) } else { &[] };
            let all = all.iter().map(|target| target.index());
            let targets = SmallVec::from_iter(all.filter(|&target| rows.is_present(chunks, target)));
            if self.get(holder, kind) != &targets[..] {
                let lists = self.by_holder.entry(holder).or_default();
                lists.retain(|list| list.kind != kind);
                lists.push(LinkList { kind, changed: now, targets });
                self.changes.push((now, holder, kind));
            }
        }
        self.stale = stale;
    }

    /// The lists that have changed after a basis, with their holders.
    fn after(&self, basis: Stamp) -> impl Iterator<Item = (u32, &LinkList)> {
        let changes = &self.changes[self.changes.partition_point(|&(stamp, ..)| stamp <= basis)..];
        changes.chunk_by(|a, b| a == b).map(|same| same[0]).filter_map(|(stamp, holder, kind)| {
            Some((holder, self.find(holder, kind).filter(|list| list.changed == stamp)?))
        })
    }

    /// At most how many bytes [`write`](Self::write) would add.
    #[inline]
    pub(super) fn len(&self, basis: Stamp) -> usize {
        self.after(basis).map(|(_, list)| LINKS_OVERHEAD + list.targets.len() * LONGEST_LINK).sum()
    }

    #[inline]
    pub(super) fn write(&mut self, context: &Context<'_>, rows: &Rows, basis: Stamp, frame: &mut Vec<u8>) {
        self.refresh(context, rows);
        // This tick's came in no set order, and some of them twice.
        let first_new = self.changes.partition_point(|&(stamp, ..)| stamp < context.clock.now);
        self.changes[first_new..].sort_unstable();
        self.after(basis).for_each(|(holder, list)| write::links(frame, holder, list.kind, &list.targets));
    }
}

/// Whether a holder is present, and the session may read that kind of it.
#[inline]
fn is_read(context: &Context<'_>, rows: &Rows, (holder, kind): (u32, ComponentKind)) -> bool {
    let (row, classes) = (rows.of_present(context.scene.chunks, holder), &context.scene.world.classes);
    row.is_some_and(|row| classes.reads(rows.access(classes, row), kind))
}
