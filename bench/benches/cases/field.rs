//! A game like `field`, to which each case adds one thing.

use super::{CLIENTS, ENTITIES, WARM_UP_TICKS};
use fastrand::Rng;
use purview::{Ack, Audience, Component, Config, Entity, Mask, Schema, Server, Session, Viewer};
use purview_bench::{Projectiles, Result, Terrain, Wanderers};

/// In metres a second.
const SPEED: f32 = 4.0;
const PARTY_SIZE: usize = 5;

/// The value of a component.
type State = [u32; 4];

/// How a game is set up, and what happens in each of its ticks.
#[derive(Clone, Copy)]
pub struct Field {
    /// The side of the square, in metres.
    pub side: f32,
    pub hills: bool,
    /// How many entities stand still.
    pub props: usize,
    /// How many walk, besides the players.
    pub walkers: usize,
    /// How many components each entity has.
    pub components: usize,
    /// How many entities change one field of a component each tick.
    pub writes: usize,
    /// How many projectiles are fired each tick.
    pub projectiles: usize,
    /// How many ticks late the acks of the client with this number arrive.
    pub ack_delay: fn(usize) -> usize,
    /// How many cameras each client has, each on a walker.
    pub cameras: usize,
    /// Whether the clients form groups of five that share their sight.
    pub parties: bool,
    /// How many clients change their viewer's mask each tick.
    pub remasks: usize,
    pub margin: f32,
    pub frame_bytes: u32,
}

/// One entity to a square metre, of which a tenth walk.
pub const PLAIN: Field = Field {
    side: 70.7,
    hills: false,
    props: ENTITIES - ENTITIES / 10,
    walkers: ENTITIES / 10,
    components: 1,
    writes: 0,
    projectiles: 0,
    ack_delay: |client| 1 + client % 6,
    cameras: 0,
    parties: false,
    remasks: 0,
    margin: 0.0,
    frame_bytes: 0,
};

pub struct Game {
    field: Field,
    server: Server,
    components: Vec<Component<State>>,
    terrain: Terrain,
    rng: Rng,
    sessions: Vec<Session>,
    map: Entity,
    /// The players in the order of their sessions, then the other walkers, then the props.
    entities: Vec<Entity>,
    wanderers: Wanderers,
    projectiles: Projectiles,
    ticks: usize,
    /// Each with the tick at which it arrives.
    acks: Vec<(usize, Session, Ack)>,
}

impl Game {
    pub fn warmed_up(field: Field) -> Result<Self> {
        let mut config = Config::default();
        (config.position_step, config.tier_ranges, config.compress_above) = (1.0 / 256.0, [32.5; 4], 0);
        (config.margin, config.frame_bytes) = (field.margin, field.frame_bytes);
        let terrain = if field.hills { Terrain::hilly } else { Terrain::flat }(field.side, &config);
        let mut schema = Schema::new();
        let components = (0..field.components)
            .map(|number| schema.component(&format!("state{number}"), Audience::Everyone))
            .collect::<Result<_, _>>()?;
        let mut server = Server::new(config, schema)?;
        let mut game = Self {
            field,
            sessions: (0..CLIENTS).map(|_| server.connect()).collect::<Result<_, _>>()?,
            map: server.spawn_map()?,
            server,
            components,
            terrain,
            rng: Rng::with_seed(0),
            entities: Vec::new(),
            wanderers: Wanderers::new(terrain, SPEED),
            projectiles: Projectiles::new(terrain),
            ticks: 0,
            acks: Vec::new(),
        };
        game.populate()?;
        (0..WARM_UP_TICKS).try_for_each(|_| game.tick())?;
        Ok(game)
    }

    pub fn tick(&mut self) -> Result<()> {
        self.wanderers.step(&mut self.rng);
        self.wanderers.write(&mut self.server)?;
        self.shoot()?;
        (0..self.field.writes).try_for_each(|_| self.change_a_field())?;
        self.change_masks()?;
        self.serve()
    }

