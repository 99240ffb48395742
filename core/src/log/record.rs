//! Each entity as it travels, and when each part of it last changed.

use crate::chunks::Address;
use crate::ids::Stamp;
use crate::wire::Transform;
use crate::{Audience, ComponentKind, EntityKind, Schema};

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
    /// When a component for everyone last changed, and when any other did.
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

/// The audiences whose components a session may read of an entity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access(pub u8);

impl Access {
    pub const PUBLIC: Self = Self(0);

    #[inline]
    pub fn new(owner: bool, team: bool) -> Self {
        Self(u8::from(owner) | u8::from(team) << 1)
    }

    /// The audiences that any kind of component in a schema has.
    pub fn used_by(schema: &Schema) -> Self {
        let has = |audience| schema.components.iter().any(|spec| spec.audience == audience);
        Self::new(has(Audience::Owner), has(Audience::Team))
    }

    #[inline]
    pub fn has(self, audience: Audience) -> bool {
        (self.0 << 1 | 1) >> audience as u8 & 1 != 0
    }

    #[inline]
    pub fn reads(self, schema: &Schema, kind: ComponentKind) -> bool {
        self.has(schema.components[kind.index()].audience)
    }
}
