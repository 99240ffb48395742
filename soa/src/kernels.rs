//! View, mask and radar tests, eight at a time. Each gives one bit for each lane.
//!
//! No operation is fused or approximate, so a kernel agrees with its twin in [`scalar`](crate::scalar) on every target.

use bytemuck::cast;
use wide::{f32x4, f32x8, f64x4, i32x4, i32x8, i64x4, u32x8};

use crate::Aabb;

/// How many tests a kernel makes at once.
pub const LANES: usize = 8;

/// How many senses there are.
pub const SENSES: usize = 8;

/// How many `f32` lanes one instruction of this build works on.
pub const NATIVE_LANES: usize = if cfg!(target_feature = "avx") {
    8
} else if cfg!(any(target_feature = "sse2", target_feature = "neon", target_feature = "simd128")) {
    4
} else {
    1
};

/// Cell coordinates are clamped to this, either side of zero.
pub const MAX_CELL: f32 = (1 << 30) as f32;

/// The cells from `[min x, min y]` to `[max x, max y]`, both included.
pub type Rect = [i32; 4];

/// The cells of side `size` that a square overlaps.
#[inline]
pub fn square(centre: [f32; 2], half: f32, size: f32) -> Rect {
    let corners = f32x4::from_array([centre[0], centre[1], centre[0], centre[1]])
        + f32x4::from_array([-half, -half, half, half]);
    floors((corners / f32x4::splat(size)).fast_max(f32x4::splat(-MAX_CELL)).fast_min(f32x4::splat(MAX_CELL)))
}

/// The cell of side `size` that each coordinate is in. None may be past [`MAX_CELL`].
#[inline]
pub fn cells_of(coordinates: [f32; 4], size: f32) -> [i32; 4] {
    floors(f32x4::from_array(coordinates) / f32x4::splat(size))
}

#[inline(always)]
fn floors(values: f32x4) -> [i32; 4] {
    // Truncation rounds up below zero, and a true lane is -1.
    let truncated = values.fast_trunc_int();
    let too_high: i32x4 = cast(values.simd_lt(f32x4::from_i32x4(truncated)));
    (truncated + too_high).to_array()
}

/// How many times `step` each value is, to the nearest, with halves going up. That must fit an `i32`.
#[inline]
pub fn rounded([x, y, z]: [f32; 3], step: f32) -> [i32; 3] {
    // From 2⁵² on an `f64` has no fraction, so the sum holds the nearest integer in its low bits.
    let shift = f64x4::splat((3u64 << 51) as f64);
    let raised =
        f64x4::from_array([x, y, z, 0.0].map(f64::from)) / f64x4::splat(step.into()) + f64x4::splat(0.5);
    let nearest = raised + shift;
    let [nearest, too_high]: [i64x4; 2] = cast([nearest, (nearest - shift).simd_gt(raised)]);
    let [x, y, z, _] = (nearest + too_high).to_array().map(|bits| bits as i32);
    [x, y, z]
}

/// [`rounded`] for a step that is a power of two, given one over that. The product is exact, so `f32` is enough.
#[inline]
pub fn scaled([x, y, z]: [f32; 3], scale: f32) -> [i32; 3] {
    let exact = f32x4::from_array([x, y, z, 0.0]) * f32x4::splat(scale);
    let nearest = exact.fast_round_int();
    let tie_went_down: i32x4 = cast((exact - f32x4::from_i32x4(nearest)).simd_eq(f32x4::splat(0.5)));
    let [x, y, z, _] = (nearest - tie_went_down).to_array();
    [x, y, z]
}

/// Which cells are in `rect`.
#[inline]
pub fn cells_in(x: &[i32; LANES], y: &[i32; LANES], [min_x, min_y, max_x, max_y]: Rect) -> u8 {
    let outside = |cells: i32x8, min: i32, max: i32| {
        cells.simd_lt(i32x8::splat(min)) | cells.simd_gt(i32x8::splat(max))
    };
    !(outside(i32x8::from_array(*x), min_x, max_x) | outside(i32x8::from_array(*y), min_y, max_y))
        .to_bitmask() as u8
}

