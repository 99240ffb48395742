//! What the scenarios are told with: a server, one map, and a replica for each player.

use std::collections::{BTreeMap, VecDeque};

use purview::{
    Ack, Change, Config, Entity, EventKind, Hooks, Mask, Origin, Presence, Replica, Server, Session,
    SessionStats, Viewer,
};
use purview_tests::kit::{Kit, Weight};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The middle of a chunk. With the default settings a viewer here sees from -16 to 24 on both axes.
pub const HERE: [f32; 2] = [4.0, 4.0];
pub const NEAR: [f32; 2] = [6.0, 4.0];
pub const FAR: [f32; 2] = [204.0, 4.0];
/// Where a child is, on its parent.
pub const ON_IT: [f32; 2] = [0.0, 0.0];

/// A layer that the default viewer does not pass.
pub const GHOST: Mask = Mask(2);

pub fn ghost_eyes() -> Viewer {
    Viewer::default().with_mask(Mask::DEFAULT | GHOST)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Good,
    LosesFrames,
    LosesAcks,
    /// Frames arrive at once, and acks after so many ticks.
    RoundTrip(usize),
}

#[derive(Clone, Copy)]
pub struct Player {
    pub session: Session,
    pub body: Entity,
}

pub struct Client {
    pub replica: Replica,
    /// The last tick's frame, and what applying it reported.
    pub frame: Vec<u8>,
    pub changes: Vec<Change>,
    pub events: Vec<(EventKind, Origin, Vec<u8>)>,
    pub events_lost: u64,
    acks: VecDeque<Ack>,
}

pub struct Game {
    pub server: Server,
    pub kit: Kit,
    pub map: Entity,
    clients: BTreeMap<Session, Client>,
}

impl Game {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(settings: impl FnOnce(&mut Config)) -> Self {
        Self::weighted(&[], settings)
    }

    pub fn weighted(weights: &[Weight], settings: impl FnOnce(&mut Config)) -> Self {
        let (kit, mut config) = (Kit::weighted(weights), Config::default());
        settings(&mut config);
        let mut server = Server::new(config, kit.schema.clone()).unwrap();
        Self { map: server.spawn_map().unwrap(), server, kit, clients: BTreeMap::new() }
    }

    /// Under protocol 2, with no compression, so that a frame's length shows what is in it.
    pub fn second(settings: impl FnOnce(&mut Config)) -> Self {
        Self::with(|config| {
            *config = Config::station();
            config.compress_above = 0;
            settings(config);
        })
    }

    pub fn configure(&mut self, settings: impl FnOnce(&mut Config)) -> purview::Result<()> {
        let mut config = self.server.config().clone();
        settings(&mut config);
        self.server.set_config(config)
    }

    pub fn put(&mut self, at: [f32; 2]) -> Entity {
        self.server.spawn(self.map, at).unwrap()
    }

    pub fn put_on(&mut self, parent: Entity) -> Entity {
        self.server.spawn(parent, ON_IT).unwrap()
    }

    pub fn join(&mut self, at: [f32; 2]) -> Player {
        self.join_with(at, Viewer::default())
    }

    pub fn join_with(&mut self, at: [f32; 2], viewer: Viewer) -> Player {
        let (session, body) = (self.server.connect().unwrap(), self.put(at));
        self.server.possess(session, body, viewer).unwrap();
        let replica = Replica::new(self.kit.schema.clone());
        let (frame, changes, events, events_lost, acks) = Default::default();
        self.clients.insert(session, Client { replica, frame, changes, events, events_lost, acks });
        Player { session, body }
    }

    pub fn tick(&mut self) {
        self.tick_over(Link::Good);
    }

    pub fn ticks(&mut self, count: usize) {
        (0..count).for_each(|_| self.tick());
    }

    pub fn tick_over(&mut self, link: Link) {
        self.server.tick();
        self.deliver(|_| link);
    }

    /// Runs some ticks, and gives the length of each of a player's frames.
    pub fn frame_lengths(&mut self, player: Player, link: Link, count: usize) -> Vec<usize> {
        let length = |_| {
            self.tick_over(link);
            self.client(player).frame.len()
        };
        (0..count).map(length).collect()
    }

