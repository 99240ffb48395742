//! Each entity as it travels, and when each part of it last changed.

use crate::EntityKind;
use crate::chunks::Address;
use crate::ids::Stamp;
use crate::wire::Transform;

/// An entity as of the last tick. A stamp is 0 for a part that is as it spawned, since no client can have an earlier state.
/// Its components are in the world, each with a stamp of its own.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Record {
    pub transform: Transform,
    pub parent: u32,
    pub generation: u32,
    pub kind: EntityKind,
    pub is_part: bool,
    pub moved: Stamp,
    /// When its parent last changed, or whether it is a part.
    pub reparented: Stamp,
    /// When a component that everyone reads last changed, and when any other did, or its place for a vague sense.
    pub written: Stamp,
    pub secret: Stamp,
    /// Its stamp on the list of changes.
    pub listed: Stamp,
    /// The quarter of a page on whose lists it is.
    pub quarter: u32,
    /// A copy, so that encoding a move reads nothing else.
    pub address: Address,
}

impl Record {
    /// When anything that everyone may read last changed.
    #[inline]
    pub fn changed(&self) -> Stamp {
        self.moved.max(self.reparented).max(self.written)
    }
}
