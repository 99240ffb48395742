//! Further sets of an observer's rows, as many as the server's classes of access need. A game with none has no planes.

use std::ops::Range;

use bumpalo::Bump;
use purview_soa::ones;

use super::subscriptions::Subscription;

/// For each of the observer's words, one of each plane.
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

    #[inline]
    pub fn of(&self, words: Range<usize>) -> &[u64] {
        &self.bits[words.start * self.count..words.end * self.count]
    }

    #[inline]
    pub fn word(&self, word: usize) -> &[u64] {
        &self.bits[word * self.count..][..self.count]
    }

    #[inline]
    pub fn word_mut(&mut self, word: usize) -> &mut [u64] {
        &mut self.bits[word * self.count..][..self.count]
    }

    /// A bit for each plane, which says whether it has a row.
    #[inline]
    pub fn get(&self, word: usize, bit: u64) -> u64 {
        self.word(word).iter().rev().fold(0, |all, bits| all << 1 | u64::from(bits & bit != 0))
    }

    /// Flips a row in the planes that have a bit in `planes`.
    #[inline]
    pub(super) fn flip(&mut self, word: usize, bit: u64, planes: u64) {
        ones(planes).for_each(|plane| self.word_mut(word)[plane] ^= bit);
    }

    /// Adds empty planes after those that it has.
    #[cold]
    pub(super) fn grow(&mut self, count: usize, words: usize) {
        let old = std::mem::replace(self, Self { bits: vec![0; words * count], count });
        (0..words).for_each(|word| self.word_mut(word)[..old.count].copy_from_slice(old.word(word)));
    }

    #[inline]
    pub(super) fn resize(&mut self, words: usize) {
        self.bits.resize(words * self.count, 0);
    }

    pub(super) fn copy_within(&mut self, words: Range<usize>, to: usize) {
        self.bits.copy_within(words.start * self.count..words.end * self.count, to * self.count);
    }

    /// Puts the words in the order of their subscriptions, with none between.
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
