//! The words of a sparse bitset that are not zero, in a hash table. A lookup reads one cache line, and its address is known
//! beforehand, so it can be prefetched. A general map reads two, one after the other.

use crate::prefetch;

/// Keys that differ only in their low bits start in one run of this many slots, which is about a line.
const RUN: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Word {
    pub bits: u32,
    /// What the owner keeps beside it.
    pub newest: u32,
}

/// It is free if its word is zero.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    key: u32,
    word: Word,
}

/// Open addressing with linear probing, at most four fifths full. Its size is 0 or a power of two.
#[derive(Debug, Default)]
pub(crate) struct WordMap {
    slots: Vec<Slot>,
    len: usize,
}

impl WordMap {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The factor is 2³² over the golden ratio, which spreads neighbouring runs evenly.
    #[inline]
    fn home(&self, key: u32) -> usize {
        let hash = (key / RUN as u32).wrapping_mul(0x9E37_79B1);
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize / RUN * RUN + key as usize % RUN
    }

    /// The slot of a key, or the free one where it would go. There must be slots.
    #[inline]
    fn find(&self, key: u32) -> usize {
        let mut at = self.home(key);
        while self.slots[at].word.bits != 0 && self.slots[at].key != key {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    #[inline]
    pub fn prefetch(&self, key: u32) {
        self.slots.get(self.home(key)).inspect(|&slot| prefetch(slot));
    }

    /// A key's word, which is zero if it has none.
    #[inline]
    pub fn get(&self, key: u32) -> Word {
        if self.len == 0 { Word::default() } else { self.slots[self.find(key)].word }
    }

    /// Replaces a key's word. A zero one must replace one that is not.
    #[inline]
    pub fn set(&mut self, key: u32, word: Word) {
        if self.len * 5 >= self.slots.len() * 4 {
            self.grow();
        }
        let at = self.find(key);
        self.len += usize::from(self.slots[at].word.bits == 0);
        self.slots[at] = Slot { key, word };
        if word.bits == 0 {
            self.close(at);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let size = (2 * self.slots.len()).max(4 * RUN);
        for slot in std::mem::replace(&mut self.slots, vec![Slot::default(); size]) {
            if slot.word.bits != 0 {
                let at = self.find(slot.key);
                self.slots[at] = slot;
            }
        }
    }

    /// Moves into a slot that has become free the keys that had to pass it.
    fn close(&mut self, mut free: usize) {
        let (mask, mut at) = (self.slots.len() - 1, free);
        self.len -= 1;
        loop {
            at = (at + 1) & mask;
            if self.slots[at].word.bits == 0 {
                return;
            }
            if at.wrapping_sub(self.home(self.slots[at].key)) & mask >= at.wrapping_sub(free) & mask {
                self.slots.swap(free, at);
                free = at;
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Word)> + '_ {
        self.slots.iter().filter(|slot| slot.word.bits != 0).map(|slot| (slot.key, slot.word))
    }
}
