//! Purview's Bevy plugins in the trial: one app for the server and one for each client. It plays only `field`.
//!
//! The game writes to the ECS alone, so finding its changes and mirroring them into the engine is timed too.

use anyhow::{Context, Result, bail};
use bevy::{app::Plugins, prelude::*, time::TimeUpdateStrategy};
use purview::{Config, Interpolation};
use purview_bevy::{
    ClientPlugin, ConnectedClient, OwnViewer, PurviewClient, PurviewId, PurviewServer, Replicated,
    ReplicationAppExt, ServerPlugin,
};
use serde::{Deserialize, Serialize};

use crate::{
    check::Held,
    game::{self, Body, Game, Payload, Tick},
    link::{Lane, Network, TICK},
    trial::{Delivered, Library},
    views::{Broadcast, ViewChange},
};

#[derive(Component, Serialize, Deserialize)]
struct Data(Payload);

pub struct PurviewBevy {
    server: App,
    entities: Vec<Entity>,
    clients: Vec<Client>,
}

struct Client {
    app: App,
    /// The server's entity for it.
    connection: Entity,
    frames: Lane<Vec<u8>>,
    acks: Lane<Vec<u8>>,
}

impl PurviewBevy {
    pub fn new(game: &Game, config: Config, mut network: Network) -> Result<Self> {
        let tick_rate = TICK.as_secs_f64().recip();
        let mut server = app(ServerPlugin::new(config).with_tick_rate(tick_rate));
        let world = server.world_mut();
        world.get_resource::<PurviewServer>().context("the plugin refused the settings")?;

        let mut entities = Vec::new();
        for (_, state) in game.start.alive() {
            let Body::Thing(payload) = state.body else { bail!("only `field` is set up") };
            let transform = Transform::from_translation(translation(state.pose));
            entities.push(world.spawn((Replicated, transform, Data(payload))).id());
        }
        let connect = |(client, &player): (usize, &usize)| {
            let connection = world.spawn(ConnectedClient::default()).id();
            world.entity_mut(entities[player]).insert(OwnViewer::with(connection, game.viewer));
            let app = app(ClientPlugin::new(Interpolation::at_rate(tick_rate)));
            Client { app, connection, frames: network.down(client), acks: network.up(client) }
        };
        let clients = game.players.iter().enumerate().map(connect).collect();
        Ok(Self { server, entities, clients })
    }
}

impl Library for PurviewBevy {
    /// Nothing but moves happens in `field`.
    fn write(&mut self, tick: &Tick, _: &game::World) -> Result<()> {
        let world = self.server.world_mut();
        for &(entity, pose) in &tick.moves {
            let mut entity = world.entity_mut(self.entities[entity]);
            entity.get_mut::<Transform>().context("no transform")?.translation = translation(pose);
        }
        Ok(())
    }

    fn change_views(&mut self, _: &[ViewChange]) {}

    fn serve(&mut self, _: &[Broadcast]) -> Result<()> {
        let mut server = self.server.world_mut().resource_mut::<PurviewServer>();
        for client in &mut self.clients {
            for ack in client.acks.advance() {
                let session = server.session_of(client.connection).context("a client has no session")?;
                server.receive(session, &ack)?;
            }
        }
        self.server.update();
        Ok(())
    }

    fn deliver(&mut self) -> Result<Delivered> {
        let (server, mut delivered) = (self.server.world().resource::<PurviewServer>(), Delivered::default());
        for Client { app, connection, frames, acks } in &mut self.clients {
            let session = server.session_of(*connection).context("a client has no session")?;
            delivered.bytes += frames.send(server.frame(session)?.context("a client has no frame")?.to_vec());
            let mut client = app.world_mut().resource_mut::<PurviewClient>();
            frames.advance().for_each(|frame| client.receive_frame(frame));
            app.update();
            acks.send(app.world().resource::<PurviewClient>().replica().ack().to_vec());
        }
        Ok(delivered)
    }

    /// The copies are those in the client's ECS. Their `Transform`s are interpolated, and so a few ticks
    /// old on purpose, which is why each pose is the replica's.
    fn held(&mut self, client: usize) -> Held {
        let world = self.clients[client].app.world_mut();
        let mut copies = world.query_filtered::<(&PurviewId, &Data), With<Replicated>>();
        let replica = world.resource::<PurviewClient>().replica();
        let read = |(id, data): (&PurviewId, &Data)| {
            // A copy that has outlived its source matches nothing, and counts as wrong.
            let pose = replica.get(id.get()).map_or([f32::NAN; 4], |source| {
                let [x, y, height] = source.position();
                [x, y, height, source.rotation()]
            });
            game::State { pose, body: Body::Thing(data.0) }
        };
        Held { entities: copies.iter(world).map(read).collect(), ..default() }
    }
}

/// An app that has started, and in which each further update is one fixed tick.
fn app<M>(side: impl Plugins<M>) -> App {
    let mut app = App::new();
    app.add_plugins(MinimalPlugins)
        .add_plugins(side)
        .insert_resource(TimeUpdateStrategy::ManualDuration(TICK))
        .replicate::<Data>();
    app.finish();
    app.update();
    app
}

fn translation([x, y, height, _]: game::Pose) -> Vec3 {
    Vec3::new(x, y, height)
}
