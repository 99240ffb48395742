//! How a quaternion travels. If rotations are rounded, its largest coefficient is left out, since that follows from the other three.

use std::f64::consts::FRAC_1_SQRT_2;

use super::bytes::finite;
use super::{Format, Reader, Transform};
use crate::FrameError;
use crate::pose::{Quaternion, Rotation, normalised};

/// The bits of four `f32`, or else which coefficient is left out and a count of steps for each of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Orientation(pub(super) [u32; 4]);

/// A transform, with its orientation if it [has one](Transform::is_oriented).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SentPose {
    pub transform: Transform,
    pub orientation: Orientation,
}

impl Orientation {
    /// Refuses one that no quaternion gives.
    pub(super) fn checked(self, format: Format) -> Result<Self, FrameError> {
        let is_sound = if format.rounds_angles() {
            self.0[0] < 4
        } else {
            normalised(self.0.map(f32::from_bits)).is_ok()
        };
        is_sound.then_some(self).ok_or(FrameError::Malformed("an orientation is not a unit quaternion"))
    }
}

/// A saved replica has each part as four bytes.
impl SentPose {
    pub fn save(self, out: &mut Vec<u8>) {
        let put = |out: &mut Vec<u8>, parts: [u32; 4]| out.extend(parts.map(u32::to_le_bytes).as_flattened());
        put(out, bytemuck::cast(self.transform));
        if self.transform.is_oriented() {
            put(out, self.orientation.0);
        }
    }

    pub fn restore(reader: &mut Reader<'_>, format: Format) -> Result<Self, FrameError> {
        let mut parts =
            || reader.array::<16>().map(|bytes| bytemuck::cast::<_, [_; 4]>(bytes).map(u32::from_le_bytes));
        let transform: Transform = bytemuck::cast(parts()?);
        let orientation = match transform.is_oriented() {
            true => Orientation(parts()?).checked(format)?,
            false => finite(format.angle(transform).to_bits()).map(|_| Orientation::default())?,
        };
        format.position(transform).into_iter().try_for_each(|value| finite(value.to_bits()).map(drop))?;
        Ok(Self { transform, orientation })
    }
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
