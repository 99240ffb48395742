//! The ground that a zone covers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A rectangle on the ground, in the coordinates that all zones' maps share. Its axes are x and y, or x and z if y is up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    min: [f32; 2],
    max: [f32; 2],
}

impl Region {
    /// All the ground.
    pub const EVERYWHERE: Self = Self { min: [f32::NEG_INFINITY; 2], max: [f32::INFINITY; 2] };

    /// The one with these ranges on the two axes. Their ends may be infinite.
    pub fn new(first: Range<f32>, second: Range<f32>) -> Self {
        Self { min: [first.start, second.start], max: [first.end, second.end] }
    }

    /// Whether a place is in it.
    pub fn contains(&self, place: [f32; 2]) -> bool {
        (0..2).all(|axis| (self.min[axis]..self.max[axis]).contains(&place[axis]))
    }

    pub(crate) fn has_area(&self) -> bool {
        (0..2).all(|axis| self.min[axis] < self.max[axis])
    }

    /// Whether a place is in it, or no farther from it than `distance`.
    pub(crate) fn is_within(&self, distance: f32, place: [f32; 2]) -> bool {
        let [x, y] =
            [0, 1].map(|axis| (self.min[axis] - place[axis]).max(place[axis] - self.max[axis]).max(0.0));
        x * x + y * y <= distance * distance
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distance_is_to_the_nearest_side_or_corner() {
        let region = Region::new(10.0..20.0, 5.0..f32::INFINITY);

        for (place, distance) in [([7.0, 1.0], 5.0), ([22.0, 1e6], 2.0), ([15.0, 4.0], 1.0)] {
            assert!(region.is_within(distance, place) && !region.is_within(distance - 0.1, place));
            assert!(!region.contains(place));
        }
        assert!(region.contains([10.0, 5.0]) && !region.contains([20.0, 5.0]));
    }

    #[test]
    fn an_empty_or_undefined_range_leaves_no_area() {
        assert!(Region::EVERYWHERE.has_area());
        assert!([1.0, 0.0, f32::NAN].into_iter().all(|end| !Region::new(0.0..1.0, 1.0..end).has_area()));
    }
}
