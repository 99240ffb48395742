//! The client's plugin: applies frames to the world, and interpolates its transforms.

mod mirror;

use std::collections::HashMap;
use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_state::app::{AppExtStates, StatesPlugin};
use bevy_state::prelude::*;
use bevy_time::{Fixed, Real, Time};
use bevy_transform::components::Transform;
use purview::{Interpolation, Interpolator, Replica, Senses};

pub(crate) use self::mirror::{Mirror, copy_links, copy_value};
use crate::messages::{self, Direction, Mailbox};
use crate::problems::Problems;
use crate::registry::{self, Registry};

/// Makes an app a client. Add it after `MinimalPlugins` or `DefaultPlugins`.
///
/// An entity that enters the client's view is spawned. One that leaves it gets Bevy's `Disabled` and loses its parent, until it
/// returns or is despawned. Children that the game has given it go with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientPlugin {
    /// Its tick rate must be the server's, and `Time<Fixed>` is set to it. That is 30 by default.
    pub interpolation: Interpolation,
}

impl Default for ClientPlugin {
    fn default() -> Self {
        Self::new(Interpolation::at_rate(30.0))
    }
}

impl ClientPlugin {
    /// With these settings.
    pub fn new(interpolation: Interpolation) -> Self {
        Self { interpolation }
    }
}

/// How a client's connection stands. A transport sets it.
#[derive(States, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClientState {
    /// It has no connection, and none of the server's entities.
    #[default]
    Disconnected,
    /// It is joining.
    Connecting,
    /// It is playing.
    Connected,
    /// Its connection is lost and it is trying to resume. The world stays as it was.
    Suspended,
}

/// The steps of a client's frame, in order.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClientSystems {
    /// In `PreUpdate`, a transport hands over frames and messages.
    ReceivePackets,
    /// They are applied to the world.
    Receive,
    /// Transforms are set for this picture.
    Interpolate,
    /// In `FixedPostUpdate`, a transport sends the ack and the messages.
    SendPackets,
}

/// On a client, keeps interpolation from setting an entity's position and rotation, which the game predicts instead.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Predicted;

/// How the client senses an entity, if the server has `report_senses` on.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SensedBy {
    /// The senses that find it.
    pub senses: Senses,
    /// Whether only vague ones do, so that its position is rounded.
    pub is_vague: bool,
}

/// A client's side of its session. It exists from `Startup` on.
#[derive(Resource, Debug)]
pub struct PurviewClient {
    /// Its messages, for a transport to carry.
    pub mailbox: Mailbox,
    replica: Replica,
    interpolator: Interpolator,
    /// One that has had no frame, for the next session.
    unused_interpolator: Interpolator,
    frames: Vec<Vec<u8>>,
    entities: HashMap<purview::Entity, Entity>,
    /// Those of a session that has ended.
    leftovers: Vec<Entity>,
}

impl PurviewClient {
    /// The replica, which has each entity's latest state and the ack for a transport to send.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// The clock, and poses between ticks.
    pub fn interpolator(&self) -> &Interpolator {
        &self.interpolator
    }

    /// The entity that has this handle.
    pub fn entity_of(&self, id: purview::Entity) -> Option<Entity> {
        self.entities.get(&id).copied()
    }

    /// For a transport: takes in a frame that has come.
    pub fn receive_frame(&mut self, frame: Vec<u8>) {
        self.frames.push(frame);
    }

    /// For a transport: forgets the session, at its end or before a new one. Its entities are despawned.
    pub fn reset(&mut self) {
        (self.replica, self.interpolator) =
            (Replica::new(self.replica.schema().clone()), self.unused_interpolator.clone());
        self.leftovers.extend(self.entities.drain().map(|(_, entity)| entity));
        self.frames.clear();
        self.mailbox.drain_outgoing().for_each(drop);
    }
}

