//! Converts between the ground plane, on which worlds are laid out, and the axes that the `up` setting gives.

use purview::{Config, Up};

#[derive(Clone, Copy, Debug)]
pub struct Axes(Up);

impl Axes {
    pub fn of(config: &Config) -> Self {
        Self(config.up)
    }

    pub fn point(self, [x, y]: [f32; 2], height: f32) -> [f32; 3] {
        self.0.swap_axes([x, y, height])
    }

    /// A point's place on the ground, and its height.
    pub fn split(self, point: [f32; 3]) -> ([f32; 2], f32) {
        let [x, y, height] = self.0.swap_axes(point);
        ([x, y], height)
    }

    /// The rotation that turns the ground plane anticlockwise by `angle`.
    pub fn rotation(self, angle: f32) -> f32 {
        match self.0 {
            Up::Z => angle,
            Up::Y => -angle,
        }
    }

    /// The quaternion that rolls about the first ground axis, then pitches about the second, then turns as above.
    pub fn orientation(self, angle: f32, pitch: f32, roll: f32) -> [f32; 4] {
        let [(sa, ca), (sp, cp), (sr, cr)] =
            [angle, pitch, roll].map(|angle| (self.rotation(angle) / 2.0).sin_cos());
        let mirror = self.rotation(1.0);
        let ground = [ca * cp * sr - mirror * sa * sp * cr, ca * sp * cr + mirror * sa * cp * sr];
        let [x, y, z] = self.point(ground, sa * cp * cr - mirror * ca * sp * sr);
        [x, y, z, ca * cp * cr + mirror * sa * sp * sr]
    }
}

pub fn distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>().sqrt()
}

/// The cell of side `size` that holds a place.
pub fn cell(place: [f32; 2], size: f32) -> [i32; 2] {
    place.map(|coordinate| (coordinate / size).floor() as i32)
}