/// Which discs come within `reach` of `point`.
#[inline]
pub fn discs_near(
    x: &[f32; LANES],
    y: &[f32; LANES],
    radius: &[f32; LANES],
    point: [f32; 2],
    reach: f32,
) -> u8 {
    let (dx, dy) =
        (f32x8::from_array(*x) - f32x8::splat(point[0]), f32x8::from_array(*y) - f32x8::splat(point[1]));
    let limit = f32x8::from_array(*radius) + f32x8::splat(reach);
    (dx * dx + dy * dy).simd_le(limit * limit).to_bitmask() as u8
}

/// The squares of the gaps from a point to eight columns and to eight rows of cells, from the cell `first` on.
#[inline]
pub fn squared_gaps(first: [i32; 2], size: f32, point: [f32; 2]) -> [[f32; LANES]; 2] {
    [0, 1].map(|axis| {
        let cells =
            f32x8::from_i32x8(i32x8::splat(first[axis]) + i32x8::from_array([0, 1, 2, 3, 4, 5, 6, 7]));
        let past = cells * f32x8::splat(size) - f32x8::splat(point[axis]);
        let gaps = past.fast_max(-past - f32x8::splat(size)).fast_max(f32x8::splat(0.0));
        (gaps * gaps).to_array()
    })
}

/// Which of those 64 cells come within `reach` of the point, row by row.
#[inline]
pub fn cells_within([columns, rows]: &[[f32; LANES]; 2], reach: f32) -> u64 {
    let (columns, limit) = (f32x8::from_array(*columns), f32x8::splat(reach * reach));
    u64::from_le_bytes(rows.map(|row| (columns + f32x8::splat(row)).simd_le(limit).to_bitmask() as u8))
}

/// Which masks have no layer that `viewer` lacks.
#[inline]
pub fn masks_passed(masks: &[u32; LANES], viewer: u32) -> u8 {
    (u32x8::from_array(*masks) & u32x8::splat(!viewer)).simd_eq(u32x8::splat(0)).to_bitmask() as u8
}

/// Which values lie from `least` to `most`.
#[inline]
pub fn between(values: &[f32; LANES], [least, most]: [f32; 2]) -> u8 {
    let values = f32x8::from_array(*values);
    (values.simd_ge(f32x8::splat(least)) & values.simd_le(f32x8::splat(most))).to_bitmask() as u8
}

/// A line segment with a thickness, as [`boxes_crossed`] takes it.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    /// Its start plus the padding, and less the padding.
    pub starts: [[f32; 3]; 2],
    /// One over the way to its end, along each axis. It is finite.
    pub inverse: [f32; 3],
}

impl Segment {
    /// One that goes `step` from `start`, and crosses each box that it comes within `padding` of along every axis.
    #[inline]
    pub fn new(start: [f32; 3], step: [f32; 3], padding: f32) -> Self {
        let starts = [padding, -padding].map(|padding| start.map(|value| value + padding));
        Self { starts, inverse: step.map(|step| (1.0 / step).clamp(-1e30, 1e30)) }
    }
}

/// Which boxes a segment crosses, given their least and their greatest corners axis by axis.
#[inline]
pub fn boxes_crossed(corners: &[[[f32; LANES]; 3]; 2], segment: &Segment) -> u8 {
    let (mut enters, mut exits) = (f32x8::ZERO, f32x8::ONE);
    for (axis, &inverse) in segment.inverse.iter().enumerate() {
        let [a, b] = [0, 1].map(|side| {
            (f32x8::from_array(corners[side][axis]) - f32x8::splat(segment.starts[side][axis]))
                * f32x8::splat(inverse)
        });
        (enters, exits) = (enters.fast_max(a.fast_min(b)), exits.fast_min(a.fast_max(b)));
    }
    enters.simd_le(exits).to_bitmask() as u8
}

