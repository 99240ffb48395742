//! The heights of the entities that are tested against a square, for views with a vertical range. They are kept only once the
//! world [uses them](World::uses_heights).

use purview_soa::kernels::{LANES, between};
use smallvec::SmallVec;

use super::{Chunks, is};
use crate::EntityKind;
use crate::world::World;

/// Those of one chunk, by word and slot. A nested entity has the height of its top-level one.
#[derive(Debug, Default)]
pub(crate) struct Heights {
    /// The least and the greatest that each word has had. Its entities are often on one floor, so these settle most tests.
    bounds: SmallVec<[[f32; 2]; 20]>,
    lanes: Vec<[[f32; LANES]; 64 / LANES]>,
}

impl Heights {
    pub fn clear(&mut self) {
        self.bounds.clear();
        self.lanes.clear();
    }

    /// Tells whether that was a change.
    pub fn set(&mut self, slot: u32, height: f32) -> bool {
        let (at, bit) = (slot as usize / 64, slot as usize % 64);
        if at >= self.lanes.len() {
            self.bounds.resize(at + 1, [f32::MAX, f32::MIN]);
            self.lanes.resize(at + 1, [[f32::NAN; LANES]; 64 / LANES]);
        }
        let [least, most] = self.bounds[at];
        self.bounds[at] = [least.min(height), most.max(height)];
        std::mem::replace(&mut self.lanes[at].as_flattened_mut()[bit], height) != height
    }

    /// Those of a word's slots whose height is in a range. A slot that has no height may be among them.
    #[inline]
    pub fn within(&self, word: usize, range @ [low, high]: [f32; 2]) -> u64 {
        match self.bounds.get(word) {
            Some(&[least, most]) if low <= least && most <= high => u64::MAX,
            Some(&[least, most]) if low <= most && least <= high => {
                u64::from_le_bytes(self.lanes[word].each_ref().map(|lanes| between(lanes, range)))
            }
            _ => 0,
        }
    }
}

impl Chunks {
    /// Notes the height of a located entity, and tells whether that has changed the height of any that is tested against a square.
    pub(super) fn follow_height(&mut self, world: &World, index: u32) -> bool {
        let (derived, [.., height]) = (self.derived[index as usize], world.position(world.top_level(index)));
        if derived.is_top_level() && world.kinds[derived.anchor as usize] == EntityKind::Grid {
            self.changes.grids |=
                self.lattice.raise(derived.anchor, |bounds| &mut bounds.height, height.abs());
        }
        if derived.is(is::SENSED) {
            return false;
        }
        let heights = self.table[derived.chunk as usize].heights.get_or_insert_default();
        let has_changed = heights.set(derived.address.slot, height);
        if has_changed && derived.is_top_level() {
            world
                .tree
                .subtree(index)
                .for_each(|below| _ = heights.set(self.derived[below as usize].address.slot, height));
        }
        has_changed
    }
}
