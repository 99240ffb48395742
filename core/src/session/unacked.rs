//! Ops that are encoded once, and kept until the client acknowledges them. A frame copies those after its basis.

use purview_soa::{Buffer, prefetch_slice};

use crate::ids::Stamp;

#[derive(Clone, Copy, Debug)]
struct Batch {
    stamp: Stamp,
    length: u32,
    weight: u32,
}

/// Oldest first.
#[derive(Debug, Default)]
pub(super) struct Unacked {
    batches: Buffer<Batch>,
    bytes: Buffer<u8>,
    /// What they count for against their limit.
    pub weight: usize,
}

impl Unacked {
    /// The bytes of the batches after a tick, and how many batches come before them.
    #[inline]
    pub fn after(&self, basis: Stamp) -> (&[u8], usize) {
        let later = self.batches.iter().rev().take_while(|batch| batch.stamp > basis);
        let (count, length) =
            later.fold((0, 0), |(count, sum), batch| (count + 1, sum + batch.length as usize));
        (&self.bytes[self.bytes.len() - length..], self.batches.len() - count)
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.batches);
        prefetch_slice(&self.bytes);
    }

    #[inline]
    pub fn push(&mut self, stamp: Stamp, weight: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.batches.push(Batch { stamp, length: (self.bytes.len() - start) as u32, weight: weight as u32 });
        self.weight += weight;
    }

    /// What the batches after a tick weigh.
    pub fn weight_after(&self, acked: Stamp) -> usize {
        let acknowledged = self.batches.iter().take_while(|batch| batch.stamp <= acked);
        self.weight - acknowledged.map(|batch| batch.weight as usize).sum::<usize>()
    }

    /// Drops the batches up to a tick, and gives their number. Call it once a tick.
    #[inline]
    pub fn acknowledge(&mut self, acked: Stamp) -> usize {
        self.batches.trim();
        self.bytes.trim();
        let count = self.batches.iter().take_while(|batch| batch.stamp <= acked).count();
        if count > 0 {
            let mut length = 0;
            for batch in self.batches.drain(..count) {
                (length, self.weight) = (length + batch.length as usize, self.weight - batch.weight as usize);
            }
            self.bytes.drain(..length);
        }
        count
    }
}