/// Calls `visit` with each position that `kernel` picks from a column of any length. The kernel is given the
/// position of its first lane, and loads with [`load`].
#[inline]
pub fn select(len: usize, kernel: impl Fn(usize) -> u8, mut visit: impl FnMut(usize)) {
    let (mut start, mut picked) = (0, 0);
    while start < len {
        picked |= u64::from(kernel(start)) << (start % 64);
        start += LANES;
        // Where a loop over picked lanes ends cannot be predicted, so one serves many calls of the kernel.
        if start >= len || start % 64 == 0 {
            let first = (start - 1) / 64 * 64;
            for lane in
                crate::ones(std::mem::take(&mut picked) & u64::MAX >> (first + 64).saturating_sub(len))
            {
                visit(first + lane);
            }
        }
    }
}

/// The lanes of `column` from `start` on, padded past its end.
#[inline]
pub fn load<T: Copy + Default>(column: &[T], start: usize) -> [T; LANES] {
    let rest = &column[start..];
    match rest.first_chunk() {
        Some(lanes) => *lanes,
        None => padded(rest),
    }
}

#[cold]
fn padded<T: Copy + Default>(rest: &[T]) -> [T; LANES] {
    std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or_default())
}

/// Eight things that can be sensed. An unused lane has no signal, so it never is.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct SignalBlock {
    /// Their coordinates, axis by axis.
    pub position: [[f32; LANES]; 3],
    /// Their masks.
    pub masks: [u32; LANES],
    /// What the caller knows them by.
    pub ids: [u32; LANES],
    /// Their signals, sense by sense.
    pub signals: [[f32; LANES]; SENSES],
}

impl SignalBlock {
    /// Starts loading what a test of the first sense reads.
    #[inline]
    pub fn prefetch(&self) {
        self.prefetch_positions();
        crate::prefetch(&self.signals[0]);
    }

    /// Starts loading the positions.
    #[inline]
    pub fn prefetch_positions(&self) {
        crate::prefetch(&self.position[0]);
        crate::prefetch(&self.position[2]);
    }
}

/// One sense of an observer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sensor {
    /// Which sense, below [`SENSES`].
    pub sense: usize,
    /// Beyond this it senses nothing.
    pub radius: f32,
    /// What a signal is multiplied by.
    pub strength: f32,
}

/// The lanes that a sensor at `from` picks up: those with a signal that are no farther than `min(radius, strength × signal) + margin`.
#[inline]
pub fn sensed(block: &SignalBlock, from: [f32; 3], sensor: Sensor, margin: f32) -> u8 {
    let [distance, reach, has_signal] = squared_ranges(block, from, sensor, margin);
    (distance.simd_le(reach) & has_signal).to_bitmask() as u8
}

/// Lowers each of `least` to how near its lane is to the edge of what is [`sensed`], as the difference between the squares of
/// its distance and of the reach. A lane with no signal leaves it as it is.
#[inline]
pub fn nearest_edge(
    block: &SignalBlock,
    from: [f32; 3],
    sensor: Sensor,
    margin: f32,
    least: &mut [f32; LANES],
) {
    let [distance, reach, has_signal] = squared_ranges(block, from, sensor, margin);
    let difference = has_signal.select((distance - reach).abs(), f32x8::splat(f32::INFINITY));
    *least = difference.fast_min(f32x8::from_array(*least)).to_array();
}

