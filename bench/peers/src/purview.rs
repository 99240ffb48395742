//! Purview in the trial. It finds the views, the rates and who hears an event itself, inside the timed part.

use anyhow::{Context, Result};
use purview::{Config, Entity, Replica, Server, Session, Signal};

use crate::{
    check::Held,
    game::{Game, Kinds, Message, State, Tick, World, Write},
    link::{Lane, Network},
    trial::{Delivered, Library},
    views::{Broadcast, ViewChange},
};

pub struct Purview<'a> {
    game: &'a Game,
    server: Server,
    kinds: Kinds,
    map: Entity,
    entities: Vec<Entity>,
    clients: Vec<Client>,
}

struct Client {
    session: Session,
    replica: Replica,
    frames: Lane<Vec<u8>>,
    acks: Lane<Vec<u8>>,
}

impl<'a> Purview<'a> {
    pub fn new(game: &'a Game, config: Config, mut network: Network) -> Result<Self> {
        let mut server = Server::new(config, game.schema.clone())?;
        let (kinds, map) = (Kinds::of(&game.schema)?, server.spawn_map()?);
        let mut this = Self { game, server, kinds, map, entities: Vec::new(), clients: Vec::new() };
        game.start.alive().try_for_each(|(_, state)| this.spawn(state))?;

        for (client, &player) in game.players.iter().enumerate() {
            let session = this.server.connect()?;
            this.server.possess(session, this.entities[player], game.viewer)?;
            if game.has_characters() {
                this.server.set_owner(this.entities[player], Some(session))?;
                this.set_inventory(client, &game.start)?;
            }
            let (frames, acks) = (network.down(client), network.up(client));
            this.clients.push(Client { session, replica: Replica::new(game.schema.clone()), frames, acks });
        }
        Ok(this)
    }

    fn spawn(&mut self, State { pose: [x, y, height, heading], body }: &State) -> Result<()> {
        let entity = self.server.spawn(self.map, [*x, *y, *height])?;
        self.server.set_rotation(entity, *heading)?;
        self.kinds.set_body(&mut self.server, entity, body)?;
        if body.character().is_some() {
            self.server.set_signal(entity, Some(Signal::sight(self.game.sight)))?;
        }
        self.entities.push(entity);
        Ok(())
    }

    fn set_inventory(&mut self, client: usize, world: &World) -> Result<()> {
        let kind = self.kinds.realm().context("only `realm` has inventories")?.inventory;
        let (player, slots) = (self.game.players[client], world.inventories[client].map(u32::to_le_bytes));
        Ok(self.server.set_bytes(self.entities[player], kind, slots.as_flattened())?)
    }

    /// A game sets a whole component, and leaves it to the engine to find what changed.
    fn set_field(&mut self, write: Write, world: &World) -> Result<()> {
        let kinds = self.kinds.realm().context("only `realm` has fields")?;
        match write {
            Write::Stat { entity, .. } => {
                let stats = world.state(entity).body.character().context("not a character")?.stats;
                let stats = stats.map(u32::to_le_bytes);
                self.server.set_bytes(self.entities[entity], kinds.stats, stats.as_flattened())?;
            }
            Write::Action { entity, value } => {
                self.server.set_bytes(self.entities[entity], kinds.action, &value.to_le_bytes())?;
            }
            Write::Slot { client, .. } => self.set_inventory(client, world)?,
        }
        Ok(())
    }
}

impl Library for Purview<'_> {
    fn write(&mut self, tick: &Tick, world: &World) -> Result<()> {
        for &entity in &tick.despawns {
            self.server.despawn(self.entities[entity])?;
        }
        tick.spawns.iter().try_for_each(|(_, state)| self.spawn(state))?;
        let turns = self.game.has_characters();
        for &(entity, [x, y, height, heading]) in &tick.moves {
            self.server.set_position(self.entities[entity], [x, y, height])?;
            if turns {
                self.server.set_rotation(self.entities[entity], heading)?;
            }
        }
        tick.writes.iter().try_for_each(|&write| self.set_field(write, world))
    }

    fn change_views(&mut self, _: &[ViewChange]) {}

    fn serve(&mut self, events: &[Broadcast]) -> Result<()> {
        for client in &mut self.clients {
            client.acks.advance().try_for_each(|ack| self.server.receive(client.session, &ack))?;
        }
        for Broadcast { event, .. } in events {
            self.server.emit(self.entities[event.source], event.kind, event.message.bytes())?;
        }
        self.server.tick();
        Ok(())
    }

    fn deliver(&mut self) -> Result<Delivered> {
        let mut delivered = Delivered::default();
        for (index, ((_, frame), client)) in self.server.frames().zip(&mut self.clients).enumerate() {
            delivered.bytes += client.frames.send(frame.to_vec());
            for frame in client.frames.advance() {
                for event in client.replica.apply(&frame)?.events() {
                    let message =
                        Message::from_bytes(event.payload).context("an event of an unknown kind")?;
                    delivered.heard.push((index, message));
                }
            }
            client.acks.send(client.replica.ack().to_vec());
        }
        Ok(delivered)
    }

    fn held(&mut self, client: usize) -> Held {
        let mut held = Held::default();
        for copy in self.clients[client].replica.present() {
            let [x, y, height] = copy.position();
            let pose = [x, y, height, copy.rotation()];
            held.entities.extend(self.kinds.body(|kind| copy.bytes(kind)).map(|body| State { pose, body }));
            held.inventories.extend(self.kinds.inventory(|kind| copy.bytes(kind)));
        }
        held
    }
}
