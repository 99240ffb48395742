//! A session's pinned roots and their ancestors. Counts let one root come, go or move without a look at the others.

use std::collections::hash_map::Entry;

use ahash::{AHashMap, AHashSet};
use smallvec::SmallVec;

use crate::chunks::Chunks;
use crate::workers::List;
use crate::world::pin;

/// The rule that wants an entity wherever it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pinned {
    Forced,
    Overridden,
    /// It is wanted only for a limited override, its own or a descendant's.
    Limited,
}

#[derive(Debug)]
struct Root {
    sorts: u32,
    /// The root and its ancestors as they were counted.
    lineage: SmallVec<[u32; 4]>,
}

impl Root {
    fn rule(&self) -> usize {
        usize::from(self.sorts & pin::FORCING == 0) + usize::from(self.sorts & !pin::LIMITED == 0)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Roots {
    roots: AHashMap<u32, Root>,
    forced: AHashSet<u32>,
    /// How many roots at or under each entity have each rule.
    counts: AHashMap<u32, [u32; 3]>,
    limited: usize,
}

impl Roots {
    pub(super) fn clear(&mut self) {
        self.roots.clear();
        self.forced.clear();
        self.counts.clear();
        self.limited = 0;
    }

    /// The roots that are forced, in no set order.
    pub fn forced(&self) -> impl Iterator<Item = u32> + '_ {
        self.forced.iter().copied()
    }

    /// The sorts of pin that make an entity one of the session's roots.
    #[inline]
    pub fn sorts(&self, index: u32) -> u32 {
        self.roots.get(&index).map_or(0, |root| root.sorts)
    }

    /// The rule that wants an entity as a root or as an ancestor of one.
    #[inline]
    pub fn rule(&self, index: u32) -> Option<Pinned> {
        self.counts.get(&index).map(|counts| match counts {
            [0, 0, _] => Pinned::Limited,
            [0, ..] => Pinned::Overridden,
            _ => Pinned::Forced,
        })
    }

    /// Whether the rule of any entity may be [`Pinned::Limited`].
    #[inline]
    pub fn has_limited(&self) -> bool {
        self.limited != 0
    }

    /// Counts an entity anew as a root with these sorts of pin, or as none if they are 0. Adds it and its ancestors, old and
    /// new, to `changed`.
    pub(super) fn update(&mut self, chunks: &Chunks, index: u32, sorts: u32, changed: &mut List<'_, u32>) {
        if let Some(old) = self.roots.remove(&index) {
            self.forced.remove(&index);
            self.limited -= usize::from(old.rule() == Pinned::Limited as usize);
            changed.extend_from_slice(&old.lineage);
            for &above in &old.lineage {
                if let Entry::Occupied(mut counts) = self.counts.entry(above) {
                    counts.get_mut()[old.rule()] -= 1;
                    if *counts.get() == [0; 3] {
                        counts.remove();
                    }
                }
            }
        }
        if sorts != 0 {
            let new = Root { sorts, lineage: chunks.lineage(index).map(|(above, _)| above).collect() };
            changed.extend_from_slice(&new.lineage);
            new.lineage.iter().for_each(|&above| self.counts.entry(above).or_default()[new.rule()] += 1);
            self.forced.extend((sorts & pin::FORCING != 0).then_some(index));
            self.limited += usize::from(new.rule() == Pinned::Limited as usize);
            self.roots.insert(index, new);
        }
    }
}
