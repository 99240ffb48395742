//! One of the bench's workloads, recorded as plain data that every library can be given. Entities go by their
//! index here, and no index is used twice.

mod kinds;
mod record;
mod state;

use purview::{Config, EventKind, Schema, Viewer};

pub use self::{
    kinds::Kinds,
    state::{Body, Character, Inventory, Message, Payload, Pose, STATS, State},
};

pub struct Game {
    pub start: World,
    pub ticks: Vec<Tick>,
    /// Each client's own entity.
    pub players: Vec<usize>,
    /// How far away a character is seen.
    pub sight: f32,
    /// The workload's own settings, schema and viewer.
    pub config: Config,
    pub schema: Schema,
    pub viewer: Viewer,
    /// By entity, whether it stays as it is for the whole game.
    fixed: Vec<bool>,
}

impl Game {
    pub fn is_fixed(&self, entity: usize) -> bool {
        self.fixed.get(entity) == Some(&true)
    }

    /// Whether there are characters. If not, there is nothing but [`Body::Thing`].
    pub fn has_characters(&self) -> bool {
        !self.start.inventories.is_empty()
    }

    /// Every pose that an entity ever has.
    pub fn poses(&self) -> impl Iterator<Item = Pose> {
        let later = self.ticks.iter().flat_map(|tick| {
            let spawned = tick.spawns.iter().map(|(_, state)| state.pose);
            spawned.chain(tick.moves.iter().map(|&(_, pose)| pose))
        });
        self.start.alive().map(|(_, state)| state.pose).chain(later)
    }
}

/// What happens in one tick. The default is a tick of a world that has stopped.
#[derive(Default)]
pub struct Tick {
    pub despawns: Vec<usize>,
    /// Each has the next index.
    pub spawns: Vec<(usize, State)>,
    pub moves: Vec<(usize, Pose)>,
    pub writes: Vec<Write>,
    pub events: Vec<Event>,
}

/// A new value for one field.
#[derive(Clone, Copy)]
pub enum Write {
    Stat { entity: usize, index: usize, value: u32 },
    Action { entity: usize, value: u32 },
    Slot { client: usize, index: usize, value: u32 },
}

pub struct Event {
    pub source: usize,
    pub kind: EventKind,
    pub message: Message,
}

/// The truth at one tick.
#[derive(Clone, Default)]
pub struct World {
    /// `None` once despawned.
    entities: Vec<Option<State>>,
    /// By client, in a game that has them.
    pub inventories: Vec<Inventory>,
}

impl World {
    pub fn get(&self, entity: usize) -> Option<&State> {
        self.entities[entity].as_ref()
    }

    /// The state of an entity that is known to be alive.
    pub fn state(&self, entity: usize) -> &State {
        self.get(entity).expect("the entity is alive")
    }

    pub fn alive(&self) -> impl Iterator<Item = (usize, &State)> {
        self.entities.iter().enumerate().filter_map(|(entity, state)| Some((entity, state.as_ref()?)))
    }

    pub fn apply(&mut self, tick: &Tick) {
        for &entity in &tick.despawns {
            self.entities[entity] = None;
        }
        self.entities.extend(tick.spawns.iter().map(|(_, state)| Some(state.clone())));
        for &(entity, pose) in &tick.moves {
            self.entities[entity].as_mut().expect("only the living move").pose = pose;
        }
        for &write in &tick.writes {
            match write {
                Write::Stat { entity, index, value } => self.character_mut(entity).stats[index] = value,
                Write::Action { entity, value } => self.character_mut(entity).action = value,
                Write::Slot { client, index, value } => self.inventories[client][index] = value,
            }
        }
    }

    fn character_mut(&mut self, entity: usize) -> &mut Character {
        match &mut self.entities[entity] {
            Some(State { body: Body::Character(character), .. }) => character,
            _ => unreachable!("only a character has fields that change"),
        }
    }
}
