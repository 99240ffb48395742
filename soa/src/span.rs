//! Flat sorted spans, which are edited in batches.

use crate::{Grouped, pipelined, prefetch, prefetch_slice};

/// A sorted set of keys, each with a value. It dereferences to its pairs, in order.
#[derive(Debug)]
pub struct Span<K, V>(Vec<(K, V)>);

impl<K, V> Default for Span<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K, V> std::ops::Deref for Span<K, V> {
    type Target = [(K, V)];

    #[inline]
    fn deref(&self) -> &[(K, V)] {
        &self.0
    }
}

impl<K: Copy + Default + Ord, V: Copy + Default> Span<K, V> {
    /// Empties it.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The keys that are `wanted`, which are the highest, with their values.
    #[inline]
    pub fn last_mut(&mut self, wanted: impl Fn(K) -> bool) -> impl Iterator<Item = (K, &mut V)> {
        let start = self.0.partition_point(|&(key, _)| !wanted(key));
        self.0[start..].iter_mut().map(|(key, value)| (*key, value))
    }

    /// Drops the keys that are `spent`, which are the lowest, once they are half of it.
    pub fn trim(&mut self, spent: impl Fn(K) -> bool) -> &mut Self {
        if self.0.get(self.0.len() / 2).is_some_and(|&(key, _)| spent(key)) {
            self.0.drain(..self.0.partition_point(|&(key, _)| spent(key)));
        }
        self
    }

    /// Takes out the keys in `removed`, which must be there, then puts in `added`, which must not.
    ///
    /// Each key that stays is moved at most twice, however large the batch.
    pub fn rebuild(&mut self, removed: &mut [K], added: &mut [(K, V)]) {
        removed.sort_unstable();
        let (mut read, mut write) = (0, 0);
        for &key in &*removed {
            let at = read + self.0[read..].partition_point(|&(other, _)| other < key);
            debug_assert!(self.0.get(at).is_some_and(|&(found, _)| found == key));
            self.shift(read..at, write);
            (read, write) = (at + 1, write + at - read);
        }
        self.shift(read..self.0.len(), write);

        added.sort_unstable_by_key(|&(key, _)| key);
        let mut end = self.0.len() - removed.len();
        self.0.resize(end + added.len(), Default::default());
        for (before, &(key, value)) in added.iter().enumerate().rev() {
            let is_last = self.0[..end].last().is_none_or(|&(last, _)| last < key);
            let at = if is_last { end } else { self.0[..end].partition_point(|&(other, _)| other < key) };
            self.shift(at..end, at + before + 1);
            (self.0[at + before], end) = ((key, value), at);
        }
    }

    fn shift(&mut self, from: std::ops::Range<usize>, to: usize) {
        if from.start != to && !from.is_empty() {
            self.0.copy_within(from, to);
        }
    }
}

/// One tick's edits to the spans of a table. Each span is rebuilt once, however many edits it has.
#[derive(Debug, Default)]
pub struct SpanEdits<K, V> {
    by_row: Grouped<(K, Option<V>)>,
    removed: Vec<K>,
    added: Vec<(K, V)>,
}

impl<K: Copy + Default + Ord, V: Copy + Default> SpanEdits<K, V> {
    /// Notes that a row's span gains a key.
    #[inline]
    pub fn insert(&mut self, row: u32, key: K, value: V) {
        self.by_row.push(row, (key, Some(value)));
    }

    /// Notes that a row's span loses a key that it had before this tick.
    #[inline]
    pub fn remove(&mut self, row: u32, key: K) {
        self.by_row.push(row, (key, None));
    }

    /// Makes the edits, and forgets them. `span` finds the span in a row.
    pub fn apply<R>(
        &mut self,
        mut rows: &mut [R],
        span: impl Fn(&R) -> &Span<K, V>,
        span_mut: impl Fn(&mut R) -> &mut Span<K, V>,
    ) {
        self.by_row.sort();
        self.by_row.groups().iter().for_each(|&row| prefetch(span(&rows[row as usize])));
        let load = |rows: &&mut [R], row: u32| {
            // Of a long span, the end is what changes most.
            let all = &span(&rows[row as usize])[..];
            prefetch_slice(&all[all.len().saturating_sub(1024 / size_of::<(K, V)>())..]);
        };
        pipelined(&mut rows, self.by_row.groups(), load, |rows, row| {
            self.removed.clear();
            self.added.clear();
            for &(key, value) in self.by_row.get(row) {
                match value {
                    Some(value) => self.added.push((key, value)),
                    None => self.removed.push(key),
                }
            }
            span_mut(&mut rows[row as usize]).rebuild(&mut self.removed, &mut self.added);
        });
        self.by_row.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rng;
    use std::collections::BTreeMap;

    #[test]
    fn edited_spans_behave_as_ordered_maps() {
        let (mut rng, mut edits) = (Rng(2), SpanEdits::default());
        let mut spans: [Span<u32, u32>; 3] = Default::default();
        let mut maps: [BTreeMap<u32, u32>; 3] = Default::default();
        for round in 0..600 {
            for (row, map) in (0..).zip(&mut maps) {
                map.extract_if(.., |_, _| rng.below(4) == 0 || round % 20 == 0)
                    .for_each(|(key, _)| edits.remove(row, key));
                for _ in 0..rng.below(12) {
                    let (key, value) = (rng.below(60), rng.below(1000));
                    map.entry(key).or_insert_with(|| {
                        edits.insert(row, key, value);
                        value
                    });
                }
            }

            edits.apply(&mut spans, |span| span, |span| span);

            assert!(
                spans
                    .iter()
                    .zip(&maps)
                    .all(|(span, map)| span.iter().map(|(key, value)| (key, value)).eq(map))
            );
        }
    }
}
