//! `realm`: an open world in three dimensions, with props, creatures, players in towns, projectiles and chat.

mod grading;
mod kinds;
mod projectiles;
mod terrain;
mod wanderers;

pub use grading::Grading;
pub use kinds::Kinds;
pub use projectiles::Projectiles;
pub use terrain::Terrain;
pub use wanderers::Wanderers;

use super::{
    Strip,
    event::{Emitted, EventSpec},
    game::{Game, Moves, SchemaName},
    per_tick,
};
use crate::{Error, Result, names::Role};
use fastrand::Rng;
use kinds::{Field, Inventory, Stats, change_one, random_field, random_fields};
use purview::{Config, Entity, Origin, Sense, Server, Session, Signal, Viewer};

/// Both the signal of a character and the sight radius of a player.
const SIGHT: f32 = 150.0;
/// In metres a second, as is the next.
const PLAYER_SPEED: f32 = 5.0;
const CREATURE_SPEED: f32 = 2.0;
/// A creature stops or sets off once in so many ticks, on average.
const TICKS_PER_REST: u32 = 90;
const ENTITIES_PER_CREATURE: usize = 10;

// Each tick has one of these for so many entities, characters or players, and at least one.
const ENTITIES_PER_PROJECTILE: usize = 1_000;
const CHARACTERS_PER_STATS_CHANGE: usize = 20;
const CHARACTERS_PER_ACTION: usize = 33;
const CHARACTERS_PER_EMOTE: usize = 100;
const CHARACTERS_PER_SAY: usize = 5_000;
const PLAYERS_PER_INVENTORY_CHANGE: usize = 60;

const EMOTE_BYTES: usize = 8;
const SAY_BYTES: usize = 40;

/// The least corner of each town. This and the next are in shares of the world's side.
const TOWNS: [[f32; 2]; 5] = [[0.1, 0.1], [0.28, 0.46], [0.46, 0.82], [0.64, 0.28], [0.82, 0.64]];
const TOWN_SIDE: f32 = 1.0 / 15.0;

/// What can differ between the worlds that [`Workload::realm`](super::Workload::realm) builds, besides their size.
#[derive(Clone, Copy, Debug)]
pub struct RealmLayout {
    /// The side of the square, in metres.
    pub side: f32,
    /// Whether every second player starts in a town. The others start anywhere.
    pub towns: bool,
    /// How many players there are that have no client.
    pub bots: usize,
    /// How many projectiles are fired each tick.
    pub projectiles: usize,
}

impl RealmLayout {
    pub(super) fn usual(side: f32, entities: usize) -> Self {
        Self { side, towns: true, bots: 0, projectiles: per_tick(entities, ENTITIES_PER_PROJECTILE) }
    }
}

pub struct Realm {
    server: Server,
    kinds: Kinds,
    layout: RealmLayout,
    grading: Option<Grading>,
    /// Its strip. Only players leave that.
    terrain: Terrain,
    rng: Rng,
    map: Entity,
    creatures: Wanderers,
    /// The bots, and then the clients' players by seat.
    players: Wanderers,
    /// In the order of `players`.
    inventories: Vec<Inventory>,
    /// The creatures and then the players, each in their own order.
    characters: Vec<Character>,
    /// How many characters there have been.
    spawned: usize,
    projectiles: Projectiles,
    projectile_kind: Field,
    /// The components that the last plan changed, each with the index of its character.
    changes: Vec<(usize, Change)>,
    events: Vec<Emitted>,
}

struct Character {
    entity: Entity,
    stats: Stats,
    action: Field,
}

#[derive(Clone, Copy)]
enum Change {
    Stats,
    Action,
    Inventory,
}

