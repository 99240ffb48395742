//! Runs many small jobs by work stealing. Each has scratch memory that outlives the tick, so that none calls the allocator.

use bumpalo::Bump;
use crossbeam_queue::ArrayQueue;
use purview_soa::BitSet;
use rayon::prelude::*;

use crate::column::SparseColumn;
use crate::geometry::{Point, cell_of};
use crate::ids::Stamp;
use crate::wire::Compressor;

/// A list in a job's arena.
pub(crate) type List<'a, T> = bumpalo::collections::Vec<'a, T>;

/// Fewer jobs than this are not worth waking another thread for.
const FEW: usize = 8;

/// How many batches there are for each thread, so that one that finishes early has some to steal.
const BATCHES: usize = 16;

/// An arena up to this size is always kept.
const SMALL_ARENA: usize = 1 << 20;

/// What a thread lends to each of its jobs.
#[derive(Default)]
pub(crate) struct Scratch {
    /// Empty when a job starts.
    pub arena: Bump,
    /// A set of entities, which a job must leave empty. It is as large as the world, so no session has its own.
    pub marks: BitSet,
    /// Likewise a stamp for some entities.
    pub stamps: SparseColumn<Stamp>,
    pub compressor: Compressor,
    /// The most that one job has taken from the arena since it was last trimmed.
    peak: usize,
}

pub(crate) struct Workers {
    /// The scratch memory that is not in use.
    idle: ArrayQueue<Box<Scratch>>,
    pub is_parallel: bool,
}

impl Default for Workers {
    fn default() -> Self {
        Self { idle: ArrayQueue::new(512), is_parallel: true }
    }
}

impl Workers {
    /// Does `job` to each item in the caller's rayon pool, and calls `load` on each a little before. A thread takes a batch
    /// of neighbours together. Each batch also gets one of `outputs`, which grows to suit.
    pub fn each<T: Send, O: Default + Send>(
        &self,
        items: &mut [T],
        outputs: &mut Vec<O>,
        load: impl Fn(&T) + Sync,
        job: impl Fn(&mut T, &mut Scratch, &mut O) + Sync,
    ) {
        let threads = if items.len() < FEW || !self.is_parallel { 1 } else { rayon::current_num_threads() };
        let size = items.len().div_ceil(threads * BATCHES).max(1);
        outputs.resize_with(items.len().div_ceil(size), O::default);
        let batch = |(mut items, output): (&mut [T], &mut O)| {
            let mut scratch = self.idle.pop().unwrap_or_default();
            while let Some(item) = items.split_off_first_mut() {
                // `load` follows an item's pointers, so the item must be in the cache by then.
                purview_soa::prefetch_slice(items.get(1..2).unwrap_or_default());
                items.first().inspect(|next| load(next));
                job(item, &mut scratch, output);
                scratch.peak =
                    scratch.peak.max(scratch.arena.allocated_bytes() - scratch.arena.chunk_capacity());
                scratch.arena.reset();
            }
            self.idle.force_push(scratch);
        };
        if threads == 1 {
            items.chunks_mut(size).zip(outputs).for_each(batch);
        } else {
            // Left to itself rayon joins batches into a few long jobs, and the last keeps the other threads waiting.
            items.par_chunks_mut(size).zip(outputs).with_max_len(1).for_each(batch);
        }
    }

    /// Frees the scratch memory that is far more than any job has needed since the last call.
    pub fn trim(&self) {
        for _ in 0..self.idle.len() {
            let Some(mut scratch) = self.idle.pop() else { break };
            if scratch.arena.allocated_bytes() > SMALL_ARENA.max(8 * std::mem::take(&mut scratch.peak)) {
                scratch.arena = Bump::new();
            }
            scratch.compressor.trim();
            self.idle.force_push(scratch);
        }
    }
}

/// A key that sorts viewers along a Z curve, so that one job finds in cache the chunks that the last one read.
pub(crate) fn locality(place: Option<(u32, Point)>, chunk_size: f32) -> (u32, u32) {
    let spread = |cell: i32| {
        let steps = [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)];
        steps.into_iter().fold(u32::from(cell as u16), |bits, (shift, keep)| (bits | bits << shift) & keep)
    };
    place.map_or((u32::MAX, 0), |(map, point)| {
        let [x, y] = cell_of(point, chunk_size);
        (map, spread(x) | spread(y) << 1)
    })
}
