//! lightyear in the trial: one Bevy app for the server and one for each client. It plays only `field`.
//!
//! Its replication is bevy_replicon's, under a transport of its own, so the two share their components.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::Result;
use bevy::{app::Plugins, prelude::*, state::app::StatesPlugin, time::TimeUpdateStrategy};
use bevy_replicon::bytes::Bytes;
use lightyear::prelude::{
    AppComponentExt, Link, LinkMtu, LinkOf, Linked, LocalAddr, NetworkTarget, PeerAddr, Remote, Replicate,
    ReplicationReceiver, ReplicationSender, VisibilityExt,
    client::{ClientPlugins, RawClient},
    server::{RawServer, ServerPlugins},
};

use crate::{
    check::Held,
    game::{self, Game, Tick},
    link::{Lane, Network, PACKET_BYTES, TICK},
    replicon::{
        HIDING_BATCH,
        protocol::{self, Data, Ground},
    },
    trial::{Delivered, Library},
    views::{Broadcast, ViewChange},
};

pub struct Lightyear {
    server: App,
    entities: Vec<Entity>,
    clients: Vec<Client>,
}

struct Client {
    app: App,
    /// The two ends of its link: an entity of the server's, and one of its own.
    server_end: Entity,
    own_end: Entity,
    down: Lane<Bytes>,
    up: Lane<Bytes>,
}

/// A link's round trip on the simulated clock.
#[derive(Component)]
struct RoundTrip(Duration);

impl Lightyear {
    pub fn new(game: &Game, mut network: Network) -> Result<Self> {
        let mut server = app(ServerPlugins { tick_duration: TICK });
        let world = server.world_mut();
        let host = world.spawn(RawServer).insert(Linked).id();
        let entities =
            game.start.alive().map(|(_, state)| protocol::spawn(world, state, false).id()).collect();

        let connect = |client: usize| {
            // No socket is opened. A raw connection takes its id from an address.
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, client as u16));
            let round_trip = TICK * (network.round_trip)(client) as u32;
            let link = || (Link::default().with_mtu(LinkMtu::new(PACKET_BYTES)), RoundTrip(round_trip));
            let server_end = (link(), LinkOf { server: host }, PeerAddr(address), ReplicationSender);
            let server_end = world.spawn(server_end).insert(Linked).id();

            let mut app = app(ClientPlugins { tick_duration: TICK });
            let own_end = (link(), RawClient, LocalAddr(address), ReplicationReceiver);
            let own_end = app.world_mut().spawn(own_end).insert(Linked).id();
            app.update();
            Client { app, server_end, own_end, down: network.down(client), up: network.up(client) }
        };
        let clients = (0..game.players.len()).map(connect).collect();
        let mut this = Self { server, entities, clients };
        this.start_replicating()?;
        Ok(this)
    }

    /// Everything is visible until it is hidden, so `Replicate` goes on last. The links shake hands meanwhile.
    fn start_replicating(&mut self) -> Result<()> {
        for batch in self.entities.clone().chunks(HIDING_BATCH) {
            self.serve(&[])?;
            self.deliver()?;
            for client in &self.clients {
                let world = self.server.world_mut();
                batch.iter().for_each(|&entity| world.lose_visibility(entity, client.server_end));
            }
        }
        self.serve(&[])?;
        self.deliver()?;
        for &entity in &self.entities {
            self.server.world_mut().entity_mut(entity).insert(Replicate::to_clients(NetworkTarget::All));
        }
        Ok(())
    }
}

impl Library for Lightyear {
    /// Nothing but moves happens in `field`.
    fn write(&mut self, tick: &Tick, _: &game::World) -> Result<()> {
        let world = self.server.world_mut();
        for &(entity, pose) in &tick.moves {
            protocol::set_pose(&mut world.entity_mut(self.entities[entity]), pose);
        }
        Ok(())
    }

    fn change_views(&mut self, changes: &[ViewChange]) {
        let world = self.server.world_mut();
        for (client, change) in self.clients.iter().zip(changes) {
            let mut set = |entities: &[usize], set_one: fn(&mut World, Entity, Entity)| {
                entities.iter().for_each(|&entity| set_one(world, self.entities[entity], client.server_end));
            };
            // The last call for a pair decides, and one that is resumed may also have left.
            set(&change.resumed, World::gain_visibility);
            set(&change.entered, World::gain_visibility);
            set(&change.left, World::lose_visibility);
            set(&change.paused, World::lose_visibility_retained);
        }
    }

    fn serve(&mut self, _: &[Broadcast]) -> Result<()> {
        for client in &mut self.clients {
            receive(&mut self.server, client.server_end, &mut client.up);
        }
        self.server.update();
        Ok(())
    }

    fn deliver(&mut self) -> Result<Delivered> {
        let mut delivered = Delivered::default();
        for Client { app, server_end, own_end, down, up } in &mut self.clients {
            delivered.bytes += send(&mut self.server, *server_end, down);
            receive(app, *own_end, down);
            app.update();
            send(app, *own_end, up);
        }
        Ok(delivered)
    }

    fn held(&mut self, client: usize) -> Held {
        let world = self.clients[client].app.world_mut();
        let mut copies = world.query_filtered::<EntityRef, With<Remote>>();
        Held { entities: copies.iter(world).filter_map(|copy| protocol::read(&copy)).collect(), ..default() }
    }
}

fn app<M>(side: impl Plugins<M>) -> App {
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, StatesPlugin))
        .add_plugins(side)
        .insert_resource(TimeUpdateStrategy::ManualDuration(TICK))
        .add_systems(Update, tell_round_trips);
    app.component::<Ground>().replicate();
    app.component::<Data>().replicate_once();
    app.finish();
    app.cleanup();
    app
}

/// lightyear resends by Bevy's clock, but times its pings by the real one. Left to those, it would resend
/// early after quick ticks, and late after slow ones.
fn tell_round_trips(mut links: Query<(&mut Link, &RoundTrip)>) {
    for (mut link, round_trip) in &mut links {
        link.stats.rtt = round_trip.0;
        link.stats.jitter = Duration::ZERO;
    }
}

/// Lets a tick pass, and hands the packets that have arrived to one end of a link.
fn receive(app: &mut App, end: Entity, lane: &mut Lane<Bytes>) {
    let mut link = link(app, end);
    lane.advance().for_each(|packet| link.recv.push_raw(packet.into()));
}

/// Puts the packets from one end of a link on the network, and returns their bytes.
fn send(app: &mut App, end: Entity, lane: &mut Lane<Bytes>) -> usize {
    link(app, end).send.drain().map(|packet| lane.send(packet)).sum()
}

fn link(app: &mut App, end: Entity) -> Mut<'_, Link> {
    app.world_mut().get_mut(end).expect("no link is closed")
}
