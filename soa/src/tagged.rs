//! A sparse bitset whose members each have a tag.
//!
//! Members that are in one word and were added together with one tag share a group. So a run of neighbours takes less than a
//! byte each, and a lone member takes 35 to 50.

use std::collections::VecDeque;

use crate::word_map::{Word, WordMap};
use crate::{BitSet, ones, prefetch};

/// The bits of a word's number.
const WORD_BITS: u32 = u64::BITS - TaggedSet::TAG_BITS;

#[derive(Clone, Copy, Debug)]
struct Group {
    /// Its tag, above the number of its word.
    label: u64,
    bits: u32,
    /// The number of the word's group before this one.
    older: u32,
}

impl Group {
    #[inline]
    fn word(&self) -> u32 {
        self.label as u32 % (1 << WORD_BITS)
    }

    #[inline]
    fn tag(&self) -> u64 {
        self.label >> WORD_BITS
    }
}

/// A set of numbers below 2²⁵, each with a tag, that lists the oldest first.
#[derive(Debug, Default)]
pub struct TaggedSet {
    words: WordMap,
    /// Oldest first. They are numbered from `first` on, and the numbers wrap.
    groups: VecDeque<Group>,
    first: u32,
    empty_groups: usize,
    len: usize,
}

impl TaggedSet {
    /// How many bits a tag may have.
    pub const TAG_BITS: u32 = 44;

    /// How many members share a word.
    pub const WORD: u32 = u32::BITS;

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no member.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Starts loading what any call about `member` reads first.
    #[inline]
    pub fn prefetch(&self, member: u32) {
        self.words.prefetch(member / Self::WORD);
    }

    /// Starts loading what [`get`](Self::get) reads next, which is best done a while after [`prefetch`](Self::prefetch).
    #[inline]
    pub fn prefetch_tag(&self, member: u32) {
        let newest = self.words.get(member / Self::WORD).newest;
        self.groups.get(newest.wrapping_sub(self.first) as usize).inspect(|&group| prefetch(group));
    }

    /// Whether `member` is in the set.
    #[inline]
    pub fn contains(&self, member: u32) -> bool {
        self.words.get(member / Self::WORD).bits >> (member % Self::WORD) & 1 != 0
    }

    /// A member's tag.
    #[inline]
    pub fn get(&self, member: u32) -> Option<u64> {
        self.find(member).map(|at| self.groups[at].tag())
    }

    /// The place of a member's group.
    #[inline]
    fn find(&self, member: u32) -> Option<usize> {
        let bit = 1 << (member % Self::WORD);
        let mut number =
            Some(self.words.get(member / Self::WORD)).filter(|word| word.bits & bit != 0)?.newest;
        loop {
            let at = number.wrapping_sub(self.first) as usize;
            if self.groups[at].bits & bit != 0 {
                return Some(at);
            }
            number = self.groups[at].older;
        }
    }

    /// Adds some numbers that are not members, each with its tag. Neighbours in one word are added together.
    #[inline]
    pub fn extend(&mut self, members: impl Iterator<Item = (u32, u64)>) {
        let (mut members, earlier_groups) = (members.peekable(), self.groups.len());
        while let Some((member, tag)) = members.next() {
            let (key, mut bits) = (member / Self::WORD, 1 << (member % Self::WORD));
            self.len += 1;
            while let Some((member, _)) =
                members.next_if(|&(next, other)| next / Self::WORD == key && other == tag)
            {
                (bits, self.len) = (bits | 1 << (member % Self::WORD), self.len + 1);
            }
            let (word, next) = (self.words.get(key), self.first.wrapping_add(self.groups.len() as u32));
            debug_assert!(word.bits & bits == 0 && key >> WORD_BITS == 0 && tag >> Self::TAG_BITS == 0);
            let at = word.newest.wrapping_sub(self.first) as usize;
            if word.bits != 0 && at >= earlier_groups && self.groups[at].tag() == tag {
                self.groups[at].bits |= bits;
                self.words.set(key, Word { bits: word.bits | bits, ..word });
            } else {
                // There is one set for each client, so doubling would waste too much.
                if self.groups.len() == self.groups.capacity() {
                    self.groups.reserve_exact(self.groups.len() / 8 + 16);
                }
                self.groups.push_back(Group {
                    label: tag << WORD_BITS | u64::from(key),
                    bits,
                    older: word.newest,
                });
                self.words.set(key, Word { bits: word.bits | bits, newest: next });
            }
        }
    }

