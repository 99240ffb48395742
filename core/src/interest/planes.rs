//! Further sets of an observer's rows, as many as the server's classes of access need. A game with none has no planes.

use std::ops::Range;

use bumpalo::Bump;
use purview_soa::ones;

use super::subscriptions::Subscription;
use crate::chunks::word_and_bit;

/// Each subscription has its sets one after another, each as long as its words.
#[derive(Debug, Default)]
pub(crate) struct Planes {
    bits: Vec<u64>,
    count: usize,
}

impl Planes {
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The sets of the subscription with these words.
    #[inline]
    pub fn of(&self, words: Range<usize>) -> &[u64] {
        &self.bits[words.start * self.count..words.end * self.count]
    }

    #[inline]
    pub fn of_mut(&mut self, words: Range<usize>) -> &mut [u64] {
        &mut self.bits[words.start * self.count..words.end * self.count]
    }

    /// A bit for each set, which says whether a slot is in it.
    #[inline]
    pub fn get(&self, words: Range<usize>, slot: u32) -> u64 {
        let ((at, bit), sets) = (word_and_bit(slot), self.of(words.clone()).chunks_exact(words.len()));
        sets.rev().fold(0, |all, set| all << 1 | u64::from(set[at] & bit != 0))
    }

    /// Flips a slot in the sets that have a bit in `sets`.
    #[inline]
    pub(super) fn flip(&mut self, words: Range<usize>, slot: u32, sets: u64) {
        let ((at, bit), length, all) = (word_and_bit(slot), words.len(), self.of_mut(words));
        ones(sets).for_each(|set| all[set * length + at] ^= bit);
    }

    /// Adds empty sets after those that each subscription has.
    #[cold]
    pub(super) fn grow(&mut self, count: usize, subscriptions: &[Subscription], words: usize) {
        let old = std::mem::replace(self, Self { bits: vec![0; words * count], count });
        for sets in
            subscriptions.iter().map(|subscription| (subscription.words(), old.of(subscription.words())))
        {
            self.of_mut(sets.0)[..sets.1.len()].copy_from_slice(sets.1);
        }
    }

    /// Makes room for so many words.
    #[inline]
    pub(super) fn resize(&mut self, words: usize) {
        self.bits.resize(words * self.count, 0);
    }

    /// Copies a subscription's sets to more words.
    pub(super) fn widen(&mut self, old: Range<usize>, new: Range<usize>) {
        for set in 0..self.count {
            let start = old.start * self.count + set * old.len();
            self.bits.copy_within(start..start + old.len(), new.start * self.count + set * new.len());
        }
    }

    /// Puts them in the order of their subscriptions, with nothing between.
    #[inline]
    pub(super) fn compact(&mut self, subscriptions: &[Subscription], arena: &Bump) {
        let (old, count) = (arena.alloc_slice_copy(&self.bits), self.count);
        self.bits.clear();
        for words in subscriptions.iter().take_while(|_| count != 0).map(|subscription| subscription.words())
        {
            self.bits.extend_from_slice(&old[words.start * count..words.end * count]);
        }
    }
}
