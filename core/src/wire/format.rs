//! How poses travel in an epoch: what they are rounded to, and how many bits each part takes.

use std::f64::consts::{PI, TAU};

use bytemuck::{Pod, Zeroable};
use purview_soa::kernels;

use crate::Config;
use crate::geometry::{Cell, Point};

/// The version of the format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    One = 1,
    Two = 2,
}

impl Protocol {
    pub fn numbered(version: u8) -> Option<Self> {
        [Self::One, Self::Two].into_iter().find(|&protocol| protocol as u8 == version)
    }

    /// How many low bits of a component's head are flags.
    #[inline(always)]
    pub(super) fn component_flags(self) -> u32 {
        self as u32 + 1
    }

    /// Likewise of a parent.
    #[inline(always)]
    pub(super) fn parent_flags(self) -> u32 {
        self as u32 - 1
    }
}

/// A position and rotation as they travel. Each part is a count of steps if it is rounded, or else the bits of an `f32`.
#[derive(Clone, Copy, Debug, Default, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Transform {
    pub position: [u32; 3],
    pub rotation: u32,
}

impl Transform {
    /// The rotation of one that has an orientation. It is no count of steps and no finite `f32`.
    pub(super) const ORIENTED: u32 = f32::NAN.to_bits();

    #[inline(always)]
    pub fn is_oriented(self) -> bool {
        self.rotation == Self::ORIENTED
    }
}

impl PartialEq for Transform {
    /// One comparison of all its bytes, where the derived one makes a branch for each part.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        bytemuck::cast::<_, u128>(*self) == bytemuck::cast::<_, u128>(*other)
    }
}

/// The bits of a packed pose that hold its parts, and those of one with an orientation.
pub(super) const POSE_BITS: u32 = 55;
pub(super) const ORIENTED_POSE_BITS: u32 = 78;

/// The most bits that an offset from an origin takes, and that a rounded rotation does.
pub(super) const WIDEST_OFFSET: u8 = 16;
pub(super) const WIDEST_ANGLE: u8 = 22;

/// The bits of each offset in a step, unless the format [is wide](Format::is_wide).
const NARROW_OFFSET: u8 = 12;

/// In protocol 2, an exact step leaves out the highest byte of each coordinate, which its origin has.
pub(super) const EXACT_OFFSET: u32 = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Format {
    pub protocol: Protocol,
    /// What positions and rotations are rounded to, or 0 if they are exact.
    pub step: f32,
    pub angle_step: f32,
    /// An origin counts in units of `1 << origin_bits` steps.
    pub(super) origin_bits: u8,
    /// In a packed pose, the width of each offset from the origin, and that of the rotation. The height has the rest.
    pub(super) ground_bits: u8,
    pub(super) angle_bits: u8,
    /// Likewise that of each of the three coefficients of an orientation.
    pub(super) coefficient_bits: u8,
}

impl Format {
    pub fn of(config: &Config) -> Self {
        if config.protocol == Protocol::Two as u8 {
            Self::second(config)
        } else {
            Self::first(config.position_step)
        }
    }

    /// That of protocol 2, whichever the settings name.
    pub fn second(config: &Config) -> Self {
        let (step, angle_step) = (config.position_step, config.angle_step);
        let across = if step == 0.0 { 1.0 } else { f64::from(config.chunk_size) / f64::from(step) };
        let origin_bits = ((across as u64).max(1).ilog2() as u8).min(WIDEST_OFFSET);
        // Unless chunks start at origins, the far side of one may be almost three units from its origin.
        let spare = if across == f64::from(1 << origin_bits) { 0 } else { 2 };
        let half_turn = if angle_step == 0.0 { 0 } else { (PI / f64::from(angle_step)).round() as u32 };
        let angle_bits = (u32::BITS - (2 * half_turn).leading_zeros()) as u8;
        let ground_bits = WIDEST_OFFSET.min(origin_bits + spare);
        let coefficient_bits = super::orientation::coefficient_bits(angle_step);
        Self {
            protocol: Protocol::Two,
            step,
            angle_step,
            origin_bits,
            ground_bits,
            angle_bits,
            coefficient_bits,
        }
    }

