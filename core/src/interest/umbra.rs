//! The space that one face hides from all of a viewer's peek ball.
//!
//! A floor that hides one entity of a tower hides hundreds. So once a [beam](super::beam) has found a face, its umbra is kept
//! for the rest of the chunk, and tests eight signals at once. An umbra is a little smaller than the true one, so it only ever
//! saves a beam and never changes an answer.

use purview_soa::kernels::{HalfSpace, SignalBlock, enclosed};
use smallvec::SmallVec;

use super::beam::Face;
use super::window::Window;
use crate::geometry::Point;

/// How many are kept.
const KEPT: usize = 6;

/// Each is measured from the viewer, on the axes of one window. The one that last hid anything is first.
#[derive(Default)]
pub(super) struct Umbras(SmallVec<[[HalfSpace; 5]; KEPT]>);

impl Umbras {
    /// Those of some lanes that none of them hides.
    #[inline]
    pub fn outside(&mut self, block: &SignalBlock, viewer: Point, mut lanes: u8) -> u8 {
        for at in 0..self.0.len() {
            let hidden = lanes & enclosed(block, viewer, &self.0[at]);
            if hidden != 0 {
                self.0.swap(0, at);
                lanes &= !hidden;
                if lanes == 0 {
                    break;
                }
            }
        }
        lanes
    }

    /// Keeps that of a face, unless the face's plane comes near the ball. Gives the lanes of a block that it hides. `margin` is
    /// what rounding may add to any distance.
    pub fn add(&mut self, face: &Face, on: &Window, [peek, margin]: [f32; 2], block: &SignalBlock) -> u8 {
        let ([least, most], radius) =
            (face.corners.map(|corner| corner.map(|part| part as f32)), peek + 2.0 * margin);
        let (depth, away) = (least[face.axis].abs(), least[face.axis].signum());
        if depth <= 1.01 * radius {
            return 0;
        }
        let side = |other: usize, [along, across]: [f32; 2], limit: f32| {
            let mut normal = [0.0; 3];
            (normal[face.axis], normal[other % 3]) = (along * away, across);
            let [x, y, z] = on.pose.turn_inward(face.pose.turn_outward(normal));
            [x, y, z, limit - margin]
        };
        // The plane through one edge that touches the ball on the same side.
        let tangent = |other: usize, sign: f32, corner: Point| {
            let edge = sign * corner[other % 3];
            let squared = depth * depth + edge * edge;
            let length = (squared - radius * radius).sqrt();
            let normal = [radius * depth - length * edge, sign * (radius * edge + length * depth)];
            side(other, normal.map(|part| part / squared), radius)
        };
        let [[a, b], [c, d]] = [face.axis + 1, face.axis + 2]
            .map(|other| [tangent(other, -1.0, least), tangent(other, 1.0, most)]);
        self.0.truncate(KEPT - 1);
        self.0.insert(0, [side(face.axis + 1, [-1.0, 0.0], -depth), a, b, c, d]);
        enclosed(block, on.centre, &self.0[0])
    }
}
