//! A set that keeps only the words of a bitset that are not zero, so that its size follows its members and not the table.

use crate::{BitSet, Span, ones};

/// A set of row indices that changes in batches, and is often intersected with a [`BitSet`].
#[derive(Debug, Default)]
pub struct Words(Span<u64>);

impl Words {
    /// Starts loading the set.
    #[inline]
    pub fn prefetch(&self) {
        self.0.prefetch();
    }

    /// Whether it has no member.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.keys().is_empty()
    }

    /// Whether `index` is a member.
    #[inline]
    pub fn contains(&self, index: u32) -> bool {
        let word = self.0.keys().binary_search(&(index / 64));
        word.is_ok_and(|at| self.0.values()[at] >> (index % 64) & 1 != 0)
    }

    /// Makes each of the sorted `indices` a member or not. `removed` and `added` are scratch space, at least as long.
    pub fn edit(
        &mut self,
        indices: &[u32],
        member: impl Fn(u32) -> bool,
        removed: &mut [u32],
        added: &mut [(u32, u64)],
    ) {
        // A search of keys that are out of cache would wait for each in turn.
        self.0.keys().iter().step_by(16).take(64).for_each(crate::prefetch);
        let (mut emptied, mut filled) = (0, 0);
        for same_word in indices.chunk_by(|a, b| a / 64 == b / 64) {
            let set = |bits: u64, &index: &u32| {
                bits & !(1 << (index % 64)) | u64::from(member(index)) << (index % 64)
            };
            let word = same_word[0] / 64;
            let old = self.0.get_mut(word);
            match (same_word.iter().fold(old.as_deref().copied().unwrap_or(0), set), old) {
                (0, None) => {}
                (0, Some(_)) => (removed[emptied], emptied) = (word, emptied + 1),
                (bits, None) => (added[filled], filled) = ((word, bits), filled + 1),
                (bits, Some(old)) => *old = bits,
            }
        }
        self.0.rebuild(&mut removed[..emptied], &mut added[..filled]);
    }

    /// Keeps only the members that are in `set`.
    pub fn keep_within(&mut self, set: &BitSet) {
        self.0.retain(|word, bits| {
            *bits &= set.word(word);
            *bits != 0
        });
    }

    /// Visits the members in order, and calls `load` on most some time before.
    #[inline]
    pub fn for_each(&self, load: impl Fn(u32), mut visit: impl FnMut(u32)) {
        for (words, bits) in self.0.keys().chunks(BLOCK).zip(self.0.values().chunks(BLOCK)) {
            words.iter().zip(bits).for_each(|(word, bits)| load(word * 64 + bits.trailing_zeros()));
            for (word, &bits) in words.iter().zip(bits) {
                ones(bits).for_each(|bit| visit(word * 64 + bit as u32));
            }
        }
    }

    /// Visits in order the members that are in `set`. `list` has the members of `set` in order, and is walked instead if it is
    /// much the shorter.
    #[inline]
    pub fn common(&self, set: &BitSet, list: &[u32], mut visit: impl FnMut(u32)) {
        let (words, bits) = (self.0.keys(), self.0.values());
        if list.len() * 16 < words.len() {
            return list.iter().copied().filter(|&index| self.contains(index)).for_each(visit);
        }
        for (&word, &bits) in words.iter().zip(bits) {
            ones(bits & set.word(word)).for_each(|bit| visit(word * 64 + bit as u32));
        }
    }
}

/// How many words' worth of loads are started together.
const BLOCK: usize = 128;

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::testing::Rng;

    #[test]
    fn finds_what_plain_sets_have_in_common_from_either_side() {
        let (mut rng, mut words, mut plain) = (Rng(3), Words::default(), BTreeSet::new());
        for round in 0..60 {
            let mut sample = |count: u32| BTreeSet::from_iter((0..count).map(|_| rng.below(20_000)));
            let (edits, mut recent) = (sample(300), sample(if round % 2 == 0 { 3 } else { 5_000 }));
            let edits = Vec::from_iter(
                edits.into_iter().chain(plain.iter().copied().step_by(3)).collect::<BTreeSet<_>>(),
            );
            let member = |index: u32| !(index + round).is_multiple_of(3);
            words.edit(&edits, member, &mut vec![0; edits.len()], &mut vec![(0, 0); edits.len()]);
            edits.iter().for_each(|&index| {
                _ = if member(index) { plain.insert(index) } else { plain.remove(&index) }
            });
            recent.extend(plain.iter().take(3));

            let (mut set, mut found) = (BitSet::default(), Vec::new());
            recent.iter().for_each(|&index| set.insert(index));
            words.common(&set, &Vec::from_iter(recent.iter().copied()), |index| found.push(index));

            assert_eq!(found, Vec::from_iter(&plain & &recent));
            if round % 10 == 9 {
                words.keep_within(&set);
                plain = &plain & &recent;
            }
            found.clear();
            words.for_each(drop, |index| found.push(index));
            assert_eq!(found, Vec::from_iter(plain.iter().copied()));
            assert!(found.iter().all(|&index| words.contains(index)));
            assert!(!words.0.values().contains(&0));
        }
    }
}
