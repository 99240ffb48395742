//! Line of sight past boxes, by beam tracing.
//!
//! The lines from a target to the viewer's peek ball form a cone, whose directions are a disc. A polygon round that disc is the
//! *beam*. A ray through its middle finds a face of some box, whose shadow is cut out of it, and the same is done for each piece
//! that is left. The target is hidden when no piece is, and in sight as soon as a ray meets nothing.

use std::array::from_fn;
use std::num::NonZeroU32;

use purview_soa::Aabb;
use purview_soa::kernels::Segment;
use smallvec::SmallVec;

use crate::geometry::Point;
use crate::world::{Boxes, BoxesOn};

/// Every box counts as so much lower, so that what stands exactly on a floor is above it.
pub(super) const SINKING: f32 = 1e-3;

/// Every face counts as so much wider, so that two boxes that touch leave no gap.
const SEAM: f64 = 1e-6;

/// A target that takes more rays than this is in sight.
const MOST_RAYS: u32 = 256;

/// A regular polygon of twelve sides round the unit disc, and how much wider than the disc it is at most.
const BEAM: [Direction; 12] = {
    let [a, b] = [0.267_949_2, 0.732_050_9];
    [
        [1.0, a],
        [b, b],
        [a, 1.0],
        [-a, 1.0],
        [-b, b],
        [-1.0, a],
        [-1.0, -a],
        [-b, -b],
        [-a, -1.0],
        [a, -1.0],
        [b, -b],
        [1.0, -a],
    ]
};
pub(super) const WIDENING: f32 = 1.04;

type Vector = [f64; 3];

/// A point of the beam's cross-section, in which the cone is the unit disc.
type Direction = [f64; 2];
type Polygon = SmallVec<[Direction; 16]>;

/// `[a, b, c]` stands for the number `a × s + b × t + c` at the direction `[s, t]`.
type Linear = [f64; 3];

/// The directions at which all five are at least 0.
type Shadow = [Linear; 5];

#[inline]
fn at([a, b, c]: Linear, [s, t]: Direction) -> f64 {
    a * s + b * t + c
}

#[inline]
fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// A side of a box: the wall's index plus 1, above two bits for the axis that the side lies across.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Face(NonZeroU32);

impl Face {
    fn new(wall: u32, axis: usize) -> Option<Self> {
        NonZeroU32::new((wall + 1) << 2 | axis as u32).map(Self)
    }

    #[inline]
    pub fn wall(self) -> u32 {
        (self.0.get() >> 2) - 1
    }

    #[inline]
    pub fn axis(self) -> usize {
        self.0.get() as usize % 4
    }
}

/// A beam in the coordinates of one anchor that has boxes.
pub(super) struct OnAnchor<'a> {
    boxes: &'a BoxesOn,
    target: Point,
    /// For each axis, how far a ray goes along that for each unit that it goes along the cone.
    slopes: [Linear; 3],
}

pub(super) struct Beam<'a> {
    boxes: &'a Boxes,
    /// Two unit vectors across the cone, and one along it.
    axes: [Point; 3],
    length: f64,
    radius: f64,
    rays: u32,
}

impl<'a> Beam<'a> {
    /// `None` if the target is within the ball.
    #[inline]
    pub fn new(boxes: &'a Boxes, to_viewer: Point, radius: f32) -> Option<Self> {
        let (length, radius) =
            (dot(to_viewer.map(f64::from), to_viewer.map(f64::from)).sqrt(), f64::from(radius));
        let along @ [x, y, z] = to_viewer.map(|part| (f64::from(part) / length) as f32);
        let scale = 1.0 / (1.0 + z.abs());
        let across = [1.0 - x * x * scale, -x * y * scale, -x * z.signum()];
        let third = [-x * y * scale, 1.0 - y * y * scale, -y * z.signum()];
        (length > radius).then_some(Self { boxes, axes: [across, third, along], length, radius, rays: 0 })
    }

