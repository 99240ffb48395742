//! Runs many small jobs by work stealing, each with scratch memory that outlives the tick, so that none calls the allocator.

use bumpalo::Bump;
use bytemuck::{Pod, Zeroable};
use crossbeam_queue::ArrayQueue;
use purview_soa::{BitSet, prefetch_whole};
use rayon::prelude::*;

use crate::geometry::{Point, cell_of};
use crate::wire::Compressor;

/// A list in a job's arena.
pub(crate) type List<'a, T> = bumpalo::collections::Vec<'a, T>;

/// Fewer jobs than this are not worth waking another thread for.
const FEW: usize = 8;

/// How many batches there are for each thread, so that one that finishes early has some to steal.
const BATCHES: usize = 16;

/// What a viewer senses in one block of blips. From tick to tick most hits stay the same, and cost one comparison.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Hit {
    pub chunk: u32,
    pub block: u32,
    pub version: u16,
    /// The lanes sensed without the margin, and with it.
    pub lanes: [u8; 2],
    /// On a patrol, the travel after which they may differ.
    pub due: f32,
}

impl PartialEq for Hit {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        bytemuck::bytes_of(self) == bytemuck::bytes_of(other)
    }
}

/// Sets that are as large as the world, and so belong to a thread and not to a session. Each set is empty between jobs.
#[derive(Debug, Default)]
pub(crate) struct Marks {
    /// What the radar has found, and what it has lost.
    pub hits: Vec<Hit>,
    pub blips: BitSet,
    /// Entities whose item in the journal this tick has made obsolete.
    pub superseded: BitSet,
    /// Recently changed entities that ride in the frame as entries.
    pub entering: BitSet,
    /// Those of them that have entered in this tick, and have crossed a border in it.
    pub arriving: BitSet,
    /// The spots of the chunks whose run may have ops of those.
    pub irregular: BitSet,
    /// The spots of the chunks where some entities are still waiting, or have entered and may have a move to be left out.
    pub backlogged: BitSet,
}

#[derive(Default)]
pub(crate) struct Scratch {
    pub arena: Bump,
    pub marks: Marks,
    pub compressor: Compressor,
    pub staging: Vec<u8>,
}

/// The scratch memory that is not in use.
pub(crate) struct Workers(ArrayQueue<Box<Scratch>>);

impl Default for Workers {
    fn default() -> Self {
        Self(ArrayQueue::new(512))
    }
}

impl Workers {
    /// Does `job` to each item in the caller's rayon pool, and `load` to each a little before. A thread takes a batch of
    /// neighbours together. Each batch also gets one of `outputs`, which grows to suit.
    pub fn each<T: Send, O: Default + Send>(
        &self,
        items: &mut [T],
        outputs: &mut Vec<O>,
        load: impl Fn(&T) + Sync,
        job: impl Fn(&mut T, &mut Scratch, &mut O) + Sync,
    ) {
        let threads = if items.len() < FEW { 1 } else { rayon::current_num_threads() };
        let size = items.len().div_ceil(threads * BATCHES).max(1);
        outputs.resize_with(items.len().div_ceil(size), O::default);
        let batch = |(mut items, output): (&mut [T], &mut O)| {
            let mut scratch = self.0.pop().unwrap_or_default();
            items.first().inspect(|first| load(first));
            while let Some(item) = items.split_off_first_mut() {
                // `load` follows an item's pointers, so the item must be there by then.
                items.get(1).inspect(|&later| prefetch_whole(later));
                items.first().inspect(|next| load(next));
                scratch.arena.reset();
                job(item, &mut scratch, output);
            }
            self.0.force_push(scratch);
        };
        if threads == 1 {
            items.chunks_mut(size).zip(outputs).for_each(batch);
        } else {
            // Left to itself rayon joins batches into a few long jobs, and the last keeps the other threads waiting.
            items.par_chunks_mut(size).zip(outputs).with_max_len(1).for_each(batch);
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
