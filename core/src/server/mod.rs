//! The server's public API. Each call checks all of its arguments before it changes anything.

mod components;
mod entities;
mod events;
#[cfg(feature = "metrics")]
mod metrics;
mod poses;
mod sessions;
mod tick;
mod walls;
mod world_frames;

use std::fmt;

use purview_soa::Slots;

pub use entities::Despawned;
pub use world_frames::WorldFrame;

use self::world_frames::WorldFrames;
use crate::chunks::{Chunks, Updater};
use crate::interest::{Scene, SharedViewers};
use crate::log::Log;
use crate::session::Sessions;
use crate::wire::{self, Format};
use crate::workers::Workers;
use crate::world::World;
use crate::{Config, Result, Schema, Tick, limits};

/// A world, the sessions that look at it, and what each of their clients holds.
///
/// Tell it what changes, give it the clients' acks, and call [`tick`](Self::tick) to get a frame for each session. Calls take
/// effect at the next tick, and only the state at that tick counts. A call that gives an error has changed nothing.
///
/// A position is `[f32; 3]`, or `[f32; 2]` for the two ground axes at height 0, and is in the parent's coordinates.
pub struct Server {
    pub(crate) config: Config,
    pub(crate) schema: Schema,
    pub(crate) world: World,
    pub(crate) chunks: Chunks,
    pub(crate) log: Log,
    pub(crate) shared: SharedViewers,
    pub(crate) sessions: Sessions,
    groups: Slots,
    /// The schema as a new epoch gives it.
    description: Vec<u8>,
    last_tick: Tick,
    updater: Updater,
    workers: Workers,
    despawned: Vec<Despawned>,
    world_frames: WorldFrames,
    /// Where typed values are encoded.
    #[cfg(feature = "serde")]
    pub(crate) value_buffer: Vec<u8>,
}

impl Server {
    /// A server with no entities and no sessions.
    pub fn new(config: Config, schema: Schema) -> Result<Self> {
        config.validate()?;
        config.needs_protocol_2("a kind with a version", schema.has_versions())?;
        if config.has_protocol_2() {
            let mut names =
                schema.components().map(|(_, name)| name).chain(schema.events().map(|(_, name)| name));
            names.try_for_each(|name| {
                crate::error::within("bytes in a name", name.len(), limits::NAME_BYTES)
            })?;
        }
        Ok(Self {
            world: World::new(&config, &schema),
            chunks: Chunks::default(),
            log: Log::default(),
            shared: SharedViewers::default(),
            sessions: Sessions::default(),

            groups: Slots::new(limits::GROUPS),
            description: wire::describe(&schema, Format::of(&config).protocol),
            last_tick: Tick(config.first_tick - 1),
            updater: Updater::default(),
            workers: Workers::default(),
            despawned: Vec::new(),
            world_frames: WorldFrames::default(),
            #[cfg(feature = "serde")]
            value_buffer: Vec::new(),
            config,
            schema,
        })
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Changes the settings. The next tick then looks again at all that every session has in view.
    pub fn set_config(&mut self, config: Config) -> Result<()> {
        self.config.allows(&config)?;
        if config != self.config {
            self.config = config;
            self.updater.note_new_settings();
            self.shared.configure(&self.config);
            self.sessions.clients.iter_mut().for_each(|client| client.interest.make_stale());
        }
        Ok(())
    }

    /// The schema.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of the last tick, or one less than [`Config::first_tick`] before any.
    pub fn last_tick(&self) -> Tick {
        self.last_tick
    }

    pub(crate) fn scene(&self) -> Scene<'_> {
        Scene { world: &self.world, chunks: &self.chunks, log: &self.log, config: &self.config }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("last_tick", &self.last_tick)
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}
