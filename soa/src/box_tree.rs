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
        let each = LANES.pow((boxes.len() - 1).max(1).ilog(LANES));
        split(boxes, each);
        for (lane, group) in boxes.chunks_mut(each).enumerate() {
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

/// Orders some boxes so that each group of so many lies together, by halving them along the axis on which they spread most.
fn split(boxes: &mut [(Aabb, u32)], each: usize) {
    if boxes.len() > each {
        let centre = |[low, high]: &Aabb, axis: usize| low[axis] + high[axis];
        let [least, most] = bounds(boxes.iter().map(|(aabb, _)| [from_fn(|axis| centre(aabb, axis)); 2]));
        let axis = (0..3).max_by_key(|&axis| (most[axis] - least[axis]).to_bits()).unwrap_or(0);
        let middle = boxes.len().div_ceil(each) / 2 * each;
        boxes.select_nth_unstable_by(middle, |(a, _), (b, _)| centre(a, axis).total_cmp(&centre(b, axis)));
        let (first, second) = boxes.split_at_mut(middle);
        [first, second].into_iter().for_each(|half| split(half, each));
    }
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
