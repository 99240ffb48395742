//! The game's components and messages for bevy_replicon.
//!
//! It sends a changed component whole, so each stat is a component. A `u32` travels as a varint.

use bevy::prelude::*;
use bevy_replicon::prelude::*;
use serde::{Deserialize, Serialize};

use super::history;
use crate::{
    game::{self, Body, Character, Payload, STATS, State},
    packed,
};

/// Where a thing or a projectile is. Neither turns or changes its height.
#[derive(Component, PartialEq, Serialize, Deserialize)]
pub struct Ground(packed::Ground);

#[derive(Component, Serialize, Deserialize)]
struct Height(packed::Height);

/// Of a character or a prop. All of its parts change together, and one component has one id to send.
#[derive(Component, PartialEq, Serialize, Deserialize)]
struct Pose(packed::Whole);

#[derive(Component, Serialize, Deserialize)]
pub struct Data(Payload);

#[derive(Component, Serialize, Deserialize)]
struct Kind(u32);

#[derive(Component, Serialize, Deserialize)]
struct Called(String);

#[derive(Component, Serialize, Deserialize)]
pub struct Action(pub u32);

#[derive(Component, Serialize, Deserialize)]
struct Stat<const INDEX: usize>(u32);

/// Too long to split, so it travels as diffs.
#[derive(Component, Serialize, Deserialize)]
pub struct Inventory(pub Vec<u32>);

impl Diffable for Inventory {
    /// A slot and its new value.
    type Diff = (usize, u32);

    fn apply_diff(&mut self, &(index, value): &Self::Diff) -> Result<()> {
        *self.0.get_mut(index).ok_or("no such slot")? = value;
        Ok(())
    }
}

/// Hides an inventory from all but this client.
#[derive(Component)]
#[component(immutable)]
pub struct Owner(pub Entity);

impl VisibilityFilter for Owner {
    type ClientComponent = AuthorizedClient;
    type Scope = SingleComponent<Inventory>;

    fn is_visible(&self, client: Entity, _: Option<&AuthorizedClient>) -> bool {
        self.0 == client
    }
}

/// An event. The source is the server's id, which a client can look up in its `ServerEntityMap`.
#[derive(Message, Serialize, Deserialize)]
pub struct Utterance<P> {
    #[serde(with = "bevy_replicon::compact_entity")]
    pub source: Entity,
    pub payload: P,
}

pub type Emote = Utterance<[u8; 8]>;
/// In two halves, since serde has no arrays of more than 32.
pub type Say = Utterance<[[u8; 20]; 2]>;

/// Reaches a [`Stat`] by an index that is known only at run time.
pub struct StatAccess {
    register: fn(&mut App),
    pub set: fn(&mut EntityWorldMut, u32),
    get: fn(&EntityRef) -> Option<u32>,
}

impl StatAccess {
    const fn of<const INDEX: usize>() -> Self {
        Self {
            register: history::replicate::<Stat<INDEX>>,
            set: |entity, value| match entity.get_mut::<Stat<INDEX>>() {
                Some(mut stat) => stat.0 = value,
                None => _ = entity.insert(Stat::<INDEX>(value)),
            },
            get: |entity| Some(entity.get::<Stat<INDEX>>()?.0),
        }
    }
}

macro_rules! stats {
    ($($index:literal)*) => { [$(StatAccess::of::<$index>()),*] };
}

pub const STAT: [StatAccess; STATS] = stats!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

pub fn register(app: &mut App) {
    history::register_marker(app);
    history::replicate::<Ground>(app);
    history::replicate::<Pose>(app);
    history::replicate::<Action>(app);
    app.replicate_once::<Height>()
        .replicate_once::<Data>()
        .replicate_once::<Kind>()
        .replicate_once::<Called>()
        .replicate_diff::<Inventory>()
        .add_visibility_filter::<Owner>()
        .add_server_message::<Emote>(Channel::Unreliable)
        .add_server_message::<Say>(Channel::Ordered);
    STAT.iter().for_each(|stat| (stat.register)(app));
}

pub fn spawn<'w>(world: &'w mut World, State { pose, body }: &State, is_fixed: bool) -> EntityWorldMut<'w> {
    let (ground, whole) = (Ground(packed::Ground::of(*pose)), Pose(packed::Whole::of(*pose)));
    match body {
        Body::Thing(payload) => world.spawn((ground, Data(*payload))),
        Body::Object { kind } if is_fixed => world.spawn((whole, Kind(*kind))),
        Body::Object { kind } => world.spawn((ground, Height(packed::Height::of(*pose)), Kind(*kind))),
        Body::Character(character) => {
            let Character { kind, name, stats, action } = &**character;
            let mut entity = world.spawn((whole, Kind(*kind), Called(name.clone()), Action(*action)));
            STAT.iter().zip(stats).for_each(|(stat, &value)| (stat.set)(&mut entity, value));
            entity
        }
    }
}

/// A move that is lost in rounding marks nothing as changed.
pub fn set_pose(entity: &mut EntityWorldMut, pose: game::Pose) {
    if let Some(mut ground) = entity.get_mut::<Ground>() {
        ground.set_if_neq(Ground(packed::Ground::of(pose)));
    } else if let Some(mut whole) = entity.get_mut::<Pose>() {
        whole.set_if_neq(Pose(packed::Whole::of(pose)));
    }
}

pub fn read(entity: &EntityRef) -> Option<State> {
    let mut pose = match entity.get::<Pose>() {
        Some(whole) => whole.0.over([0.0; 4]),
        None => entity.get::<Ground>()?.0.over([0.0; 4]),
    };
    if let Some(height) = entity.get::<Height>() {
        pose = height.0.over(pose);
    }
    let body = match (entity.get::<Kind>(), entity.get::<Called>()) {
        (None, _) => Body::Thing(entity.get::<Data>()?.0),
        (Some(&Kind(kind)), None) => Body::Object { kind },
        (Some(&Kind(kind)), Some(Called(name))) => {
            let stats: Vec<_> = STAT.iter().map_while(|stat| (stat.get)(entity)).collect();
            let (stats, action) = (stats.try_into().ok()?, entity.get::<Action>()?.0);
            Body::Character(Box::new(Character { kind, name: name.clone(), stats, action }))
        }
    };
    Some(State { pose, body })
}
