//! How a quaternion travels. If rotations are rounded, its largest coefficient is left out, since that follows from the other three.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{Format, Transform};
use crate::pose::{Quaternion, Rotation};

/// The bits of four `f32`, or else which coefficient is left out and a count of steps for each of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Orientation(pub(super) [u32; 4]);

/// A transform, with its orientation if it [has one](Transform::is_oriented).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SentPose {
    pub transform: Transform,
    pub orientation: Orientation,
}

/// What the coefficients of a quaternion are rounded to. The rotation is then less than one angle step out.
fn coefficient_step(angle_step: f32) -> f64 {
    f64::from(angle_step) / 4.0
}

/// How many bits any rounded coefficient but the largest fits in.
pub(super) fn coefficient_bits(angle_step: f32) -> u8 {
    let most =
        if angle_step == 0.0 { 0 } else { (FRAC_1_SQRT_2 / coefficient_step(angle_step)).ceil() as u32 };
    (u32::BITS - (2 * most).leading_zeros()) as u8
}

impl Format {
    pub fn round_orientation(self, quaternion: Quaternion) -> Orientation {
        if !self.rounds_angles() {
            return Orientation(quaternion.map(f32::to_bits));
        }
        let is_larger = |a: usize, b: usize| quaternion[a].abs() > quaternion[b].abs();
        let largest = (1..4).fold(0, |largest, at| if is_larger(at, largest) { at } else { largest });
        // A quaternion and its negative are one rotation, so the largest coefficient need have no sign.
        let step = coefficient_step(self.angle_step).copysign(quaternion[largest].into());
        let [a, b, c] = [0, 1, 2].map(|at| {
            let coefficient = quaternion[at + usize::from(at >= largest)];
            crate::geometry::small_floor(f64::from(coefficient) / step + 0.5).cast_unsigned()
        });
        Orientation([largest as u32, a, b, c])
    }

    /// The rotation of a pose that has arrived.
    pub fn rotation(
        self,
        SentPose { transform, orientation: Orientation(coefficients) }: SentPose,
    ) -> Rotation {
        if !transform.is_oriented() {
            return Rotation::Yaw(self.angle(transform));
        }
        if !self.rounds_angles() {
            return Rotation::Full(coefficients.map(f32::from_bits));
        }
        let [a, b, c] =
            [1, 2, 3].map(|at| f64::from(coefficients[at].cast_signed()) * coefficient_step(self.angle_step));
        let (sum, largest) = (a * a + b * b + c * c, coefficients[0] as usize);
        let mut quaternion = [a, b, c, (1.0 - sum).max(0.0).sqrt()];
        quaternion[largest..].rotate_right(1);
        Rotation::Full(quaternion.map(|coefficient| (coefficient / sum.max(1.0).sqrt()) as f32))
    }
}
