//! The schema of `realm`, and the values of its components.

use crate::{Result, workload::event::EventSpec};
use fastrand::Rng;
use purview::{Audience, ComponentKind, Delivery, Schema};

/// Every field holds a number below this, so that frames compress about as well as a real game's.
const FIELD_VALUES: u32 = 3_000;

/// A field of a component: a little-endian `u32`.
pub type Field = [u8; 4];
pub type Stats = [Field; 16];
pub type Inventory = [Field; 80];

/// What the schema registers.
#[derive(Clone, Copy)]
pub struct Kinds {
    /// Everything on the map has it.
    pub kind: ComponentKind,
    /// Characters have this and the next two.
    pub name: ComponentKind,
    pub stats: ComponentKind,
    pub action: ComponentKind,
    /// A player has it, and only its owner may read it.
    pub inventory: ComponentKind,
    pub emote: EventSpec,
    pub say: EventSpec,
}

impl Kinds {
    pub fn register() -> Result<(Schema, Self)> {
        let mut schema = Schema::new();
        let kinds = Self {
            kind: schema.component::<Field>("kind", Audience::Everyone)?.kind(),
            name: schema.bytes_component("name", Audience::Everyone)?,
            stats: schema.component::<Stats>("stats", Audience::Everyone)?.kind(),
            action: schema.component::<Field>("action", Audience::Everyone)?.kind(),
            inventory: schema.bytes_component("inventory", Audience::Owner)?,
            emote: EventSpec::register(&mut schema, "emote", Delivery::Unreliable, 0.5)?,
            say: EventSpec::register(&mut schema, "say", Delivery::Reliable, 0.25)?,
        };
        Ok((schema, kinds))
    }
}

pub fn random_field(rng: &mut Rng) -> Field {
    rng.u32(..FIELD_VALUES).to_le_bytes()
}

pub fn random_fields<const N: usize>(rng: &mut Rng) -> [Field; N] {
    std::array::from_fn(|_| random_field(rng))
}

/// Gives one of the fields a random value.
pub fn change_one(fields: &mut [Field], rng: &mut Rng) {
    fields[rng.usize(..fields.len())] = random_field(rng);
}