    /// Runs a tick in which a new map, with new players, replaces the old one.
    pub fn restart(&mut self) -> Result<()> {
        let old = std::mem::replace(&mut self.map, self.server.spawn_map()?);
        self.server.despawn(old)?;
        self.entities.clear();
        (self.wanderers, self.projectiles) =
            (Wanderers::new(self.terrain, SPEED), Projectiles::new(self.terrain));
        self.populate()?;
        self.serve()
    }

    fn populate(&mut self) -> Result<()> {
        let Self { field, server, terrain, rng, map, .. } = self;
        let walkers = CLIENTS + field.walkers;
        for index in 0..walkers + field.props {
            let place = terrain.random_place(rng);
            let entity = if index < walkers {
                self.wanderers.spawn(server, *map, place, rng)?
            } else {
                terrain.spawn(server, *map, place, rng)?.0
            };
            for &component in &self.components {
                server.set(entity, component, &[(); 4].map(|()| rng.u32(..)))?;
            }
            self.entities.push(entity);
        }
        self.add_viewers()
    }

    fn add_viewers(&mut self) -> Result<()> {
        let Self { field, server, sessions, entities, .. } = self;
        for (client, &session) in sessions.iter().enumerate() {
            server.possess(session, entities[client], Viewer::default())?;
            server.set_owner(entities[client], Some(session))?;
            for camera in 1..=field.cameras {
                server.add_camera(session, entities[camera * CLIENTS + client], Viewer::default())?;
            }
        }
        if field.parties {
            for (members, players) in sessions.chunks(PARTY_SIZE).zip(entities.chunks(PARTY_SIZE)) {
                let party = server.create_group()?;
                for (&member, &player) in members.iter().zip(players) {
                    server.join(member, party)?;
                    server.add_group_viewer(party, player, Viewer::default())?;
                }
            }
        }
        Ok(())
    }

    fn shoot(&mut self) -> Result<()> {
        self.projectiles.step();
        for _ in 0..self.field.projectiles {
            self.projectiles.fire(self.wanderers.pose(self.rng.usize(..CLIENTS + self.field.walkers)));
        }
        self.projectiles.write(
            &mut self.server,
            self.map,
            self.components[0].kind(),
            &[1; size_of::<State>()],
        )
    }

    fn change_a_field(&mut self) -> Result<()> {
        let entity = self.entities[self.rng.usize(..self.entities.len())];
        let component = self.components[self.rng.usize(..self.components.len())];
        let mut state = self.server.entity(entity)?.get(component).expect("every entity has every component");
        state[self.rng.usize(..state.len())] = self.rng.u32(..);
        Ok(self.server.set(entity, component, &state)?)
    }

    /// The clients take turns to gain or lose a layer that no entity is on.
    fn change_masks(&mut self) -> Result<()> {
        for turn in self.ticks * self.field.remasks..(self.ticks + 1) * self.field.remasks {
            let (client, has_layer) = (turn % CLIENTS, (turn / CLIENTS).is_multiple_of(2));
            let mask = if has_layer { Mask::DEFAULT | Mask(2) } else { Mask::DEFAULT };
            self.server.possess(
                self.sessions[client],
                self.entities[client],
                Viewer::default().with_mask(mask),
            )?;
        }
        Ok(())
    }

    /// Hands in the acks that are due, makes the frames and acknowledges them.
    fn serve(&mut self) -> Result<()> {
        for (_, session, ack) in self.acks.extract_if(.., |(due, ..)| *due <= self.ticks) {
            self.server.receive(session, &ack)?;
        }
        for (client, (session, frame)) in self.server.tick().enumerate() {
            self.acks.push((self.ticks + (self.field.ack_delay)(client), session, Ack::of(frame)?));
        }
        self.ticks += 1;
        Ok(())
    }
}
