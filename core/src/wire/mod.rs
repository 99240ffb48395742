//! The format of frames and acks, which `docs/protocol.md` gives in full. Nothing here keeps state between two frames.

mod ack;
mod bytes;
mod checksum;
mod envelope;
mod read;
mod weigh;
pub(crate) mod write;

pub use ack::Ack;
pub(crate) use ack::Receipt;
pub(crate) use bytes::{Reader, append};
pub(crate) use checksum::{CHECKSUM, seal};
pub(crate) use envelope::{Basis, Compressor, Envelope, Hello, Preamble, mark_partial};
pub(crate) use read::{Fields, Op, Ops};
pub use weigh::FrameWeight;

use bytemuck::{Pod, Zeroable};
use purview_soa::kernels;

use crate::Entity;
use crate::geometry::{Cell, Point};

const VERSION: u8 = 1;

/// The low two bits of an op's head. The rest is an entity's index, or for `CONTROL` one of [`control`].
mod op {
    pub const STEP: u32 = 0;
    pub const UPDATE: u32 = 1;
    pub const WHOLE: u32 = 2;
    pub const CONTROL: u32 = 3;
}

mod control {
    pub const ORIGIN: u32 = 0;
    pub const LEAVES: u32 = 1;
    pub const DESPAWNS: u32 = 2;
    pub const FORGETS: u32 = 3;
    pub const SEQUENCE: u32 = 4;
    pub const ENTITY_EVENT: u32 = 5;
    pub const PLACE_EVENT: u32 = 6;
}

/// The bits that say what follows in an update or a whole entity.
mod field {
    pub const POSITION: u8 = 1;
    pub const HEIGHT: u8 = 2;
    pub const ROTATION: u8 = 4;
    pub const PARENT: u8 = 8;
    pub const COMPONENTS: u8 = 16;
    /// In an update only.
    pub const RETURNING: u8 = 32;
    /// In a whole entity only, like the two after it.
    pub const GENERATION: u8 = 32;
    pub const MAP: u8 = 64;
    pub const GRID: u8 = 128;
}

/// The low bits of a component's head, under its kind.
mod component {
    pub const MORE: u32 = 1;
    pub const REMOVED: u32 = 2;
}

/// An origin counts in units of `1 << ORIGIN_BITS` steps.
const ORIGIN_BITS: u32 = 11;

/// The width of each of a rounded step's two offsets.
const OFFSET_BITS: u32 = 12;

/// A position and rotation as they travel: each coordinate is a count of steps, or else the bits of an `f32`.
#[derive(Clone, Copy, Debug, Default, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Transform {
    pub position: [u32; 3],
    pub rotation: u32,
}

impl PartialEq for Transform {
    /// One comparison of all its bytes, where the derived one makes a branch for each part.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        bytemuck::cast::<_, u128>(*self) == bytemuck::cast::<_, u128>(*other)
    }
}

/// The step to which positions are rounded, or 0 if they are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Step(pub f32);

impl Step {
    #[inline]
    pub fn rounds(self) -> bool {
        self.0 != 0.0
    }

    /// A function that gives a point as it travels. Making it takes a division, so a loop makes it once.
    #[inline(always)]
    pub fn encoder(self) -> impl Fn(Point) -> [u32; 3] + Copy {
        let scale = (self.rounds() && self.0.to_bits() << 9 == 0).then(|| 1.0 / self.0);
        move |point| match scale {
            Some(scale) => kernels::scaled(point, scale).map(i32::cast_unsigned),
            None if self.rounds() => kernels::rounded(point, self.0).map(i32::cast_unsigned),
            None => point.map(f32::to_bits),
        }
    }

    #[inline]
    pub fn decode(self, position: [u32; 3]) -> Point {
        position.map(|value| if self.rounds() { value as i32 as f32 * self.0 } else { f32::from_bits(value) })
    }

    /// The origins for chunks of a size, if the steps within one would all fit.
    pub fn origins(self, chunk_size: f32) -> Option<Origins> {
        let per_chunk = f64::from(chunk_size) / f64::from(self.0) / f64::from(1 << ORIGIN_BITS);
        (self.rounds() && per_chunk <= 1.0).then_some(Origins((per_chunk * (1u64 << 32) as f64) as i64))
    }
}

/// How many units of an origin a chunk is across, with 32 bits after the point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origins(i64);

impl Origins {
    #[inline]
    pub fn of(self, cell: Cell) -> StepOrigin {
        StepOrigin(cell.map(|cell| (((i64::from(cell) * self.0) >> 32) as u32) << ORIGIN_BITS))
    }
}

/// An origin, as counts of steps.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepOrigin([u32; 2]);

/// Where an event came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// An entity. By the time the event arrives it may have left or despawned, and if it lived for less than a tick
    /// the replica never had it.
    Entity(Entity),
    /// A place, which names no entity.
    Place {
        /// The map that it is on.
        map: Entity,
        /// Its position on that map.
        position: [f32; 3],
    },
}
