//! Points and cells. Inside the engine a point is its two ground axes, then its height, whichever axis is up.

use purview_soa::kernels::{self, Rect};

pub(crate) type Point = [f32; 3];

/// The coordinates of a chunk or a tile.
pub(crate) type Cell = [i32; 2];

pub(crate) const NO_CELLS: Rect = [0, 0, -1, -1];

/// The least rectangle that has a cell and all of another, which may be [`NO_CELLS`].
#[inline]
pub(crate) fn including(rect: Rect, [x, y]: Cell) -> Rect {
    if rect == NO_CELLS {
        [x, y, x, y]
    } else {
        [rect[0].min(x), rect[1].min(y), rect[2].max(x), rect[3].max(y)]
    }
}

/// The least rectangle that has all of two others.
#[inline]
pub(crate) fn union(a: Rect, b: Rect) -> Rect {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]
}

/// Which axis is height. Chunks, squares and tiles lie on the other two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub enum Up {
    /// The ground is x and y, as in 2D games and Unreal.
    #[default]
    Z,
    /// The ground is x and z, as in Bevy, Godot and Unity.
    Y,
}

impl Up {
    /// A game's position as a point. Two coordinates are the ground axes.
    #[inline]
    pub(crate) fn point<const N: usize>(self, position: [f32; N]) -> Point {
        const { assert!(N == 2 || N == 3, "a position has two or three coordinates") };
        if N == 2 {
            [position[0], position[1], 0.0]
        } else {
            self.swap_axes([position[0], position[1], position[N - 1]])
        }
    }

    /// Turns a point on the game's axes into its two ground coordinates and then its height, or back.
    ///
    /// ```
    /// assert_eq!(purview::Up::Y.swap_axes([1.0, 50.0, 2.0]), [1.0, 2.0, 50.0]);
    /// ```
    #[inline]
    pub fn swap_axes(self, [x, y, z]: [f32; 3]) -> [f32; 3] {
        match self {
            Self::Z => [x, y, z],
            Self::Y => [x, z, y],
        }
    }
}

#[inline]
pub(crate) fn difference(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline]
pub(crate) fn distance_squared(a: Point, b: Point) -> f32 {
    let [x, y, height] = difference(a, b);
    x * x + y * y + height * height
}

/// How far a point has moved, rounded up. It is above 0 if the two differ at all.
#[inline]
pub(crate) fn travel(from: Point, to: Point) -> f32 {
    if from == to { 0.0 } else { distance_squared(from, to).sqrt() * 1.0001 + LEAST_TRAVEL }
}

/// More than any distance whose square underflows.
pub(crate) const LEAST_TRAVEL: f32 = 1e-15;

/// The cells of side `size` that come within `half` of a point along each axis.
#[inline]
pub(crate) fn square(centre: Point, half: f32, size: f32) -> Rect {
    kernels::square([centre[0], centre[1]], half, size)
}

#[inline]
pub(crate) fn cell_of(point: Point, size: f32) -> Cell {
    let [x, y, ..] = square(point, 0.0, size);
    [x, y]
}

#[inline]
pub(crate) fn in_one_cell(a: Point, b: Point, size: f32) -> bool {
    let [a, b]: [u64; 2] = bytemuck::cast(kernels::cells_of([a[0], a[1], b[0], b[1]], size));
    a == b
}

/// A cell as one number, which hashes several times faster than an array.
#[inline]
pub(crate) fn name(cell: Cell) -> u64 {
    bytemuck::cast(cell)
}

#[inline]
pub(crate) fn contains(rect: &Rect, [x, y]: Cell) -> bool {
    (rect[0] <= x) & (x <= rect[2]) & (rect[1] <= y) & (y <= rect[3])
}

#[inline]
pub(crate) fn overlap(a: &Rect, b: &Rect) -> bool {
    a[0].max(b[0]) <= a[2].min(b[2]) && a[1].max(b[1]) <= a[3].min(b[3])
}

/// A distance that rounding cannot add to or take from one of about `length`, measured near `point`. Coarse tests are
/// widened by it, so that they never rule out what an exact test would let in.
#[inline]
pub(crate) fn slack(point: Point, length: f32) -> f32 {
    (point[0].abs() + point[1].abs() + length) * 4e-6
}

/// A point on the ground, and a reach from there that rules out nothing within `reach` of `point`.
#[inline]
pub(crate) fn surroundings(point: Point, reach: f32) -> ([f32; 2], f32) {
    ([point[0], point[1]], reach + slack(point, reach))
}

/// The floor of a number whose floor fits an `i32`. Without SSE 4.1, `f64::floor` is a call into the maths library.
#[inline]
pub(crate) fn small_floor(value: f64) -> i32 {
    // From 2⁵² on an `f64` has no fraction, so this sum holds the nearest integer in its low bits.
    const SHIFT: f64 = (3u64 << 51) as f64;
    let shifted = value + SHIFT;
    (shifted.to_bits() as i32).wrapping_sub(i32::from(shifted - SHIFT > value))
}

/// The floor of any number, kept within the range of cells.
#[inline]
pub(crate) fn floor(value: f64) -> i32 {
    small_floor(value.clamp(-f64::from(kernels::MAX_CELL), f64::from(kernels::MAX_CELL)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slack_covers_the_rounding_of_whichever_number_is_large() {
        let step = 1e6_f32.next_up() - 1e6;

        for (point, length) in [([-1e6, 0.0, 0.0], 0.0), ([0.0, -1e6, 0.0], 0.0), ([0.0; 3], 1e6)] {
            assert!((step..100.0 * step).contains(&slack(point, length)));
        }
    }
}
