//! The workloads. Each is a [`Game`] that fills a server and then changes it every tick.
//!
//! A tick's changes are first decided (`plan`) and then given to the engine (`write`), so that only the second is timed.

mod event;
mod field;
mod fleet;
mod floor;
mod fog;
mod frontier;
mod game;
mod realm;
mod round;
mod scene;
mod script;
mod skies;
mod station;
mod strip;
mod walkers;
mod world;

pub(crate) use event::{Emitted, shot_signal};
pub(crate) use game::SchemaName;
pub use realm::{Projectiles, RealmLayout, Terrain, Wanderers};
pub(crate) use scene::Kinds;
pub use strip::Strip;
pub use world::World;

use crate::{Name, Names, Result, Settings};
use game::Game;
use purview::{Entity, Frames, Hooks, Schema, Server, Session};
use realm::Realm;
use script::{Newcomer, Script};
use std::collections::HashMap;

/// The rate that workloads are made for.
pub const TICKS_PER_SECOND: u32 = 30;

/// One for each `per` of a population, and at least one unless there is nobody.
fn per_tick(population: usize, per: usize) -> usize {
    (population / per).max(population.min(1))
}

/// How a [`World`] is set up.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The world's size, if not its usual one. Its area grows in step. A map file has only one size.
    pub entities: Option<usize>,
    /// Decides everything that is random.
    pub seed: u64,
    /// In a round, makes walls opaque and gives every player a signal that they block.
    pub walls: bool,
    /// Changes to the world's own settings.
    pub settings: Settings,
}

/// A world in a server, which changes by itself from tick to tick.
pub struct Workload {
    game: Box<dyn Game>,
    names: Names,
    entities: usize,
    options: Options,
    /// The players' sessions, by seat.
    sessions: Vec<Session>,
    seats: HashMap<Session, usize>,
}

impl Workload {
    /// Builds the world, with no players, and runs one tick in which the engine takes it in.
    pub fn new(world: &World, options: &Options) -> Result<Self> {
        Self::of_strip(world, options, Strip::WHOLE).map(|(workload, _)| workload)
    }

    /// The same for one strip of it. Also gives the side of the whole world.
    pub(crate) fn of_strip(world: &World, options: &Options, strip: Strip) -> Result<(Self, f32)> {
        let (entities, config) = world.configure(options)?;
        let (game, names) = world.build(config, entities, options, strip)?;
        Ok((Self::start(game, names, strip.share(entities), options), world.side(entities)))
    }

    /// Builds [`World::Realm`] as [`new`](Self::new) does, but laid out as given.
    pub fn realm(layout: RealmLayout, options: &Options) -> Result<Self> {
        let (entities, config) = World::Realm.configure(options)?;
        let realm = Realm::new(config, entities, (layout, None), options.seed, Strip::WHOLE)?;
        Ok(Self::start(Box::new(realm), Names::default(), entities, options))
    }

    fn start(mut game: Box<dyn Game>, names: Names, entities: usize, options: &Options) -> Self {
        game.server_mut().tick();
        let (sessions, seats) = Default::default();
        Self { game, names, entities, options: options.clone(), sessions, seats }
    }

    /// The schema of every workload but `realm` and `skies`, from which a client makes its replica. The [`server`](Self::server)
    /// gives that of any workload.
    pub fn schema() -> Result<Schema> {
        SchemaName::Common.schema()
    }

    /// The server, for diagnostics.
    pub fn server(&self) -> &Server {
        self.game.server()
    }

    /// The server, for acks, notes and the like. Sessions must come and go by [`join`](Self::join) and
    /// [`leave`](Self::leave).
    pub fn server_mut(&mut self) -> &mut Server {
        self.game.server_mut()
    }

    /// The world's size, without its players and what they bring.
    pub fn entities(&self) -> usize {
        self.entities
    }

    /// What turns an entity's tag into a name.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// What people call an entity.
    pub fn name(&self, entity: Entity) -> Result<Name<'_>> {
        Ok(self.names.of(self.server().entity(entity)?.tag()))
    }

    /// Connects a session and gives it a player, who wanders until steered.
    pub fn join(&mut self) -> Result<Session> {
        let session = self.server_mut().connect()?;
        self.add_player(session).map(|()| session)
    }

    pub(crate) fn add_player(&mut self, session: Session) -> Result<()> {
        self.game.add_player(session)?;
        self.seat_last(session);
        Ok(())
    }

    pub(crate) fn adopt_player(&mut self, session: Session, own: Entity) -> Result<()> {
        self.game.adopt_player(own)?;
        self.seat_last(session);
        Ok(())
    }

    fn seat_last(&mut self, session: Session) {
        self.seats.insert(session, self.sessions.len());
        self.sessions.push(session);
    }

    /// The players' sessions.
    pub(crate) fn players(&self) -> &[Session] {
        &self.sessions
    }

    /// Disconnects a session, and despawns its player with all that it carries.
    pub fn leave(&mut self, session: Session) -> Result<()> {
        self.remove_player(session)?;
        Ok(self.server_mut().disconnect(session)?)
    }

    pub(crate) fn remove_player(&mut self, session: Session) -> Result<()> {
        let own = self.release_player(session)?;
        Ok(self.server_mut().despawn(own).map(drop)?)
    }

    /// Forgets a player, and gives its entity.
    pub(crate) fn release_player(&mut self, session: Session) -> Result<Entity> {
        let seat = self.seat(session)?;
        let own = self.game.release_player(seat)?;
        self.seats.remove(&self.sessions.swap_remove(seat));
        if let Some(&moved) = self.sessions.get(seat) {
            self.seats.insert(moved, seat);
        }
        Ok(own)
    }

    /// From now on the player walks in `direction`, along the ground axes of its map or grid, and stops at walls and
    /// borders. A length of 1 or more is full speed. A direction that is not finite is taken for standing still.
    pub fn steer(&mut self, session: Session, direction: [f32; 2]) -> Result<()> {
        let seat = self.seat(session)?;
        self.game.steer(seat, direction);
        Ok(())
    }

    /// Makes one tick's changes, and runs the tick.
    pub fn step(&mut self, hooks: Hooks<'_>) -> Result<Frames<'_>> {
        self.plan()?;
        self.write()?;
        Ok(self.server_mut().tick_with(hooks))
    }

    fn seat(&self, session: Session) -> Result<usize> {
        Ok(*self.seats.get(&session).ok_or(purview::Error::UnknownSession(session))?)
    }

    pub(crate) fn plan(&mut self) -> Result<()> {
        self.game.plan()
    }

    pub(crate) fn write(&mut self) -> Result<()> {
        self.game.write()
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn schema_name(&self) -> SchemaName {
        self.game.schema_name()
    }

    /// Where the last plan moves entities to.
    pub(crate) fn moves(&self) -> impl Iterator<Item = (Entity, [f32; 3])> {
        self.game
            .moves()
            .into_iter()
            .flat_map(|(entities, positions)| entities.iter().copied().zip(positions.iter().copied()))
    }

    /// The events of the last plan, in the order emitted.
    pub(crate) fn events(&self) -> &[Emitted] {
        self.game.events()
    }
}
