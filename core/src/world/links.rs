//! Links from a *holder* to its *targets*, findable from either end. Each change marks the holder in the `dirty` set that it is
//! given.

use std::collections::BTreeSet;

use ahash::AHashMap;
use purview_soa::BitSet;
use smallvec::SmallVec;

use crate::link_lists::LinkLists;
use crate::{ComponentKind, Entity};

#[derive(Debug, Default)]
pub(crate) struct Links {
    by_holder: AHashMap<u32, LinkLists>,
    /// Each target, with a holder and a kind that name it.
    by_target: BTreeSet<(u32, u32, ComponentKind)>,
    /// The entities in each of those, which spare the others a lookup.
    holders: BitSet,
    targets: BitSet,
}

impl Links {
    /// Whether no living entity has had any.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_holder.is_empty()
    }

    /// Whether an entity may be at either end of one.
    #[inline]
    pub fn involve(&self, index: u32) -> bool {
        self.holders.contains(index) || self.targets.contains(index)
    }

    /// An entity's lists, if it has ever had any.
    #[inline]
    pub fn of(&self, holder: u32) -> Option<&LinkLists> {
        self.holders.contains(holder).then(|| &self.by_holder[&holder])
    }

    pub fn get(&self, holder: u32, kind: ComponentKind) -> &[Entity] {
        self.of(holder).map_or(&[], |lists| lists.get(kind))
    }

    /// The holders and kinds that name an entity.
    #[inline]
    pub fn to(&self, target: u32) -> impl Iterator<Item = (u32, ComponentKind)> + '_ {
        self.targets.contains(target).then(|| self.naming(target)).into_iter().flatten()
    }

    fn naming(&self, target: u32) -> impl Iterator<Item = (u32, ComponentKind)> + '_ {
        let from = self.by_target.range((target, 0, ComponentKind(0))..);
        from.take_while(move |each| each.0 == target).map(|&(_, holder, kind)| (holder, kind))
    }

    pub(super) fn set(&mut self, holder: u32, kind: ComponentKind, targets: &[Entity], dirty: &mut BitSet) {
        if self.get(holder, kind) == targets {
            return;
        }
        for old in SmallVec::<[Entity; 8]>::from_slice(self.get(holder, kind)) {
            self.by_target.remove(&(old.index(), holder, kind));
            if self.naming(old.index()).next().is_none() {
                self.targets.remove(old.index());
            }
        }
        for new in targets {
            self.by_target.insert((new.index(), holder, kind));
            self.targets.insert(new.index());
        }
        self.by_holder.entry(holder).or_default().set(kind, targets);
        self.holders.insert(holder);
        dirty.insert(holder);
    }

    /// Removes every link from and to an entity that has despawned.
    #[cold]
    pub(super) fn remove(&mut self, index: u32, dirty: &mut BitSet) {
        while let Some((kind, _)) = self.of(index).and_then(|lists| lists.iter().next()) {
            self.set(index, kind, &[], dirty);
        }
        self.by_holder.remove(&index);
        self.holders.remove(index);
        for (holder, kind) in SmallVec::<[_; 8]>::from_iter(self.to(index)) {
            self.by_target.remove(&(index, holder, kind));
            self.by_holder.entry(holder).and_modify(|lists| lists.remove(kind, index));
            dirty.insert(holder);
        }
        self.targets.remove(index);
    }
}
