//! The format of frames and acks, which `docs/protocol.md` gives in full. Nothing here keeps state between two frames.

mod ack;
mod bytes;
mod checksum;
mod description;
mod envelope;
mod format;
mod orientation;
mod patch;
mod preamble;
mod read;
mod weigh;
pub(crate) mod write;

pub use ack::Ack;
pub(crate) use ack::Receipt;
pub(crate) use bytes::{Reader, append, put_long};
pub(crate) use checksum::{CHECKSUM, checked, seal};
pub(crate) use description::{describe, described};
pub(crate) use envelope::{Compressor, Envelope, mark_partial};
pub(crate) use format::{Format, Origins, Protocol, StepOrigin, Transform};
pub(crate) use orientation::{Orientation, SentPose};
pub(crate) use patch::{Hunk, Hunks};
pub(crate) use preamble::{Basis, Hello, Preamble};
pub(crate) use read::{Fields, Op, Ops, Value, checked_index, removals};
pub use weigh::FrameWeight;

use crate::{Entity, Sense, Senses};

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
    /// From protocol 2, like those after it.
    pub const PIECE: u32 = 7;
    pub const ASSEMBLED: u32 = 8;
    pub const LINKS: u32 = 9;
    pub const SENSES: u32 = 10;
    pub const VAGUE_SENSES: u32 = 11;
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
    /// In an update only, from protocol 2. The other bits are then the start of a packed pose.
    pub const PACKED: u8 = 128;
    /// Likewise, for one with an orientation.
    pub const ORIENTED: u8 = 64;
}

/// The low bits of a component's head, under its kind.
mod component {
    pub const MORE: u32 = 1;
    pub const REMOVED: u32 = 2;
    /// From protocol 2.
    pub const PATCH: u32 = 4;
}

/// How a session has an entity. An entry that does not say has the default, which is by sight alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sensed {
    pub senses: Senses,
    pub is_vague: bool,
}

impl Default for Sensed {
    #[inline]
    fn default() -> Self {
        Self { senses: Sense::SIGHT.into(), is_vague: false }
    }
}

/// Names a transfer: the ops of an entity and its parts, which travel in pieces.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransferId {
    /// Which of the client's buffers holds it.
    pub buffer: u8,
    /// How many ticks before the frame's the ops were made.
    pub age: u32,
}

/// Some bytes of a transfer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece<'a> {
    pub id: TransferId,
    /// The length of the whole transfer, and where in it these bytes start.
    pub total: usize,
    pub offset: usize,
    pub bytes: &'a [u8],
}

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
