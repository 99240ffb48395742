//! A hash map from row indices to seven bytes, for state that is kept by the million and mostly out of cache.
//!
//! A general map costs two cache misses a lookup and doubles as it grows. Here a bucket is one cache line, which can be
//! prefetched, and a large table grows by a quarter, so that its entries take 14 to 18 bytes.

use bytemuck::{Pod, Zeroable};
use wide::u32x8;

use crate::ones;

/// The value of a [`SparseMap`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Packed {
    /// Its first byte.
    pub flags: u8,
    /// Its next two.
    pub half: u16,
    /// Its last four.
    pub word: u32,
}

const SLOTS: usize = 6;

/// From this many buckets on, a table grows by a quarter.
const LARGE: usize = 2048;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Bucket {
    /// The key plus one above the flags, or zero where the slot is free. The free slots come last.
    heads: [u32; SLOTS],
    words: [u32; SLOTS],
    halves: [u16; SLOTS],
    len: u8,
    /// How many keys found this bucket full and went on. It stays at its greatest once it is there.
    passed: u8,
    /// Has the [`bit`] of each of them. A search for any other key ends here.
    filter: u16,
}

#[inline(always)]
fn bit(key: u32) -> u16 {
    1 << (key % 16)
}

impl Bucket {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len.into()
    }

    /// Whether a search for a key that it lacks ends here.
    #[inline(always)]
    fn is_last(&self, key: u32) -> bool {
        self.filter & bit(key) == 0
    }

    #[inline(always)]
    fn find(&self, key: u32) -> Option<usize> {
        let [heads, _]: &[u32x8; 2] = bytemuck::cast_ref(self);
        let matching = (*heads >> 8u32).simd_eq(u32x8::splat(key + 1)).to_bitmask();
        Some(matching.trailing_zeros() as usize).filter(|&slot| slot < SLOTS)
    }

    #[inline]
    fn entries(&self) -> impl Iterator<Item = (u32, Packed)> + '_ {
        (0..self.len().min(SLOTS)).map(|slot| (self.key(slot), self.read(slot)))
    }

    #[inline]
    fn key(&self, slot: usize) -> u32 {
        (self.heads[slot] >> 8) - 1
    }

    /// Fills a free slot.
    #[inline(always)]
    fn push(&mut self, key: u32, value: Packed) {
        self.write(self.len(), key, value);
        self.len += 1;
    }

    #[inline]
    fn read(&self, slot: usize) -> Packed {
        Packed { flags: self.heads[slot] as u8, half: self.halves[slot], word: self.words[slot] }
    }

    #[inline]
    fn write(&mut self, slot: usize, key: u32, value: Packed) {
        self.heads[slot] = (key + 1) << 8 | u32::from(value.flags);
        (self.halves[slot], self.words[slot]) = (value.half, value.word);
    }
}

/// How many entries a table may have. At three quarters full, few searches pass their first bucket. A large one
/// gives up a little of that for memory.
fn capacity(buckets: usize) -> usize {
    buckets * SLOTS * if buckets > LARGE { 25 } else { 24 } / 32
}

/// A map from keys below [`KEYS`](Self::KEYS) to [`Packed`] values. It allocates nothing while empty.
#[derive(Debug, Default)]
pub struct SparseMap {
    buckets: Vec<Bucket>,
    len: usize,
    capacity: usize,
}

impl SparseMap {
    /// Every key is below this.
    pub const KEYS: u32 = (1 << 24) - 1;

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The factor is 2³² over the golden ratio, which spreads neighbouring indices evenly. Those that are a large
    /// Fibonacci number apart come close together, which costs only time.
    #[inline]
    fn home(&self, key: u32) -> usize {
        let hash = key.wrapping_mul(0x9E37_79B1);
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, bucket: usize) -> usize {
        if bucket + 1 == self.buckets.len() { 0 } else { bucket + 1 }
    }