impl Realm {
    pub fn new(
        config: Config,
        entities: usize,
        (layout, grading): (RealmLayout, Option<Grading>),
        seed: u64,
        strip: Strip,
    ) -> Result<Self> {
        let ((mut schema, kinds), terrain) = (Kinds::register()?, Terrain::hilly(layout.side, &config));
        if grading.is_some() {
            Grading::add_weights(&mut schema, kinds)?;
        }
        strip.prepare(&mut schema)?;
        let (mut server, mut rng) = (Server::new(config, schema)?, Rng::with_seed(seed));
        let map = server.spawn_map()?;
        server.set_tag(map, Role::Map.tag())?;
        let mut realm = Self {
            server,
            kinds,
            layout,
            grading,
            terrain: Terrain { strip, ..terrain },
            projectile_kind: random_field(&mut rng),
            rng,
            map,
            creatures: Wanderers::new(Terrain { strip, ..terrain }, CREATURE_SPEED),
            players: Wanderers::new(terrain, PLAYER_SPEED),
            inventories: Vec::new(),
            characters: Vec::new(),
            spawned: 0,
            projectiles: Projectiles::new(terrain),
            changes: Vec::new(),
            events: Vec::new(),
        };
        let creatures = entities / ENTITIES_PER_CREATURE;
        (0..creatures).try_for_each(|_| realm.spawn_creature())?;
        (0..creatures).step_by(2).for_each(|index| realm.creatures.toggle_rest(index));
        (creatures..entities).try_for_each(|_| realm.spawn_prop())?;
        (0..layout.bots).try_for_each(|_| realm.spawn_player().map(drop))?;
        Ok(realm)
    }

    fn creature_count(&self) -> usize {
        self.characters.len() - self.inventories.len()
    }

    fn spawn_prop(&mut self) -> Result<()> {
        let place = self.terrain.random_place(&mut self.rng);
        let (entity, _) = self.terrain.spawn(&mut self.server, self.map, place, &mut self.rng)?;
        self.set_role(entity, Role::Prop)
    }

    fn spawn_creature(&mut self) -> Result<()> {
        let place = self.terrain.random_place(&mut self.rng);
        let entity = self.creatures.spawn(&mut self.server, self.map, place, &mut self.rng)?;
        self.add_character(entity, Role::Creature)
    }

    fn spawn_player(&mut self) -> Result<Entity> {
        let mut place = Terrain { strip: Strip::WHOLE, ..self.terrain }.random_place(&mut self.rng);
        let number = self.spawned - self.creature_count();
        if self.layout.towns && number.is_multiple_of(2) {
            let corner = TOWNS[number / 2 % TOWNS.len()];
            place = [0, 1].map(|axis| corner[axis] * self.layout.side + place[axis] * TOWN_SIDE);
        }
        let entity = self.players.spawn(&mut self.server, self.map, place, &mut self.rng)?;
        self.add_character(entity, Role::Player)?;
        let inventory: Inventory = random_fields(&mut self.rng);
        self.server.set_bytes(entity, self.kinds.inventory, inventory.as_flattened())?;
        self.inventories.push(inventory);
        Ok(entity)
    }

    /// Gives a new entity its tag and a random `kind`.
    fn set_role(&mut self, entity: Entity, role: Role) -> Result<()> {
        self.server.set_tag(entity, role.tag())?;
        Ok(self.server.set_bytes(entity, self.kinds.kind, &random_field(&mut self.rng))?)
    }

    fn add_character(&mut self, entity: Entity, role: Role) -> Result<()> {
        self.set_role(entity, role)?;
        let (stats, action): (Stats, _) = (random_fields(&mut self.rng), random_field(&mut self.rng));
        self.server.set_bytes(entity, self.kinds.name, format!("Character {}", self.spawned).as_bytes())?;
        self.server.set_bytes(entity, self.kinds.stats, stats.as_flattened())?;
        self.server.set_bytes(entity, self.kinds.action, &action)?;
        self.server.set_signal(entity, Some(Signal::sight(SIGHT)))?;
        self.characters.push(Character { entity, stats, action });
        self.spawned += 1;
        Ok(())
    }

    fn plan_moves(&mut self) {
        for index in 0..self.creature_count() {
            if self.rng.u32(..TICKS_PER_REST) == 0 {
                self.creatures.toggle_rest(index);
            }
        }
        self.creatures.step(&mut self.rng);
        self.players.step(&mut self.rng);
    }

    fn plan_projectiles(&mut self) {
        self.projectiles.step();
        for _ in 0..self.layout.projectiles {
            let Some(shooter) = self.rng.choice(0..self.characters.len()) else { return };
            self.projectiles.fire(match shooter.checked_sub(self.creature_count()) {
                Some(player) => self.players.pose(player),
                None => self.creatures.pose(shooter),
            });
        }
    }

