//! Seeded columns for the kernels to sweep. Each sweep takes a kernel or its twin, and returns a sum of its answers.

use fastrand::Rng;
use purview_soa::kernels::{LANES, Rect, Sensor, SignalBlock};
use std::{array::from_fn, hint::black_box};

/// How many tests a sweep makes. The columns fit in a core's own cache.
pub const TESTS: usize = 4_096;

type Lanes<T> = [T; LANES];

pub struct Columns {
    cells: Vec<[Lanes<i32>; 2]>,
    blocks: Vec<SignalBlock>,
}

impl Columns {
    pub fn new() -> Self {
        let mut rng = Rng::with_seed(1);
        let cells = (0..TESTS / LANES).map(|_| from_fn(|_| from_fn(|_| rng.i32(-8..8)))).collect();
        let blocks = (0..TESTS / LANES).map(|_| SignalBlock {
            position: from_fn(|_| from_fn(|_| rng.f32() * 200.0 - 100.0)),
            masks: from_fn(|_| 1 | rng.u32(..4)),
            signals: from_fn(|_| from_fn(|_| rng.f32() * 100.0)),
            ..SignalBlock::default()
        });
        let blocks = blocks.collect();
        Self { cells, blocks }
    }

    pub fn square(&self, kernel: impl Fn([f32; 2], f32, f32) -> Rect) -> i64 {
        let (half, size) = black_box((12.5, 8.0));
        self.points().flat_map(|[x, y, _]| kernel([x, y], half, size)).map(i64::from).sum()
    }

    pub fn rounded(&self, kernel: impl Fn([f32; 3], f32) -> [i32; 3]) -> i64 {
        let step = black_box(1.0 / 256.0);
        self.points().flat_map(|point| kernel(point, step)).map(i64::from).sum()
    }

    pub fn scaled(&self, kernel: impl Fn([f32; 3], f32) -> [i32; 3]) -> i64 {
        let scale = black_box(256.0);
        self.points().flat_map(|point| kernel(point, scale)).map(i64::from).sum()
    }

    pub fn cells_in(&self, kernel: impl Fn(&Lanes<i32>, &Lanes<i32>, Rect) -> u8) -> i64 {
        let rect = black_box([-4, -4, 4, 4]);
        self.cells.iter().map(|[x, y]| i64::from(kernel(x, y, rect))).sum()
    }

    pub fn discs_near(
        &self,
        kernel: impl Fn(&Lanes<f32>, &Lanes<f32>, &Lanes<f32>, [f32; 2], f32) -> u8,
    ) -> i64 {
        let (point, reach) = black_box(([3.0, -2.0], 20.0));
        self.sum(|block| kernel(&block.position[0], &block.position[1], &block.signals[0], point, reach))
    }

    pub fn masks_passed(&self, kernel: impl Fn(&Lanes<u32>, u32) -> u8) -> i64 {
        let viewer = black_box(1);
        self.sum(|block| kernel(&block.masks, viewer))
    }

    pub fn sensed(&self, kernel: impl Fn(&SignalBlock, [f32; 3], Sensor, f32) -> u8) -> i64 {
        let (from, sensor, margin) =
            black_box(([3.0, -2.0, 1.0], Sensor { sense: 0, radius: 90.0, strength: 1.5 }, 0.0));
        self.sum(|block| kernel(block, from, sensor, margin))
    }

    fn points(&self) -> impl Iterator<Item = [f32; 3]> {
        self.blocks
            .iter()
            .flat_map(|block| (0..LANES).map(|lane| block.position.each_ref().map(|axis| axis[lane])))
    }

    fn sum(&self, test: impl Fn(&SignalBlock) -> u8) -> i64 {
        self.blocks.iter().map(|block| i64::from(test(block))).sum()
    }
}