    /// The bucket and the slot of a key.
    #[inline(always)]
    fn find(&self, key: u32) -> Option<(usize, usize)> {
        let at = self.home(key);
        let bucket = self.buckets.get(at)?;
        match bucket.find(key) {
            Some(slot) => Some((at, slot)),
            None if bucket.is_last(key) => None,
            None => self.find_after(at, key),
        }
    }

    #[inline(never)]
    fn find_after(&self, mut at: usize, key: u32) -> Option<(usize, usize)> {
        for _ in 1..self.buckets.len() {
            at = self.after(at);
            match self.buckets[at].find(key) {
                Some(slot) => return Some((at, slot)),
                None if self.buckets[at].is_last(key) => break,
                None => {}
            }
        }
        None
    }

    /// Starts loading the lines in which `key` is likely to be.
    #[inline]
    pub fn prefetch(&self, key: u32) {
        let home = self.home(key) as u32;
        crate::prefetch_row(&self.buckets, home);
        // A large table is always nearly full, so many of its searches go on.
        if self.buckets.len() > LARGE {
            crate::prefetch_row(&self.buckets, home + 1);
        }
    }

    /// The value of `key`.
    #[inline(always)]
    pub fn get(&self, key: u32) -> Option<Packed> {
        self.find(key).map(|(at, slot)| self.buckets[at].read(slot))
    }

    /// Offers the value of `key`, if it has one, to `change`, and sets what that gives, if anything. Tells whether it did.
    #[inline(always)]
    pub fn update(&mut self, key: u32, change: impl FnOnce(Option<Packed>) -> Option<Packed>) -> bool {
        match self.find(key) {
            Some((at, slot)) => {
                let bucket = &mut self.buckets[at];
                change(Some(bucket.read(slot))).map(|value| bucket.write(slot, key, value)).is_some()
            }
            None => change(None).map(|value| self.insert_new(key, value)).is_some(),
        }
    }

    /// Sets the value of `key`.
    #[inline(always)]
    pub fn insert(&mut self, key: u32, value: Packed) {
        self.update(key, |_| Some(value));
    }

    /// Adds `key`, which must not be there.
    #[inline(always)]
    pub fn insert_new(&mut self, key: u32, value: Packed) {
        debug_assert!(key < Self::KEYS && self.find(key).is_none());
        if self.len >= self.capacity {
            self.grow();
        }
        self.len += 1;
        self.place(key, value);
    }

