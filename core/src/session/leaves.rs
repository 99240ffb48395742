//! The leaves in flight. Those of one tick are one op, which is encoded once and copied into each frame until it is acknowledged.

use purview_soa::{BitSet, prefetch_slice};

use super::retire::retire_with_ops;
use crate::ids::Stamp;
use crate::wire::{leaves_of, write};
use crate::workers::List;

#[derive(Clone, Copy, Debug)]
struct Batch {
    stamp: Stamp,
    length: usize,
}

/// Oldest first.
#[derive(Debug, Default)]
pub(crate) struct Leaves {
    batches: Vec<Batch>,
    bytes: Vec<u8>,
}

impl Leaves {
    /// Their ops.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.batches);
        prefetch_slice(&self.bytes);
    }

    /// Adds one tick's, which must be sorted. So they take the fewest bytes, and do not show how they were found.
    #[inline]
    pub fn push(&mut self, stamp: Stamp, indices: &[u32]) {
        if !indices.is_empty() {
            let start = self.bytes.len();
            write::leaves(&mut self.bytes, indices);
            self.batches.push(Batch { stamp, length: self.bytes.len() - start });
        }
    }

    #[inline]
    pub fn retire(&mut self, acked: Stamp) {
        retire_with_ops(&mut self.batches, &mut self.bytes, |batch| {
            (batch.stamp <= acked).then_some(batch.length)
        });
    }

    /// Drops those of some entities, all of which left at one of some ticks.
    #[inline(never)]
    pub fn supersede(&mut self, entities: &BitSet, ticks: &mut List<'_, Stamp>) {
        let arena = ticks.bump();
        let (batches, mut rest) =
            (arena.alloc_slice_copy(&self.batches), &*arena.alloc_slice_copy(&self.bytes));
        self.batches.clear();
        self.bytes.clear();
        ticks.sort_unstable();
        for &mut batch in batches {
            let op;
            (op, rest) = rest.split_at(batch.length);
            if ticks.binary_search(&batch.stamp).is_ok() {
                let mut standing = List::with_capacity_in(op.len(), arena);
                standing.extend(leaves_of(op).filter(|&index| !entities.contains(index)));
                self.push(batch.stamp, &standing);
            } else {
                self.bytes.extend_from_slice(op);
                self.batches.push(batch);
            }
        }
    }
}
