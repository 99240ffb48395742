//! Flat sorted spans: keys in order, and a column of values in the same order for the kernels to load.

/// A sorted set of keys, each with a value.
#[derive(Debug, Default)]
pub struct Span<V> {
    keys: Vec<u32>,
    values: Vec<V>,
    /// While there is one, the values need not move when the keys do.
    common: Option<V>,
}

impl<V: Copy + Default + PartialEq> Span<V> {
    /// The keys, ascending.
    #[inline]
    pub fn keys(&self) -> &[u32] {
        &self.keys
    }

    /// The values, in the order of their keys.
    #[inline]
    pub fn values(&self) -> &[V] {
        &self.values
    }

    /// The value of every key, if they are known to have the same.
    #[inline]
    pub fn common(&self) -> Option<V> {
        self.common
    }

    /// The position of the first key that is not below `key`.
    #[inline]
    pub fn seek(&self, key: u32) -> usize {
        // Both ends are common, and need not touch the lines between.
        match self.keys.last() {
            _ if key == 0 => 0,
            Some(&last) if key <= last => self.keys.partition_point(|&other| other < key),
            _ => self.keys.len(),
        }
    }

    /// The value of a key, to change in place.
    #[inline]
    pub fn get_mut(&mut self, key: u32) -> Option<&mut V> {
        self.common = None;
        self.keys.binary_search(&key).ok().map(|at| &mut self.values[at])
    }

    /// Starts loading the keys, and the values unless they are [`common`](Self::common).
    #[inline]
    pub fn prefetch(&self) {
        crate::prefetch_slice(&self.keys);
        if self.common.is_none() {
            crate::prefetch_slice(&self.values);
        }
    }

    /// Keeps the keys for which `keep` holds. It may change their values.
    pub fn retain(&mut self, mut keep: impl FnMut(u32, &mut V) -> bool) {
        self.common = None;
        let mut kept = 0;
        for at in 0..self.keys.len() {
            let (key, mut value) = (self.keys[at], self.values[at]);
            let keeps = keep(key, &mut value);
            (self.keys[kept], self.values[kept]) = (key, value);
            kept += usize::from(keeps);
        }
        self.keys.truncate(kept);
        self.values.truncate(kept);
    }

    /// Takes out the keys in `removed`, which must be there, then puts in `added`, which must not.
    ///
    /// Each key that stays is moved at most twice, however large the batch.
    pub fn rebuild(&mut self, removed: &mut [u32], added: &mut [(u32, V)]) {
        removed.sort_unstable();
        let (mut read, mut write) = (0, 0);
        for &key in &*removed {
            let at = read + self.keys[read..].partition_point(|&other| other < key);
            debug_assert_eq!(self.keys.get(at), Some(&key));
            self.shift(read..at, write);
            (read, write) = (at + 1, write + at - read);
        }
        self.shift(read..self.keys.len(), write);

        added.sort_unstable_by_key(|&(key, _)| key);
        let mut end = self.keys.len() - removed.len();
        let common = if end == 0 { added.first().map(|&(_, value)| value) } else { self.common };
        self.common = common.filter(|&common| added.iter().all(|&(_, value)| value == common));
        self.keys.resize(end + added.len(), 0);
        if end == 0 {
            self.values.clear();
        }
        self.values.resize(end + added.len(), self.common.unwrap_or_default());
        for (before, &(key, value)) in added.iter().enumerate().rev() {
            let at = self.keys[..end].partition_point(|&other| other < key);
            self.shift(at..end, at + before + 1);
            (self.keys[at + before], end) = (key, at);
            if self.common.is_none() {
                self.values[at + before] = value;
            }
        }
    }

    fn shift(&mut self, from: std::ops::Range<usize>, to: usize) {
        if from.start != to {
            self.keys.copy_within(from.clone(), to);
            if self.common.is_none() {
                self.values.copy_within(from, to);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rng;
    use std::collections::BTreeMap;

    #[test]
    fn behaves_as_an_ordered_map() {
        let (mut rng, mut span, mut plain) = (Rng(2), Span::default(), BTreeMap::new());
        let mut shared = 0;
        for round in 0..600 {
            let mut removed: Vec<u32> =
                plain.keys().rev().copied().filter(|_| rng.below(4) == 0 || round % 20 == 0).collect();
            plain.retain(|key, _| !removed.contains(key));
            let mut added = Vec::new();
            for _ in 0..rng.below(12) {
                let (key, value) =
                    (rng.below(60), if round % 20 < 12 { round / 20 } else { rng.below(1000) });
                plain.entry(key).or_insert_with(|| added.push_mut((key, value)).1);
            }

            span.rebuild(&mut removed, &mut added);

            assert!(span.keys().iter().zip(span.values()).eq(&plain));
            assert_eq!(span.seek(30), plain.range(..30).count());
            if let Some(common) = span.common() {
                assert!(plain.values().all(|&value| value == common));
                shared += 1;
            }
        }
        assert!(shared > 300);
    }
}