/// The lanes that one face of a box hides from all of a ball, which lies wholly beyond the box. That face lies across `axis`.
/// The box's corners count as `offset` from where they are.
#[inline]
pub fn shaded(
    points: &[[f32; LANES]; 3],
    ([least, most], offset): (&Aabb, [f32; 3]),
    axis: usize,
    (centre, radius): ([f32; 3], f32),
) -> u8 {
    // All is measured from the points.
    let along = |axis: usize| {
        let from = |value: f32| f32x8::splat(value) - f32x8::from_array(points[axis % 3]);
        let [low, high] = [least, most].map(|corner| from(corner[axis % 3]) + f32x8::splat(offset[axis % 3]));
        [low, high, from(centre[axis % 3])]
    };
    let [low, high, ball] = along(axis);
    let [near, far, ball] =
        if centre[axis % 3] > least[axis % 3] { [low, high, ball] } else { [-high, -low, -ball] };
    let mut is_hidden = near.simd_gt(f32x8::ZERO) & (ball - f32x8::splat(radius)).simd_gt(far);
    for [low, high, aside] in [along(axis + 1), along(axis + 2)] {
        // The ball must be on the inner side of the plane through a point and each edge.
        for (room, edge) in [(high * ball - near * aside, high), (near * aside - low * ball, low)] {
            is_hidden &=
                (room * room.abs()).simd_ge(f32x8::splat(radius * radius) * (edge * edge + near * near));
        }
    }
    is_hidden.to_bitmask() as u8
}