    /// That of protocol 1.
    pub(super) fn first(step: f32) -> Self {
        Self { step, origin_bits: 11, ground_bits: NARROW_OFFSET, ..Self::default() }
    }

    #[inline(always)]
    pub fn rounds(self) -> bool {
        self.step != 0.0
    }

    #[inline(always)]
    pub(super) fn rounds_angles(self) -> bool {
        self.angle_step != 0.0
    }

    #[inline(always)]
    pub(super) fn is_wide(self) -> bool {
        self.ground_bits > NARROW_OFFSET
    }

    /// The width of each of a rounded step's two offsets.
    #[inline(always)]
    pub(super) fn offset_bits(self) -> u32 {
        if self.is_wide() { WIDEST_OFFSET } else { NARROW_OFFSET }.into()
    }

    /// A function that gives a position and a rotation as they travel. Making it takes a division, so a loop makes it once.
    #[inline(always)]
    pub fn encoder(self) -> impl Fn(Point, f32) -> Transform + Copy {
        let scale = (self.rounds() && self.step.to_bits() << 9 == 0).then(|| 1.0 / self.step);
        move |point, rotation| Transform {
            position: match scale {
                Some(scale) => kernels::scaled(point, scale).map(i32::cast_unsigned),
                None if self.rounds() => kernels::rounded(point, self.step).map(i32::cast_unsigned),
                None => point.map(f32::to_bits),
            },
            rotation: if self.rounds_angles() { self.round_angle(rotation) } else { rotation.to_bits() },
        }
    }

    #[inline(always)]
    fn round_angle(self, rotation: f32) -> u32 {
        let angle = f64::from(rotation);
        let angle = match angle {
            _ if angle.abs() <= PI => angle,
            _ if angle.is_nan() => return Transform::ORIENTED,
            _ => (angle + PI).rem_euclid(TAU) - PI,
        };
        let raised = angle / f64::from(self.angle_step) + 0.5;
        // `floor` is a call on x86-64, and a cast rounds up below zero.
        (raised as i32 - i32::from(raised < f64::from(raised as i32))).cast_unsigned()
    }

    #[inline]
    pub fn position(self, transform: Transform) -> Point {
        transform.position.map(|value| decode(value, self.step))
    }

    #[inline]
    pub(super) fn angle(self, transform: Transform) -> f32 {
        decode(transform.rotation, self.angle_step)
    }

    /// The origins for chunks of a size, if the offsets within one would fit.
    pub fn origins(self, chunk_size: f32) -> Option<Origins> {
        if !self.rounds() {
            return (self.protocol == Protocol::Two).then_some(Origins::Exact { chunk_size });
        }
        let across = f64::from(chunk_size) / f64::from(self.step) / f64::from(1 << self.origin_bits);
        let fits = if self.protocol == Protocol::One { across <= 1.0 } else { across < 2.0 };
        fits.then_some(Origins::Rounded {
            across: (across * (1u64 << 32) as f64) as i64,
            bits: self.origin_bits,
        })
    }
}

#[inline]
fn decode(value: u32, step: f32) -> f32 {
    if step == 0.0 { f32::from_bits(value) } else { value as i32 as f32 * step }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Origins {
    Rounded {
        /// How many units of an origin a chunk is across, with 32 bits after the point.
        across: i64,
        bits: u8,
    },
    /// The sign and most of the exponent of a chunk's centre, which nearly all of the chunk shares.
    Exact { chunk_size: f32 },
}

impl Origins {
    #[inline]
    pub fn of(self, cell: Cell) -> StepOrigin {
        StepOrigin(cell.map(|cell| match self {
            Self::Rounded { across, bits } => (((i64::from(cell) * across) >> 32) as u32) << bits,
            Self::Exact { chunk_size } => {
                ((cell as f32 + 0.5) * chunk_size).to_bits() >> EXACT_OFFSET << EXACT_OFFSET
            }
        }))
    }
}

/// An origin, in the terms of a [`Transform`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepOrigin(pub(super) [u32; 2]);
