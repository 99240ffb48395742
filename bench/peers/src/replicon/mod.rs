//! bevy_replicon in the trial: one Bevy app for the server and one for each client.

mod history;
pub mod protocol;
mod transport;
mod wire;

use anyhow::{Context, anyhow};
use bevy::{ecs::entity::EntityHashMap, prelude::*, state::app::StatesPlugin, time::TimeUpdateStrategy};
use bevy_replicon::{
    prelude::*,
    server::visibility::{
        client_visibility::ClientVisibility, filters_mask::FilterBit, registry::FilterRegistry,
    },
    shared::replication::registry::ReplicationRegistry,
};

use self::{
    protocol::{Action, Emote, Inventory, Owner, STAT, Say},
    transport::Channels,
};
use crate::{
    check::Held,
    game::{self, Game, Message, Tick, Write},
    link::{Network, PACKET_BYTES, TICK},
    trial::{Delivered, Library},
    views::{Broadcast, ViewChange},
};

/// Entities hidden between two updates while setting up. Each hidden pair also sits in a second table
/// until the next update, and that table never shrinks.
pub const HIDING_BATCH: usize = 1000;

pub struct Replicon<'a> {
    game: &'a Game,
    server: App,
    /// Without this bit, a client has no copy of an entity.
    in_view: FilterBit,
    /// Without this one, it keeps its copy but gets no changes.
    due: FilterBit,
    entities: Vec<Entity>,
    /// How many of them have been hidden. A new entity is visible to all until it is.
    hidden: usize,
    clients: Vec<Client>,
    client_of: EntityHashMap<usize>,
}

struct Client {
    app: App,
    /// The server's entity for it.
    connection: Entity,
    down: Channels,
    up: Channels,
}

impl<'a> Replicon<'a> {
    pub fn new(game: &'a Game, mut network: Network) -> Self {
        let mut server = app();
        let world = server.world_mut();
        world.resource_mut::<NextState<ServerState>>().set(ServerState::Running);
        let [in_view, due] =
            [ScopeLifetime::WhileVisible, ScopeLifetime::AfterFirstVisibility].map(|lifetime| {
                world.resource_scope(|world, mut filters: Mut<FilterRegistry>| {
                    world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                        filters.register_scope::<Entity>(world, &mut registry, lifetime)
                    })
                })
            });
        let spawn = |(entity, state)| protocol::spawn(world, state, game.is_fixed(entity)).id();
        let entities = game.start.alive().map(spawn).collect();

        let channels = world.resource::<RepliconChannels>().clone();
        let connect = |client| Client {
            app: connected_client(),
            connection: world.spawn(ConnectedClient { max_size: PACKET_BYTES }).id(),
            down: Channels::new(channels.server_channels(), || network.down(client)),
            up: Channels::new(channels.client_channels(), || network.up(client)),
        };
        let clients: Vec<_> = (0..game.players.len()).map(connect).collect();
        let client_of = clients.iter().map(|client| client.connection).zip(0..).collect();
        let mut this = Self { game, server, in_view, due, entities, hidden: 0, clients, client_of };
        this.start_replicating();
        this
    }

    /// Everything is visible until it is hidden, so `Replicated` goes on last.
    fn start_replicating(&mut self) {
        while self.hidden < self.entities.len() {
            self.hide_up_to(self.entities.len().min(self.hidden + HIDING_BATCH));
            self.server.update();
        }
        for (client, inventory) in self.game.start.inventories.iter().enumerate() {
            let owned = (Inventory(inventory.into()), Owner(self.clients[client].connection));
            self.entity(self.game.players[client]).insert(owned);
        }
        (0..self.entities.len()).for_each(|entity| _ = self.entity(entity).insert(Replicated));
    }

    fn hide_up_to(&mut self, end: usize) {
        let new = Vec::from_iter(self.hidden..end);
        (0..self.clients.len()).for_each(|client| self.set_bit(client, self.in_view, &new, false));
        self.hidden = end;
    }

    fn set_bit(&mut self, client: usize, bit: FilterBit, entities: &[usize], visible: bool) {
        let visibility = self.server.world_mut().get_mut::<ClientVisibility>(self.clients[client].connection);
        let mut visibility = visibility.expect("a client is authorized as it connects");
        entities.iter().for_each(|&entity| visibility.set(self.entities[entity], bit, visible));
    }

    fn entity(&mut self, entity: usize) -> EntityWorldMut<'_> {
        self.server.world_mut().entity_mut(self.entities[entity])
    }
}

