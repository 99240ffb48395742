//! A pin ties an entity to some sessions wherever it is. Each force, override and viewer is one.

use ahash::AHashMap;
use purview_soa::BitSet;
use smallvec::SmallVec;

use crate::Target;

/// The sorts of pin, as bits.
pub(crate) mod pin {
    pub const FORCE: u32 = 1;
    pub const OVERRIDE: u32 = 2;
    pub const OWN: u32 = 4;
    pub const CAMERA: u32 = 8;
    pub const GROUP_VIEWER: u32 = 16;
    /// The expand hook's two sorts, which each session keeps for itself.
    pub const EXPANDED: u32 = 32;
    pub const EXPANDED_SUBTREE: u32 = 64;

    /// A limited override has one of these, which is the bit of its list's class.
    pub const LIMITED: u32 = crate::access::Access::CLASSES;

    /// Those that make an entity forced.
    pub const FORCING: u32 = FORCE | OWN | CAMERA;
    /// Those that make it a root with descendants.
    pub const DESCENDING: u32 = OVERRIDE | OWN | GROUP_VIEWER | EXPANDED_SUBTREE;
}

impl Target {
    /// One bit of a filter over targets. Sessions skip the pinned entities that have none of their bits.
    pub(crate) fn bit(self) -> u32 {
        match self {
            Self::Everyone => 1,
            Self::Session(session) => 2 << (session.index() % 23),
            Self::Group(group) => 1 << (24 + group.index() % 8),
        }
    }
}

/// The pins, findable from either end. Each change marks the entity in the `dirty` set that it is given.
#[derive(Debug, Default)]
pub(crate) struct Pins {
    by_target: AHashMap<Target, AHashMap<u32, u32>>,
    by_entity: AHashMap<u32, SmallVec<[Target; 2]>>,
}

impl Pins {
    /// The sorts of pin that an entity has for exactly this target.
    #[inline]
    pub fn get(&self, target: Target, index: u32) -> u32 {
        self.by_target.get(&target).and_then(|pins| pins.get(&index)).copied().unwrap_or(0)
    }

    /// The entities pinned for a target, in no set order.
    pub fn entities(&self, target: Target) -> impl Iterator<Item = u32> + '_ {
        self.by_target.get(&target).into_iter().flat_map(|pins| pins.keys().copied())
    }

    pub fn targets(&self, index: u32) -> &[Target] {
        self.by_entity.get(&index).map_or(&[], |targets| targets)
    }

    pub(super) fn add(&mut self, target: Target, index: u32, sort: u32, dirty: &mut BitSet) {
        let sorts = self.by_target.entry(target).or_default().entry(index).or_default();
        if *sorts == 0 {
            self.by_entity.entry(index).or_default().push(target);
        }
        if *sorts & sort == 0 {
            *sorts |= sort;
            dirty.insert(index);
        }
    }

    /// Takes some sorts of pin away, and gives those of them that were there.
    pub(super) fn remove(&mut self, target: Target, index: u32, sorts: u32, dirty: &mut BitSet) -> u32 {
        let Some(pins) = self.by_target.get_mut(&target) else { return 0 };
        let Some(held) = pins.get_mut(&index).filter(|held| **held & sorts != 0) else { return 0 };
        let removed = *held & sorts;
        *held &= !sorts;
        if *held == 0 {
            pins.remove(&index);
            self.unlist(target, index);
        }
        dirty.insert(index);
        removed
    }

    pub(super) fn remove_target(&mut self, target: Target, dirty: &mut BitSet) {
        for index in self.by_target.remove(&target).into_iter().flat_map(AHashMap::into_keys) {
            self.unlist(target, index);
            dirty.insert(index);
        }
    }

    fn unlist(&mut self, target: Target, index: u32) {
        let Some(targets) = self.by_entity.get_mut(&index) else { return };
        if let Some(at) = targets.iter().rposition(|&other| other == target) {
            targets.swap_remove(at);
        }
        if targets.is_empty() {
            self.by_entity.remove(&index);
        }
    }
}
