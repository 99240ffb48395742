//! A column of discs in blocks of eight, so that a scan for those near a point loads lanes and checks no bounds.

use crate::kernels::{LANES, discs_near};
use crate::ones;

/// A list of discs on a plane.
#[derive(Debug, Default)]
pub struct Discs {
    /// The centres' x, their y, and the radii. An unused lane is NaN, and so near nothing.
    blocks: Vec<[[f32; LANES]; 3]>,
    len: usize,
}

impl Discs {
    /// Empties the list.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.len = 0;
    }

    /// Adds a disc. Its radius may be infinite.
    #[inline]
    pub fn push(&mut self, [x, y]: [f32; 2], radius: f32) {
        self.blocks.resize(self.len / LANES + 1, [[f32::NAN; LANES]; 3]);
        for (column, value) in self.blocks[self.len / LANES].iter_mut().zip([x, y, radius]) {
            column[self.len % LANES] = value;
        }
        self.len += 1;
    }

    /// Visits in order the place of each disc that comes within reach of any of some points, each given with its reach.
    #[inline]
    pub fn near(&self, points: &[([f32; 2], f32)], mut visit: impl FnMut(usize)) {
        let mut from = 0;
        while let Some((block, lanes)) = self.next_near(from, points) {
            ones(lanes).for_each(|lane| visit(block * LANES + lane));
            from = block + 1;
        }
    }

    /// Apart from the visits, the scan keeps its point in registers.
    #[inline(never)]
    fn next_near(&self, from: usize, points: &[([f32; 2], f32)]) -> Option<(usize, u8)> {
        let blocks = (from..).zip(&self.blocks[from..]);
        let test =
            |[x, y, radius]: &[[f32; LANES]; 3], &(point, reach)| discs_near(x, y, radius, point, reach);
        let any = |&(_, lanes): &(usize, u8)| lanes != 0;
        match points {
            [only] => blocks.map(|(at, block)| (at, test(block, only))).find(any),
            _ => blocks
                .map(|(at, block)| (at, points.iter().fold(0, |all, point| all | test(block, point))))
                .find(any),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_disc_near_any_point_once_and_no_unused_lane() {
        let mut discs = Discs::default();
        for count in [17, 0, 1, 7, 8, 9] {
            discs.clear();
            (0..count).for_each(|at| discs.push([at as f32 * 10.0, 0.0], 1.0));
            let near = |points: &[([f32; 2], f32)]| {
                let mut found = Vec::new();
                discs.near(points, |at| found.push(at));
                found
            };
            let existing = |places: &[usize]| Vec::from_iter(places.iter().copied().filter(|&at| at < count));

            assert_eq!(near(&[([0.0, 0.0], f32::INFINITY)]), Vec::from_iter(0..count));
            assert_eq!(near(&[([75.0, 0.0], 4.0)]), existing(&[7, 8]));
            assert_eq!(
                near(&[([160.0, 3.0], 2.0), ([0.0, 0.0], 9.0), ([10.0, 0.0], 0.0)]),
                existing(&[0, 1, 16])
            );
            assert_eq!(near(&[]), []);
        }
    }
}
