//! Dirty bitsets. A second level of bits marks the words in use, so a walk costs what is set.

/// The positions of the set bits of `word`, lowest first.
#[inline]
pub fn ones(word: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut word = word.into();
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// A set of row indices that grows as needed.
#[derive(Debug, Default)]
pub struct BitSet {
    words: Vec<u64>,
    /// A bit for each word that may be other than zero.
    used: Vec<u64>,
}

/// A [`BitSet`] that is [ready](BitSet::batch) for some indices.
#[derive(Debug)]
pub struct Batch<'a>(&'a mut [u64]);

impl Batch<'_> {
    /// Adds one of them.
    #[inline(always)]
    pub fn insert(&mut self, index: u32) {
        self.0[index as usize / 64] |= 1 << (index % 64);
    }
}

impl BitSet {
    /// Adds `index`.
    #[inline]
    pub fn insert(&mut self, index: u32) {
        let word = index as usize / 64;
        if word >= self.words.len() {
            self.grow(word);
        }
        self.words[word] |= 1 << (index % 64);
        self.used[word / 64] |= 1 << (word % 64);
    }

    /// Gets ready for some indices, all below `bound`, so that a loop can add them at the least cost. It must add no others.
    #[inline]
    pub fn batch(&mut self, indices: impl ExactSizeIterator<Item = u32>, bound: usize) -> Batch<'_> {
        let last = bound / 64;
        if last >= self.words.len() {
            self.grow(last);
        }
        if indices.len() <= last {
            indices.for_each(|index| self.used[index as usize / 4096] |= 1 << (index / 64 % 64));
        } else {
            // So many are taken to use every word.
            self.used[..last / 64].fill(u64::MAX);
            self.used[last / 64] |= u64::MAX >> (63 - last % 64);
        }
        Batch(&mut self.words)
    }

    #[cold]
    fn grow(&mut self, word: usize) {
        self.words.resize(word + 1, 0);
        self.used.resize(word / 64 + 1, 0);
    }

    /// Takes `index` out, and tells whether it was there.
    #[inline]
    pub fn remove(&mut self, index: u32) -> bool {
        let bit = 1 << (index % 64);
        self.words
            .get_mut(index as usize / 64)
            .is_some_and(|word| std::mem::replace(word, *word & !bit) & bit != 0)
    }

    /// Whether `index` is in the set.
    #[inline]
    pub fn contains(&self, index: u32) -> bool {
        self.words.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    /// The bits of the 64 indices from `64 × word` on.
    #[inline]
    pub fn word(&self, word: u32) -> u64 {
        self.words.get(word as usize).copied().unwrap_or(0)
    }

    /// Keeps only what is also in a set given [word](Self::word) by word.
    #[inline]
    pub fn keep_within(&mut self, other: impl Fn(u32) -> u64) {
        for (group, used) in self.used.iter_mut().enumerate() {
            for bit in ones(*used) {
                let word = &mut self.words[group * 64 + bit];
                *word &= other((group * 64 + bit) as u32);
                *used &= !(u64::from(*word == 0) << bit);
            }
        }
    }

    /// Forgets the words that [`remove`](Self::remove) has emptied, which every walk would otherwise still visit.
    pub fn prune(&mut self) {
        self.keep_within(|_| u64::MAX);
    }

    /// Empties the set.
    #[inline]
    pub fn clear(&mut self) {
        for (group, used) in self.used.iter_mut().enumerate().filter(|(_, used)| **used != 0) {
            ones(std::mem::take(used)).for_each(|bit| self.words[group * 64 + bit] = 0);
        }
    }

    /// Sorts distinct indices. The set must be empty, and is again afterwards.
    #[inline]
    pub fn sort(&mut self, indices: &mut [u32]) {
        if indices.len() < 24 + self.used.len() / 8 {
            return indices.sort_unstable();
        }
        indices.iter().for_each(|&index| self.insert(index));
        let mut at = 0;
        for (group, used) in self.used.iter_mut().enumerate() {
            for word in ones(std::mem::take(used)).map(|bit| group * 64 + bit) {
                for bit in ones(std::mem::take(&mut self.words[word])) {
                    (indices[at], at) = ((word * 64 + bit) as u32, at + 1);
                }
            }
        }
        debug_assert_eq!(at, indices.len());
    }

    /// The indices, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        let words = self
            .used
            .iter()
            .enumerate()
            .flat_map(|(group, &used)| ones(used).map(move |bit| group * 64 + bit));
        words.flat_map(|word| ones(self.words[word]).map(move |bit| (word * 64 + bit) as u32))
    }

    /// Adds the indices to the end of `list`, in order.
    pub fn list(&self, list: &mut Vec<u32>) {
        self.list_within(|_| u64::MAX, list);
    }

    /// Like [`list`](Self::list), for those that are also in a set given [word](Self::word) by word.
    #[inline]
    pub fn list_within(&self, other: impl Fn(u32) -> u64, list: &mut Vec<u32>) {
        for (group, &used) in self.used.iter().enumerate() {
            for word in ones(used).map(|bit| (group * 64 + bit) as u32) {
                ones(self.words[word as usize] & other(word))
                    .for_each(|bit| list.push(word * 64 + bit as u32));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rng;
    use std::collections::BTreeSet;

    #[test]
    fn a_pruned_set_walks_only_the_words_that_it_has() {
        let (mut bits, visited) = (BitSet::default(), std::cell::Cell::new(0));
        (0..10_000).for_each(|index| bits.insert(index));
        (1..10_000).for_each(|index| _ = bits.remove(index));
        bits.prune();
        bits.list_within(|_| visited.replace(visited.get() + 1), &mut Vec::new());

        assert_eq!(visited.get(), 1);
    }

    #[test]
    fn behaves_as_an_ordered_set() {
        let (mut rng, mut bits) = (Rng(1), BitSet::default());
        for bound in [1, 64, 65, 4096, 4097, 20_000] {
            let mut plain = BTreeSet::new();
            for _ in 0..500 {
                let index = rng.below(bound);
                assert_eq!(bits.contains(index), plain.contains(&index));
                if rng.below(3) == 0 {
                    assert_eq!(bits.remove(index), plain.remove(&index));
                } else {
                    bits.insert(index);
                    plain.insert(index);
                }
            }
            let bulk = Vec::from_iter((0..bound / 50).map(|_| rng.below(bound)).chain([0, bound - 1]));
            let mut batch = bits.batch(bulk.iter().copied(), bound as usize);
            bulk.iter().for_each(|&index| batch.insert(index));
            plain.extend(bulk);
            let (mut alone, last) = (BitSet::default(), bound - 1);
            alone.batch([last].into_iter(), bound as usize).insert(last);
            assert!(alone.iter().eq([last]));
            let (mut all, mut even) = (Vec::new(), Vec::new());
            bits.list(&mut all);
            bits.list_within(|_| u64::MAX / 3, &mut even);
            assert!(bits.iter().eq(all.iter().copied()));
            for count in [all.len(), all.len().min(5)] {
                let (mut spare, mut shuffled) =
                    (BitSet::default(), Vec::from_iter(all[..count].iter().rev().copied()));
                spare.sort(&mut shuffled);
                assert_eq!((&shuffled[..], spare.iter().next()), (&all[..count], None));
            }
            let mut kept = Vec::new();
            bits.keep_within(|_| u64::MAX / 3);
            bits.list(&mut kept);
            assert_eq!(kept, even);
            bits.clear();
            assert_eq!(all, Vec::from_iter(plain.iter().copied()));
            assert_eq!(even, Vec::from_iter(plain.iter().copied().filter(|index| index % 2 == 0)));
        }
    }
}