    #[inline(always)]
    fn place(&mut self, key: u32, value: Packed) {
        let mut at = self.home(key);
        loop {
            let bucket = &mut self.buckets[at];
            if bucket.len() < SLOTS {
                return bucket.push(key, value);
            }
            (bucket.passed, bucket.filter) = (bucket.passed.saturating_add(1), bucket.filter | bit(key));
            at = self.after(at);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let size = match self.buckets.len() {
            size @ ..128 => (size * 4).max(2),
            size @ 128..LARGE => size * 2,
            size => size + size / 4,
        };
        self.capacity = capacity(size);
        for bucket in &std::mem::replace(&mut self.buckets, vec![Bucket::zeroed(); size]) {
            bucket.entries().for_each(|(key, value)| self.place(key, value));
        }
    }

    /// Takes `key` out, and gives the value that it had.
    #[inline]
    pub fn remove(&mut self, key: u32) -> Option<Packed> {
        let (mut at, slot) = self.find(key)?;
        let (_, value) = self.take(self.home(key), at, slot);
        // Or else a table whose keys come and go would have ever more of them far from home.
        while let Some((later, slot)) = self.passer(at) {
            let (key, value) = self.take(at, later, slot);
            self.buckets[at].push(key, value);
            at = later;
        }
        self.len -= 1;
        Some(value)
    }

    /// Takes out the entry in a slot of the bucket `at`, and forgets that it passed those from `from` on.
    #[inline]
    fn take(&mut self, mut from: usize, at: usize, slot: usize) -> (u32, Packed) {
        while from != at {
            let bucket = &mut self.buckets[from];
            bucket.passed -= u8::from(bucket.passed != u8::MAX);
            if bucket.passed == 0 {
                bucket.filter = 0;
            }
            from = self.after(from);
        }
        let bucket = &mut self.buckets[at];
        bucket.len -= 1;
        let (taken, last) = ((bucket.key(slot), bucket.read(slot)), bucket.len());
        bucket.write(slot, bucket.key(last), bucket.read(last));
        bucket.heads[last] = 0;
        taken
    }

    /// The bucket and the slot of an entry that found the bucket `at` full.
    #[inline]
    fn passer(&self, at: usize) -> Option<(usize, usize)> {
        let (mut later, size) = (at, self.buckets.len());
        for distance in 1..size {
            if self.buckets[later].passed == 0 {
                break;
            }
            later = self.after(later);
            let from_home = |home: usize| if home <= later { later - home } else { later + size - home };
            if let Some(slot) =
                self.buckets[later].entries().position(|(key, _)| from_home(self.home(key)) >= distance)
            {
                return Some((later, slot));
            }
        }
        None
    }

    /// Visits the entries whose [`word`](Packed::word) is at most `limit`, in no useful order. The others cost little.
    #[inline]
    pub fn each_up_to(&self, limit: u32, mut visit: impl FnMut(u32, Packed)) {
        for bucket in &self.buckets {
            let lanes: &[u32; 16] = bytemuck::cast_ref(bucket);
            let over = u32x8::from_array(std::array::from_fn(|slot| lanes[SLOTS + slot]))
                .simd_gt(u32x8::splat(limit));
            for slot in ones(!over.to_bitmask() & ((1 << bucket.len) - 1)) {
                visit(bucket.key(slot), bucket.read(slot));
            }
        }
    }

    /// The entries, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, Packed)> + '_ {
        self.buckets.iter().flat_map(Bucket::entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rng;
    use std::collections::BTreeMap;

    #[test]
    fn behaves_as_a_map() {
        for (keys, steps) in [(9, 2_000), (300, 20_000), (20_000, 60_000)] {
            let (mut rng, mut map, mut plain) = (Rng(4), SparseMap::default(), BTreeMap::new());
            for _ in 0..steps {
                let key = rng.below(keys);
                let key = if key % 2 == 0 { key } else { SparseMap::KEYS - key };
                assert_eq!(map.get(key), plain.get(&key).copied());
                if rng.below(4) == 0 {
                    assert_eq!(map.remove(key), plain.remove(&key));
                } else {
                    // Words that look like heads must not be taken for keys.
                    let word = (rng.below(keys) + 1) << 8;
                    let value = Packed { flags: rng.below(256) as u8, half: rng.below(65_536) as u16, word };
                    map.insert(key, value);
                    plain.insert(key, value);
                }
                assert_eq!((map.len(), map.is_empty()), (plain.len(), plain.is_empty()));
            }
            assert_eq!(map.iter().collect::<BTreeMap<_, _>>(), plain);

            let (limit, mut low) = (keys << 7, BTreeMap::new());
            map.each_up_to(limit, |key, value| _ = low.insert(key, value));
            assert!(low.iter().eq(plain.iter().filter(|(_, value)| value.word <= limit)));
            assert!(map.buckets.iter().all(|bucket| bucket.passed == 0 || bucket.len() == SLOTS));

            plain.keys().for_each(|&key| assert!(map.remove(key).is_some()));
            assert!(map.buckets.iter().all(|bucket| (bucket.len, bucket.passed, bucket.filter) == (0, 0, 0)));
        }
    }

    #[test]
    fn a_large_map_takes_at_most_18_bytes_an_entry() {
        let mut map = SparseMap::default();
        for key in 0..100_000 {
            map.insert(key, Packed::default());
            assert!(key < 10_000 || size_of_val(&map.buckets[..]) <= map.len() * 18);
        }
    }
}
