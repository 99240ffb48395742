//! Rotations, and the change of coordinates between a child and its parent.

use crate::geometry::{Point, difference};
use crate::{Error, Result, Up};

/// `[x, y, z, w]`, of length 1, on the game's axes.
pub(crate) type Quaternion = [f32; 4];

/// How far from 1 the length of a game's quaternion may be.
const TOLERANCE: f64 = 0.01;

/// A game's quaternion scaled to the length 1, unless it is far from that or is not finite.
#[inline]
pub(crate) fn normalised(quaternion: [f32; 4]) -> Result<Quaternion> {
    let [x, y, z, w] = quaternion.map(f64::from);
    let (value, min, max) = ((x * x + y * y + z * z + w * w).sqrt(), 1.0 - TOLERANCE, 1.0 + TOLERANCE);
    if (min..=max).contains(&value) {
        Ok([x, y, z, w].map(|part| (part / value) as f32))
    } else {
        Err(Error::OutOfRange { what: "a quaternion's length", value, min, max })
    }
}

/// How an entity is turned within its parent.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rotation {
    /// An angle about the up axis.
    Yaw(f32),
    Full(Quaternion),
}

impl Rotation {
    /// The angle about the up axis. For a quaternion that is the twist which is left once its tilt is taken away.
    pub fn yaw(self, up: Up) -> f32 {
        match self {
            Self::Yaw(angle) => angle,
            Self::Full([x, y, z, w]) => {
                let [.., about_up] = up.swap_axes([x, y, z]);
                2.0 * libm::atan2f(if w < 0.0 { -about_up } else { about_up }, w.abs())
            }
        }
    }

    pub fn quaternion(self, up: Up) -> Quaternion {
        match self {
            Self::Yaw(angle) => {
                let (sin, cos) = libm::sincosf(angle / 2.0);
                let [x, y, z] = up.swap_axes([0.0, 0.0, sin]);
                [x, y, z, cos]
            }
            Self::Full(quaternion) => quaternion,
        }
    }
}

/// Where one entity's coordinates lie within its parent's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pose {
    pub origin: Point,
    turn: Turn,
}

/// A rotation on the engine's axes.
#[derive(Clone, Copy, Debug)]
enum Turn {
    Level { sin: f32, cos: f32 },
    Full { axis: Point, w: f32 },
}

impl Pose {
    pub const IDENTITY: Self = Self { origin: [0.0; 3], turn: Turn::Level { sin: 0.0, cos: 1.0 } };

    #[inline]
    pub fn new(origin: Point, rotation: Rotation, up: Up) -> Self {
        // Swapping two axes mirrors space, so a right-handed turn goes the other way there.
        let mirrored = |value: f32| if up == Up::Y { -value } else { value };
        let turn = match rotation {
            Rotation::Yaw(angle) => {
                // `f32::sin_cos` calls the platform's maths library, and those differ in the last bit.
                let (sin, cos) = if angle == 0.0 { (0.0, 1.0) } else { libm::sincosf(angle) };
                Turn::Level { sin: mirrored(sin), cos }
            }
            Rotation::Full([x, y, z, w]) => Turn::Full { axis: up.swap_axes([x, y, z]).map(mirrored), w },
        };
        Self { origin, turn }
    }

    /// Whether it was given a quaternion, and so may be tilted.
    #[inline]
    pub fn is_oriented(&self) -> bool {
        matches!(self.turn, Turn::Full { .. })
    }

    /// A point of the child's, in the parent's coordinates.
    #[inline]
    pub fn outward(&self, point: Point) -> Point {
        let [x, y, height] = self.turn_outward(point);
        [self.origin[0] + x, self.origin[1] + y, self.origin[2] + height]
    }

    /// A point of the parent's, in the child's coordinates.
    #[inline]
    pub fn inward(&self, point: Point) -> Point {
        self.turn_inward(difference(point, self.origin))
    }

    /// A direction of the child's, on the parent's axes.
    #[inline]
    pub fn turn_outward(&self, vector @ [x, y, height]: Point) -> Point {
        match self.turn {
            Turn::Level { sin, cos } => [x * cos - y * sin, x * sin + y * cos, height],
            Turn::Full { axis, w } => rotated(vector, axis, w),
        }
    }

    /// A direction of the parent's, on the child's axes.
    #[inline]
    pub fn turn_inward(&self, vector @ [x, y, height]: Point) -> Point {
        match self.turn {
            Turn::Level { sin, cos } => [x * cos + y * sin, y * cos - x * sin, height],
            Turn::Full { axis, w } => rotated(vector, axis, -w),
        }
    }
}

pub(crate) fn rotated(vector: Point, [x, y, z]: Point, w: f32) -> Point {
    let cross = |[a, b, c]: Point| [y * c - z * b, z * a - x * c, x * b - y * a];
    let once = cross(vector).map(|part| 2.0 * part);
    let twice = cross(once);
    [0, 1, 2].map(|axis| vector[axis] + w * once[axis] + twice[axis])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotation_has_the_same_sine_and_cosine_on_every_platform() {
        // For each of the first six angles, glibc on x86-64 gives other bits.
        for (angle, sin, cos) in [
            (-2.265, 0xbf44_c091, 0xbf23_c835),
            (-1.439, 0xbf7d_c7a2, 0x3e06_91ad),
            (-0.095, 0xbdc2_4479, 0x3f7e_d87e),
            (0.703, 0x3f25_81a2, 0x3f43_4dd0),
            (1.383, 0x3f7b_7fc0, 0x3e3f_2cd1),
            (2.993, 0x3e17_997a, 0xbf7d_2dd2),
            (100.0, 0xbf01_a12e, 0x3f5c_c0ee),
            (1e9, 0x3f0b_bc65, 0x3f56_7fc6),
        ] {
            let turned = Pose::new([0.0; 3], Rotation::Yaw(angle), Up::Z).outward([1.0, 0.0, 0.0]);
            assert_eq!(turned.map(f32::to_bits), [cos, sin, 0], "{angle}");
        }
    }
}
