//! The entities with a signal in one chunk, laid out for the radar kernel.

use std::array::from_fn;

use purview_soa::kernels::{LANES, SignalBlock};
use smallvec::SmallVec;

use crate::Signal;
use crate::geometry::Point;
use crate::ids::NONE;

/// One chunk's signals, strongest first, so that a distant viewer can stop early.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Signals {
    /// A lane's id is its entity's slot, or [`NONE`] if it is unused.
    pub blocks: Vec<SignalBlock>,
    /// The greatest signal in each block.
    pub strongest: SmallVec<[f32; 6]>,
}

/// One lane of a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lane {
    pub slot: u32,
    pub mask: u32,
    /// That of its top-level entity.
    pub position: Point,
    pub signal: Signal,
}

impl Signals {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.strongest.clear();
    }

    /// The lanes that are in use.
    pub fn lanes(&self) -> impl Iterator<Item = Lane> + '_ {
        let all = self.blocks.iter().flat_map(|block| (0..LANES).map(move |lane| (block, lane)));
        all.filter(|&(block, lane)| block.ids[lane] != NONE).map(|(block, lane)| Lane {
            slot: block.ids[lane],
            mask: block.masks[lane],
            position: from_fn(|axis| block.position[axis][lane]),
            signal: Signal(from_fn(|sense| block.signals[sense][lane])),
        })
    }

    /// Starts loading a lane's position.
    #[inline]
    pub fn prefetch(&self, lane: u32) {
        self.blocks.get(lane as usize / LANES).inspect(|block| block.prefetch_positions());
    }

    /// Moves a lane, and gives where it was.
    #[inline]
    pub fn set_position(&mut self, lane: u32, position: Point) -> Point {
        let block = &mut self.blocks[lane as usize / LANES];
        from_fn(|axis| std::mem::replace(&mut block.position[axis][lane as usize % LANES], position[axis]))
    }

    /// Replaces all the lanes. Each comes with its strongest signal, and they are left in their new order.
    pub fn rebuild(&mut self, lanes: &mut [(f32, Lane)]) {
        // The bits of floats that are not negative sort as their values do.
        lanes.sort_unstable_by_key(|(strongest, lane)| {
            u64::from(!strongest.to_bits()) << 32 | u64::from(lane.slot)
        });
        self.clear();
        self.blocks.reserve_exact(lanes.len().div_ceil(LANES));
        for members in lanes.chunks(LANES) {
            let block = self.blocks.push_mut(SignalBlock { ids: [NONE; LANES], ..SignalBlock::default() });
            for (at, (_, lane)) in members.iter().enumerate().take(LANES) {
                block.position.iter_mut().zip(lane.position).for_each(|(axis, value)| axis[at] = value);
                block.signals.iter_mut().zip(lane.signal.0).for_each(|(sense, value)| sense[at] = value);
                (block.ids[at], block.masks[at]) = (lane.slot, lane.mask);
            }
            self.strongest.push(members[0].0);
        }
    }
}