impl Plugin for ClientPlugin {
    fn build(&self, app: &mut App) {
        use ClientSystems::*;
        registry::init(app);
        if !app.is_plugin_added::<StatesPlugin>() {
            app.add_plugins(StatesPlugin);
        }
        let (settings, is_running) = (self.interpolation, resource_exists::<PurviewClient>);
        app.init_state::<ClientState>()
            .add_systems(PreStartup, move |world: &mut World| start(world, settings))
            .configure_sets(PreUpdate, (ReceivePackets, Receive, Interpolate).chain().run_if(is_running))
            .configure_sets(FixedPostUpdate, SendPackets.run_if(is_running))
            .add_systems(PreUpdate, (receive.in_set(Receive), interpolate.in_set(Interpolate)))
            .add_systems(FixedPostUpdate, drop_unsent.after(SendPackets).run_if(is_running))
            .add_plugins(crate::local::client_plugin);
        #[cfg(feature = "quic")]
        app.add_plugins(crate::quic::client_plugin);
    }
}

fn start(world: &mut World, settings: Interpolation) {
    let Some(interpolator) =
        world.resource::<Problems>().check::<ClientPlugin, _>("could not start", Interpolator::new(settings))
    else {
        return;
    };
    let (replica, unused_interpolator) =
        (Replica::new(world.resource::<Registry>().schema.clone()), interpolator.clone());
    let (mailbox, frames, entities, leftovers) = Default::default();
    world.insert_resource(PurviewClient {
        mailbox,
        replica,
        interpolator,
        unused_interpolator,
        frames,
        entities,
        leftovers,
    });
    world.insert_resource(Time::<Fixed>::from_hz(settings.tick_rate));
}

fn now(time: Option<&Time<Real>>) -> Duration {
    time.map(Time::elapsed).unwrap_or_default()
}

/// The game's observers run meanwhile and may read the resource, so it stays in the world, and the changes go through a queue.
fn receive(
    mut commands: Commands,
    mut client: ResMut<PurviewClient>,
    (registry, problems): (Res<Registry>, Res<Problems>),
    time: Option<Res<Time<Real>>>,
) {
    let PurviewClient { mailbox, replica, interpolator, frames, entities, leftovers, .. } = &mut *client;
    leftovers.drain(..).for_each(|entity| mirror::despawn(&mut commands, entity));
    let mut mirror =
        Mirror { commands: commands.reborrow(), entities, registry: &registry, problems: &problems };
    for frame in frames.drain(..) {
        let mut next = replica.apply(&frame).map(Some);
        while let Some(Some(applied)) = problems.check::<PurviewClient, _>("refused a frame", next) {
            interpolator.record(applied, now(time.as_deref()));
            mirror.apply(applied);
            next = replica.catch_up();
        }
    }
    for message in mailbox.incoming.drain(..) {
        commands.queue(move |world: &mut World| {
            messages::deliver(world, Direction::ToClient, Entity::PLACEHOLDER, &message)
        });
    }
}

fn interpolate(
    mut client: ResMut<PurviewClient>,
    time: Option<Res<Time<Real>>>,
    mut transforms: Query<&mut Transform, Without<Predicted>>,
) {
    client.interpolator.advance(now(time.as_deref()));
    for (id, pose) in client.interpolator.moving() {
        if let Some(mut transform) = client.entity_of(id).and_then(|entity| transforms.get_mut(entity).ok()) {
            let (translation, rotation) =
                (pose.position.into(), bevy_math::Quat::from_array(pose.orientation));
            transform.set_if_neq(Transform { translation, rotation, ..*transform });
        }
    }
}

/// Without a transport, they would pile up.
fn drop_unsent(mut client: ResMut<PurviewClient>) {
    client.mailbox.drain_outgoing().for_each(drop);
}

/// For a transport whose resource has been removed.
pub(crate) fn end_session(mut client: ResMut<PurviewClient>, mut state: ResMut<NextState<ClientState>>) {
    client.reset();
    state.set(ClientState::Disconnected);
}
