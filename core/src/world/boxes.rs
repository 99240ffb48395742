//! The walls that are boxes, in trees for each anchor.
//!
//! An anchor has one tree for the boxes that have stood a while and another for the recent ones. So a door that opens and shuts
//! rebuilds only the small one.

use ahash::AHashMap;
use purview_soa::kernels::Segment;
use purview_soa::{Aabb, BitSet, BoxTree, Slots};

use crate::column::put;
use crate::geometry::distance_squared;
use crate::ids::NONE;
use crate::{Error, Result, Wall, limits};

/// The two trees become one when more than this many boxes, and a sixteenth of the older tree's, have come or gone.
const FEW_CHANGES: usize = 16;

/// One wall. Its anchor is `NONE` once it has been removed.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Placed {
    pub aabb: Aabb,
    pub anchor: u32,
}

/// One anchor's boxes.
#[derive(Debug, Default)]
pub(crate) struct BoxesOn {
    anchor: u32,
    /// With some that have been removed. The first so many are in the older tree.
    walls: Vec<Wall>,
    older: usize,
    /// How many have come or gone since that was built.
    changes: usize,
    /// Their ids are the walls' indices.
    trees: [BoxTree; 2],
    /// No box that the anchor has had reaches farther from its origin.
    pub radius: f32,
}

#[derive(Debug)]
pub(crate) struct Boxes {
    slots: Slots,
    /// By slot.
    table: Vec<Placed>,
    by_anchor: AHashMap<u32, BoxesOn>,
    /// The anchors whose trees are out of date.
    changed: BitSet,
    leaves: Vec<(Aabb, u32)>,
}

impl Default for Boxes {
    fn default() -> Self {
        let (table, by_anchor, changed, leaves) = Default::default();
        Self { slots: Slots::new(limits::WALLS), table, by_anchor, changed, leaves }
    }
}

impl Boxes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_anchor.is_empty()
    }

    #[inline]
    pub fn on(&self, anchor: u32) -> Option<&BoxesOn> {
        self.by_anchor.get(&anchor)
    }

    /// An anchor's boxes, oldest first.
    pub fn standing(&self, anchor: u32) -> impl Iterator<Item = (Wall, Aabb)> + '_ {
        let walls = self.on(anchor).into_iter().flat_map(|on| &on.walls);
        walls.filter(|wall| self.slots.contains(wall.0)).map(|&wall| (wall, self.get(wall.index()).aabb))
    }

    /// What is in a slot that has been used.
    #[inline]
    pub fn get(&self, index: u32) -> &Placed {
        &self.table[index as usize]
    }

    pub fn handle(&self, index: u32) -> Wall {
        Wall(self.slots.key(index))
    }

    /// Gives `visit` the index of each of an anchor's boxes that a segment crosses, until it has an answer. It may be given others
    /// of the anchor's too, and may miss those that are newer than the last tick.
    #[inline]
    pub fn find_map<T>(
        &self,
        on: &BoxesOn,
        segment: &Segment,
        mut visit: impl FnMut(&Aabb, u32) -> Option<T>,
    ) -> Option<T> {
        on.trees.iter().find_map(|tree| {
            tree.find_map(segment, |index| {
                visit(&Some(self.get(index)).filter(|placed| placed.anchor == on.anchor)?.aabb, index)
            })
        })
    }

    /// Also tells whether the anchor's radius has grown.
    pub(super) fn add(&mut self, anchor: u32, aabb @ [least, most]: Aabb) -> Result<(Wall, bool)> {
        let wall = Wall(self.slots.insert().ok_or(Error::Limit { what: "walls", limit: limits::WALLS })?);
        put(&mut self.table, wall.index(), Placed { aabb, anchor });
        let on = self.change(anchor);
        on.walls.push(wall);
        let farthest = [0, 1, 2].map(|axis| most[axis].max(-least[axis]));
        let radius = on.radius.max(distance_squared(farthest, [0.0; 3]).sqrt());
        Ok((wall, std::mem::replace(&mut on.radius, radius) != radius))
    }

    pub(super) fn remove(&mut self, wall: Wall) -> Result<()> {
        self.free(wall).map(|anchor| _ = self.change(anchor)).ok_or(Error::UnknownWall(wall))
    }

    /// Removes those of an anchor that has despawned, and tells whether it had any.
    pub(super) fn remove_all(&mut self, anchor: u32) -> bool {
        let on = self.by_anchor.remove(&anchor);
        on.iter().flat_map(|on| &on.walls).for_each(|&wall| _ = self.free(wall));
        on.is_some()
    }

    /// Gives the anchor that the wall was on, if it existed.
    fn free(&mut self, wall: Wall) -> Option<u32> {
        self.slots.contains(wall.0).then(|| {
            self.slots.remove(wall.index());
            self.slots.recycle();
            std::mem::replace(&mut self.table[wall.index() as usize].anchor, NONE)
        })
    }

    fn change(&mut self, anchor: u32) -> &mut BoxesOn {
        self.changed.insert(anchor);
        let on = self.by_anchor.entry(anchor).or_insert_with(|| BoxesOn { anchor, ..BoxesOn::default() });
        on.changes += 1;
        on
    }

    pub(super) fn rebuild_trees(&mut self) {
        for anchor in self.changed.iter() {
            let Some(on) = self.by_anchor.get_mut(&anchor) else { continue };
            let mut rebuild = |tree: &mut BoxTree, walls: &[Wall]| {
                let standing =
                    walls.iter().filter(|wall| self.slots.contains(wall.0)).map(|wall| wall.index());
                self.leaves.clear();
                self.leaves.extend(standing.map(|index| (self.table[index as usize].aabb, index)));
                tree.rebuild(&mut self.leaves);
            };
            if on.older == 0 || on.changes > FEW_CHANGES + on.older / 16 {
                on.walls.retain(|wall| self.slots.contains(wall.0));
                (on.older, on.changes) = (on.walls.len(), 0);
                rebuild(&mut on.trees[0], &on.walls);
            }
            rebuild(&mut on.trees[1], &on.walls[on.older..]);
        }
        self.changed.clear();
    }
}
