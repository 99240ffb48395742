//! The name that an entity keeps from zone to zone.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use purview::{Audience, ComponentKind, Entity, Schema};
use serde::{Deserialize, Serialize};

const COMPONENT: &str = "purview.identity";

/// Names an entity in the whole cluster, for all its life. It is made of the zone, the run and the handle that it was spawned with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GlobalId(u128);

impl GlobalId {
    /// As a number, for a message or a saved game.
    pub fn to_bits(self) -> u128 {
        self.0
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u128) -> Self {
        Self(bits)
    }
}

impl fmt::Debug for GlobalId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "GlobalId({:x})", self.0)
    }
}

/// Adds the component that holds the [`GlobalId`] of an entity which has been handed over. Zones and clients all call it.
///
/// A game with one zone can do without it.
pub fn register(schema: &mut Schema) -> Result<(), purview::Error> {
    schema.sized_component(COMPONENT, size_of::<Identity>(), Audience::Everyone).map(drop)
}

pub(crate) fn kind_in(schema: &Schema) -> Option<ComponentKind> {
    schema.find_component(COMPONENT)
}

/// The component's value, in little-endian order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Identity {
    id: [u8; 16],
    hops: [u8; 4],
}

impl Identity {
    /// Marks a stand-in. No entity has this id, since no run is 0.
    pub const STAND_IN: Self = Self { id: [0; 16], hops: [0; 4] };

    pub fn new(id: GlobalId, hops: u32) -> Self {
        Self { id: id.0.to_le_bytes(), hops: hops.to_le_bytes() }
    }

    /// That of an entity in a run of a zone, whose component has this `value`.
    pub fn of(zone: u16, run: u32, entity: Entity, value: Option<&[u8]>) -> Self {
        let native = u128::from(zone) << 96 | u128::from(run) << 64 | u128::from(entity.to_bits());
        let stored = value.and_then(|value| bytemuck::try_pod_read_unaligned(value).ok());
        stored.unwrap_or(Self::new(GlobalId(native), 0))
    }

    pub fn id(self) -> GlobalId {
        GlobalId(u128::from_le_bytes(self.id))
    }

    /// How often it has been handed over or restored. Of two copies, the one with more is the newer.
    pub fn hops(self) -> u32 {
        u32::from_le_bytes(self.hops)
    }

    pub fn after_hop(self) -> Self {
        Self::new(self.id(), self.hops().saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_has_the_zone_the_run_and_the_handle() {
        let id = Identity::of(0xa1, 0xb2, Entity::from_bits(0xc3), None).id();

        assert_eq!(id.to_bits(), 0xa1_0000_00b2_0000_0000_0000_00c3);
        assert_eq!(GlobalId::from_bits(id.to_bits()), id);
    }
}