    pub fn tick_with(&mut self, hooks: Hooks) {
        self.server.tick_with(hooks);
        self.deliver(|_| Link::Good);
    }

    /// Takes the last tick's frames to the replicas, and their acks back.
    pub fn deliver(&mut self, mut link: impl FnMut(Session) -> Link) {
        for (session, frame) in self.server.frames() {
            self.clients.entry(session).and_modify(|client| client.frame = frame.to_vec());
        }
        for (&session, client) in &mut self.clients {
            let link = link(session);
            (client.changes, client.events, client.events_lost) = (vec![], vec![], 0);
            if link != Link::LosesFrames {
                let applied = client.replica.apply(&client.frame).unwrap();
                client.changes = applied.changes().to_vec();
                client.events = applied.events().map(|e| (e.kind, e.origin, e.payload.to_vec())).collect();
                client.events_lost = applied.events_lost();
            }
            client.acks.extend((link != Link::LosesAcks).then(|| client.replica.ack()));
            let in_flight = if let Link::RoundTrip(ticks) = link { ticks - 1 } else { 0 };
            for ack in client.acks.drain(..client.acks.len().saturating_sub(in_flight)) {
                self.server.receive(session, &ack).unwrap();
            }
        }
    }

    pub fn client(&self, player: Player) -> &Client {
        &self.clients[&player.session]
    }

    pub fn replica(&mut self, player: Player) -> &mut Replica {
        &mut self.clients.get_mut(&player.session).unwrap().replica
    }

    pub fn stats(&self, player: Player) -> SessionStats {
        self.server.session(player.session).unwrap().stats()
    }

    pub fn changes(&self, player: Player) -> &[Change] {
        &self.client(player).changes
    }

    /// The payloads of the events that the last frame brought.
    pub fn heard(&self, player: Player) -> Vec<&str> {
        self.client(player).events.iter().map(|(.., payload)| str::from_utf8(payload).unwrap()).collect()
    }

    pub fn presence(&self, player: Player, entity: Entity) -> Presence {
        self.client(player).replica.presence(entity)
    }

    pub fn sees(&self, player: Player, entity: Entity) -> bool {
        self.presence(player, entity) == Presence::Present
    }

    pub fn set_health(&mut self, entity: Entity, health: u32) {
        self.server.set(entity, self.kit.health, &health).unwrap();
    }

    /// The health that the player's replica has for the entity.
    pub fn health(&self, player: Player, entity: Entity) -> Option<u32> {
        self.client(player).replica.get(entity)?.get(self.kit.health)
    }

    pub fn set_label(&mut self, entity: Entity, label: &[u8]) {
        self.server.set_bytes(entity, self.kit.label, label).unwrap();
    }

    pub fn label(&self, player: Player, entity: Entity) -> Option<&[u8]> {
        self.client(player).replica.get(entity)?.bytes(self.kit.label)
    }

    /// Whether the player's replica has just what the server says that the session has.
    pub fn is_exact(&self, player: Player) -> bool {
        let (replica, session) = (&self.client(player).replica, self.server.session(player.session).unwrap());
        replica.present().count() == session.present().count()
            && session.present().all(|id| {
                let truth = self.server.entity(id).unwrap();
                replica.get(id).is_some_and(|held| {
                    held.is_present()
                        && (held.parent(), held.position()) == (truth.parent(), truth.sent_position())
                        && (held.rotation(), held.orientation())
                            == (truth.sent_rotation(), truth.sent_orientation())
                        && held.components().eq(session.components(id))
                })
            })
    }
}

/// Tells a story twice, with and without a secret, and requires that the player is sent the same bytes.
/// The story gives back the frames to compare.
pub fn assert_same_bytes(story: impl Fn(bool) -> Outcome<Vec<Vec<u8>>>) -> Outcome {
    let (with, without) = (story(true)?, story(false)?);
    assert!(!with.is_empty());
    assert_eq!(with, without);
    Ok(())
}
