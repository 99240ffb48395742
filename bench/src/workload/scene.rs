//! What every script works on: a server with the common schema, walkers, and a tick's events.

use super::{
    Strip,
    event::{Emitted, EventSpec},
    walkers::Walkers,
};
use crate::{Result, axes::Axes, names::Role};
use fastrand::Rng;
use purview::{Audience, Component, Config, Delivery, Entity, Mask, Origin, Schema, Server};

/// The value of a component.
pub type State = [u8; 16];

/// What the schema registers.
#[derive(Clone, Copy, Debug)]
pub struct Kinds {
    /// Every entity has it.
    pub state: Component<State>,
    /// A player in a round has it, and only its owner may read it.
    pub secret: Component<State>,
    pub ghosts: Mask,
    /// An unreliable entity event of weight 0.5.
    pub wave: EventSpec,
    /// A reliable entity event of weight 1.
    pub speech: EventSpec,
    /// An unreliable place event.
    pub shot: EventSpec,
}

impl Kinds {
    pub fn register() -> Result<(Schema, Self)> {
        let mut schema = Schema::new();
        let kinds = Self {
            state: schema.component("state", Audience::Everyone)?,
            secret: schema.component("secret", Audience::Owner)?,
            ghosts: schema.layer("ghosts")?,
            wave: EventSpec::register(&mut schema, "wave", Delivery::Unreliable, 0.5)?,
            speech: EventSpec::register(&mut schema, "speech", Delivery::Reliable, 1.0)?,
            shot: EventSpec::register(&mut schema, "shot", Delivery::Unreliable, 1.0)?,
        };
        Ok((schema, kinds))
    }
}

pub struct Scene {
    pub server: Server,
    pub kinds: Kinds,
    pub axes: Axes,
    pub rng: Rng,
    pub movers: Walkers,
    pub players: Walkers,
    pub events: Vec<Emitted>,
    emitted: u64,
    strip: Strip,
}

impl Scene {
    pub fn new(config: Config, seed: u64, strip: Strip) -> Result<Self> {
        let ((mut schema, kinds), axes) = (Kinds::register()?, Axes::of(&config));
        strip.prepare(&mut schema)?;
        let (movers, players) = (Walkers::new(axes), Walkers::new(axes));
        let (server, rng) = (Server::new(config, schema)?, Rng::with_seed(seed));
        Ok(Self { server, kinds, axes, rng, movers, players, events: Vec::new(), emitted: 0, strip })
    }

    pub fn random_state(&mut self) -> State {
        self.rng.u128(..).to_le_bytes()
    }

    /// A point on the ground, in its strip of the square from the origin to `[side, side]`.
    pub fn random_point(&mut self, side: f32) -> [f32; 3] {
        self.axes.point([self.strip.fit(self.rng.f32() * side, side), self.rng.f32() * side], 0.0)
    }

    pub fn spawn_map(&mut self) -> Result<Entity> {
        let map = self.server.spawn_map()?;
        self.server.set_tag(map, Role::Map.tag())?;
        Ok(map)
    }

    pub fn spawn(&mut self, role: Role, parent: Entity, position: [f32; 3]) -> Result<Entity> {
        let entity = self.server.spawn(parent, position)?;
        self.dress(role, entity)
    }

    /// Gives a new entity its name and a random state.
    pub fn dress(&mut self, role: Role, entity: Entity) -> Result<Entity> {
        let state = self.random_state();
        self.server.set_tag(entity, role.tag())?;
        self.server.set(entity, self.kinds.state, &state)?;
        Ok(entity)
    }

    /// Sets exactly `count` of the entities walking, chosen at random.
    pub fn set_walking(&mut self, entities: &[Entity], mut count: usize, speed: f32) -> Result<()> {
        for (index, &entity) in entities.iter().enumerate() {
            if self.rng.usize(..entities.len() - index) < count {
                count -= 1;
                self.movers.add(entity, self.server.entity(entity)?.position(), speed, &mut self.rng);
            }
        }
        Ok(())
    }

    /// Plans a step for movers and players, inside the square from the origin to `[side, side]`. Only players leave its strip.
    pub fn walk_within(&mut self, side: f32) {
        let strip = self.strip.range(side);
        self.movers.step(|_, _, [x, y]| strip.contains(&x) && (0.0..side).contains(&y));
        self.players.step_within(0.0..side);
    }

    /// Plans an event, whose payload is a serial number.
    pub fn emit(&mut self, spec: EventSpec, origin: Origin) {
        self.emitted += 1;
        self.events.push(Emitted { spec, origin, payload: self.emitted.to_le_bytes().into() });
    }

    pub fn write(&mut self) -> Result<()> {
        self.movers.write(&mut self.server)?;
        self.players.write(&mut self.server)?;
        self.events.iter().try_for_each(|event| event.write(&mut self.server))
    }
}
