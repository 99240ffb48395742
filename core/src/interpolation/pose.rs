//! A pose between ticks, and the arithmetic on it.

use crate::geometry::difference;
use crate::pose::{Quaternion, Rotation, rotated};
use crate::{ReplicaEntity, Up};

/// Where an entity is to be drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SampledPose {
    /// Its position.
    pub position: [f32; 3],
    /// Its orientation, as a unit quaternion `[x, y, z, w]`.
    pub orientation: [f32; 4],
    up: Up,
}

impl SampledPose {
    /// Its rotation about the up axis, in radians from -π to π.
    pub fn rotation(&self) -> f32 {
        Rotation::Full(self.orientation).yaw(self.up)
    }

    pub(super) fn of(entity: ReplicaEntity<'_>, up: Up) -> Self {
        Self { position: entity.position(), orientation: entity.orientation(), up }
    }

    /// A share above 1 goes on past `to`. It turns the shorter way round.
    pub(super) fn toward(self, to: Self, share: f32) -> Self {
        let sign = dot(self.orientation, to.orientation).signum();
        let position = std::array::from_fn(|axis| {
            self.position[axis] + (to.position[axis] - self.position[axis]) * share
        });
        let mixed = std::array::from_fn(|part| {
            self.orientation[part] + (sign * to.orientation[part] - self.orientation[part]) * share
        });
        let length = dot(mixed, mixed).sqrt();
        Self { position, orientation: mixed.map(|part| part / length), ..self }
    }

    /// A child's pose in the coordinates that this pose is in.
    pub(super) fn outward(self, child: Self) -> Self {
        let [x, y, z, w] = self.orientation;
        let turned = rotated(child.position, [x, y, z], w);
        let position = std::array::from_fn(|axis| self.position[axis] + turned[axis]);
        Self { position, orientation: product(self.orientation, child.orientation), ..self }
    }

    /// The reverse of [`outward`](Self::outward).
    pub(super) fn inward(self, outer: Self) -> Self {
        let [x, y, z, w] = self.orientation;
        Self {
            position: rotated(difference(outer.position, self.position), [-x, -y, -z], w),
            orientation: product([-x, -y, -z, w], outer.orientation),
            ..self
        }
    }
}

fn dot(a: Quaternion, b: Quaternion) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn product([ax, ay, az, aw]: Quaternion, [bx, by, bz, bw]: Quaternion) -> Quaternion {
    [
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_of_quaternions_is_hamiltons() {
        // (4 + i + 2j + 3k)(8 + 5i + 6j + 7k) = -6 + 24i + 48j + 48k
        assert_eq!(product([1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]), [24.0, 48.0, 48.0, -6.0]);
    }
}
