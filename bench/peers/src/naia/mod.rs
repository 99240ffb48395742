//! naia in the trial: its server and its clients, on a clock that the trial sets.

mod pipe;
mod player;
mod protocol;
mod wire;
mod world;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, anyhow, ensure};
use naia_server::{Publicity, ReplicationConfig, RoomKey, ScopeExit, Server, ServerConfig, UserKey};
use naia_shared::{EntityProperty, Instant, TestClock};

use self::{
    pipe::{Socket, address},
    player::Player,
    protocol::{Data, Emote, Emotes, Fields, Kind, Person, Place, Pose, Say, Speech, protocol, update},
    world::World,
};
use crate::{
    check::Held,
    game::{self, Body, Game, Message, STATS, State, Tick, Write},
    link::{Network, TICK},
    packed::Ground,
    trial::{Delivered, Library},
    views::{Broadcast, ViewChange},
};

/// Ticks with nothing in view: enough for the slowest handshake, and then for the server to learn each round
/// trip, by which it times its resends.
const CONNECTING_TICKS: usize = 3_000;

pub struct Naia {
    server: Server<usize>,
    world: World,
    socket: Socket,
    /// `include` does nothing for an entity in no room, so all go in this one. No user joins it.
    room: RoomKey,
    /// The row of each of the game's entities, until it despawns.
    rows: Vec<Option<usize>>,
    /// By client, the rows of its inventory.
    pages: Vec<Vec<usize>>,
    /// The entities that left some view in the last tick.
    leaving: HashSet<usize>,
    users: Vec<UserKey>,
    players: Vec<Player>,
}

impl Naia {
    pub fn new(game: &Game, mut network: Network) -> Result<Self> {
        let mut config = ServerConfig { require_auth: false, ..ServerConfig::default() };
        // The default cap of 64 kB a second would hold updates back.
        config.connection.bandwidth.target_bytes_per_sec = u32::MAX;
        let mut server = Server::new(config, protocol(game));
        let player = |client| Player::new(protocol(game), network.down(client), network.up(client));
        let players = (0..game.players.len()).map(player).collect();
        let room = server.create_room().key();
        let (world, socket, rows, pages, leaving, users) = Default::default();
        let mut this = Self { server, world, socket, room, rows, pages, leaving, users, players };

        this.connect()?;
        game.start.alive().for_each(|(entity, state)| this.spawn(state, game.is_fixed(entity)));
        game.start.inventories.iter().for_each(|inventory| this.spawn_inventory(inventory));
        Ok(this)
    }

    fn connect(&mut self) -> Result<()> {
        self.server.listen(Box::new(self.socket.clone()) as Box<dyn naia_server::transport::Socket>);
        for client in 0..self.players.len() {
            self.socket.auth_in.push(client, Vec::new());
        }
        self.serve(&[])?;
        while let Some((client, token)) = self.socket.auth_out.pop() {
            self.players[client].socket.auth_in.push(client, token);
        }
        for _ in 0..CONNECTING_TICKS {
            self.deliver()?;
            self.serve(&[])?;
        }
        self.deliver()?;
        ensure!(self.players.iter().all(Player::is_connected), "a client did not connect");

        let keys = self.server.user_keys().into_iter();
        let users: HashMap<_, _> =
            keys.filter_map(|user| Some((self.server.user_address(&user)?, user))).collect();
        for client in 0..self.players.len() {
            self.users.push(*users.get(&address(client)).context("the server lacks a client")?);
        }
        Ok(())
    }

    fn spawn(&mut self, &State { pose, ref body }: &State, is_fixed: bool) {
        let mut entity = self.server.spawn_entity(&mut self.world);
        if is_fixed {
            entity.as_static();
        } else {
            entity.configure_replication(on_exit(ScopeExit::Persist));
        }
        match body {
            Body::Thing(payload) => entity
                .insert_component(Place::new_complete(Ground::of(pose)))
                .insert_component(Data::new_complete(*payload)),
            &Body::Object { kind } => {
                entity.insert_component(Pose::of(pose)).insert_component(Kind::new_complete(kind.into()))
            }
            Body::Character(character) => entity
                .insert_component(Pose::of(pose))
                .insert_component(Kind::new_complete(character.kind.into()))
                .insert_component(Person::new_complete(character.name.clone(), character.action.into()))
                .insert_component(Fields::of(character.stats)),
        };
        self.rows.push(Some(entity.enter_room(&self.room).id()));
    }

    /// Spawns the next client's inventory. Scopes hold whole entities, so each page is one that only it sees.
    fn spawn_inventory(&mut self, inventory: &game::Inventory) {
        let (user, mut pages) = (self.users[self.pages.len()], Vec::new());
        for (number, &slots) in (0_u32..).zip(inventory.as_chunks().0) {
            let mut page = self.server.spawn_entity(&mut self.world);
            page.insert_component(Kind::new_complete(number.into())).insert_component(Fields::of(slots));
            let row = page.enter_room(&self.room).id();
            self.server.user_scope_mut(&user).include(&row);
            pages.push(row);
        }
        self.pages.push(pages);
    }

