//! The server's plugin: mirrors the world into the engine once in each fixed tick.

mod clients;
mod hierarchy;
#[cfg(feature = "inspector")]
mod inspector;
mod settings;
mod values;

use std::ops::{Deref, DerefMut};
use std::time::SystemTime;

use bevy_app::prelude::*;
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_math::Vec3;
use bevy_time::{Fixed, Time};
use purview::{Config, EventKind, Place, Server, Session, Up};

pub use self::clients::{ConnectedClient, Group, MemberOf, Recipients};
#[cfg(feature = "inspector")]
pub use self::inspector::PurviewInspector;
pub use self::settings::{
    Concealed, Extent, ExtraViewer, Importance, Mask, OnlyFor, Override, OwnViewer, Owner, Part, Signal,
    Team, Watcher,
};
pub(crate) use self::values::{mirror_links, mirror_values};
use crate::problems::Problems;
use crate::registry::{self, Registry};

/// Makes an app a server. Add it after `MinimalPlugins` or `DefaultPlugins`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerPlugin {
    /// The engine's settings. By default they are `Config::open_world()` with y up. A `run` of 0 is replaced by the time of day.
    pub config: Config,
    /// Ticks in a second, which `Time<Fixed>` is set to. Clients need the same. 30 by default.
    pub tick_rate: f64,
}

impl Default for ServerPlugin {
    fn default() -> Self {
        let mut config = Config::open_world();
        config.up = Up::Y;
        Self::new(config)
    }
}

impl ServerPlugin {
    /// With these settings. The engine's presets have z up, which suits a 2D game.
    pub fn new(config: Config) -> Self {
        Self { config, tick_rate: 30.0 }
    }

    /// With another tick rate.
    pub fn with_tick_rate(self, tick_rate: f64) -> Self {
        Self { tick_rate, ..self }
    }
}

/// The steps of a server's tick, in order. The game's own systems go in `FixedUpdate`, after the first two.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ServerSystems {
    /// In `FixedPreUpdate`, a transport spawns and despawns clients, and hands over their acks and messages.
    ReceivePackets,
    /// Messages are decoded.
    Receive,
    /// In `FixedPostUpdate`, what has changed is written to the engine.
    Mirror,
    /// The engine makes its frames.
    Tick,
    /// A transport sends the frames and messages.
    SendPackets,
}

/// The steps within [`ServerSystems::Mirror`]. Despawning is last, so that an entity's last event still has its source.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum MirrorSystems {
    Structure,
    Values,
    Events,
}

/// The engine, for what has no component, such as walls and `explain`. It exists from `Startup` on.
#[derive(Resource, Debug)]
pub struct PurviewServer {
    server: Server,
    default_map: purview::Entity,
    /// It keeps an entity that has despawned until the end of the tick.
    ids: EntityHashMap<purview::Entity>,
    sessions: EntityHashMap<Session>,
    groups: EntityHashMap<purview::Group>,
}

impl PurviewServer {
    /// The map that roots are on.
    pub fn default_map(&self) -> purview::Entity {
        self.default_map
    }

    /// The entity that has this handle.
    pub fn entity_of(&self, id: purview::Entity) -> Option<Entity> {
        Entity::try_from_bits(self.server.entity(id).ok()?.tag())
    }

    /// The session of a client's entity.
    pub fn session_of(&self, client: Entity) -> Option<Session> {
        self.sessions.get(&client).copied()
    }

    /// What a [`Watcher`] sensed in the last tick.
    pub fn sensed_by(&self, watcher: Entity) -> impl Iterator<Item = Entity> {
        let watch = self.ids.get(&watcher).and_then(|&id| self.server.watcher(id).ok());
        watch.into_iter().flat_map(|watch| watch.current()).filter_map(|&id| self.entity_of(id))
    }

    fn id_of(&self, entity: Entity) -> Result<purview::Entity> {
        Ok(*self.ids.get(&entity).ok_or_else(|| format!("{entity} is not replicated"))?)
    }
}

