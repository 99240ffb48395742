//! The places to which vague senses round an entity.

use purview_soa::kernels::SENSES;

use crate::geometry::{Point, cell_of};
use crate::{Config, Sense, Senses};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Vagueness {
    pub senses: Senses,
    /// By sense, and 0 for one that is exact.
    steps: [f32; SENSES],
    chunk_size: f32,
}

impl Vagueness {
    pub fn of(config: &Config) -> Self {
        let mut steps = [0.0; SENSES];
        config.vague_senses.iter().for_each(|&(sense, step)| steps[sense.index()] = step);
        let senses = config.vague_senses.iter().map(|&(sense, _)| sense).collect();
        Self { senses, steps, chunk_size: config.chunk_size }
    }

    #[inline]
    pub fn step(&self, sense: Sense) -> f32 {
        self.steps[sense.index()]
    }

    /// The one of some senses that has the least step.
    #[inline]
    pub fn finest(&self, senses: Senses) -> Option<Sense> {
        senses.iter().min_by_key(|&sense| self.step(sense).to_bits())
    }

    /// Where a sense takes a point to be. A vague one has the centre of its square on the ground, and the nearest multiple of the step
    /// in height. The squares are counted within the point's chunk, so no rounding can make one straddle two.
    #[inline]
    pub fn place(&self, sense: Sense, point: Point) -> Point {
        let (step, size) = (self.step(sense), self.chunk_size);
        if step == 0.0 {
            return point;
        }
        let (cell, last) = (cell_of(point, size), (size / step).round() - 1.0);
        let [x, y] = [0, 1].map(|axis| {
            let start = cell[axis] as f32 * size;
            start + (((point[axis] - start) / step).floor().clamp(0.0, last) + 0.5) * step
        });
        [x, y, (point[2] / step + 0.5).floor() * step]
    }
}
