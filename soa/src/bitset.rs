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

/// Splits the bits of `word`, lowest first, into runs that no bit of `gaps` interrupts. A bit that is in both is a run alone.
#[inline(always)]
pub fn runs(mut word: u64, gaps: u64) -> impl Iterator<Item = u64> {
    let lowest = |bits: u64| bits & bits.wrapping_neg();
    std::iter::from_fn(move || {
        let first = Some(lowest(word)).filter(|&first| first != 0)?;
        let run = word & lowest(gaps & !(first - 1)).wrapping_sub(1) | first;
        word &= !run;
        Some(run)
    })
}

/// A set of row indices that grows as needed.
#[derive(Debug, Default)]
pub struct BitSet {
    words: Vec<u64>,
    /// A bit for each word that may be other than zero.
    used: Vec<u64>,
}

impl BitSet {
    /// Sorts some distinct numbers by way of this set, which is empty before and after. For many that beats comparing them.
    #[inline]
    pub fn sort(&mut self, numbers: &mut [u32]) {
        if numbers.len() < 64 {
            return numbers.sort_unstable();
        }
        numbers.iter().for_each(|&number| self.insert(number));
        let mut places = numbers.iter_mut();
        self.iter().for_each(|number| places.next().into_iter().for_each(|place| *place = number));
        self.clear();
    }

    /// Runs `work` on this set, which is empty before and after, with some members in it. That costs only those members.
    #[inline]
    pub fn with<T>(
        &mut self,
        members: impl Iterator<Item = u32> + Clone,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        members.clone().for_each(|member| self.insert(member));
        let result = work(self);
        members.for_each(|member| _ = self.remove(member));
        result
    }

    /// Adds `index`.
    #[inline]
    pub fn insert(&mut self, index: u32) {
        let word = index as usize / 64;
        if word >= self.words.len() {
            self.grow(word);
        }
        let before = self.words[word];
        self.words[word] = before | 1 << (index % 64);
        if before == 0 {
            self.used[word / 64] |= 1 << (word % 64);
        }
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

    /// Adds those of another set's indices that are also in a set given [word](Self::word) by word.
    #[inline]
    pub fn add(&mut self, other: &Self, within: impl Fn(u32) -> u64) {
        if other.words.len() > self.words.len() {
            self.grow(other.words.len() - 1);
        }
        for word in other.used_words() {
            let bits = other.words[word] & within(word as u32);
            self.words[word] |= bits;
            self.used[word / 64] |= u64::from(bits != 0) << (word % 64);
        }
    }

    /// How many indices it has. They are counted on each call.
    pub fn len(&self) -> usize {
        self.used_words().map(|word| self.words[word].count_ones() as usize).sum()
    }

    /// Whether it has no index.
    pub fn is_empty(&self) -> bool {
        self.used_words().all(|word| self.words[word] == 0)
    }

    #[inline]
    fn used_words(&self) -> impl Iterator<Item = usize> + '_ {
        self.used.iter().enumerate().flat_map(|(group, &used)| ones(used).map(move |bit| group * 64 + bit))
    }

    /// Empties the set.
    #[inline]
    pub fn clear(&mut self) {
        for (group, used) in self.used.iter_mut().enumerate().filter(|(_, used)| **used != 0) {
            ones(std::mem::take(used)).for_each(|bit| self.words[group * 64 + bit] = 0);
        }
    }

    /// The indices, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.used_words().flat_map(|word| ones(self.words[word]).map(move |bit| (word * 64 + bit) as u32))
    }

    /// Adds the indices to the end of `list`, in order.
    pub fn list(&self, list: &mut Vec<u32>) {
        self.list_within(|_| u64::MAX, list);
    }

    /// Like [`list`](Self::list), for those that are also in a set given [word](Self::word) by word.
    #[inline]
    pub fn list_within(&self, other: impl Fn(u32) -> u64, list: &mut Vec<u32>) {
        self.used_words().for_each(|word| {
            ones(self.words[word] & other(word as u32)).for_each(|bit| list.push((word * 64 + bit) as u32));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rng;
    use std::collections::BTreeSet;

    #[test]
    fn gaps_end_runs() {
        assert_eq!(Vec::from_iter(runs(0b1011_0111, 0b0010_1000)), [0b111, 0b1_0000, 0b10_0000, 0b1000_0000]);
        assert_eq!(Vec::from_iter(runs(u64::MAX, 0)), [u64::MAX]);
    }

    #[test]
    fn sorting_and_lending_leave_it_empty() {
        for count in [5, 500] {
            let (mut set, mut numbers) =
                (BitSet::default(), Vec::from_iter((0..count).map(|n| n * 7919 % 10_007)));
            assert_eq!(set.with(numbers.iter().copied(), BitSet::len), count as usize);
            let mut expected = numbers.clone();
            expected.sort_unstable();
            set.sort(&mut numbers);
            assert_eq!((numbers, set.is_empty()), (expected, true));
        }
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
            let (mut all, mut even) = (Vec::new(), Vec::new());
            bits.list(&mut all);
            bits.list_within(|_| u64::MAX / 3, &mut even);
            assert!(bits.iter().eq(all.iter().copied()));
            let mut odd = BitSet::default();
            odd.add(&bits, |_| u64::MAX / 3 * 2);
            assert!(odd.iter().eq(plain.iter().copied().filter(|index| index % 2 == 1)));
            assert_eq!((bits.len(), bits.is_empty()), (plain.len(), plain.is_empty()));
            bits.clear();
            assert_eq!(all, Vec::from_iter(plain.iter().copied()));
            assert_eq!(even, Vec::from_iter(plain.iter().copied().filter(|index| index % 2 == 0)));
        }
    }
}
