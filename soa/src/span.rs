//! Flat sorted spans: keys in order, and a column of values in the same order.

use crate::{Grouped, pipelined, prefetch_slice};

/// A sorted set of keys, each with a value.
#[derive(Debug)]
pub struct Span<K, V> {
    keys: Vec<K>,
    values: Vec<V>,
}

impl<K, V> Default for Span<K, V> {
    fn default() -> Self {
        Self { keys: Vec::new(), values: Vec::new() }
    }
}

impl<K: Copy + Default + Ord, V: Copy + Default> Span<K, V> {
    /// The keys, ascending.
    #[inline]
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// The values, in the order of their keys.
    #[inline]
    pub fn values(&self) -> &[V] {
        &self.values
    }

    /// Empties it.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.values.clear();
    }

    /// Takes out the keys in `removed`, which must be there, then puts in `added`, which must not.
    ///
    /// Each key that stays is moved at most twice, however large the batch.
    pub fn rebuild(&mut self, removed: &mut [K], added: &mut [(K, V)]) {
        removed.sort_unstable();
        let (mut read, mut write) = (0, 0);
        for &key in &*removed {
            let at = read + self.keys[read..].partition_point(|&other| other < key);
            debug_assert!(self.keys.get(at) == Some(&key));
            self.shift(read..at, write);
            (read, write) = (at + 1, write + at - read);
        }
        self.shift(read..self.keys.len(), write);

        added.sort_unstable_by_key(|&(key, _)| key);
        let mut end = self.keys.len() - removed.len();
        self.keys.resize(end + added.len(), K::default());
        self.values.resize(end + added.len(), V::default());
        for (before, &(key, value)) in added.iter().enumerate().rev() {
            let at = self.keys[..end].partition_point(|&other| other < key);
            self.shift(at..end, at + before + 1);
            (self.keys[at + before], self.values[at + before], end) = (key, value, at);
        }
    }

    fn shift(&mut self, from: std::ops::Range<usize>, to: usize) {
        if from.start != to && !from.is_empty() {
            self.keys.copy_within(from.clone(), to);
            self.values.copy_within(from, to);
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
        let load = |rows: &&mut [R], row: u32| {
            prefetch_slice(span(&rows[row as usize]).keys());
            prefetch_slice(span(&rows[row as usize]).values());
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
        let (mut spans, mut maps): ([Span<u32, u32>; 3], [BTreeMap<u32, u32>; 3]) = Default::default();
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

            assert!(spans.iter().zip(&maps).all(|(span, map)| span.keys().iter().zip(span.values()).eq(map)));
        }
    }
}
