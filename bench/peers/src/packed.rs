//! Poses as the peers send them: in the fewest bits that hold every pose of the game.

use std::cell::Cell;

use crate::{
    game::Pose,
    precision::{Code, Precision},
};

thread_local! {
    /// naia gives a serialiser no context, so the layout of the trial under way is kept here.
    static LAYOUT: Cell<Layout> = const { Cell::new(Layout::EXACT) };
}

/// For each part of a pose, its least code and the bits that the others take above that.
#[derive(Clone, Copy)]
pub struct Layout {
    precision: Precision,
    least: Code,
    bits: [u32; 4],
}

impl Layout {
    const EXACT: Self = Self { precision: Precision::Exact, least: [0; 4], bits: [u32::BITS; 4] };

    pub fn fit(precision: Precision, poses: impl Iterator<Item = Pose>) -> Self {
        if precision == Precision::Exact {
            return Self::EXACT;
        }
        let (mut least, mut most) = ([i64::MAX; 4], [i64::MIN; 4]);
        for code in poses.map(|pose| precision.encode(pose)) {
            least = std::array::from_fn(|part| least[part].min(code[part]));
            most = std::array::from_fn(|part| most[part].max(code[part]));
        }
        let bits = std::array::from_fn(|part| u64::BITS - most[part].abs_diff(least[part]).leading_zeros());
        Self { precision, least, bits }
    }

    /// Makes this the layout of every [`Packed`] on this thread.
    pub fn install(self) {
        LAYOUT.set(self);
    }
}

/// The parts `FIRST..END` of a pose, from the lowest bit up.
#[derive(Clone, Copy, PartialEq)]
pub struct Packed<const FIRST: usize, const END: usize>(pub u128);

pub type Ground = Packed<0, 2>;
pub type Height = Packed<2, 3>;
pub type Heading = Packed<3, 4>;
pub type Whole = Packed<0, 4>;

impl<const FIRST: usize, const END: usize> Packed<FIRST, END> {
    pub fn bits() -> u32 {
        LAYOUT.get().bits[FIRST..END].iter().sum()
    }

    pub fn of(pose: Pose) -> Self {
        let Layout { precision, least, bits } = LAYOUT.get();
        let code = precision.encode(pose);
        Self((FIRST..END).rfold(0, |packed, part| packed << bits[part] | (code[part] - least[part]) as u128))
    }

    /// `pose`, with these parts in place of its own.
    pub fn over(self, mut pose: Pose) -> Pose {
        let (Layout { precision, least, bits }, mut rest) = (LAYOUT.get(), self.0);
        for part in FIRST..END {
            pose[part] = precision.decode(part, least[part] + (rest & ((1 << bits[part]) - 1)) as i64);
            rest >>= bits[part];
        }
        pose
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POSES: [Pose; 3] =
        [[-14.2, 0.0, 1.0, -3.1], [1_510.7, 1_499.9, 39.0, 0.0], [7.3, 8.1, 20.5, -0.006]];

    #[test]
    fn poses_come_back_at_their_precision() {
        for (precision, bits) in [(Precision::Exact, 4 * 32), (Precision::Rounded, 19 + 19 + 14 + 10)] {
            Layout::fit(precision, POSES.into_iter()).install();
            assert_eq!(Whole::bits(), bits);
            for pose in POSES {
                let by_parts = Heading::of(pose).over(Height::of(pose).over(Ground::of(pose).over([0.0; 4])));
                assert_eq!(by_parts, Whole::of(pose).over([0.0; 4]));
                assert_eq!(precision.encode(by_parts), precision.encode(pose));
            }
        }
    }
}
