//! The walls that are boxes, in trees for each anchor.
//!
//! An anchor has one tree for the boxes that have stood a while and another for the recent ones. So a door that opens and shuts
//! rebuilds only the small one.

use ahash::AHashMap;
use purview_soa::kernels::Segment;
use purview_soa::{Aabb, BitSet, BoxTree, Slots};

use crate::column::put;
use crate::geometry::distance_squared;
use crate::{Error, Result, Wall, limits};

/// The two trees become one when more than this many boxes, and a sixteenth of the older tree's, have come or gone.
const FEW_CHANGES: usize = 16;

/// One anchor's boxes.
#[derive(Debug, Default)]
pub(crate) struct BoxesOn {
    /// With some that have been removed. The first so many are in the older tree.
    list: Vec<(Aabb, Wall)>,
    older: usize,
    /// How many have come or gone since that was built.
    changes: usize,
    trees: [BoxTree; 2],
    /// No box that the anchor has had reaches farther from its origin.
    pub radius: f32,
}

#[derive(Debug)]
pub(crate) struct Boxes {
    slots: Slots,
    /// By slot.
    anchors: Vec<u32>,
    by_anchor: AHashMap<u32, BoxesOn>,
    /// The anchors whose trees are out of date.
    changed: BitSet,
    leaves: Vec<(Aabb, u32)>,
}

impl Default for Boxes {
    fn default() -> Self {
        let (anchors, by_anchor, changed, leaves) = Default::default();
        Self { slots: Slots::new(limits::WALLS), anchors, by_anchor, changed, leaves }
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

    /// Gives `visit` each of an anchor's boxes that a segment crosses, as of the last tick, until it has an answer.
    #[inline]
    pub fn find_map<T>(
        &self,
        on: &BoxesOn,
        segment: &Segment,
        mut visit: impl FnMut(&Aabb, Wall) -> Option<T>,
    ) -> Option<T> {
        on.trees.iter().find_map(|tree| {
            tree.find_map(segment, |at| {
                let (aabb, wall) = &on.list[at as usize];
                if on.changes == 0 || self.slots.contains(wall.0) { visit(aabb, *wall) } else { None }
            })
        })
    }

    /// Also tells whether the anchor's radius has grown.
    pub(super) fn add(&mut self, anchor: u32, aabb @ [least, most]: Aabb) -> Result<(Wall, bool)> {
        let wall = Wall(self.slots.insert().ok_or(Error::Limit { what: "walls", limit: limits::WALLS })?);
        put(&mut self.anchors, wall.index(), anchor);
        let on = self.change(anchor);
        on.list.push((aabb, wall));
        let farthest = [0, 1, 2].map(|axis| most[axis].max(-least[axis]));
        let radius = on.radius.max(distance_squared(farthest, [0.0; 3]).sqrt());
        Ok((wall, std::mem::replace(&mut on.radius, radius) != radius))
    }

    pub(super) fn remove(&mut self, wall: Wall) -> Result<()> {
        if !self.slots.contains(wall.0) {
            return Err(Error::UnknownWall(wall));
        }
        self.slots.remove(wall.index());
        self.slots.recycle();
        self.change(self.anchors[wall.index() as usize]);
        Ok(())
    }

    /// Removes those of an anchor that has despawned, and tells whether it had any.
    pub(super) fn remove_all(&mut self, anchor: u32) -> bool {
        let Some(on) = self.by_anchor.remove(&anchor) else { return false };
        for (_, wall) in on.list {
            if self.slots.contains(wall.0) {
                self.slots.remove(wall.index());
            }
        }
        self.slots.recycle();
        true
    }

    fn change(&mut self, anchor: u32) -> &mut BoxesOn {
        self.changed.insert(anchor);
        let on = self.by_anchor.entry(anchor).or_default();
        on.changes += 1;
        on
    }

    pub(super) fn rebuild_trees(&mut self) {
        for anchor in self.changed.iter() {
            let Some(on) = self.by_anchor.get_mut(&anchor) else { continue };
            let mut rebuild = |tree: &mut BoxTree, list: &[(Aabb, Wall)], first: usize| {
                self.leaves.clear();
                self.leaves.extend(list.iter().zip(0..).skip(first).map(|(&(aabb, _), at)| (aabb, at)));
                tree.rebuild(&mut self.leaves);
            };
            if on.older == 0 || on.changes > FEW_CHANGES + on.older / 16 {
                on.list.retain(|(_, wall)| self.slots.contains(wall.0));
                (on.older, on.changes) = (on.list.len(), 0);
                rebuild(&mut on.trees[0], &on.list, 0);
            }
            rebuild(&mut on.trees[1], &on.list, on.older);
        }
        self.changed.clear();
    }
}