impl Library for Replicon<'_> {
    fn write(&mut self, tick: &Tick, _: &game::World) -> anyhow::Result<()> {
        tick.despawns.iter().for_each(|&entity| self.entity(entity).despawn());
        for (_, state) in &tick.spawns {
            self.entities
                .push(protocol::spawn(self.server.world_mut(), state, false).insert(Replicated).id());
        }
        tick.moves.iter().for_each(|&(entity, pose)| protocol::set_pose(&mut self.entity(entity), pose));
        for &write in &tick.writes {
            match write {
                Write::Stat { entity, index, value } => (STAT[index].set)(&mut self.entity(entity), value),
                Write::Action { entity, value } => {
                    self.entity(entity).get_mut::<Action>().context("not a character")?.0 = value;
                }
                Write::Slot { client, index, value } => {
                    let mut player = self.entity(self.game.players[client]);
                    player.apply_diff::<Inventory>((index, value)).map_err(|error| anyhow!("{error}"))?;
                }
            }
        }
        Ok(())
    }

    fn change_views(&mut self, changes: &[ViewChange]) {
        self.hide_up_to(self.entities.len());
        for (client, change) in changes.iter().enumerate() {
            self.set_bit(client, self.in_view, &change.entered, true);
            self.set_bit(client, self.in_view, &change.left, false);
            // A client would never hear of the despawn of an entity that stayed paused.
            self.set_bit(client, self.due, &change.resumed, true);
            self.set_bit(client, self.due, &change.paused, false);
        }
    }

    fn serve(&mut self, events: &[Broadcast]) -> anyhow::Result<()> {
        let world = self.server.world_mut();
        let mut messages = world.resource_mut::<ServerMessages>();
        for Client { connection, up, .. } in &mut self.clients {
            up.advance(|channel, ack| messages.insert_received(*connection, channel, ack));
        }
        for Broadcast { event, clients } in events {
            let source = self.entities[event.source];
            for &client in clients {
                let targets = SendTargets::Single(self.clients[client].connection.into());
                match event.message {
                    Message::Emote(payload) => {
                        world.write_message(ToClients { targets, message: Emote { source, payload } });
                    }
                    Message::Say(bytes) => {
                        let payload = bytes.as_chunks().0.try_into()?;
                        world.write_message(ToClients { targets, message: Say { source, payload } });
                    }
                }
            }
        }
        self.server.update();
        Ok(())
    }

    fn deliver(&mut self) -> anyhow::Result<Delivered> {
        let mut delivered = Delivered::default();
        let mut sent = self.server.world_mut().resource_mut::<ServerMessages>();
        for (connection, channel, message) in sent.drain_sent() {
            delivered.bytes += self.clients[self.client_of[&connection]].down.send(channel, message);
        }
        for (client, Client { app, down, up, .. }) in self.clients.iter_mut().enumerate() {
            let mut messages = app.world_mut().resource_mut::<ClientMessages>();
            down.advance(|channel, message| messages.insert_received(channel, message));
            app.update();

            let world = app.world_mut();
            for (channel, ack) in world.resource_mut::<ClientMessages>().drain_sent() {
                up.send(channel, ack);
            }
            for emote in world.resource_mut::<Messages<Emote>>().drain() {
                delivered.heard.push((client, Message::Emote(emote.payload)));
            }
            for say in world.resource_mut::<Messages<Say>>().drain() {
                delivered.heard.push((client, Message::Say(say.payload.as_flattened().try_into()?)));
            }
        }
        Ok(delivered)
    }

    fn held(&mut self, client: usize) -> Held {
        let (world, mut held) = (self.clients[client].app.world_mut(), Held::default());
        for copy in world.query_filtered::<EntityRef, With<Remote>>().iter(world) {
            held.entities.extend(protocol::read(&copy));
            let inventory = copy.get::<Inventory>();
            held.inventories.extend(inventory.and_then(|slots| game::Inventory::try_from(&slots.0[..]).ok()));
        }
        held
    }
}

fn app() -> App {
    let replicon = RepliconPlugins
        .set(RepliconSharedPlugin { auth_method: AuthMethod::None })
        .set(ServerPlugin::new(PostUpdate));
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, StatesPlugin, replicon))
        // On the real clock, slow ticks would make replicon give up on acks that are on their way.
        .insert_resource(TimeUpdateStrategy::ManualDuration(TICK));
    protocol::register(&mut app);
    app.finish();
    app
}

fn connected_client() -> App {
    let mut app = app();
    app.world_mut().resource_mut::<NextState<ClientState>>().set(ClientState::Connected);
    app.update();
    app
}
