//! Quaternions, as `[x, y, z, w]` on the game's axes.

use purview::Up;

use super::Model;

pub(super) fn length(quaternion: [f32; 4]) -> f64 {
    quaternion.iter().map(|&part| f64::from(part) * f64::from(part)).sum::<f64>().sqrt()
}

pub(super) fn unit(quaternion: [f32; 4]) -> [f32; 4] {
    quaternion.map(|part| (f64::from(part) / length(quaternion)) as f32)
}

pub(super) fn inverse([x, y, z, w]: [f32; 4]) -> [f32; 4] {
    [-x, -y, -z, w]
}

pub(super) fn turn([x, y, z, w]: [f32; 4], [vx, vy, vz]: [f32; 3]) -> [f32; 3] {
    let (tx, ty, tz) = (2.0 * (y * vz - z * vy), 2.0 * (z * vx - x * vz), 2.0 * (x * vy - y * vx));
    [(vx + w * tx) + (y * tz - z * ty), (vy + w * ty) + (z * tx - x * tz), (vz + w * tz) + (x * ty - y * tx)]
}

impl Model {
    /// An entity's rotation, or its orientation if it has one, as an angle about the up axis and as a quaternion.
    pub(crate) fn both_forms(&self, rotation: f32, orientation: Option<[f32; 4]>) -> (f32, [f32; 4]) {
        let up = if self.config.up == Up::Y { 1 } else { 2 };
        let Some(quaternion) = orientation else {
            let mut quaternion = [0.0; 4];
            (quaternion[up], quaternion[3]) = libm::sincosf(rotation / 2.0);
            return (rotation, quaternion);
        };
        let sign = if quaternion[3] < 0.0 { -1.0 } else { 1.0 };
        (2.0 * libm::atan2f(sign * quaternion[up], quaternion[3].abs()), quaternion)
    }

    pub(super) fn rounded_orientation(&self, quaternion: [f32; 4]) -> [f32; 4] {
        let step = f64::from(self.config.angle_step) / 4.0;
        if step == 0.0 {
            return quaternion;
        }
        let size = quaternion.map(f32::abs).into_iter().fold(0.0, f32::max);
        let largest = quaternion.iter().position(|part| part.abs() == size).expect("one is the largest");
        let sign = f64::from(quaternion[largest].signum());
        // Adding 0 turns -0 into 0, as a count of steps does.
        let mut parts = quaternion.map(|part| ((sign * f64::from(part) / step + 0.5).floor() + 0.0) * step);
        parts[largest] = 0.0;
        let others: f64 = parts.iter().map(|part| part * part).sum();
        parts[largest] = (1.0 - others).max(0.0).sqrt();
        parts.map(|part| (part / others.max(1.0).sqrt()) as f32)
    }
}
