//! A session's rows in one page, laid out so that a list of changes can be tested against them without a branch.

use std::hint::select_unpredictable;

use crate::chunks::PageSlot;

/// The first word of a chunk that is not subscribed to. Any slot's word is then past the last.
const NOWHERE: u32 = 1 << 31;

pub(crate) struct PageRows<'a> {
    /// By position.
    first_words: [u32; 64],
    words: &'a [u64],
}

impl<'a> PageRows<'a> {
    /// `chunks` has the position of each chunk, and where it starts in `words`. The last of those belongs to none, and is zero.
    #[inline]
    pub fn new(chunks: impl Iterator<Item = (usize, usize)>, words: &'a [u64]) -> Self {
        let mut first_words = [NOWHERE; 64];
        chunks.for_each(|(position, word)| first_words[position % 64] = word as u32);
        Self { first_words, words }
    }

    /// The word of a slot, and whether its bit is set.
    #[inline(always)]
    pub fn find(&self, slot: PageSlot) -> (u32, bool) {
        let word = self.first_words[slot.position()] + slot.slot() / 64;
        let bits =
            select_unpredictable((word as usize) < self.words.len(), word as usize, self.words.len() - 1);
        (word, self.words[bits] >> (slot.slot() % 64) & 1 != 0)
    }

    /// The words from one chunk's first on.
    #[inline]
    pub fn in_chunk(&self, position: usize) -> &'a [u64] {
        &self.words[self.first_words[position] as usize..]
    }
}