    /// `turn` takes a direction to the anchor's axes.
    #[inline]
    pub fn on_anchor(
        &self,
        boxes: &'a BoxesOn,
        target: Point,
        turn: impl Fn(Point) -> Point,
    ) -> OnAnchor<'a> {
        let spread = self.radius / (self.length * self.length - self.radius * self.radius).sqrt();
        let [u, v, w] = self.axes.map(|axis| turn(axis).map(f64::from));
        OnAnchor { boxes, target, slopes: from_fn(|axis| [spread * u[axis], spread * v[axis], w[axis]]) }
    }

    /// A face that hides the target, if the boxes of some anchors do so together. It is one that does so alone if there is any.
    #[inline]
    pub fn trace(&mut self, anchors: &[OnAnchor<'_>]) -> Option<Face> {
        let covers = |shadow: &Shadow| shadow.iter().all(|&[a, b, c]| c * c >= a * a + b * b);
        let (face, shadow) = self.cast(anchors, [0.0; 2], covers)?;
        (covers(&shadow) || self.is_rest_hidden(anchors, Polygon::from_slice(&BEAM), &shadow)).then_some(face)
    }

    /// Whether all is hidden of a piece that lies outside a shadow.
    fn is_rest_hidden(&mut self, anchors: &[OnAnchor<'_>], mut piece: Polygon, shadow: &Shadow) -> bool {
        shadow.iter().all(|&edge| {
            let Some(outside) = cut(&mut piece, edge) else { return true };
            let middle =
                from_fn(|axis| outside.iter().map(|corner| corner[axis]).sum::<f64>() / outside.len() as f64);
            self.rays += 1;
            self.rays <= MOST_RAYS
                && self
                    .cast(anchors, middle, |_| true)
                    .is_some_and(|(_, shadow)| self.is_rest_hidden(anchors, outside, &shadow))
        })
    }

    /// A face that stops a ray before the ball, with its shadow. It looks no further once it has one that `suffices`.
    fn cast(
        &self,
        anchors: &[OnAnchor<'_>],
        ray: Direction,
        suffices: impl Fn(&Shadow) -> bool,
    ) -> Option<(Face, Shadow)> {
        let mut found = None;
        anchors.iter().find_map(|on| {
            let step = on.slopes.map(|slope| (at(slope, ray) * self.length) as f32);
            let size = on.target.iter().chain(&step).fold(0.0, |sum, part| sum + part.abs());
            let segment = Segment::new(on.target, step, 2.0 * SINKING + 1e-6 * size);
            self.boxes.find_map(on.boxes, &segment, |aabb, wall| {
                suffices(&found.insert(self.face_hit(on, (aabb, wall), ray)?).1).then_some(())
            })
        });
        found
    }

    /// The face by which a ray enters a box before the ball. A box that has the target or the viewer in it has none.
    fn face_hit(
        &self,
        on: &OnAnchor<'_>,
        (aabb, wall): (&Aabb, u32),
        ray: Direction,
    ) -> Option<(Face, Shadow)> {
        // All is measured from the target.
        let [least, most]: [Vector; 2] = aabb.map(|corner| {
            from_fn(|axis| {
                f64::from(corner[axis]) - f64::from(on.target[axis]) - [0.0, 0.0, SINKING.into()][axis]
            })
        });
        let viewer = on.slopes.map(|[.., along]| along * self.length);
        if (0..3).all(|axis| (least[axis]..=most[axis]).contains(&viewer[axis])) {
            return None;
        }
        (0..3).filter(|&axis| least[axis] > 0.0 || most[axis] < 0.0).find_map(|axis| {
            let plane = if least[axis] > 0.0 { least[axis] } else { most[axis] };
            let towards = on.slopes[axis].map(|slope| slope * plane.signum());
            let edge = |other: usize, side: f64, limit: f64| -> Linear {
                from_fn(|term| {
                    side * (plane.abs() * on.slopes[other % 3][term] - (limit - side * SEAM) * towards[term])
                })
            };
            let [[a, b], [c, d]] = [axis + 1, axis + 2]
                .map(|other| [edge(other, 1.0, least[other % 3]), edge(other, -1.0, most[other % 3])]);
            if [a, b, c, d].into_iter().any(|edge| at(edge, ray) < 0.0) {
                return None;
            }
            let corners =
                [least, most].map(|corner| from_fn(|each| if each == axis { plane } else { corner[each] }));
            let depth = self.depth(corners, viewer)?;
            let near = [depth * towards[0], depth * towards[1], depth * towards[2] - plane.abs()];
            Some((Face::new(wall, axis)?, [a, b, c, d, near])).filter(|_| at(near, ray) >= 0.0)
        })
    }

    /// How far along the cone a face counts, or `None` if it is behind the ball.
    #[inline]
    fn depth(&self, [least, most]: [Vector; 2], viewer: Vector) -> Option<f64> {
        let nearest: Vector = from_fn(|axis| viewer[axis].max(least[axis]).min(most[axis]));
        let normal = from_fn(|axis| viewer[axis] - nearest[axis]);
        if dot(normal, normal) <= self.radius * self.radius {
            return Some(self.length - self.radius);
        }
        // A plane through the nearest point parts the face from the ball. A ray crosses it once, so it meets the face first if
        // the target is on that side.
        (dot(nearest, normal) >= 0.0).then_some(self.length)
    }
}

/// Cuts off the part of a convex polygon at which `edge` is below 0, and gives that part unless it is as thin as rounding.
fn cut(polygon: &mut Polygon, edge: Linear) -> Option<Polygon> {
    let rounding = 1e-9 * edge.iter().map(|term| term.abs()).sum::<f64>();
    let mut from = *polygon.last().filter(|_| polygon.iter().any(|&corner| at(edge, corner) < -rounding))?;
    let mut outside = Polygon::new();
    for to in std::mem::take(polygon) {
        let [before, after] = [from, to].map(|corner| at(edge, corner));
        if (before < 0.0) != (after < 0.0) {
            let crossing = from_fn(|axis| from[axis] + (to[axis] - from[axis]) * before / (before - after));
            polygon.push(crossing);
            outside.push(crossing);
        }
        if after < 0.0 { &mut outside } else { &mut *polygon }.push(to);
        from = to;
    }
    Some(outside)
}
