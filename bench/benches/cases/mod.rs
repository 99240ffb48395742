//! Small games that each do something which ordinary games do and `field` does not.
//!
//! Each has about a twentieth of the work of a full-size game, at the same density.

mod field;

use field::{Field, Game, PLAIN};
use purview_bench::{Clients, Options, RealmLayout, Result, Sim, Workload, World};

const ENTITIES: usize = 5_000;
const CLIENTS: usize = 25;
/// Twice the longest delay of an ack.
const WARM_UP_TICKS: usize = 120;
const COUNTED_TICKS: usize = 10;

/// Walkers follow hills and turn.
pub const TURNING: Field = Field { hills: true, ..PLAIN };
/// Entities have eight components, and 2% of them change one field each tick.
pub const WRITES: Field = Field { components: 8, writes: ENTITIES / 50, ..PLAIN };
/// The same, with one client whose acks are a second late.
pub const STRAGGLER: Field =
    Field { ack_delay: |client| if client == 0 { 30 } else { (PLAIN.ack_delay)(client) }, ..WRITES };
/// All acks are two seconds late.
pub const LATE: Field = Field { ack_delay: |_| 60, ..PLAIN };
pub const SHOTS: Field = Field { projectiles: ENTITIES / 50, ..PLAIN };
pub const CAMERAS: Field = Field { cameras: 3, ..PLAIN };
pub const PARTIES: Field = Field { parties: true, ..PLAIN };
pub const MARGIN: Field = Field { margin: 2.0, ..PLAIN };
pub const REMASKS: Field = Field { remasks: CLIENTS / 5, ..PLAIN };
/// 2,500 walkers in a 12 m square, under a byte budget. Only the clients are fewer than at full size, since a smaller
/// crowd would fit in the budget.
pub const HUDDLE: Field =
    Field { side: 12.0, props: 0, walkers: 2_500 - CLIENTS, frame_bytes: 1_200, ..PLAIN };

/// What is counted of a game that has warmed up.
pub enum Case {
    /// A few steady ticks.
    Field(Box<Game>),
    /// The one tick in which the map is despawned and built again.
    Restart(Box<Game>),
    /// A few steady ticks.
    Sim(Box<Sim>),
}

impl Case {
    pub fn field(field: Field) -> Result<Self> {
        Game::warmed_up(field).map(|game| Self::Field(game.into()))
    }

    pub fn restart() -> Result<Self> {
        Game::warmed_up(PLAIN).map(|game| Self::Restart(game.into()))
    }

    /// `realm` under protocol 1.
    pub fn realm() -> Result<Self> {
        let mut options = Options { entities: Some(ENTITIES), ..Options::default() };
        options.settings.set("protocol=1")?;
        Self::with_clients(Workload::new(&World::Realm, &options)?, World::Realm.loss())
    }

    /// `realm` with its preset. Nothing is lost, since the clients would then need replicas, and those would be counted too.
    pub fn open_world() -> Result<Self> {
        let options = Options { entities: Some(ENTITIES), ..Options::default() };
        Self::with_clients(Workload::new(&World::Realm, &options)?, 0.0)
    }

    /// `skies`, likewise.
    pub fn skies() -> Result<Self> {
        let options = Options { entities: Some(ENTITIES), ..Options::default() };
        Self::with_clients(Workload::new(&World::Skies, &options)?, 0.0)
    }

    /// 500 of `realm`'s players and 4,000 of its entities in a 200 m square, under a byte budget. As in [`HUDDLE`], only
    /// the clients are fewer than at full size.
    pub fn battle() -> Result<Self> {
        let mut options = Options { entities: Some(4_000), ..Options::default() };
        options.settings.set("protocol=1")?;
        options.settings.set("frame_bytes=2200")?;
        let layout = RealmLayout { side: 200.0, towns: false, bots: 500 - CLIENTS, projectiles: 10 };
        Self::with_clients(Workload::realm(layout, &options)?, World::Realm.loss())
    }

    fn with_clients(workload: Workload, loss: f64) -> Result<Self> {
        let mut sim = Sim::new(workload, Clients { count: CLIENTS, loss, ..Clients::default() })?;
        (0..WARM_UP_TICKS).try_for_each(|_| sim.tick().map(drop))?;
        Ok(Self::Sim(sim.into()))
    }

    pub fn run(&mut self) -> Result<()> {
        match self {
            Self::Field(game) => (0..COUNTED_TICKS).try_for_each(|_| game.tick()),
            Self::Restart(game) => game.restart(),
            Self::Sim(sim) => (0..COUNTED_TICKS).try_for_each(|_| sim.tick().map(drop)),
        }
    }
}