    /// Takes a member out, and gives its tag.
    #[inline]
    pub fn remove(&mut self, member: u32) -> Option<u64> {
        let (at, bit) = (self.find(member)?, 1 << (member % Self::WORD));
        let group = &mut self.groups[at];
        group.bits &= !bit;
        let (key, bits, tag) = (group.word(), group.bits, group.tag());
        let word = self.words.get(key);
        self.words.set(key, Word { bits: word.bits & !bit, ..word });
        self.len -= 1;
        if bits == 0 {
            self.empty_groups += 1;
            self.drop_empty_groups();
        }
        Some(tag)
    }

    fn drop_empty_groups(&mut self) {
        while self.groups.pop_front_if(|group| group.bits == 0).is_some() {
            (self.first, self.empty_groups) = (self.first.wrapping_add(1), self.empty_groups - 1);
        }
        if self.empty_groups > self.groups.len() / 8 + 16 {
            self.groups.retain(|group| group.bits != 0);
            (self.first, self.empty_groups) = (0, 0);
            for (number, group) in (0..).zip(&mut self.groups) {
                let word = self.words.get(group.word());
                group.older = word.newest;
                self.words.set(group.word(), Word { newest: number, ..word });
            }
        }
    }

    /// The members and their tags. Those added with an earlier tag come first, if a tag is never used again after another.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> + '_ {
        self.groups.iter().flat_map(|group| {
            ones(group.bits).map(|bit| (group.word() * Self::WORD + bit as u32, group.tag()))
        })
    }

    /// Visits, in no set order, the members that are also in `set`. `words` lists the [words](Self::WORD) in which `set` has
    /// any. It costs the words of whichever side has fewer.
    #[inline]
    pub fn common(&self, set: &BitSet, words: &[u32], mut visit: impl FnMut(u32)) {
        let mut meet = |key: u32, word: Word| {
            let theirs = (set.word(key / 2) >> (key % 2 * Self::WORD)) as u32;
            ones(word.bits & theirs).for_each(|bit| visit(key * Self::WORD + bit as u32));
        };
        if words.len() < self.words.len() {
            words.iter().for_each(|&key| self.words.prefetch(key));
            words.iter().for_each(|&key| meet(key, self.words.get(key)));
        } else {
            self.words.iter().for_each(|(key, word)| meet(key, word));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rng;
    use std::collections::BTreeMap;

    #[test]
    fn behaves_as_a_map_that_lists_the_oldest_first() {
        for (bound, first) in [(40, 0), (300, u32::MAX - 50), (5_000, 9)] {
            let (mut rng, mut set, mut plain) =
                (Rng(4), TaggedSet { first, ..TaggedSet::default() }, BTreeMap::new());
            for step in 0..20_000 {
                let (member, tick) = (rng.below(bound), u64::from(step / 50) << 35);
                assert_eq!((set.get(member), set.contains(member)), {
                    (plain.get(&member).copied(), plain.contains_key(&member))
                });
                if plain.contains_key(&member) && member != 7 || rng.below(8) == 0 {
                    assert_eq!(set.remove(member), plain.remove(&member));
                } else if plain.insert(member, *plain.get(&member).unwrap_or(&tick)).is_none() {
                    let neighbours =
                        (member + 1..member + step % 4).filter(|other| !plain.contains_key(other));
                    let all = Vec::from_iter(neighbours.chain([member]).map(|member| (member, tick)));
                    set.extend(all.iter().copied());
                    plain.extend(all);
                }
                assert_eq!((set.len(), set.is_empty()), (plain.len(), plain.is_empty()));
                assert!(set.groups.len() <= 2 * plain.len() + 32);
            }
            assert!(set.iter().map(|(_, tick)| tick).is_sorted());
            assert_eq!(BTreeMap::from_iter(set.iter()), plain);

            for count in [3, 3_000] {
                let (mut other, mut found) = (BitSet::default(), Vec::new());
                (0..count).map(|_| rng.below(6_000)).chain([33]).for_each(|member| other.insert(member));
                let mut words = Vec::from_iter(other.iter().map(|member| member / 32));
                words.dedup();
                set.common(&other, &words, |member| found.push(member));
                found.sort_unstable();
                assert!(found.into_iter().eq(other.iter().filter(|member| plain.contains_key(member))));
            }
        }
    }
}
