//! How closely poses are sent.

use std::f32::consts::TAU;

use crate::game::Pose;

/// The step of each part of a pose when it is rounded.
pub const STEPS: [f32; 4] = [POSITION_STEP, POSITION_STEP, POSITION_STEP, TAU / HEADINGS as f32];
const POSITION_STEP: f32 = 1.0 / 256.0;
const HEADINGS: i64 = 1_024;

/// A pose as whole numbers. Two poses are the same, at some precision, when their codes are.
pub type Code = [i64; 4];

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    /// Every bit of each `f32`.
    Exact,
    /// To [`STEPS`].
    Rounded,
}

impl Precision {
    pub fn encode(self, pose: Pose) -> Code {
        match self {
            Self::Exact => pose.map(|part| part.to_bits().into()),
            Self::Rounded => {
                let round =
                    |part: usize| (f64::from(pose[part]) / f64::from(STEPS[part]) + 0.5).floor() as i64;
                [round(0), round(1), round(2), round(3).rem_euclid(HEADINGS)]
            }
        }
    }

    pub fn decode(self, part: usize, code: i64) -> f32 {
        match self {
            Self::Exact => f32::from_bits(code as u32),
            Self::Rounded => code as f32 * STEPS[part],
        }
    }
}
