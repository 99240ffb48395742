//! The [`kernels`](crate::kernels) written one lane at a time: tests and benchmarks compare the kernels with these.

use crate::Aabb;
use crate::kernels::{LANES, MAX_CELL, Rect, Segment, Sensor, SignalBlock};

fn bits(test: impl Fn(usize) -> bool) -> u8 {
    (0..LANES).map(|lane| u8::from(test(lane)) << lane).sum()
}

/// The twin of [`kernels::square`](crate::kernels::square).
pub fn square([x, y]: [f32; 2], half: f32, size: f32) -> Rect {
    [x - half, y - half, x + half, y + half]
        .map(|edge| (edge / size).clamp(-MAX_CELL, MAX_CELL).floor() as i32)
}

/// The twin of [`kernels::cells_in`](crate::kernels::cells_in).
pub fn cells_in(x: &[i32; LANES], y: &[i32; LANES], rect: Rect) -> u8 {
    bits(|lane| (rect[0]..=rect[2]).contains(&x[lane]) && (rect[1]..=rect[3]).contains(&y[lane]))
}

/// The twin of [`kernels::cells_within`](crate::kernels::cells_within) and the gaps that it takes.
pub fn cells_within(first: [i32; 2], size: f32, point: [f32; 2], reach: f32) -> u64 {
    let gap = |axis: usize, offset: i32| {
        let past = (first[axis] + offset) as f32 * size - point[axis];
        past.max(-past - size).max(0.0)
    };
    let is_within = |&cell: &i32| {
        gap(0, cell % 8) * gap(0, cell % 8) + gap(1, cell / 8) * gap(1, cell / 8) <= reach * reach
    };
    (0..64).filter(is_within).fold(0, |cells, cell| cells | 1 << cell)
}

/// The twin of [`kernels::discs_near`](crate::kernels::discs_near).
pub fn discs_near(
    x: &[f32; LANES],
    y: &[f32; LANES],
    radius: &[f32; LANES],
    point: [f32; 2],
    reach: f32,
) -> u8 {
    bits(|lane| {
        let (dx, dy, limit) = (x[lane] - point[0], y[lane] - point[1], radius[lane] + reach);
        dx * dx + dy * dy <= limit * limit
    })
}

/// The twin of [`kernels::masks_passed`](crate::kernels::masks_passed).
pub fn masks_passed(masks: &[u32; LANES], viewer: u32) -> u8 {
    bits(|lane| viewer & masks[lane] == masks[lane])
}

/// The twin of [`kernels::between`](crate::kernels::between).
pub fn between(values: &[f32; LANES], [least, most]: [f32; 2]) -> u8 {
    bits(|lane| (least..=most).contains(&values[lane]))
}

/// The twin of [`kernels::boxes_crossed`](crate::kernels::boxes_crossed).
pub fn boxes_crossed(corners: &[[[f32; LANES]; 3]; 2], segment: &Segment) -> u8 {
    bits(|lane| {
        let (mut enters, mut exits) = (0.0f32, 1.0f32);
        for (axis, &inverse) in segment.inverse.iter().enumerate() {
            let [a, b] =
                [0, 1].map(|side| (corners[side][axis][lane] - segment.starts[side][axis]) * inverse);
            (enters, exits) = (enters.max(a.min(b)), exits.min(a.max(b)));
        }
        enters <= exits
    })
}

/// The twin of [`kernels::shaded`](crate::kernels::shaded).
pub fn shaded(
    points: &[[f32; LANES]; 3],
    ([least, most], offset): (&Aabb, [f32; 3]),
    axis: usize,
    (centre, radius): ([f32; 3], f32),
) -> u8 {
    bits(|lane| {
        let along = |axis: usize| {
            let point = points[axis][lane];
            [least[axis] - point + offset[axis], most[axis] - point + offset[axis], centre[axis] - point]
        };
        let [low, high, ball] = along(axis);
        let [near, far, ball] =
            if centre[axis] > least[axis] { [low, high, ball] } else { [-high, -low, -ball] };
        let clears =
            |room: f32, edge: f32| room * room.abs() >= radius * radius * (edge * edge + near * near);
        let is_between = |[low, high, aside]: [f32; 3]| {
            clears(high * ball - near * aside, high) && clears(near * aside - low * ball, low)
        };
        near > 0.0
            && ball - radius > far
            && [1, 2].into_iter().all(|next| is_between(along((axis + next) % 3)))
    })
}

/// The twin of [`kernels::sensed`](crate::kernels::sensed).
pub fn sensed(block: &SignalBlock, from: [f32; 3], sensor: Sensor, margin: f32) -> u8 {
    bits(|lane| {
        squared_ranges(block, lane, from, sensor, margin).is_some_and(|[distance, reach]| distance <= reach)
    })
}

/// The twin of [`kernels::nearest_edge`](crate::kernels::nearest_edge).
pub fn nearest_edge(
    block: &SignalBlock,
    from: [f32; 3],
    sensor: Sensor,
    margin: f32,
    least: &mut [f32; LANES],
) {
    for (lane, least) in least.iter_mut().enumerate() {
        if let Some([distance, reach]) = squared_ranges(block, lane, from, sensor, margin) {
            *least = least.min((distance - reach).abs());
        }
    }
}

fn squared_ranges(
    block: &SignalBlock,
    lane: usize,
    from: [f32; 3],
    sensor: Sensor,
    margin: f32,
) -> Option<[f32; 2]> {
    let [dx, dy, dz] = [0, 1, 2].map(|axis| block.position[axis][lane] - from[axis]);
    let signal = block.signals[sensor.sense][lane];
    let reach = sensor.radius.min(sensor.strength * signal) + margin;
    (signal > 0.0).then_some([dx * dx + dy * dy + dz * dz, reach * reach])
}

/// The twin of [`kernels::rounded`](crate::kernels::rounded).
pub fn rounded(values: [f32; 3], step: f32) -> [i32; 3] {
    values.map(|value| (f64::from(value) / f64::from(step) + 0.5).floor() as i32)
}

/// The twin of [`kernels::scaled`](crate::kernels::scaled).
pub fn scaled(values: [f32; 3], scale: f32) -> [i32; 3] {
    rounded(values, 1.0 / scale)
}