impl Deref for PurviewServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl DerefMut for PurviewServer {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.server
    }
}

/// What has happened since the last tick. Bevy's own lists of removals last two frames, and a fixed tick may be further off.
#[derive(Resource, Default)]
pub(crate) struct Pending {
    pub emissions: Vec<Emission>,
    unparented: Vec<Entity>,
    despawned: Vec<(Entity, purview::Entity)>,
}

pub(crate) enum Emission {
    From(Entity, EventKind, Vec<u8>),
    At { parent: Option<Entity>, position: Vec3, signal: purview::Signal, kind: EventKind, payload: Vec<u8> },
    Teleport(Entity),
}

/// The cause of a call's failure. Bevy's own error would add a backtrace.
type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

impl Plugin for ServerPlugin {
    fn build(&self, app: &mut App) {
        use ServerSystems::*;
        registry::init(app);
        let (plugin, is_running) = (self.clone(), resource_exists::<PurviewServer>);
        app.add_systems(PreStartup, move |world: &mut World| {
            let started = plugin.start(world);
            world.resource::<Problems>().check::<Self, _>("could not start", started);
        })
        .configure_sets(FixedPreUpdate, (ReceivePackets, Receive).chain().run_if(is_running))
        .configure_sets(FixedPostUpdate, (Mirror, Tick, SendPackets).chain().run_if(is_running))
        .configure_sets(
            FixedPostUpdate,
            (MirrorSystems::Structure, MirrorSystems::Values, MirrorSystems::Events).chain().in_set(Mirror),
        )
        .add_systems(
            FixedPostUpdate,
            ((emit, hierarchy::despawn).chain().in_set(MirrorSystems::Events), tick.in_set(Tick)),
        )
        .add_plugins((
            clients::plugin,
            hierarchy::plugin,
            settings::plugin,
            values::plugin,
            crate::local::server_plugin,
        ));
        #[cfg(feature = "quic")]
        app.add_plugins(crate::quic::server_plugin);
    }
}

impl ServerPlugin {
    fn start(&self, world: &mut World) -> Result {
        // A client's interpolator decides which rates are in range.
        purview::Interpolator::new(purview::Interpolation::at_rate(self.tick_rate))?;
        let (mut config, registry) = (self.config.clone(), world.resource::<Registry>());
        if config.run == 0 && config.protocol >= 2 {
            config.run = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64;
        }
        let mut server = Server::new(config, registry.schema.clone())?;
        let default_map = server.spawn_map()?;
        server.set(default_map, registry.default_map, &())?;
        let (ids, sessions, groups) = Default::default();
        world.insert_resource(PurviewServer { server, default_map, ids, sessions, groups });
        world.insert_resource(Time::<Fixed>::from_hz(self.tick_rate));
        world.init_resource::<Pending>();
        Ok(())
    }
}

fn emit(mut server: ResMut<PurviewServer>, mut pending: ResMut<Pending>, problems: Res<Problems>) {
    let mut emit = |emission| -> Result {
        match emission {
            Emission::From(source, kind, payload) => {
                let source = server.id_of(source)?;
                server.emit(source, kind, &payload)?;
            }
            Emission::At { parent, position, signal, kind, payload } => {
                let parent = parent.map_or(Ok(server.default_map), |parent| server.id_of(parent))?;
                server.emit_at(Place::new(parent, position.to_array(), signal), kind, &payload)?;
            }
            Emission::Teleport(entity) => {
                let entity = server.id_of(entity)?;
                server.mark_teleport(entity)?;
            }
        }
        Ok(())
    };
    for emission in pending.emissions.drain(..) {
        problems.check::<PurviewServer, _>("could not emit an event", emit(emission));
    }
}

fn tick(world: &mut World) {
    #[cfg(feature = "inspector")]
    if inspector::tick(world) {
        return;
    }
    let _ = world.resource_mut::<PurviewServer>().tick();
}