    fn set_field(&mut self, write: Write) -> Option<()> {
        match write {
            Write::Stat { entity, index, value } => {
                self.world.get_mut::<Fields>(self.rows[entity]?)?.set(index, value);
            }
            Write::Action { entity, value } => {
                update(&mut self.world.get_mut::<Person>(self.rows[entity]?)?.action, value.into());
            }
            Write::Slot { client, index, value } => {
                self.world.get_mut::<Fields>(self.pages[client][index / STATS])?.set(index % STATS, value);
            }
        }
        Some(())
    }

    /// To pause an entity for a client is to exclude it while it is set to persist. That setting is the entity's
    /// and not the pair's, so it is lifted for a tick in which the entity really leaves some view.
    fn set_leaving(&mut self, leaving: HashSet<usize>) {
        let stayed = self.leaving.difference(&leaving).map(|&entity| (entity, ScopeExit::Persist));
        for (entity, exit) in stayed.chain(leaving.iter().map(|&entity| (entity, ScopeExit::Despawn))) {
            if let Some(row) = self.rows[entity].filter(|row| !self.server.entity_is_static(row)) {
                self.server.configure_entity_replication(&mut &mut self.world, &row, on_exit(exit));
            }
        }
        self.leaving = leaving;
    }
}

impl Library for Naia {
    fn write(&mut self, tick: &Tick, _: &game::World) -> Result<()> {
        for row in tick.despawns.iter().filter_map(|&entity| self.rows[entity].take()) {
            self.server.entity_mut(&mut self.world, &row).despawn();
        }
        tick.spawns.iter().for_each(|(_, state)| self.spawn(state, false));
        for &(entity, pose) in &tick.moves {
            let row = self.rows[entity].context("a despawned entity moved")?;
            match self.world.get_mut::<Place>(row) {
                Some(place) => update(&mut place.ground, Ground::of(pose)),
                None => self.world.get_mut::<Pose>(row).context("an entity has no pose")?.set(pose),
            }
        }
        tick.writes.iter().try_for_each(|&write| self.set_field(write)).context("no such field")
    }

    fn change_views(&mut self, changes: &[ViewChange]) {
        self.set_leaving(changes.iter().flat_map(|change| &change.left).copied().collect());
        for (user, ViewChange { entered, left, paused, resumed }) in self.users.iter().zip(changes) {
            let (mut scope, row) = (self.server.user_scope_mut(user), |&entity: &usize| self.rows[entity]);
            entered.iter().chain(resumed).filter_map(row).for_each(|row| _ = scope.include(&row));
            left.iter().filter_map(row).for_each(|row| _ = scope.exclude(&row));
            for row in paused.iter().filter(|entity| !self.leaving.contains(entity)).filter_map(row) {
                if scope.has(&row) {
                    scope.exclude(&row);
                }
            }
        }
    }

    fn serve(&mut self, events: &[Broadcast]) -> Result<()> {
        TestClock::advance(TICK.as_millis() as u64);
        let now = Instant::now();
        for (client, player) in self.players.iter_mut().enumerate() {
            player.up.advance().for_each(|packet| self.socket.incoming.push(client, packet));
        }
        self.server.receive_all_packets();
        self.server.process_all_packets(&mut self.world, &now);
        self.server.take_world_events();
        self.server.take_tick_events(&now);

        for Broadcast { event, clients } in events {
            let row = self.rows[event.source].context("a despawned entity spoke")?;
            for user in clients.iter().map(|&client| &self.users[client]) {
                let mut source = EntityProperty::new_for_message();
                source.set(&self.server, &row);
                match event.message {
                    Message::Emote(payload) => {
                        self.server.send_message::<Emotes, _>(user, &Emote { source, payload })
                    }
                    Message::Say(payload) => {
                        self.server.send_message::<Speech, _>(user, &Say { source, payload })
                    }
                }
                .map_err(|error| anyhow!("{error}"))?;
            }
        }
        self.server.send_all_packets(&mut self.world);
        Ok(())
    }

    fn deliver(&mut self) -> Result<Delivered> {
        let mut delivered = Delivered::default();
        while let Some((client, packet)) = self.socket.outgoing.pop() {
            delivered.bytes += self.players[client].down.send(packet);
        }
        for (client, player) in self.players.iter_mut().enumerate() {
            delivered.heard.extend(player.advance().into_iter().map(|message| (client, message)));
        }
        Ok(delivered)
    }

    fn held(&mut self, client: usize) -> Held {
        self.players[client].held()
    }
}

fn on_exit(scope_exit: ScopeExit) -> ReplicationConfig {
    ReplicationConfig { publicity: Publicity::Public, scope_exit }
}