/// The squares of each lane's distance and of the sensor's reach for it, and whether it has a signal.
#[inline(always)]
fn squared_ranges(block: &SignalBlock, from: [f32; 3], sensor: Sensor, margin: f32) -> [f32x8; 3] {
    let offset = |axis: usize| f32x8::from_array(block.position[axis]) - f32x8::splat(from[axis]);
    let (dx, dy, dz) = (offset(0), offset(1), offset(2));
    let signal = f32x8::from_array(block.signals[sensor.sense % SENSES]);
    let reach =
        (signal * f32x8::splat(sensor.strength)).fast_min(f32x8::splat(sensor.radius)) + f32x8::splat(margin);
    [dx * dx + dy * dy + dz * dz, reach * reach, signal.simd_gt(f32x8::ZERO)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{scalar, testing::Rng};
    use std::array::from_fn;

    #[test]
    fn a_square_covers_the_cells_that_it_touches() {
        assert_eq!(square([4.0, -4.0], 12.0, 8.0), [-1, -2, 2, 1]);
        assert_eq!(square([0.0, 0.0], 1e30, 1.0), [-1 << 30, -1 << 30, 1 << 30, 1 << 30]);
    }

    #[test]
    fn a_lane_is_sensed_up_to_the_lesser_of_radius_and_signal() {
        let mut block = SignalBlock::default();
        block.position[2] = [6.0, 6.5, 8.0, 8.5, 0.0, 0.0, 0.0, 0.0];
        block.signals[1] = [2.0, 2.0, 50.0, 50.0, 0.0, 0.0, 0.0, 0.0];
        let sensor = Sensor { sense: 1, radius: 8.0, strength: 3.0 };
        assert_eq!(sensed(&block, [0.0; 3], sensor, 0.0), 0b0101);
        assert_eq!(sensed(&block, [0.0; 3], sensor, 0.5), 0b1111);
    }

    #[test]
    fn a_lane_is_shaded_behind_a_face_as_far_as_no_line_to_the_ball_passes_an_edge() {
        let points = [
            [-1.0, -1.0, -1.0, -1.0, 0.05, 3.0, -9.0, -9.0],
            [0.0, 1.4, 1.6, -1.4, 0.0, 0.0, 5.0, 6.0],
            [0.0; 8],
        ];
        let wall = [[0.0, -2.0, -9.0], [0.1, 2.0, 9.0]];
        assert_eq!(shaded(&points, (&wall, [0.0; 3]), 0, ([2.0, 2.0, 0.0], 1.0)), 0b1011);
    }

    #[test]
    fn every_kernel_agrees_with_its_twin() {
        let rng = &mut Rng(5);
        for _ in 0..5_000 {
            let (centre, half) = ([rng.around(40), rng.around(40)], rng.around(20).abs());
            let size = [8.0, 0.3, 1.0][rng.below(3) as usize];
            let rect = square(centre, half, size);
            assert_eq!(rect, scalar::square(centre, half, size));

            let [x, y] = from_fn(|_| from_fn(|_| rng.around(30) as i32));
            assert_eq!(cells_in(&x, &y, rect), scalar::cells_in(&x, &y, rect));

            let [x, y, radius] = from_fn(|_| from_fn(|_| rng.around(30).abs()));
            assert_eq!(
                discs_near(&x, &y, &radius, centre, half),
                scalar::discs_near(&x, &y, &radius, centre, half)
            );

            let (first, size) = (from_fn(|_| rng.below(16) as i32 - 12), 1.0 + rng.around(4).abs());
            assert_eq!(
                cells_within(&squared_gaps(first, size, centre), half),
                scalar::cells_within(first, size, centre, half)
            );

            let (masks, viewer) = (from_fn(|_| rng.below(8) << 29), rng.below(8) << 29);
            assert_eq!(masks_passed(&masks, viewer), scalar::masks_passed(&masks, viewer));

            let position = from_fn(|_| from_fn(|_| rng.around(4)));
            let signals = from_fn(|_| from_fn(|_| rng.around(8).max(0.0)));
            let block = SignalBlock { position, signals, ..SignalBlock::default() };
            let sensor = Sensor { sense: rng.below(8) as usize, radius: half, strength: rng.around(2).abs() };
            let (from, margin) = (from_fn(|_| rng.around(2)), rng.around(1).max(0.0));
            assert_eq!(sensed(&block, from, sensor, margin), scalar::sensed(&block, from, sensor, margin));

            let [mut least, mut twin] = [from_fn(|_| rng.around(30).abs()); 2];
            nearest_edge(&block, from, sensor, margin, &mut least);
            scalar::nearest_edge(&block, from, sensor, margin, &mut twin);
            assert_eq!(least, twin);

            assert_eq!(between(&x, [half, 20.0]), scalar::between(&x, [half, 20.0]));

            let aabb =
                [from, from.map(|least| least + rng.around(6).abs())].map(|corner| corner.map(|at| at - 3.0));
            let (axis, ball) = (rng.below(3) as usize, (from_fn(|_| rng.around(9)), margin));
            let face = (&aabb, [0.0, 0.0, -0.25]);
            assert_eq!(shaded(&position, face, axis, ball), scalar::shaded(&position, face, axis, ball));

            let corners = [position, position.map(|axis| axis.map(|least| least + rng.around(3).abs()))];
            let segment = Segment::new(from, from_fn(|_| rng.around(4)), margin);
            assert_eq!(boxes_crossed(&corners, &segment), scalar::boxes_crossed(&corners, &segment));
        }
    }

    #[test]
    fn selection_stops_at_the_end_of_a_column_of_any_length() {
        for len in 0..=20 * LANES {
            let masks: Vec<u32> = (0..len as u32).map(|i| i % 3).collect();
            let mut picked = Vec::new();
            select(len, |start| masks_passed(&load(&masks, start), 1), |at| picked.push(at));
            assert_eq!(picked, Vec::from_iter((0..len).filter(|i| i % 3 != 2)));
        }
    }

    #[test]
    fn rounding_agrees_with_its_twin_at_and_beside_every_half() {
        for step in [1.0 / 256.0, 0.1, 1.0, 1024.0] {
            for halves in (-9..9).chain([-(1 << 30), 1 << 24, 1 << 30]) {
                let value = halves as f32 * step / 2.0;
                for values in [[value, -value, 0.0], [value.next_down(), value.next_up(), value]] {
                    assert_eq!(rounded(values, step), scalar::rounded(values, step), "{values:?} by {step}");
                    if step != 0.1 {
                        assert_eq!(
                            scaled(values, 1.0 / step),
                            scalar::scaled(values, 1.0 / step),
                            "{values:?} by {step}"
                        );
                    }
                }
            }
        }
    }
}