    fn plan_changes(&mut self) {
        let (characters, players) = (self.characters.len(), self.inventories.len());
        self.changes.clear();
        for _ in 0..per_tick(characters, CHARACTERS_PER_STATS_CHANGE) {
            let index = self.rng.usize(..characters);
            change_one(&mut self.characters[index].stats, &mut self.rng);
            self.changes.push((index, Change::Stats));
        }
        for _ in 0..per_tick(characters, CHARACTERS_PER_ACTION) {
            let index = self.rng.usize(..characters);
            self.characters[index].action = random_field(&mut self.rng);
            self.changes.push((index, Change::Action));
        }
        for _ in 0..per_tick(players, PLAYERS_PER_INVENTORY_CHANGE) {
            let player = self.rng.usize(..players);
            change_one(&mut self.inventories[player], &mut self.rng);
            self.changes.push((self.creature_count() + player, Change::Inventory));
        }
    }

    /// Plans one event of `BYTES` random bytes for each `per` characters.
    fn plan_events<const BYTES: usize>(&mut self, spec: EventSpec, per: usize) {
        for _ in 0..per_tick(self.characters.len(), per) {
            let source = self.characters[self.rng.usize(..self.characters.len())].entity;
            let mut payload = [0; BYTES];
            self.rng.fill(&mut payload);
            self.events.push(Emitted { spec, origin: Origin::Entity(source), payload: payload.into() });
        }
    }
}

impl Game for Realm {
    fn server(&self) -> &Server {
        &self.server
    }

    fn server_mut(&mut self) -> &mut Server {
        &mut self.server
    }

    fn schema_name(&self) -> SchemaName {
        SchemaName::Realm
    }

    fn add_player(&mut self, session: Session) -> Result<()> {
        let entity = self.spawn_player()?;
        self.server.set_owner(entity, Some(session))?;
        match &mut self.grading {
            Some(grading) => grading.add_player(&mut self.server, self.kinds, session, entity),
            None => {
                Ok(self.server.possess(session, entity, Viewer::default().with_sense(Sense::SIGHT, SIGHT))?)
            }
        }
    }

    fn adopt_player(&mut self, own: Entity) -> Result<()> {
        let found = self.server.entity(own)?;
        let fields = |kind| found.bytes(kind).unwrap_or_default().as_chunks().0;
        let (Ok(stats), &[action], Ok(inventory)) = (
            fields(self.kinds.stats).try_into(),
            fields(self.kinds.action),
            fields(self.kinds.inventory).try_into(),
        ) else {
            return Err(Error::Protocol("another zone has handed over something that is no player".into()));
        };
        self.players.adopt(own, found.position());
        self.characters.push(Character { entity: own, stats, action });
        self.inventories.push(inventory);
        Ok(())
    }

    fn release_player(&mut self, seat: usize) -> Result<Entity> {
        let player = self.layout.bots + seat;
        let character = self.characters.swap_remove(self.creature_count() + player);
        self.players.swap_remove(player);
        self.inventories.swap_remove(player);
        self.grading.iter_mut().for_each(|grading| grading.remove_player(seat));
        Ok(character.entity)
    }

    fn steer(&mut self, seat: usize, direction: [f32; 2]) {
        self.players.steer(self.layout.bots + seat, direction);
    }

    fn plan(&mut self) -> Result<()> {
        self.plan_moves();
        self.plan_projectiles();
        self.plan_changes();
        self.events.clear();
        self.plan_events::<EMOTE_BYTES>(self.kinds.emote, CHARACTERS_PER_EMOTE);
        self.plan_events::<SAY_BYTES>(self.kinds.say, CHARACTERS_PER_SAY);
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        let (creatures, server, kinds) = (self.creature_count(), &mut self.server, &self.kinds);
        self.creatures.write(server)?;
        self.players.write(server)?;
        self.projectiles.write(server, self.map, kinds.kind, &self.projectile_kind)?;
        for &(index, change) in &self.changes {
            let character = &self.characters[index];
            let (kind, value) = match change {
                Change::Stats => (kinds.stats, character.stats.as_flattened()),
                Change::Action => (kinds.action, character.action.as_slice()),
                Change::Inventory => (kinds.inventory, self.inventories[index - creatures].as_flattened()),
            };
            server.set_bytes(character.entity, kind, value)?;
        }
        self.events.iter().try_for_each(|event| event.write(server))
    }

    fn moves(&self) -> [Moves<'_>; 2] {
        [self.creatures.moves(), self.players.moves()]
    }

    fn events(&self) -> &[Emitted] {
        &self.events
    }
}
