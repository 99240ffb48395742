//! A second numbering of the entities, in which neighbours have numbers close together.

use purview_soa::{BitSet, TaggedSet};

/// Hands out ordinals. The entities that spawn in one tick get theirs chunk by chunk, and keep them for life. So the walls of
/// a room, or the bullets of a volley, fill a few words of a sparse bitset, wherever their indices are.
///
/// Ordinals depend on hidden entities, so nothing in a frame may rest on them.
#[derive(Debug, Default)]
pub(crate) struct Ordinals {
    /// The index of the entity that has each, or had it last.
    entities: Vec<u32>,
    free: Vec<u32>,
    /// Those of the entities that despawned before this tick, and the words that have any of them.
    pub despawned: BitSet,
    pub despawned_words: Vec<u32>,
}

impl Ordinals {
    #[inline]
    pub fn entity(&self, ordinal: u32) -> u32 {
        self.entities[ordinal as usize]
    }

    /// Frees the last tick's despawned ordinals, and notes this tick's.
    pub(super) fn begin_tick(&mut self, despawned: impl Iterator<Item = u32>) {
        let start = self.free.len();
        self.despawned.list(&mut self.free);
        self.free[start..].reverse();
        self.despawned.clear();
        despawned.for_each(|ordinal| self.despawned.insert(ordinal));
        self.despawned_words.clear();
        for word in self.despawned.iter().map(|ordinal| ordinal / TaggedSet::WORD) {
            if self.despawned_words.last() != Some(&word) {
                self.despawned_words.push(word);
            }
        }
    }

    #[inline]
    pub(super) fn allocate(&mut self, index: u32) -> u32 {
        let ordinal = self.free.pop().unwrap_or(self.entities.len() as u32);
        crate::column::put(&mut self.entities, ordinal, index);
        ordinal
    }
}
