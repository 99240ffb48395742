//! A session's rows in one page, laid out so that a list of changes can be tested against them without a branch.

use std::hint::select_unpredictable;

use super::lists::Listed;
use crate::chunks::PageSlot;
use crate::ids::Stamp;

/// The first word of a chunk that is not subscribed to. Any slot's word is then past the last.
const NOWHERE: u32 = 1 << 31;

/// By position, where each chunk starts among the session's words.
pub(crate) struct PageRows([u32; 64]);

impl PageRows {
    /// `chunks` has the position of each chunk, and its first word.
    #[inline]
    pub fn new(chunks: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut first_words = [NOWHERE; 64];
        chunks.for_each(|(position, word)| first_words[position % 64] = word as u32);
        Self(first_words)
    }

    #[inline(always)]
    pub fn word(&self, slot: PageSlot) -> usize {
        (self.0[slot.position()] + slot.slot() / 64) as usize
    }

    /// Whether a slot is in a set of the session's rows. The set's last word belongs to no chunk, and is zero.
    #[inline(always)]
    pub fn is_in(&self, slot: PageSlot, set: &[u64]) -> bool {
        let (word, Some(last)) = (self.word(slot), set.len().checked_sub(1)) else { return false };
        set[select_unpredictable(word < last, word, last)] >> (slot.slot() % 64) & 1 != 0
    }

    /// Which of up to 64 listed entities have changed after `baseline` and are in such a set. The lowest bit is for the last.
    #[inline(never)]
    pub fn find<V>(&self, list: &[Listed<V>], baseline: Stamp, set: &[u64]) -> u64 {
        let changed = list.iter().rev().take_while(|(key, _)| key.stamp > baseline);
        changed
            .zip(0..)
            .fold(0, |found, (&(_, (slot, _)), at)| found | u64::from(self.is_in(slot, set)) << at)
    }

    /// A set's words from one chunk's first on.
    #[inline]
    pub fn in_chunk<'a>(&self, position: usize, set: &'a [u64]) -> &'a [u64] {
        &set[self.0[position] as usize..]
    }
}
