//! A server and its clients, joined by a transport of the tests' own that can lose, delay and reorder.

use std::time::Duration;

use bevy::prelude::*;
use bevy::time::TimeUpdateStrategy;
use purview_bevy::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label(pub String);

#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Secret(pub u32);

#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan(pub u32);

#[derive(Component, Clone, Debug, PartialEq)]
pub struct Aims(pub Vec<Entity>);

impl Links for Aims {
    fn targets(&self) -> impl Iterator<Item = Entity> {
        self.0.iter().copied()
    }

    fn from_targets(targets: &[Entity]) -> Self {
        Self(targets.to_vec())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Word(pub u32);

/// Each update is a third of a tick, so that changes are made in frames that run no tick.
pub const FRAMES_PER_TICK: u32 = 3;

pub fn app() -> App {
    let mut app = App::new();
    app.add_plugins(MinimalPlugins)
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / 30 / FRAMES_PER_TICK))
        .replicate::<Label>()
        .replicate_with::<Secret>(Audience::Owner)
        .replicate_with::<Plan>(Audience::Team)
        .replicate_links::<Aims>(Audience::Everyone)
        .replicate_event::<Word>(Delivery::Reliable, 1.0)
        .add_client_message::<Word>(Delivery::Reliable)
        .add_server_message::<Word>(Delivery::Reliable);
    app
}

pub struct Game {
    pub server: App,
    pub players: Vec<Player>,
    pub loss: f64,
    pub longest_delay: u64,
    frame: u64,
    random: fastrand::Rng,
}

pub struct Player {
    pub app: App,
    /// On the server.
    pub client: Entity,
    pub avatar: Entity,
    /// Frames and acks, with when they arrive.
    down: Vec<(u64, Vec<u8>)>,
    up: Vec<(u64, Vec<u8>)>,
}

/// What the client's transport has taken out of its mailbox.
#[derive(Resource, Default)]
struct Sent(Vec<Vec<u8>>);

impl Game {
    pub fn new(players: usize) -> Self {
        Self::with(ServerPlugin::default(), players, |_| ())
    }

    pub fn with(plugin: ServerPlugin, players: usize, prepare_server: impl FnOnce(&mut App)) -> Self {
        let mut server = app();
        prepare_server(server.add_plugins(plugin));
        let player = |_| {
            let client = server.world_mut().spawn(ConnectedClient::default()).id();
            let avatar = server.world_mut().spawn((Replicated, OwnViewer::new(client))).id();
            let mut app = app();
            let send = |mut client: ResMut<PurviewClient>, mut sent: ResMut<Sent>| {
                sent.0.extend(client.mailbox.drain_outgoing().map(|(_, bytes)| bytes))
            };
            app.add_plugins(ClientPlugin::default())
                .init_resource::<Sent>()
                .add_systems(FixedPostUpdate, send.in_set(ClientSystems::SendPackets));
            app.update();
            Player { app, client, avatar, down: Vec::new(), up: Vec::new() }
        };
        let players = (0..players).map(player).collect();
        server.update();
        Self { server, players, loss: 0.0, longest_delay: 0, frame: 0, random: fastrand::Rng::with_seed(0) }
    }

    pub fn world(&mut self) -> &mut World {
        self.server.world_mut()
    }

    pub fn commands(&mut self, queue: impl FnOnce(&mut Commands)) {
        queue(&mut self.world().commands());
        self.world().flush();
    }

    pub fn engine(&self) -> &PurviewServer {
        self.server.world().resource()
    }

    /// A player's copy of one of the server's entities.
    pub fn copy(&self, player: usize, entity: Entity) -> Option<EntityRef<'_>> {
        let (id, world) = (self.server.world().get::<PurviewId>(entity)?, self.players[player].app.world());
        Some(world.entity(world.resource::<PurviewClient>().entity_of(id.get())?))
    }

    pub fn ticks(&mut self, ticks: u32) {
        (0..ticks * FRAMES_PER_TICK).for_each(|_| self.update());
    }

    pub fn update(&mut self) {
        let before = self.engine().last_tick();
        self.server.update();
        self.frame += 1;
        let (has_ticked, now, server) =
            (self.engine().last_tick() > before, self.frame, self.server.world_mut());
        let mut send = |queue: &mut Vec<_>, bytes: &[u8]| {
            if self.random.f64() >= self.loss {
                queue.push((now + self.random.u64(..=self.longest_delay), bytes.to_vec()));
            }
        };
        for Player { app, client: entity, down, up, .. } in &mut self.players {
            let Some(session) = server.resource::<PurviewServer>().session_of(*entity) else { continue };
            let mut client = app.world_mut().resource_mut::<PurviewClient>();
            if has_ticked {
                send(down, server.resource::<PurviewServer>().frame(session).unwrap().unwrap());
                send(up, &client.replica().ack());
            }
            down.extract_if(.., |(due, _)| *due <= now).for_each(|(_, frame)| client.receive_frame(frame));
            up.extract_if(.., |(due, _)| *due <= now)
                .for_each(|(_, ack)| server.resource_mut::<PurviewServer>().receive(session, &ack).unwrap());
            let mut mailbox = server.get_mut::<Mailbox>(*entity).unwrap();
            mailbox.drain_outgoing().for_each(|(_, message)| client.mailbox.receive(message));
            app.update();
            app.world_mut().resource_mut::<Sent>().0.drain(..).for_each(|message| mailbox.receive(message));
        }
    }
}

/// Collects the messages of one type that an app reads.
#[derive(Resource)]
pub struct Heard<M: Send + Sync + 'static>(pub Vec<M>);

pub fn listen<M: Message + Clone>(app: &mut App) {
    let collect = |mut messages: MessageReader<M>, mut heard: ResMut<Heard<M>>| {
        heard.0.extend(messages.read().cloned())
    };
    app.insert_resource(Heard::<M>(Vec::new())).add_systems(Update, collect);
}
