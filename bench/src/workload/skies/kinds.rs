//! The schema of `skies`, and the types of its components.

use crate::{Result, workload::event::EventSpec};
use fastrand::Rng;
use purview::{Audience, Component, ComponentKind, Delivery, Schema, TypedComponent};
use serde::{Deserialize, Serialize};

/// No number in a component reaches this.
const VALUES: u16 = 3_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Sheet {
    name: String,
    stance: Stance,
    stats: [u16; 16],
}

#[derive(Debug, Serialize, Deserialize)]
enum Stance {
    Idle,
    Working { task: u16 },
    Aiming(f32),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tool {
    model: u16,
    charges: u16,
}

/// Each slot may hold a sort of item and a count.
pub type Inventory = Vec<Option<(u16, u16)>>;

/// What the schema registers.
#[derive(Clone, Copy)]
pub struct Kinds {
    /// Props and hulls have it.
    pub model: Component<u32>,
    /// A character has a sheet and may have a target, and its part has a tool.
    pub sheet: TypedComponent<Sheet>,
    pub target: ComponentKind,
    pub tool: TypedComponent<Tool>,
    /// A player has it, and only its owner may read it.
    pub inventory: TypedComponent<Inventory>,
    pub emote: EventSpec,
    pub say: EventSpec,
}

impl Kinds {
    pub fn register() -> Result<(Schema, Self)> {
        let mut schema = Schema::new();
        let kinds = Self {
            model: schema.component("model", Audience::Everyone)?,
            sheet: schema.typed_component("sheet", Audience::Everyone)?,
            target: schema.link_component("target", Audience::Everyone)?,
            tool: schema.typed_component("tool", Audience::Everyone)?,
            inventory: schema.typed_component("inventory", Audience::Owner)?,
            emote: EventSpec::register(&mut schema, "emote", Delivery::Unreliable, 1.0)?,
            say: EventSpec::register(&mut schema, "say", Delivery::Reliable, 1.0)?,
        };
        schema.describe_typed_component(kinds.sheet)?;
        schema.describe_typed_component(kinds.tool)?;
        schema.describe_typed_component(kinds.inventory)?;
        Ok((schema, kinds))
    }
}

pub fn random_value(rng: &mut Rng) -> u16 {
    rng.u16(..VALUES)
}

pub fn random_slot(rng: &mut Rng) -> Option<(u16, u16)> {
    rng.bool().then(|| (random_value(rng), random_value(rng)))
}

impl Sheet {
    pub fn new(number: usize, rng: &mut Rng) -> Self {
        let stats = std::array::from_fn(|_| random_value(rng));
        Self { name: format!("Character {number}"), stance: Stance::Idle, stats }
    }

    pub fn change_a_stat(&mut self, rng: &mut Rng) {
        self.stats[rng.usize(..self.stats.len())] = random_value(rng);
    }

    /// Takes another stance, and uses a tool.
    pub fn act(&mut self, tool: &mut Tool, rng: &mut Rng) {
        self.stance = match rng.u8(..3) {
            0 => Stance::Idle,
            1 => Stance::Working { task: random_value(rng) },
            _ => Stance::Aiming(rng.f32()),
        };
        tool.charges = tool.charges.checked_sub(1).unwrap_or(VALUES - 1);
    }
}

impl Tool {
    pub fn new(rng: &mut Rng) -> Self {
        Self { model: random_value(rng), charges: random_value(rng) }
    }
}
