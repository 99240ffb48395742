//! A bounding volume hierarchy with eight boxes in each node, so that one call of a kernel tests them all.

use std::array::from_fn;

use crate::kernels::{LANES, Segment, boxes_crossed};
use crate::ones;

/// A box along the axes: its least corner and its greatest.
pub type Aabb = [[f32; 3]; 2];

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Node {
    corners: [[[f32; LANES]; 3]; 2],
    /// For a leaf the caller's id, and for a branch the number of a node.
    ids: [u32; LANES],
    /// The lanes that are in use, and those of them that are leaves.
    used: u8,
    leaves: u8,
}

/// A set of boxes, each with an id.
#[derive(Debug, Default)]
pub struct BoxTree {
    /// The root is first.
    nodes: Vec<Node>,
}

impl BoxTree {
    /// Replaces all its boxes, and reorders the given ones.
    pub fn rebuild(&mut self, boxes: &mut [(Aabb, u32)]) {
        self.nodes.clear();
        if !boxes.is_empty() {
            self.add_node(boxes);
        }
    }

    fn add_node(&mut self, boxes: &mut [(Aabb, u32)]) -> u32 {
        let (number, mut node) = (self.nodes.len(), Node::default());
        self.nodes.push(node);
        // Where each group ends. The largest is split until there is one for each lane.
        let (mut ends, mut count) = ([boxes.len(); LANES], 1);
        let range = |ends: &[usize; LANES], lane: usize| {
            lane.checked_sub(1).map_or(0, |before| ends[before])..ends[lane]
        };
        while count < LANES.min(boxes.len()) {
            let largest = (0..count).max_by_key(|&lane| range(&ends, lane).len()).unwrap_or(0);
            let group = range(&ends, largest);
            ends.copy_within(largest..count, largest + 1);
            (ends[largest], count) = (group.start + split(&mut boxes[group]), count + 1);
        }
        for lane in 0..count {
            let group = &mut boxes[range(&ends, lane)];
            for (side, corner) in bounds(group.iter().map(|&(aabb, _)| aabb)).into_iter().enumerate() {
                (0..3).for_each(|axis| node.corners[side][axis][lane] = corner[axis]);
            }
            node.ids[lane] = if let [(_, id)] = *group { id } else { self.add_node(group) };
            node.used |= 1 << lane;
            node.leaves |= u8::from(group.len() == 1) << lane;
        }
        self.nodes[number] = node;
        number as u32
    }

    /// Gives `visit` the id of each box that a segment crosses, until it has an answer.
    #[inline]
    pub fn find_map<T>(&self, segment: &Segment, mut visit: impl FnMut(u32) -> Option<T>) -> Option<T> {
        self.search(self.nodes.first()?, segment, &mut visit)
    }

    fn search<T>(
        &self,
        node: &Node,
        segment: &Segment,
        visit: &mut impl FnMut(u32) -> Option<T>,
    ) -> Option<T> {
        ones(boxes_crossed(&node.corners, segment) & node.used).find_map(|lane| {
            match node.leaves >> lane & 1 {
                0 => self.search(&self.nodes[node.ids[lane] as usize], segment, visit),
                _ => visit(node.ids[lane]),
            }
        })
    }
}

fn bounds(boxes: impl Iterator<Item = Aabb>) -> Aabb {
    boxes.fold([[f32::MAX; 3], [f32::MIN; 3]], |[least, most], [low, high]| {
        [from_fn(|axis| least[axis].min(low[axis])), from_fn(|axis| most[axis].max(high[axis]))]
    })
}

/// Puts two or more boxes into two groups, and gives the size of the first. They are parted in the middle of the axis that
/// leaves the least surface, since a segment meets a group about as often as that is large.
fn split(boxes: &mut [(Aabb, u32)]) -> usize {
    let centre = |[low, high]: &Aabb, axis: usize| low[axis] + high[axis];
    let [least, most] = bounds(boxes.iter().map(|(aabb, _)| [from_fn(|axis| centre(aabb, axis)); 2]));
    let is_low = |aabb: &Aabb, axis: usize| centre(aabb, axis) < least[axis].midpoint(most[axis]);
    let cost = |axis: usize| {
        let sides = [true, false]
            .map(|low| boxes.iter().map(|&(aabb, _)| aabb).filter(move |aabb| is_low(aabb, axis) == low));
        let costs = sides.map(|side| side.clone().count() as f32 * surface(bounds(side)));
        (costs[0] + costs[1]).to_bits()
    };
    let parts = |&axis: &usize| least[axis] < least[axis].midpoint(most[axis]);
    let Some(axis) = (0..3).filter(parts).min_by_key(|&axis| cost(axis)) else { return boxes.len() / 2 };
    let mut low = 0;
    for at in 0..boxes.len() {
        if is_low(&boxes[at].0, axis) {
            boxes.swap(low, at);
            low += 1;
        }
    }
    low
}

fn surface([least, most]: Aabb) -> f32 {
    let [x, y, z] = from_fn(|axis| most[axis] - least[axis]);
    x * y + y * z + z * x
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{scalar, testing::Rng};

    #[test]
    fn finds_just_the_boxes_that_a_scan_finds() {
        let (rng, mut tree, mut total) = (&mut Rng(7), BoxTree::default(), 0);
        for count in [600, 0, 1, 2, 8, 9, 64, 65] {
            let boxes = Vec::from_iter((0..count).map(|id| {
                let least: [f32; 3] = from_fn(|_| rng.around(20));
                ([least, least.map(|value| value + rng.around(8).max(0.0))], id)
            }));
            tree.rebuild(&mut boxes.clone());
            for _ in 0..200 {
                let segment = Segment::new(from_fn(|_| rng.around(20)), from_fn(|_| rng.around(30)), 0.25);
                let is_crossed = |aabb: &Aabb| {
                    scalar::boxes_crossed(&aabb.map(|corner| corner.map(|value| [value; LANES])), &segment)
                        != 0
                };
                let mut found = Vec::new();
                tree.find_map(&segment, |id| {
                    found.push(id);
                    None::<()>
                });
                found.sort_unstable();
                assert!(found.iter().eq(boxes.iter().filter(|(aabb, _)| is_crossed(aabb)).map(|(_, id)| id)));
                total += found.len();
            }
        }
        assert!(total > 100);
    }
}
